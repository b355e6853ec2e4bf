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

// maxAsked bounds the Reads that wait for the majority. It is reached only when that is slow to answer.
const maxAsked = 64

// reader asks for one Read while the next one gathers its readers. That leaves once the
// answer comes, or after a short while if the majority is far away.
type reader struct {
	next  atomic.Pointer[Read]
	asked []askedRead // oldest first
	// Requests are numbered, and lastRequest left at askedAt.
	lastRequest      uint64
	askedAt, retryAt time.Duration
}

// askedRead is confirmed by an answer to its request or a later one, since all those left after its readers arrived.
type askedRead struct {
	*Read
	request uint64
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

// nextAsk returns when the next request is due.
func (c *Core) nextAsk() time.Duration {
	r := &c.reader
	switch gathered := r.next.Load() != nil; {
	case c.leader == 0 || c.mustHoldReads() || !gathered && len(r.asked) == 0:
		return never
	case len(r.asked) == 0:
		return 0
	case gathered && len(r.asked) < maxAsked:
		return min(r.askedAt+c.readGap(), r.retryAt)
	default:
		return r.retryAt
	}
}

func (c *Core) askReadIndex() {
	if c.now < c.nextAsk() {
		return
	}
	r := &c.reader
	r.lastRequest++
	if r.next.Load() != nil && len(r.asked) < maxAsked {
		r.asked = append(r.asked, askedRead{r.next.Swap(nil), r.lastRequest})
	}
	r.askedAt = c.now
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
		goodFor := func(request uint64) bool {
			return slices.Compare(c.readContext(request), answer.RequestCtx) <= 0 && slices.Compare(answer.RequestCtx, c.readContext(r.lastRequest)) <= 0
		}
		for len(r.asked) > 0 && goodFor(r.asked[0].request) {
			r.asked[0].index = answer.Index
			close(r.asked[0].done)
			r.asked = slices.Delete(r.asked, 0, 1)
		}
	}
}
