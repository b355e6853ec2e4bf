package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"
	"time"
)

// deathProbes is how often a peer's port is tried after its stream breaks: a
// dying process's listener outlives its streams.
const deathProbes = 6

var errNoAddress = errors.New("its address is not known")

// dial is the only place that opens a connection. It resolves the name each time.
func dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// connect returns a link on which both sides have accepted each other. Ending
// ctx gives up the attempt, but does not close a link that was returned.
func (t *Transport) connect(ctx context.Context, p *peer, stream streamKind) (*link, error) {
	var first error
	for _, address := range p.addresses() {
		l, err := t.connectAt(ctx, p, address, stream)
		if err == nil {
			p.mu.Lock()
			p.answered = address
			p.mu.Unlock()
			return l, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, cmp.Or(first, errNoAddress)
}

func (t *Transport) connectAt(ctx context.Context, p *peer, address string, stream streamKind) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, t.helloTimeout)
	defer cancel()
	conn, err := dial(ctx, address)
	if err != nil {
		return nil, err
	}
	l := newLink(p.ctx, conn)
	keep := context.AfterFunc(ctx, func() { l.close(nil) })
	err = t.greet(l, p, stream)
	if !keep() {
		err = fmt.Errorf("no answer within %s", t.helloTimeout)
	}
	if err != nil {
		l.close(err)
		return nil, fmt.Errorf("greet %s: %w", address, err)
	}
	return l, nil
}

func (t *Transport) greet(l *link, p *peer, stream streamKind) (err error) {
	if err := writeHello(l.conn, t.hello(p.id, stream)); err != nil {
		return err
	}
	if l.remote, err = readHello(l.conn); err != nil {
		return err
	}
	if l.remote.ID != p.id {
		return cmp.Or(l.remote.Refusal, refusedAddress)
	}
	// Check it first: only a true member's word may stop this node.
	if _, refused := t.admit(l.remote); refused != "" {
		return refused
	}
	switch refused := l.remote.Refusal; refused {
	case "":
		return l.startFrames(t.silence)
	case refusedRemoved, refusedWiped:
		t.stop(&RejoinError{Name: t.config.Self.Name, Peer: l.remote.Name, Removed: refused == refusedRemoved})
	}
	return l.remote.Refusal
}

// redial returns a stream to the peer, or nil once that is forgotten.
//
// An attempt starts every heartbeat, without waiting for earlier ones: those
// may be lost in a split that has since healed, or merely on a slow link.
// helloTimeout bounds how many overlap. Messages wait for an attempt's outcome.
func (t *Transport) redial(p *peer) *link {
	type outcome struct {
		link *link
		err  error
	}
	outcomes := make(chan outcome)
	ctx, cancel := context.WithCancel(p.ctx)
	var attempts sync.WaitGroup
	defer attempts.Wait()
	defer cancel()
	pending := 0
	attempt := func() {
		pending++
		attempts.Go(func() {
			l, err := t.connect(ctx, p, streamMessages)
			select {
			case outcomes <- outcome{l, err}:
			case <-ctx.Done():
				if err == nil {
					l.close(nil)
				}
			}
		})
	}

	ticker := time.NewTicker(t.heartbeat)
	defer ticker.Stop()
	began, warned := time.Now(), false
	var heard time.Time // when the peer last connected to this node
	attempt()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			attempt()
		case <-p.alive:
			heard = time.Now()
			attempt()
		case o := <-outcomes:
			pending--
			if o.err == nil {
				if warned {
					t.config.Logger.Info("reached peer", "peer", p.name)
				}
				return o.link
			}
			// Answers to a peer that has just come back outlive older attempts.
			if len(p.alive) == 0 && (pending == 0 || time.Since(heard) > t.helloTimeout) {
				p.dropQueued()
			}
			if !warned && time.Since(began) > t.silence && ctx.Err() == nil {
				warned = true
				t.config.Logger.Warn("cannot reach peer", "peer", p.name, "error", o.err)
			}
		}
	}
}

func (p *peer) dropQueued() {
	if len(p.queue.take(nil)) > 0 {
		signal(p.dropped)
	}
}

// isDead reports whether the peer's port refuses connections, after its stream
// broke. Nothing else is a hint: a timeout may be this node's own broken link.
func (t *Transport) isDead(p *peer, broken *link) bool {
	ctx, cancel := context.WithTimeout(p.ctx, t.silence)
	defer cancel()
	for i := range deathProbes {
		p.mu.Lock()
		address, replaced := cmp.Or(p.answered, p.listed, p.announced), p.in != broken
		p.mu.Unlock()
		if replaced {
			return false
		}
		conn, err := dial(ctx, address)
		if errors.Is(err, syscall.ECONNREFUSED) {
			return true
		} else if err == nil {
			_ = conn.Close()
		}
		if !sleep(ctx, time.Millisecond<<i) {
			return false
		}
	}
	return false
}
