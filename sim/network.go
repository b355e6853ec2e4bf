package sim

import (
	"bytes"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/partmap/partmap/raftnode"
)

// Network is how messages fare. Each draws its own delay, which reorders them.
type Network struct {
	MinDelay, MaxDelay time.Duration
	// The chances that a message is lost, arrives twice, or is held back for
	// up to three election timeouts.
	Loss, Duplication, Straggling float64
}

type link struct{ from, to raftnode.ID }

// Cut drops all that one node sends to another, until Heal.
func (w *World) Cut(from, to *Node) {
	w.Tracef("cut %s to %s", from, to)
	w.cut[link{from.ID, to.ID}] = true
}

// Isolate cuts the links, both ways, between some nodes and all the others.
func (w *World) Isolate(side ...*Node) {
	inside := map[*Node]bool{}
	for _, n := range side {
		inside[n] = true
	}
	for _, a := range w.Nodes {
		for _, b := range w.Nodes {
			if inside[a] != inside[b] {
				w.Cut(a, b)
			}
		}
	}
}

// Heal restores every link.
func (w *World) Heal() {
	w.Tracef("heal")
	clear(w.cut)
}

func (w *World) delay() time.Duration {
	if w.Chance(w.Network.Straggling) {
		return w.Between(0, 3*w.ElectionTimeout)
	}
	return w.Between(w.Network.MinDelay, w.Network.MaxDelay)
}

// receiver returns the node that a message reaches, or nil.
func (w *World) receiver(m *pb.Message) *Node {
	from, to := raftnode.ID(m.GetFrom()), raftnode.ID(m.GetTo())
	if int(to) > len(w.Nodes) || w.cut[link{from, to}] || !w.Nodes[to-1].Up() {
		return nil
	}
	if w.Nodes[to-1].Status().Membership.Removed(from) {
		// The transport would let its stream drain, and then refuse it for good.
		w.After(w.ElectionTimeout/2, w.Nodes[from-1].retire)
		return nil
	}
	return w.Nodes[to-1]
}

// port is a process's [raftnode.Transport].
type port struct{ *process }

func (port) SetMembership(raftnode.Membership) {}

func (p port) Send(m *pb.Message) {
	w := p.world
	w.observeSend(m)
	if w.Chance(w.Network.Loss) {
		if w.Chance(0.5) {
			p.later(0, func() { p.core.Unreachable(raftnode.ID(m.GetTo())) })
		}
		return
	}
	for again := true; again; again = w.Chance(w.Network.Duplication) {
		sent := proto.CloneOf(m)
		// What is sent after a sync leaves only when that has ended.
		w.After(max(p.busyUntil-w.now, 0)+w.delay(), func() {
			if to := w.receiver(sent); to != nil {
				if w.Trace != nil {
					w.Tracef("%s", raft.DescribeMessage(sent, func([]byte) string { return "" }))
				}
				to.input(func() { to.core.Step(sent) })
			}
		})
	}
}

func (p port) SendSnapshot(m *pb.Message, snapshot raftnode.Snapshot) {
	w, receiver := p.world, raftnode.ID(m.GetTo())
	if p.snapshotsOut[receiver] {
		w.Failf("%s sent node %d a snapshot while its last was under way", p.node, receiver)
	}
	p.snapshotsOut[receiver] = true
	var stream bytes.Buffer
	_, err := snapshot.WriteTo(&stream)
	w.check(err)
	w.check(snapshot.Close())
	w.After(w.delay()+w.SnapshotDelay, func() {
		to := w.receiver(m)
		delivered := to != nil && !w.Chance(w.Network.Loss) && to.receiveSnapshot(m, &stream)
		p.later(w.delay(), func() {
			delete(p.snapshotsOut, receiver)
			p.core.SnapshotSent(receiver, delivered)
		})
	})
}

func (p *process) receiveSnapshot(m *pb.Message, stream *bytes.Buffer) bool {
	p.world.Tracef("%s receives snapshot %d", p.node, m.GetSnapshot().GetMetadata().GetIndex())
	p.world.snapshotsReceived++
	offer, _, err := p.core.StageSnapshot(proto.CloneOf(m), stream)
	if err != nil {
		p.end(err)
		return false
	}
	p.input(offer)
	return true
}
