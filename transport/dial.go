package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"
	"time"
)

// deathProbes is how often a peer's port is tried after its stream breaks: a
// dying process's listener outlives its streams.
const deathProbes = 6

var (
	errNoAddress = errors.New("its address is not known")
	errHungUp    = errors.New("it hung up without an answer, as it does if only one of the two nodes has --cluster-key")
)

// dial is the only place that opens a connection. It resolves the name each time.
func (t *Transport) dial(ctx context.Context, p *peer, address string) (net.Conn, error) {
	if t.config.Dial != nil {
		return t.config.Dial(ctx, t.config.Self.Name, p.name, address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// connect returns a link on which both sides have accepted each other. Ending
// ctx gives up the attempt, but does not close a link that was returned.
func (t *Transport) connect(ctx context.Context, p *peer, stream streamKind, patience time.Duration) (*link, error) {
	var first error
	for _, address := range p.addresses() {
		l, err := t.connectAt(ctx, p, address, stream, patience)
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

func (t *Transport) connectAt(ctx context.Context, p *peer, address string, stream streamKind, patience time.Duration) (*link, error) {
	dialling, cancel := context.WithTimeout(ctx, t.helloTimeout)
	defer cancel()
	conn, err := t.dial(dialling, p, address)
	if err != nil {
		return nil, err
	}
	l, began := newLink(p.ctx, conn), time.Now()
	greeting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	keep := context.AfterFunc(greeting, func() { l.close(nil) })
	err = t.greet(l, p, stream)
	t.warnOfKey(l, err)
	if errors.Is(err, refusedCluster) {
		t.noteOutsider(p, address, l.remote)
	}
	switch {
	case !keep():
		err = fmt.Errorf("no answer within %s", patience)
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		err = errHungUp
	}
	if patience > t.helloTimeout && time.Since(began) > t.helloTimeout && ctx.Err() == nil {
		p.mu.Lock()
		p.slowUntil = time.Now().Add(2 * t.patience) // past the end of the next patient attempt
		p.mu.Unlock()
	}
	if err != nil {
		l.close(err)
		return nil, fmt.Errorf("greet %s: %w", address, err)
	}
	return l, nil
}

func (t *Transport) greet(l *link, p *peer, stream streamKind) (err error) {
	if err := t.config.Key.secure(l, tls.Client); err != nil {
		return err
	}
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
//
// A peer that accepts more slowly than that would only ever reach attempts that
// were given up. So one attempt at a time is patient, and keeps its place in
// the peer's backlog. Once that has shown the peer to be slow, fewer are added.
func (t *Transport) redial(p *peer) *link {
	type outcome struct {
		link    *link
		err     error
		patient bool
	}
	outcomes := make(chan outcome)
	ctx, cancel := context.WithCancel(p.ctx)
	var attempts sync.WaitGroup
	defer attempts.Wait()
	defer cancel()
	pending, patientPending := 0, false
	var latest time.Time
	attempt := func() {
		patient, patience := !patientPending, t.helloTimeout
		if patient {
			patience = t.patience
		}
		pending, patientPending, latest = pending+1, true, time.Now()
		attempts.Go(func() {
			l, err := t.connect(ctx, p, streamMessages, patience)
			select {
			case outcomes <- outcome{l, err, patient}:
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
			if !patientPending || !p.slow() || time.Since(latest) >= t.silence {
				attempt()
			}
		case <-p.alive:
			heard = time.Now()
			attempt()
		case o := <-outcomes:
			pending, patientPending = pending-1, patientPending && !o.patient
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
		conn, err := t.dial(ctx, p, address)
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
