package raftnode

import (
	"context"
	"time"
)

// HandOver makes another node the leader, if this one leads and has a live
// successor. It waits for at most an election timeout.
func (n *Node) HandOver(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, n.core.ElectionTimeout)
	defer cancel()
	var successor ID
	return n.repeat(ctx, func(c *Core) bool {
		if successor != 0 && c.heardLately(successor) {
			return c.leader != 0 && !c.isLeader()
		}
		successor = c.Successor()
		c.TransferLeader(successor)
		return successor == 0
	})
}

// TransferLeader makes a voter the leader, and waits until this node sees it lead.
func (n *Node) TransferLeader(ctx context.Context, to ID) error {
	var askAt time.Duration
	return n.repeat(ctx, func(c *Core) bool {
		if c.leader != to && c.now >= askAt {
			askAt = c.now + c.retryAfter()
			c.TransferLeader(to)
		}
		return c.leader == to
	})
}

// repeat calls step on the Core, at short intervals, until it returns true.
func (n *Node) repeat(ctx context.Context, step func(*Core) bool) error {
	for {
		done, ran := false, make(chan struct{})
		err := n.submit(ctx, func() {
			done = step(n.core)
			close(ran)
		})
		if err == nil {
			err = n.await(ctx, ran)
		}
		if err != nil || done {
			return err
		}
		time.Sleep(min(n.core.firstBackoff(), 2*time.Millisecond))
	}
}
