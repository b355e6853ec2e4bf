package transport

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/partmap/partmap/raftnode"
)

// maxNewcomers bounds the peers that are known only by their own word: members
// that were added later than this node's membership.
const maxNewcomers = 32

// peer is another node, and the two streams with it.
type peer struct {
	id      raftnode.ID
	name    string
	ctx     context.Context // ends when the peer is forgotten
	forget  context.CancelFunc
	leaving bool // guarded by Transport.mu

	queue     *queue
	notes     chan []byte
	dropped   chan struct{} // messages were lost
	alive     chan struct{} // it has just connected, so dial now
	applied   atomic.Uint64
	heard     atomic.Bool // something has come since the last look
	receiving sync.Mutex  // keeps its successive streams in order

	mu        sync.Mutex
	listed    string    // its address in the membership
	announced string    // its address in its last hello
	answered  string    // where it last answered a dial
	slowUntil time.Time // it was slow to answer, and is spared dials until then
	in, out   *link
}

// SetMembership starts streams to new members, and ends those with removed ones
// after a moment, in which they can still learn that their removal committed.
func (t *Transport) SetMembership(membership raftnode.Membership) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.membership = membership
	for _, member := range membership.Members {
		if member.ID != t.config.Self.ID {
			p := t.ensurePeer(member.ID, member.Name)
			p.mu.Lock()
			p.listed = member.PeerAddress
			p.mu.Unlock()
		}
	}
	for id, p := range t.peers {
		if membership.Removed(id) && !p.leaving {
			p.leaving = true
			t.start(func() {
				sleep(t.ctx, t.drain)
				p.forget()
				t.mu.Lock()
				defer t.mu.Unlock()
				delete(t.peers, id)
			})
		}
	}
}

// newcomers is called with mu held.
func (t *Transport) newcomers() (count int) {
	for id := range t.peers {
		if id >= t.membership.NextID {
			count++
		}
	}
	return count
}

// ensurePeer is called with mu held.
func (t *Transport) ensurePeer(id raftnode.ID, name string) *peer {
	if p := t.peers[id]; p != nil {
		return p
	}
	p := &peer{id: id, name: name, queue: newQueue(), notes: make(chan []byte, maxQueuedNotes), dropped: make(chan struct{}, 1), alive: make(chan struct{}, 1)}
	p.ctx, p.forget = context.WithCancel(t.ctx)
	t.peers[id] = p
	t.start(func() { t.keepSending(p) })
	t.start(func() { t.reportDrops(p) })
	t.start(func() { t.watchSilence(p) })
	return p
}

func (t *Transport) peer(id raftnode.ID) *peer {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.peers[id]
}

func (t *Transport) reportDrops(p *peer) {
	for {
		select {
		case <-p.dropped:
			t.inbox.Unreachable(p.id)
		case <-p.ctx.Done():
			return
		}
	}
}

// addresses lists where to dial, in order. The second is for a member that
// moved while this node was behind.
func (p *peer) addresses() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Compact([]string{p.listed, p.announced}), func(a string) bool { return a == "" })
}

func (p *peer) slow() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Now().Before(p.slowUntil)
}

func (p *peer) reachable() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.in.open() && p.out.open()
}
