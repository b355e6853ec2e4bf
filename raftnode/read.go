package raftnode

import (
	"encoding/binary"
	"slices"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
)

// Read is one check with the majority, shared by all the reads that arrived
// before it left. Any goroutine may call its methods.
type Read struct {
	done  chan struct{}
	index uint64
}

// Index returns, once the majority has answered, how far the node must have
// applied the log before it serves these reads.
func (r *Read) Index() (index uint64, confirmed bool) {
	if !isClosed(r.done) {
		return 0, false
	}
	return r.index, true
}

// reader runs one Read at a time, while the next one gathers its readers.
type reader struct {
	next  atomic.Pointer[Read]
	asked *Read
	// Requests are numbered. An answer to firstRequest or a later one is good
	// for asked, since they all left after its readers arrived.
	firstRequest, lastRequest uint64
	retryAt                   time.Duration
}

// JoinRead returns the Read that leaves next, and whether it is new, in which
// case the Core has work. Any goroutine may call it.
func (c *Core) JoinRead() (read *Read, isNew bool) {
	for {
		if read := c.reader.next.Load(); read != nil {
			return read, false
		}
		if read := (&Read{done: make(chan struct{})}); c.reader.next.CompareAndSwap(nil, read) {
			return read, true
		}
	}
}

// mustHoldReads is true for a sole voter that has committed nothing in its
// term yet. Raft would let it answer with an old commit index.
func (c *Core) mustHoldReads() bool {
	return c.isLeader() && c.position.Term < c.term && len(c.position.membership.Voters()) == 1
}

func (c *Core) canAskReadIndex() bool {
	r := &c.reader
	due := r.asked == nil && r.next.Load() != nil || r.asked != nil && c.now >= r.retryAt
	return due && c.leader != 0 && !c.mustHoldReads()
}

func (c *Core) askReadIndex() {
	if !c.canAskReadIndex() {
		return
	}
	r := &c.reader
	r.lastRequest++
	if r.asked == nil {
		r.asked, r.firstRequest = r.next.Swap(nil), r.lastRequest
	}
	r.retryAt = c.now + c.retryAfter()
	c.raft.ReadIndex(c.readContext(r.lastRequest))
}

// readContext is unique across restarts, and sorts by request within one run.
func (c *Core) readContext(request uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), c.proposer.nonce), request)
}

func (c *Core) confirmReads(answers []raft.ReadState) {
	r := &c.reader
	for _, answer := range answers {
		if r.asked != nil &&
			slices.Compare(c.readContext(r.firstRequest), answer.RequestCtx) <= 0 &&
			slices.Compare(answer.RequestCtx, c.readContext(r.lastRequest)) <= 0 {
			r.asked.index = answer.Index
			close(r.asked.done)
			r.asked = nil
		}
	}
}
