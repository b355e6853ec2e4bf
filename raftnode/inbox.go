package raftnode

import (
	"context"
	"errors"
	"io"

	pb "go.etcd.io/raft/v3/raftpb"
)

var _ Inbox = (*Node)(nil)

// report waits for room in the queue, which slows a peer down. Once the node
// has stopped there is nobody to tell.
func (n *Node) report(input func()) { _ = n.submit(context.Background(), input) }

// Receive implements [Inbox].
func (n *Node) Receive(m *pb.Message) { n.report(func() { n.core.Step(m) }) }

// Arriving implements [Inbox].
func (n *Node) Arriving(peer ID) { n.report(func() { n.core.Arriving(peer) }) }

// SnapshotSent implements [Inbox].
func (n *Node) SnapshotSent(to ID, delivered bool) {
	n.report(func() { n.core.SnapshotSent(to, delivered) })
}

// Unreachable implements [Inbox].
func (n *Node) Unreachable(peer ID) { n.report(func() { n.core.Unreachable(peer) }) }

// Dead implements [Inbox].
func (n *Node) Dead(peer ID) { n.report(func() { n.core.Dead(peer) }) }

// Applied implements [Inbox].
func (n *Node) Applied() uint64 { return n.core.applied.load() }

// ReceiveSnapshot implements [Inbox].
func (n *Node) ReceiveSnapshot(m *pb.Message, snapshot io.Reader) error {
	offer, staged, err := n.core.StageSnapshot(m, snapshot)
	if err != nil {
		return err
	}
	offered := make(chan struct{})
	n.report(func() {
		offer()
		close(offered)
	})
	if err := n.await(context.Background(), offered); err != nil && !isClosed(offered) {
		return errors.Join(err, staged.Close())
	}
	return nil
}
