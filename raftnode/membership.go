package raftnode

import (
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
)

// ID is a member's Raft id. Ids start at 1 and are never reused.
type ID uint64

// Member is one node of the cluster.
type Member struct {
	ID            ID     `json:"id"`
	Name          string `json:"name"`
	PeerAddress   string `json:"peer_address"`
	ClientAddress string `json:"client_address,omitzero"`
	Zone          string `json:"zone,omitzero"`
	Voter         bool   `json:"voter"`
}

// Membership is who belongs to the cluster, as of some log entry. A value is
// never changed once it is shared.
type Membership struct {
	Members []Member `json:"members"` // ordered by id
	// NextID is the id of the next member, so a lower one that is not listed was removed.
	NextID ID `json:"next_id"`
}

// Member finds a member by its id.
func (m Membership) Member(id ID) (Member, bool) {
	if i := m.indexOf(id); i >= 0 {
		return m.Members[i], true
	}
	return Member{}, false
}

// Voters returns the ids of the members that vote, in order.
func (m Membership) Voters() []ID {
	var voters []ID
	for _, member := range m.Members {
		if member.Voter {
			voters = append(voters, member.ID)
		}
	}
	return voters
}

func (m Membership) indexOf(id ID) int {
	return slices.IndexFunc(m.Members, func(member Member) bool { return member.ID == id })
}

func (m Membership) confState() *pb.ConfState {
	state := &pb.ConfState{AutoLeave: new(false)}
	for _, member := range m.Members {
		if member.Voter {
			state.Voters = append(state.Voters, uint64(member.ID))
		} else {
			state.Learners = append(state.Learners, uint64(member.ID))
		}
	}
	return state
}
