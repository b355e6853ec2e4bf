package transport

import (
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

func TestMessagesArriveOnceAndInOrder(t *testing.T) {
	a, b := newNode(t, 1, never), newNode(t, 2, never)
	a.SetMembership(membershipOf(a, b))
	a.Send(message(1, 2, 0, 1)) // before Run
	connect(a, b)
	sizes := slices.Repeat([]int{0, 100, 3000}, 500)
	sizes[700] = 40 << 20
	for i, size := range sizes {
		a.Send(message(1, 2, uint64(i+1), size))
	}
	b.expectMessage(0)
	for i, size := range sizes {
		if got := len(b.expectMessage(uint64(i + 1)).GetEntries()[0].GetData()); got != size {
			t.Fatalf("message %d has %d bytes, want %d", i+1, got, size)
		}
	}
	a.halt()
	must(t, await(t, a.result))
}

func TestIdlePeersShareTheirAppliedIndexInSilence(t *testing.T) {
	t.Parallel()
	a, b := pair(t, brisk)
	for index := range uint64(8) {
		b.index.Store(index)
		eventually(t, "the index arrives", func() bool { _, applied := a.Peer(2); return applied == index })
	}
	if output := a.logged() + b.logged(); output != "" {
		t.Errorf("logged %s", output)
	}
}

func TestFullQueueDropsAndReports(t *testing.T) {
	large := message(1, 2, 0, maxQueuedBytes/3)
	for name, c := range map[string]struct {
		m    *pb.Message
		fits int
	}{"count": {message(1, 2, 0, 0), maxQueuedMessages}, "bytes": {large, 2}} {
		t.Run(name, func(t *testing.T) {
			a, b := newNode(t, 1, never), newNode(t, 2, never) // b listens, but never answers
			a.run(membershipOf(a, b))
			for range c.fits + 5 {
				a.Send(c.m)
			}
			a.awaitEvent("unreachable 2")
			if queued := len(a.peer(2).queue.take(nil)); queued != c.fits {
				t.Errorf("queued %d, want %d", queued, c.fits)
			}
		})
	}
}

func TestOversizedMessageIsDroppedAlone(t *testing.T) {
	a, b := pair(t, never)
	a.Send(message(1, 2, 1, maxFrameBytes))
	a.Send(message(1, 2, 2, 1))
	b.expectMessage(2)
	a.awaitEvent("unreachable 2")
}

func TestMessagesToAnAbsentPeerAreDropped(t *testing.T) {
	a, b := newNode(t, 1, never), newNode(t, 2, never)
	b.listener.Close()
	a.SetMembership(membershipOf(a, b))
	a.Send(message(1, 2, 1, 1))
	a.run(membershipOf(a, b))
	a.awaitEvent("unreachable 2")

	b.listener = listen(t, b.config.Self.PeerAddress)
	b.run(membershipOf(a, b)).awaitReachable(a, true)
	a.Send(message(1, 2, 2, 1))
	b.expectMessage(2)
}

func TestRestartedPeerIsAnsweredAtOnce(t *testing.T) {
	a, b := pair(t, never)
	for index := range uint64(10) {
		b.halt()
		b = configured(t, listen(t, b.config.Self.PeerAddress), b.config)
		b.run(membershipOf(a, b)).Send(message(2, 1, index, 1))
		a.expectMessage(index)
		a.Send(message(1, 2, index, 1))
		b.expectMessage(index)
	}
}

func TestDeadFollowsTheLastMessage(t *testing.T) {
	a, b := newNode(t, 1, never), newNode(t, 2, never)
	a.run(membershipOf(a, b))
	a.busy.Lock()
	conn := openStream(b, a)
	_, err := conn.Write(framed(t, message(2, 1, 1, 1), message(2, 1, 2, 1)))
	must(t, err)
	b.listener.Close()
	must(t, conn.(*net.TCPConn).CloseWrite())
	a.busy.Unlock()
	a.awaitEvent("dead 2")
	if last := a.position("message 2"); last < 0 || last > a.position("dead 2") {
		t.Error("the hint overtook a message")
	}
}

func TestAFrozenPeerIsTakenForDeadThoughItsPortIsOpen(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, 1, brisk), newNode(t, 2, brisk)
	a.run(membershipOf(a, b))
	_, err := openStream(b, a).Write(framed(t, message(2, 1, 1, 1)))
	must(t, err)
	a.awaitEvent("dead 2")
}

