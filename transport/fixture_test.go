package transport

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"go.uber.org/goleak"

	"github.com/partmap/partmap/raftnode"
)

const (
	patience = 30 * time.Second
	// brisk is an election timeout for tests that wait for timers.
	brisk = time.Second
	// never is one with which no timer fires: what happens was caused at once.
	never = time.Hour
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func await[T any](t testing.TB, c <-chan T) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(patience):
		t.Fatal("timed out")
		panic("unreachable")
	}
}

// listen takes a free port, or a given one that a short-lived socket may be using.
func listen(t testing.TB, address string) (listener net.Listener) {
	eventually(t, address+" is free", func() bool {
		var err error
		listener, err = net.Listen("tcp", address)
		return err == nil
	})
	t.Cleanup(func() { listener.Close() })
	return listener
}

type memoryIncarnations map[raftnode.ID]string

func (m memoryIncarnations) Remember(id raftnode.ID, incarnation string) (string, error) {
	if m[id] == "" {
		m[id] = incarnation
	}
	return m[id], nil
}

// node is a Transport, with an Inbox that records.
type node struct {
	*Transport
	t        testing.TB
	listener net.Listener
	halt     func()
	result   chan error

	index      atomic.Uint64
	busy       sync.Mutex // holds up Receive
	onSnapshot func(io.Reader) error
	messages   chan *pb.Message
	delivered  chan bool

	recording sync.Mutex
	events    []string
	output    strings.Builder
}

func newNode(t testing.TB, id raftnode.ID, timeout time.Duration) *node {
	listener := listen(t, "127.0.0.1:0")
	return configured(t, listener, Config{
		ClusterID:       "ours",
		Self:            Identity{ID: id, Name: fmt.Sprint("n", id), PeerAddress: listener.Addr().String(), Incarnation: "first"},
		ElectionTimeout: timeout,
		Incarnations:    memoryIncarnations{},
	})
}

func configured(t testing.TB, listener net.Listener, config Config) *node {
	n := &node{t: t, listener: listener, result: make(chan error, 1), messages: make(chan *pb.Message, 2*maxQueuedMessages), delivered: make(chan bool, 8)}
	config.Logger = slog.New(slog.NewTextHandler(n, nil))
	n.Transport = New(config)
	return n
}

func membershipOf(nodes ...*node) (m raftnode.Membership) {
	for _, n := range nodes {
		self := n.config.Self
		m.Members = append(m.Members, raftnode.Member{ID: self.ID, Name: self.Name, PeerAddress: self.PeerAddress, Voter: true})
		m.NextID = self.ID + 1
	}
	return m
}

func (n *node) run(membership raftnode.Membership) *node {
	n.SetMembership(membership)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { n.result <- n.Run(ctx, n.listener, n) })
	n.halt = func() { cancel(); running.Wait() }
	n.t.Cleanup(n.halt)
	return n
}

func pair(t testing.TB, timeout time.Duration) (a, b *node) {
	a, b = newNode(t, 1, timeout), newNode(t, 2, timeout)
	connect(a, b)
	return a, b
}

func connect(a, b *node) {
	a.run(membershipOf(a, b))
	b.run(membershipOf(a, b))
	a.awaitReachable(b, true)
	b.awaitReachable(a, true)
}

func (n *node) awaitReachable(other *node, want bool) {
	n.t.Helper()
	eventually(n.t, fmt.Sprint("reachable is ", want), func() bool {
		reachable, _ := n.Peer(other.config.Self.ID)
		return reachable == want
	})
}

func (n *node) record(format string, args ...any) {
	n.recording.Lock()
	defer n.recording.Unlock()
	n.events = append(n.events, fmt.Sprintf(format, args...))
}

// position is where an event is among those recorded, or -1.
func (n *node) position(event string) int {
	n.recording.Lock()
	defer n.recording.Unlock()
	return slices.Index(n.events, event)
}

func (n *node) awaitEvent(event string) {
	n.t.Helper()
	eventually(n.t, event, func() bool { return n.position(event) >= 0 })
}

func (n *node) Write(line []byte) (int, error) {
	n.recording.Lock()
	defer n.recording.Unlock()
	return n.output.Write(line)
}

func (n *node) logged() string {
	n.recording.Lock()
	defer n.recording.Unlock()
	return n.output.String()
}

func (n *node) Receive(m *pb.Message) {
	n.busy.Lock()
	defer n.busy.Unlock()
	n.record("message %d", m.GetIndex())
	n.messages <- m
}

func (n *node) ReceiveSnapshot(_ *pb.Message, r io.Reader) error { return n.onSnapshot(r) }
func (n *node) SnapshotSent(_ raftnode.ID, delivered bool)       { n.delivered <- delivered }
func (n *node) Arriving(raftnode.ID)                             {}
func (n *node) Unreachable(id raftnode.ID)                       { n.record("unreachable %d", id) }
func (n *node) Dead(id raftnode.ID)                              { n.record("dead %d", id) }
func (n *node) Applied() uint64                                  { return n.index.Load() }

func (n *node) expectMessage(index uint64) *pb.Message {
	n.t.Helper()
	m := await(n.t, n.messages)
	if m.GetIndex() != index {
		n.t.Fatalf("got message %d, want %d", m.GetIndex(), index)
	}
	return m
}

func message(from, to, index uint64, size int) *pb.Message {
	return &pb.Message{Type: pb.MsgApp.Enum(), From: &from, To: &to, Index: &index, Entries: []*pb.Entry{{Data: make([]byte, size)}}}
}

// impersonate opens a connection to n by hand, and returns n's answer.
func impersonate(n *node, h hello) (net.Conn, hello) {
	n.t.Helper()
	conn, err := net.Dial("tcp", n.listener.Addr().String())
	must(n.t, err)
	n.t.Cleanup(func() { conn.Close() })
	must(n.t, conn.SetDeadline(time.Now().Add(patience)))
	must(n.t, writeHello(conn, h))
	answer, err := readHello(conn)
	must(n.t, err)
	return conn, answer
}

// openStream is a stream from a node that does not run.
func openStream(from, to *node) net.Conn {
	conn, answer := impersonate(to, from.hello(to.config.Self.ID, streamMessages))
	if answer.Refusal != "" {
		to.t.Fatal(answer.Refusal)
	}
	_, err := conn.Write(appendPing(nil, 0))
	must(to.t, err)
	return conn
}

func framed(t testing.TB, messages ...*pb.Message) (buffer []byte) {
	for _, m := range messages {
		var err error
		buffer, err = appendMessage(buffer, m)
		must(t, err)
	}
	return buffer
}

// splitter stands before a node. While split it swallows bytes, and a
// connection that lost any never carries another.
type splitter struct {
	split     atomic.Bool
	swallowed atomic.Int64 // connections
}

func putBehindSplitter(t *testing.T, n *node) *splitter {
	s, listener, target := &splitter{}, listen(t, "127.0.0.1:0"), n.config.Self.PeerAddress
	n.config.Self.PeerAddress = listener.Addr().String()
	relay := func(to, from net.Conn) {
		defer from.Close()
		buffer := make([]byte, 4096)
		for {
			size, err := from.Read(buffer)
			if s.split.Load() {
				s.swallowed.Add(1)
				_, _ = io.Copy(io.Discard, from)
				return
			}
			if _, _ = to.Write(buffer[:size]); err != nil {
				to.Close()
				return
			}
		}
	}
	go func() {
		for {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			back, err := net.Dial("tcp", target)
			if err != nil {
				front.Close()
				continue
			}
			go relay(back, front)
			go relay(front, back)
		}
	}()
	return s
}
