package raftnode

import pb "go.etcd.io/raft/v3/raftpb"

// admission is the leader's half of what [proposer] describes. It lives in
// memory alone, because a leader that restarts never leads the same term again.
type admission struct {
	// highest is the last sequence taken in this term from each run of each node.
	highest map[uint64]uint64
	entries []*pb.Entry
}

// admit takes a bundle for the log, or drops it: its proposer will find out.
func (c *Core) admit(entry *pb.Entry) {
	if !c.isLeader() || entry.GetTerm() != c.term || c.backlogged() {
		return
	}
	a := &c.admission
	b, err := decodeBundle(entry)
	if err != nil || b.sequence <= a.highest[b.nonce] {
		return
	}
	if b.change != nil && b.change.Op == Remove && b.change.Member.ID == c.ID && len(c.position.membership.Voters()) > 1 {
		// Let the next leader remove us, so that nobody waits for an election.
		c.TransferLeader(c.Successor())
		return
	}
	if a.highest == nil {
		a.highest = map[uint64]uint64{}
	}
	a.highest[b.nonce] = b.sequence
	a.entries = append(a.entries, entry)
}

// appendAdmitted appends all at once, so that each follower gets one message.
func (c *Core) appendAdmitted() {
	if entries := c.admission.entries; len(entries) > 0 {
		c.admission.entries = nil
		_ = c.raft.Step(proposeMessage(c.ID, entries...)) // may drop them, as admit may
	}
}
