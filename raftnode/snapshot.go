package raftnode

import (
	"errors"
	"fmt"
	"io"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// sendSnapshot sends the state as of the last entry handed to the applier,
// which is also the one place where that state can be captured.
func (c *Core) sendSnapshot(m *pb.Message) {
	to := ID(m.GetTo())
	// Raft may ask again before the last has arrived, as after an election. It would take that
	// one's outcome for the new one's, find the follower behind, and ask again, for ever.
	if c.sendingTo[to] {
		return
	}
	c.sendingTo[to] = true
	m.Snapshot = c.position.snapshot()
	c.cutter.pins[to] = pin{index: c.position.Index, until: never, fromBytes: c.cutter.totalBytes}
	c.Logger.Info("sending a snapshot", "to", c.nameOf(to), "index", c.position.Index)
	c.applier.Submit(func() error {
		snapshot, err := c.Machine.Snapshot()
		if err != nil {
			return fmt.Errorf("take a snapshot: %w", err)
		}
		c.Transport.SendSnapshot(m, snapshot)
		return nil
	})
}

// SnapshotSent reports the outcome of [Transport.SendSnapshot].
func (c *Core) SnapshotSent(to ID, delivered bool) {
	delete(c.sendingTo, to)
	status, until := raft.SnapshotFailure, c.now
	if delivered {
		status, until = raft.SnapshotFinish, c.now+pinTimeouts*c.ElectionTimeout
	}
	if held, ok := c.cutter.pins[to]; ok {
		held.until = until
		c.cutter.pins[to] = held
	}
	c.raft.ReportSnapshot(uint64(to), status)
}

// incomingSnapshot is a snapshot that is ready to be installed, if Raft agrees.
type incomingSnapshot struct {
	position position
	staged   Staged
}

// StageSnapshot reads and checks the snapshot that came with m. Any goroutine
// may call it. The driver must then call offer like any other method of the
// Core, or else close staged.
func (c *Core) StageSnapshot(m *pb.Message, snapshot io.Reader) (offer func(), staged io.Closer, err error) {
	at, err := decodePosition(m.GetSnapshot().GetData())
	if err != nil {
		return nil, nil, err
	}
	if m.GetType() != pb.MsgSnap || at.Term > m.GetTerm() || at.Index > maxCounter {
		return nil, nil, errors.New("the snapshot's message makes no sense")
	}
	at.installed = true
	incoming := &incomingSnapshot{position: at}
	if incoming.staged, err = c.Machine.Stage(snapshot, at.encode()); err != nil {
		return nil, nil, fmt.Errorf("receive snapshot %d: %w", at.Index, err)
	}
	return func() {
		if c.incoming != nil {
			c.discard(incoming)
			return
		}
		c.incoming, m.Snapshot = incoming, at.snapshot()
		c.Step(m)
	}, incoming.staged, nil
}

// install replaces the state and the log with the snapshot that Raft accepted.
// A kill between any two steps leaves something that recoverStorage can finish.
func (c *Core) install() error {
	at := c.incoming.position
	// The term must not fall behind the state's, and the commit must not pass
	// the old log while that is still there.
	state := &pb.HardState{Term: new(c.term), Vote: new(c.vote), Commit: new(c.storage.state.GetCommit())}
	steps := []func() error{
		func() error { return c.Log.Save(state, nil) },
		c.applier.Wait,
		c.flusher.Wait,
		c.incoming.staged.Install,
		func() error { return c.Log.Cut(at.EntryID) },
		func() error { return c.storage.restart(at.EntryID) },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	c.position = at
	c.applied.advance(at.Index)
	c.cutter.restart(at.Index)
	c.proposer.sawSnapshot(at.Term)
	c.Transport.SetMembership(at.membership)
	c.Logger.Info("installed a snapshot", "index", at.Index, "term", at.Term)
	return nil
}

func (c *Core) discardIncoming() {
	if c.incoming != nil {
		c.discard(c.incoming)
		c.incoming = nil
	}
}

func (c *Core) discard(incoming *incomingSnapshot) {
	if err := incoming.staged.Close(); err != nil {
		c.Logger.Warn("could not remove a received snapshot's files", "error", err)
	}
}
