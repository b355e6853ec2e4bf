// Package wal keeps the Raft log on disk, in etcd's write-ahead log.
//
// It owns one directory. It uses etcd's code to write and to decode, but
// replays the records itself, because etcd's replay can revive overwritten
// entries and take damage for a torn write. It knows nothing of what entries
// mean. A Log is used from one goroutine at a time. The package is not promised
// to other Go programs.
package wal

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	etcdwal "go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/partmap/partmap/raftnode"
)

var errClosed = errors.New("the Raft log is closed")

// Log is an open Raft log. It implements [raftnode.Log].
type Log struct {
	writer   *etcdwal.WAL
	segments *segments
	written  int64 // at least the bytes used in the newest segment

	base  raftnode.EntryID
	held  []place       // of each entry above base
	state *pb.HardState // the last that writer was given, or nil
	stamp stamp         // of the last write

	// failed is final: etcd does not roll a failed write back, so a later one
	// would land behind half a record.
	failed error
}

var _ raftnode.Log = (*Log)(nil)

// place is what a Cut must know about an entry.
type place struct{ term, segment uint64 }

// Save appends entries, each replacing any at or above its index, and then
// state, unless that is nil. All is synced on return, except a state that
// differs from the last only in its commit.
func (l *Log) Save(state *pb.HardState, entries []*pb.Entry) error {
	if l.failed != nil {
		return l.failed
	}
	if raft.IsEmptyHardState(state) && len(entries) == 0 {
		return nil
	}
	if err := l.checkOrder(entries); err != nil {
		return err
	}
	for _, entry := range entries {
		l.held = append(l.held[:entry.GetIndex()-l.base.Index-1], place{entry.GetTerm(), l.segments.newest()})
	}
	return l.fail(l.write(state, entries))
}

func (l *Log) checkOrder(entries []*pb.Entry) error {
	last := l.lastIndex()
	for _, entry := range entries {
		if index := entry.GetIndex(); index <= l.base.Index || index > last+1 {
			return fmt.Errorf("save entry %d: the Raft log takes only %d to %d next", index, l.base.Index+1, last+1)
		}
		last = entry.GetIndex()
	}
	return nil
}

// write always ends with the state, changed or not, for the sake of its seal.
func (l *Log) write(state *pb.HardState, entries []*pb.Entry) error {
	previous := l.state
	if !raft.IsEmptyHardState(state) {
		l.state = proto.CloneOf(state)
	}
	if l.stamp.counting() {
		l.stamp.number++
	} else if l.state != nil {
		l.stamp.number = firstNumbers + rand.Uint64N(firstNumbers/2)
	}
	sealed := sealState(l.state, l.stamp)
	if err := l.writer.Save(sealed, entries); err != nil {
		return err
	}
	if raft.MustSync(l.state, previous, len(entries)) { // as etcd decides it
		l.stamp.synced = l.stamp.number
	}
	for _, entry := range entries {
		l.written += frameBytes(proto.Size(entry))
	}
	l.written += frameBytes(proto.Size(sealed))
	if l.written < etcdwal.SegmentSizeBytes {
		return nil
	}
	// etcd does not say when it starts a segment, so look once one is due.
	started, err := l.segments.noticeNew()
	if err != nil || !started {
		return err
	}
	l.written = maxSegmentHeaderBytes
	return l.writer.ReleaseLockTo(math.MaxUint64) // closes all but the newest
}

// Sync makes all that was saved durable, the commit too.
func (l *Log) Sync() error {
	if l.failed != nil {
		return l.failed
	}
	return l.fail(l.sync())
}

func (l *Log) sync() error {
	if err := l.writer.Sync(); err != nil {
		return err
	}
	l.stamp.synced = l.stamp.number
	return nil
}

// Cut makes base the start of the log, durably, along with the last saved
// state, and deletes the segments that are no longer needed. Entries above base
// are kept only if the log holds base itself, with the same term.
func (l *Log) Cut(base raftnode.EntryID) error {
	if l.failed != nil {
		return l.failed
	}
	if base.Index < l.base.Index {
		return fmt.Errorf("cut the Raft log at %d: it already starts at %d", base.Index, l.base.Index)
	}
	if l.holds(base) {
		l.held = slices.Clone(l.held[base.Index-l.base.Index:])
	} else {
		l.held = nil
	}
	l.base = base

	// Repeat the state, so that the marker's segment is sure to hold it.
	if err := l.write(nil, nil); err != nil {
		return l.fail(err)
	}
	record := marker{base: base, last: l.lastIndex()}.encode()
	if err := l.writer.SaveSnapshot(record); err != nil {
		return l.fail(err)
	}
	l.written += frameBytes(proto.Size(record))
	l.stamp.number++
	l.stamp.synced = l.stamp.number

	needed := l.segments.newest()
	if len(l.held) > 0 {
		needed = l.held[0].segment
	}
	return l.fail(l.segments.purgeBelow(needed))
}

// Close syncs and releases the files.
func (l *Log) Close() error {
	if errors.Is(l.failed, errClosed) {
		return nil
	}
	l.failed = errClosed
	if err := l.writer.Close(); err != nil {
		return fmt.Errorf("close the Raft log in %s: %w", l.segments.dir, err)
	}
	return nil
}

func (l *Log) lastIndex() uint64 { return l.base.Index + uint64(len(l.held)) }

func (l *Log) holds(id raftnode.EntryID) bool {
	if id.Index <= l.base.Index || id.Index > l.lastIndex() {
		return id == l.base
	}
	return l.held[id.Index-l.base.Index-1].term == id.Term
}

func (l *Log) fail(err error) error {
	if err != nil {
		l.failed = fmt.Errorf("write the Raft log in %s: %w", l.segments.dir, err)
	}
	return l.failed
}
