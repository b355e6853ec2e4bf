package raftnode

import (
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

// Until a lagging follower takes an append, Raft sends that again for every answer
// to a heartbeat. Each check of a read is a heartbeat, so many reads would fill the
// follower's link with copies.

// sentAppend is the last append with entries that left for a follower.
type sentAppend struct {
	term, after uint64
	at          time.Duration
}

// repeatsProbe is shown each message that is about to leave, and reports whether
// it is an append that has left within a heartbeat. Raft makes up for any that is dropped.
func (c *Core) repeatsProbe(m *pb.Message) bool {
	if m.GetType() != pb.MsgApp || len(m.GetEntries()) == 0 {
		return false
	}
	to := ID(m.GetTo())
	if last := c.appended[to]; last.term == m.GetTerm() && last.after == m.GetIndex() && c.now-last.at < c.heartbeat() {
		return true
	}
	c.appended[to] = sentAppend{m.GetTerm(), m.GetIndex(), c.now}
	return false
}
