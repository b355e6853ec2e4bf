package transport

import (
	"net"
	"sync/atomic"
	"testing"
	"time"
)

// laggard accepts nothing until it is resumed, and then more slowly than a peer dials.
type laggard struct {
	net.Listener
	resumed chan struct{}
	delay   time.Duration
}

func (l laggard) Accept() (net.Conn, error) {
	<-l.resumed
	time.Sleep(l.delay) // the fault itself
	return l.Listener.Accept()
}

func TestAPeerThatAcceptsSlowlyIsReached(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, 1, brisk), newNode(t, 2, brisk)
	resumed := make(chan struct{})
	b.listener = laggard{b.listener, resumed, 3 * a.heartbeat}
	a.run(membershipOf(a, b))
	b.run(membershipOf(a, b))
	time.Sleep(a.helloTimeout + brisk/2) // the fault itself: the backlog fills with attempts that are given up
	close(resumed)
	a.awaitReachable(b, true)
	if !a.peer(2).slow() {
		t.Error("the peer is not known to be slow")
	}
}

func TestASlowPeerIsSparedDialsButASilentOneIsNot(t *testing.T) {
	t.Parallel()
	a, silent, slow := newNode(t, 1, brisk), newNode(t, 2, brisk), newNode(t, 3, brisk)
	count := func(n *node) *atomic.Int64 {
		var dials atomic.Int64
		go func() {
			for conn, err := n.listener.Accept(); err == nil; conn, err = n.listener.Accept() {
				defer conn.Close()
				dials.Add(1)
			}
		}()
		return &dials
	}
	toSilent, toSlow := count(silent), count(slow)
	a.SetMembership(membershipOf(a, silent, slow))
	a.peer(3).slowUntil = time.Now().Add(never)
	began := time.Now()
	a.run(membershipOf(a, silent, slow))
	eventually(t, "both are dialled again", func() bool { return toSlow.Load() >= 3 && toSilent.Load() >= 2*toSlow.Load() })
	if dials, most := toSlow.Load(), 1+int64(time.Since(began)/a.silence); dials > most || a.peer(2).slow() {
		t.Errorf("the slow peer was dialled %d times, want at most %d; or the silent one counts as slow", dials, most)
	}
}
