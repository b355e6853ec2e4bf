package raftnode

import (
	"errors"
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
	// Version counts the changes, other than announcements.
	Version uint64 `json:"version"`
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

// Named finds a member by its name.
func (m Membership) Named(name string) (Member, bool) {
	if i := slices.IndexFunc(m.Members, func(member Member) bool { return member.Name == name }); i >= 0 {
		return m.Members[i], true
	}
	return Member{}, false
}

// Removed reports whether id once was a member, and is no more.
func (m Membership) Removed(id ID) bool { return id < m.NextID && m.indexOf(id) < 0 }

func (m Membership) isVoter(id ID) bool {
	member, _ := m.Member(id)
	return member.Voter
}

// check refuses a membership that Raft would panic on.
func (m Membership) check() error {
	var previous ID
	for _, member := range m.Members {
		if member.ID <= previous || member.ID >= m.NextID {
			return errors.New("the members' ids are out of order")
		}
		previous = member.ID
	}
	if len(m.Voters()) == 0 {
		return errors.New("a cluster needs at least one voter")
	}
	return nil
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
