package sim

import (
	"bytes"
	"errors"
	"io"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/partmap/partmap/raftnode"
)

// Machine is a state machine on a disk that can lose power.
type Machine interface {
	raftnode.StateMachine
	// Crash drops all that was not durable, and opens the rest again.
	Crash() error
	io.Closer
}

var errCrashed = errors.New("crashed at a disk step")

// disk is a node's [raftnode.Log] and [raftnode.StateMachine]. It counts the
// steps that touch either, and can fail from any one of them on.
type disk struct {
	node    *Node
	log     memoryLog
	machine Machine
	// stepsLeft counts down to a crash, if it is above zero.
	stepsLeft int
	crashed   bool
}

// step runs a disk step. If it is the one that crashes, it may or may not take effect.
func (d *disk) step(name string, run func() error) error {
	if d.crashed {
		return errCrashed
	}
	if d.stepsLeft--; d.stepsLeft != 0 {
		return run()
	}
	d.crashed = true
	d.node.world.Tracef("%s crashes in %s", d.node, name)
	if d.node.world.Chance(0.5) {
		d.node.world.check(run())
	}
	return errCrashed
}

func (d *disk) crash() error {
	d.stepsLeft, d.crashed = 0, false
	d.log.state = d.log.synced
	return d.machine.Crash()
}

func (d *disk) Save(state *pb.HardState, entries []*pb.Entry) error {
	if d.stepsLeft == 1 && len(entries) > 0 && d.node.world.Chance(0.5) {
		// A torn write keeps some entries, without the state that follows them.
		d.log.append(entries[:d.node.world.Rand.IntN(len(entries))+1])
	}
	return d.step("save", func() error {
		d.log.append(entries)
		if state != nil {
			d.log.state = state
		}
		if len(entries) > 0 || d.log.state.GetTerm() != d.log.synced.GetTerm() || d.log.state.GetVote() != d.log.synced.GetVote() {
			return d.sync()
		}
		return nil
	})
}

func (d *disk) sync() error {
	d.log.synced = d.log.state
	if p := d.node.process; p != nil {
		p.busyUntil = max(p.busyUntil, p.world.now) + p.world.Between(0, p.world.MaxSyncDelay)
	}
	return nil
}

func (d *disk) Sync() error { return d.step("sync", d.sync) }

func (d *disk) Cut(base raftnode.EntryID) error {
	return d.step("cut", func() error {
		d.log.cut(base)
		return d.sync()
	})
}

func (d *disk) Position() ([]byte, error) { return d.machine.Position() }

func (d *disk) Snapshot() (raftnode.Snapshot, error) { return d.machine.Snapshot() }

func (d *disk) Flush() error { return d.step("flush", d.machine.Flush) }

func (d *disk) Apply(commands [][]byte, position []byte) (results [][]byte, err error) {
	err = d.step("apply", func() (err error) {
		results, err = d.machine.Apply(commands, position)
		return err
	})
	return results, err
}

func (d *disk) Stage(snapshot io.Reader, position []byte) (raftnode.Staged, error) {
	staged := &stagedOnDisk{disk: d}
	return staged, d.step("stage", func() (err error) {
		staged.Staged, err = d.machine.Stage(snapshot, position)
		return err
	})
}

type stagedOnDisk struct {
	raftnode.Staged
	disk *disk
}

func (s *stagedOnDisk) Install() error { return s.disk.step("install", s.Staged.Install) }

// memoryLog holds what package wal would.
type memoryLog struct {
	base          raftnode.EntryID
	entries       []*pb.Entry
	state, synced *pb.HardState
}

func (l *memoryLog) saved() raftnode.Saved {
	return raftnode.Saved{Base: l.base, State: l.state, Entries: slices.Clone(l.entries)}
}

func (l *memoryLog) entry(index uint64) *pb.Entry {
	if index <= l.base.Index || index > l.base.Index+uint64(len(l.entries)) {
		return nil
	}
	return l.entries[index-l.base.Index-1]
}

func (l *memoryLog) append(entries []*pb.Entry) {
	if len(entries) > 0 {
		l.entries = append(l.entries[:entries[0].GetIndex()-l.base.Index-1], entries...)
	}
}

func (l *memoryLog) cut(base raftnode.EntryID) {
	if l.entry(base.Index).GetTerm() == base.Term {
		l.entries = l.entries[base.Index-l.base.Index:]
	} else {
		l.entries = nil
	}
	l.base = base
}

// stateless is a [Machine] that keeps only its position, and answers each command with itself.
type stateless struct{ position, flushed []byte }

func (m *stateless) Position() ([]byte, error) { return m.position, nil }
func (m *stateless) Close() error              { return nil }

func (m *stateless) Apply(commands [][]byte, position []byte) ([][]byte, error) {
	m.position = position
	return commands, nil
}

func (m *stateless) Flush() error {
	m.flushed = m.position
	return nil
}

func (m *stateless) Crash() error {
	m.position = m.flushed
	return nil
}

func (m *stateless) Snapshot() (raftnode.Snapshot, error) { return emptySnapshot{}, nil }

func (m *stateless) Stage(_ io.Reader, position []byte) (raftnode.Staged, error) {
	return emptySnapshot{machine: m, position: bytes.Clone(position)}, nil
}

type emptySnapshot struct {
	machine  *stateless
	position []byte
}

func (emptySnapshot) WriteTo(io.Writer) (int64, error) { return 0, nil }
func (emptySnapshot) Close() error                     { return nil }

func (s emptySnapshot) Install() error {
	s.machine.position = s.position
	return s.machine.Flush()
}
