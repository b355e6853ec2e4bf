package raftnode

import (
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3/tracker"
)

// cutter keeps the log short: it has the state machine flushed, and then drops
// the entries that the flush covers.
type cutter struct {
	requested      uint64 // the index of the last flush that was asked for
	requestedBytes int64  // what totalBytes was then
	totalBytes     int64  // of all entries committed since the start
	flushed        atomic.Uint64
	cutFor         uint64 // the flush that the log was last cut for
	pins           map[ID]pin
}

// pin keeps the entries after a snapshot, which its receiver will need next.
// Without it, one that is slower than the cuts would fetch snapshots for ever.
type pin struct {
	index uint64
	until time.Duration
	// fromBytes is the cutter's totalBytes at index.
	fromBytes int64
}

// pinTimeouts is how many election timeouts a pin outlasts its snapshot's transfer.
const pinTimeouts = 30

// restart takes note that the state machine is durable at index.
func (k *cutter) restart(index uint64) {
	k.requested, k.requestedBytes, k.pins = index, k.totalBytes, map[ID]pin{}
	k.flushed.Store(index)
}

func (c *Core) flushIfDue() {
	k, index := &c.cutter, c.position.Index
	due := index-k.requested >= c.SnapshotEvery || k.totalBytes-k.requestedBytes >= maxUnflushedBytes
	if !due || k.flushed.Load() < k.requested {
		return
	}
	k.requested, k.requestedBytes = index, k.totalBytes
	flush := func() error {
		if err := c.Machine.Flush(); err != nil {
			return fmt.Errorf("flush entries up to %d: %w", index, err)
		}
		k.flushed.Store(index)
		return nil
	}
	// The flush must follow the apply of index, but need not hold up later ones.
	c.applier.Submit(func() error {
		c.flusher.Submit(flush)
		return nil
	})
}

func (c *Core) cutLog() error {
	flushed, base := c.cutter.flushed.Load(), c.storage.baseIndex()
	if flushed == c.cutter.cutFor || flushed <= base {
		return nil
	}
	wanted, err := c.tailStart(base, flushed)
	if err != nil {
		return err
	}
	index := c.respectPins(wanted)
	if index == wanted {
		c.cutter.cutFor = flushed
	}
	if index <= base {
		return nil
	}
	term, err := c.storage.Term(index)
	if err != nil {
		return err
	}
	if err := c.Log.Cut(EntryID{Index: index, Term: term}); err != nil {
		return err
	}
	return c.storage.Compact(index)
}

// tailStart returns where to cut so that a follower that is a little behind
// needs no snapshot.
func (c *Core) tailStart(base, flushed uint64) (uint64, error) {
	tail := min(c.SnapshotEvery, maxTailEntries, flushed-base)
	entries, err := c.storage.Entries(flushed-tail+1, flushed+1, math.MaxUint64)
	size := 0
	for i := len(entries) - 1; i >= 0; i-- {
		if size += len(entries[i].GetData()); size > maxTailBytes {
			return entries[i].GetIndex(), nil
		}
	}
	return flushed - tail, err
}

// respectPins lowers a cut to what the pins allow, and drops those that have served.
func (c *Core) respectPins(wanted uint64) uint64 {
	matches := map[ID]uint64{}
	c.visitFollowers(func(id ID, progress tracker.Progress) { matches[id] = progress.Match })
	index := wanted
	for id, pin := range c.cutter.pins {
		expired := c.now > pin.until || c.cutter.totalBytes-pin.fromBytes > maxPinnedBytes
		if expired || !c.isLeader() || matches[id] >= max(wanted, pin.index) {
			delete(c.cutter.pins, id)
		} else {
			index = min(index, max(pin.index, matches[id]))
		}
	}
	return index
}
