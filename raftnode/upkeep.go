package raftnode

import (
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
)

// memberUpkeep is the changes that a node proposes by itself, one at a time.
type memberUpkeep struct {
	pending *Proposal
	// lastCommit is the commit index one beat ago. A learner that has it keeps up.
	lastCommit uint64
}

func (c *Core) tendMembership() {
	if c.position.membership.Removed(c.ID) {
		c.sayFarewell()
		return
	}
	u := &c.upkeep
	caughtUp := u.lastCommit
	u.lastCommit = c.commit
	if u.pending != nil && !u.pending.Done() {
		return
	}
	var change MemberChange
	c.visitFollowers(func(id ID, progress tracker.Progress) {
		if progress.IsLearner && progress.State == tracker.StateReplicate && progress.Match >= caughtUp {
			change = MemberChange{Op: Promote, Member: Member{ID: id}, IfVersion: c.position.membership.Version}
		}
	})
	if self, ok := c.position.membership.Member(c.ID); ok && (self.ClientAddress != c.ClientAddress || self.Zone != c.Zone) {
		change = MemberChange{Op: Announce, Member: Member{ID: c.ID, ClientAddress: c.ClientAddress, Zone: c.Zone}}
	}
	if change.Op != "" {
		u.pending = NewMemberProposal(change)
		c.Propose(u.pending)
	}
}

// abandonPromotion follows a loss of leadership. Sent again later, through
// another leader, a promotion could make a voter of a node that has since died.
func (c *Core) abandonPromotion() {
	if p := c.upkeep.pending; p != nil && p.change.Op == Promote {
		_, _ = p.Outcome()
		c.upkeep.pending = nil
	}
}

// msgFarewell borrows a type that Raft never sends to a peer.
const msgFarewell = pb.MsgForgetLeader

// sayFarewell tells the voters that this node's removal is committed. It may
// be the only one that knows, and they would wait for its vote for ever. So it
// stays until the transport is refused by a peer that knows too.
func (c *Core) sayFarewell() {
	for _, voter := range c.position.membership.Voters() {
		farewell := c.message(msgFarewell, c.ID, voter)
		farewell.Index, farewell.LogTerm = new(c.position.Index), new(c.position.Term)
		c.Transport.Send(farewell)
	}
}

// hearFarewell commits up to the entry that m names, unless a leader will see to that.
func (c *Core) hearFarewell(m *pb.Message) {
	if term, err := c.storage.Term(m.GetIndex()); err != nil || term != m.GetLogTerm() || c.leader != 0 || m.GetIndex() <= c.commit {
		return
	}
	// Raft learns of a commit only from an append, whose sender it takes for the leader.
	_ = c.raft.Step(&pb.Message{
		Type: pb.MsgApp.Enum(), From: m.From, To: m.To, Term: new(c.term), Index: m.Index, LogTerm: m.LogTerm, Commit: m.Index,
	})
	c.forgetLeader()
}
