package raftnode

import "go.etcd.io/raft/v3"

// Role is a node's part in the cluster.
type Role string

// The roles. A node that only asks for pre-votes is a Candidate too.
const (
	Leader    Role = "leader"
	Follower  Role = "follower"
	Candidate Role = "candidate"
	Learner   Role = "learner"
)

// Status is a node's view of itself and its cluster.
type Status struct {
	ID     ID
	Role   Role
	Leader ID // 0 while none is known
	Term   uint64
	// Commit and Applied are log indexes.
	Commit, Applied uint64
	// Cut is the last entry that was dropped from the log.
	Cut        uint64
	Membership Membership
}

// Status returns the Core's present view.
func (c *Core) Status() Status {
	role := Candidate
	switch {
	case c.isLeader():
		role = Leader
	case !c.position.membership.isVoter(c.ID):
		role = Learner
	case c.state == raft.StateFollower:
		role = Follower
	}
	return Status{
		ID: c.ID, Role: role, Leader: c.leader, Term: c.term,
		Commit: c.commit, Applied: c.applied.load(), Cut: c.storage.baseIndex(), Membership: c.position.membership,
	}
}