func TestBrokenStreamOfALivePeerIsNoHint(t *testing.T) {
	a, b := newNode(t, 1, never), newNode(t, 2, never)
	a.run(membershipOf(a, b))
	openStream(b, a).Close()
	must(t, b.listener.(*net.TCPListener).SetDeadline(time.Now().Add(patience)))
	for probes := 0; probes < deathProbes; {
		conn, err := b.listener.Accept()
		must(t, err)
		defer conn.Close()
		if _, err := readHello(conn); err == io.EOF { //nolint:errorlint // a probe sends nothing at all
			probes++
		}
	}
	a.halt()
	if a.position("dead 2") >= 0 {
		t.Error("a peer that listens was reported dead")
	}
}

func TestSilentSplitIsNoticedAndHeals(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, 1, brisk), newNode(t, 2, brisk)
	a.helloTimeout, a.patience = never, never // so only a fresh dial can get through
	s := putBehindSplitter(t, b)
	connect(a, b)
	s.split.Store(true)
	a.Send(message(1, 2, 1, 1))
	a.awaitReachable(b, false)
	a.awaitEvent("unreachable 2")
	lost := s.swallowed.Load()
	eventually(t, "dials are lost too", func() bool { return s.swallowed.Load() > lost+2 })
	s.split.Store(false)
	a.awaitReachable(b, true)
	a.Send(message(1, 2, 2, 1))
	b.expectMessage(2)
	if a.position("dead 2") >= 0 || b.position("dead 1") >= 0 {
		t.Error("a peer that is still heard on one stream was taken for dead")
	}
}

func TestBusyInboxIsNotSilence(t *testing.T) {
	t.Parallel()
	a, b := pair(t, brisk)
	b.busy.Lock()
	for index := range uint64(16) {
		a.Send(message(1, 2, index, 1<<20)) // more than the sockets hold
	}
	time.Sleep(2 * brisk) // the fault itself
	b.busy.Unlock()
	for index := range uint64(16) {
		b.expectMessage(index)
	}
}

func TestSlowFrameIsNotSilence(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, 1, brisk), newNode(t, 2, brisk)
	a.run(membershipOf(a, b))
	conn := openStream(b, a)
	for piece := range slices.Chunk(framed(t, message(2, 1, 1, 4000)), 100) {
		_, err := conn.Write(piece)
		must(t, err)
		time.Sleep(brisk / 20) // the fault itself
	}
	a.expectMessage(1)
}

func TestBadFrameEndsItsStream(t *testing.T) {
	for name, frame := range map[string][]byte{
		"another sender":    framed(t, message(3, 1, 1, 1)),
		"another recipient": framed(t, message(2, 3, 1, 1)),
		"a snapshot":        framed(t, snapshotMessage(2, 1)),
		"a chunk":           appendHeader(nil, frameChunk, 0),
		"too long":          appendHeader(nil, frameMessage, maxFrameBytes+1),
		"a short ping":      appendHeader(nil, framePing, 0),
		"not protobuf":      append(appendHeader(nil, frameMessage, 1), 0xff),
	} {
		t.Run(name, func(t *testing.T) {
			a, b := newNode(t, 1, never), newNode(t, 2, never)
			a.run(membershipOf(a, b))
			_, err := openStream(b, a).Write(append(frame, framed(t, message(2, 1, 2, 1))...))
			must(t, err)
			eventually(t, "it is logged", func() bool { return strings.Contains(a.logged(), "broke the peer protocol") })
			if len(a.messages) > 0 {
				t.Errorf("received %v", <-a.messages)
			}
		})
	}
}

func TestRelayedProposalIsDroppedAlone(t *testing.T) {
	a, b := pair(t, never)
	relayed := message(3, 2, 1, 1)
	relayed.Type = pb.MsgProp.Enum()
	a.Send(relayed)
	a.Send(message(1, 2, 2, 1))
	b.expectMessage(2)
}

func BenchmarkRoundTrip(b *testing.B) {
	one, two := pair(b, never)
	there, back := message(1, 2, 0, 100), message(2, 1, 0, 0)
	b.ReportAllocs()
	for b.Loop() {
		one.Send(there)
		<-two.messages
		two.Send(back)
		<-one.messages
	}
}
