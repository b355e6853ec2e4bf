package transport

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

func snapshotMessage(from, to uint64) *pb.Message {
	return &pb.Message{Type: pb.MsgSnap.Enum(), From: &from, To: &to}
}

type readerSnapshot struct {
	source io.Reader
	closed atomic.Int32
}

func (s *readerSnapshot) WriteTo(w io.Writer) (int64, error) { return io.Copy(w, s.source) }
func (s *readerSnapshot) Close() error                       { s.closed.Add(1); return nil }

func (n *node) expectDelivery(m *pb.Message, source io.Reader, want bool) {
	n.t.Helper()
	snapshot := &readerSnapshot{source: source}
	n.SendSnapshot(m, snapshot)
	if got := await(n.t, n.delivered); got != want || snapshot.closed.Load() != 1 {
		n.t.Fatalf("delivered is %v, want %v; closed %d times", got, want, snapshot.closed.Load())
	}
}

func snapshotPair(t *testing.T, timeout time.Duration, receive func(io.Reader) error) (a, b *node) {
	a, b = newNode(t, 1, timeout), newNode(t, 2, timeout)
	b.onSnapshot = receive
	connect(a, b)
	return a, b
}

func noise(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

func TestSnapshotArrivesWhole(t *testing.T) {
	received := make(chan []byte, 1)
	a, _ := snapshotPair(t, never, func(r io.Reader) error {
		data, err := io.ReadAll(r)
		received <- data
		return err
	})
	for _, size := range []int64{0, 1, bufferBytes, 5<<20 + 1} {
		want, _ := io.ReadAll(noise(size))
		a.expectDelivery(snapshotMessage(1, 2), bytes.NewReader(want), true)
		if !bytes.Equal(await(t, received), want) {
			t.Errorf("%d bytes arrived changed", size)
		}
	}
}

func TestSenderLearnsTheReceiversVerdict(t *testing.T) {
	verdicts := make(chan error, 1)
	a, _ := snapshotPair(t, never, func(io.Reader) error { return <-verdicts })
	for _, size := range []int64{1, 20 << 20} {
		for _, verdict := range []error{errors.New("no room"), nil} {
			verdicts <- verdict
			a.expectDelivery(snapshotMessage(1, 2), noise(size), verdict == nil)
		}
	}
}

func TestCutOffSnapshotNeverEndsInEOF(t *testing.T) {
	ended := make(chan error, 1)
	a, _ := snapshotPair(t, never, func(r io.Reader) error {
		_, err := io.Copy(io.Discard, r)
		ended <- err
		return err
	})
	a.expectDelivery(snapshotMessage(1, 2), io.MultiReader(noise(2*bufferBytes), iotest.ErrReader(errors.New("bad disk"))), false)
	if await(t, ended) == nil {
		t.Error("a fragment passed for a snapshot")
	}
}

func TestUndeliverableSnapshotIsClosedAndReported(t *testing.T) {
	a, b := snapshotPair(t, never, func(io.Reader) error { return nil })
	a.expectDelivery(snapshotMessage(1, 9), noise(1), false)
	a.expectDelivery(snapshotMessage(3, 2), noise(1), false)
	a.expectDelivery(message(1, 2, 1, 1), noise(1), false)
	b.halt()
	a.expectDelivery(snapshotMessage(1, 2), noise(1), false)
	a.halt()
	a.expectDelivery(snapshotMessage(1, 2), noise(1), false)
}

func TestSlowSnapshotHoldsUpOnlyOtherSnapshots(t *testing.T) {
	t.Parallel()
	started, finish := make(chan bool, 2), make(chan error, 2)
	defer close(finish)
	a, b := snapshotPair(t, brisk, func(io.Reader) error { started <- true; return <-finish })
	a.SendSnapshot(snapshotMessage(1, 2), &readerSnapshot{source: noise(1)})
	await(t, started)
	a.expectDelivery(snapshotMessage(1, 2), noise(1), false)
	a.Send(message(1, 2, 1, 1))
	b.expectMessage(1)
	time.Sleep(2 * brisk) // an install that outlasts the limit on silence
	finish <- nil
	if !await(t, a.delivered) {
		t.Error("the first snapshot failed")
	}
}

func TestStalledSnapshotTimesOut(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, 1, never), newNode(t, 2, never)
	ended := make(chan error, 1)
	a.snapshotIdle = brisk
	a.onSnapshot = func(r io.Reader) error {
		_, err := io.Copy(io.Discard, r)
		ended <- err
		return err
	}
	a.run(membershipOf(a, b))
	conn, _ := impersonate(a, b.hello(1, streamSnapshot))
	_, err := conn.Write(framed(t, snapshotMessage(2, 1)))
	must(t, err)
	if await(t, ended) == nil {
		t.Error("a stalled snapshot passed for a whole one")
	}
}
