package raftnode

import (
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

// notices holds back, briefly, the appends that only tell a follower of a
// commit. When writes follow each other the next append tells it anyway, which
// halves the messages. A follower whose clients wait for the news gets it at once.
type notices struct {
	held   []*pb.Message // at most one for each follower
	sendAt time.Duration
	// proposedAt is when each follower last forwarded a proposal.
	proposedAt map[ID]time.Duration
}

func (c *Core) noticeDelay() time.Duration { return min(time.Millisecond, c.heartbeat()/10) }

func (c *Core) sawProposalFrom(follower ID) {
	if c.notices.proposedAt == nil {
		c.notices.proposedAt = map[ID]time.Duration{}
	}
	c.notices.proposedAt[follower] = c.now
}

// holdNotice is shown each message that is about to leave, and reports whether it keeps it.
func (c *Core) holdNotice(m *pb.Message) bool {
	n, isAppend := &c.notices, m.GetType() == pb.MsgApp
	if !isAppend && m.GetType() != pb.MsgReadIndexResp {
		return false
	}
	wasHolding := len(n.held) > 0
	if i := slices.IndexFunc(n.held, func(held *pb.Message) bool { return held.GetTo() == m.GetTo() }); i >= 0 {
		if !isAppend {
			c.Transport.Send(n.held[i]) // the read waits for that commit
		}
		n.held = slices.Delete(n.held, i, i+1)
	}
	at, proposed := n.proposedAt[ID(m.GetTo())]
	if !isAppend || len(m.GetEntries()) > 0 || proposed && c.now-at < c.ElectionTimeout {
		return false
	}
	if !wasHolding {
		n.sendAt = c.now + c.noticeDelay()
	}
	n.held = append(n.held, m)
	return true
}

func (n *notices) deadline() time.Duration {
	if len(n.held) == 0 {
		return never
	}
	return n.sendAt
}

func (c *Core) sendDueNotices() {
	if c.now >= c.notices.deadline() {
		c.sendNotices()
	}
}

func (c *Core) sendNotices() {
	for _, m := range c.notices.held {
		c.Transport.Send(m)
	}
	c.notices.held = nil
}
