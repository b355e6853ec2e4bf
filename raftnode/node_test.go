package raftnode

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

// fakeDisk is a log whose syncs can be held or failed, and a state machine that echoes commands.
type fakeDisk struct {
	StateMachine // for Stage, which these tests never reach

	mu       sync.Mutex
	saved    Saved
	position []byte
	gate     chan error // unless nil, each save of entries waits for its outcome here
}

func (d *fakeDisk) Save(state *pb.HardState, entries []*pb.Entry) error {
	d.mu.Lock()
	gate := d.gate
	if state != nil {
		d.saved.State = state
	}
	d.mu.Unlock()
	if gate != nil && len(entries) > 0 {
		return <-gate
	}
	return nil
}

func (d *fakeDisk) holdSaves() chan<- error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.gate = make(chan error)
	return d.gate
}

func (d *fakeDisk) Cut(base EntryID) error {
	d.saved.Base = base
	return nil
}

func (d *fakeDisk) Apply(commands [][]byte, position []byte) ([][]byte, error) {
	d.position = position
	return commands, nil
}

func (d *fakeDisk) Snapshot() (Snapshot, error) { return nil, errors.ErrUnsupported }
func (d *fakeDisk) Sync() error                 { return nil }
func (d *fakeDisk) Flush() error                { return nil }
func (d *fakeDisk) Position() ([]byte, error)   { return d.position, nil }

// noPeers delivers nothing, and counts heartbeats and the answers to them.
type noPeers struct {
	Transport
	heartbeats atomic.Int64
}

func (*noPeers) SetMembership(Membership) {}

func (p *noPeers) Send(m *pb.Message) {
	if m.GetType() == pb.MsgHeartbeat || m.GetType() == pb.MsgHeartbeatResp {
		p.heartbeats.Add(1)
	}
}

func foundedConfig(t testing.TB, size int) (Config, *fakeDisk) {
	t.Helper()
	disk := &fakeDisk{}
	var founders []Member
	for i := range size {
		founders = append(founders, Member{ID: ID(i + 1), Name: string(rune('A' + i)), Voter: true})
	}
	if err := Found(disk, disk, founders); err != nil {
		t.Fatal(err)
	}
	return Config{
		ID: 1, ElectionTimeout: time.Second, SnapshotEvery: 1000,
		Log: disk, Saved: disk.saved, Machine: disk, Transport: &noPeers{}, Logger: slog.New(slog.DiscardHandler),
	}, disk
}

// runNode runs the first of size nodes, alone. The function that it returns stops it.
func runNode(t *testing.T, size int) (*Node, *fakeDisk, func() error) {
	t.Helper()
	config, disk := foundedConfig(t, size)
	node, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- node.Run(ctx) }()
	synctest.Wait()
	return node, disk, func() error {
		cancel()
		return <-ended
	}
}

func proposeAside(t *testing.T, node *Node, timeout time.Duration) <-chan error {
	outcome := make(chan error, 1)
	go func() {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		_, err := node.Propose(ctx, []byte("p7"))
		outcome <- err
	}()
	synctest.Wait()
	return outcome
}

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestWriteIsNotAcknowledgedBeforeItsSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node, disk, stop := runNode(t, 1)
		syncs := disk.holdSaves()
		outcome := proposeAside(t, node, time.Hour)
		time.Sleep(time.Minute)
		if len(outcome) > 0 {
			t.Error("the write was answered while its sync was under way")
		}
		close(syncs)
		wantError(t, "the write", <-outcome, nil)
		wantError(t, "stopping", stop(), nil)
	})
}

func TestStuckDiskStillGivesTrueAnswersInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node, disk, stop := runNode(t, 1)
		syncs := disk.holdSaves()
		inSync, behind := proposeAside(t, node, time.Second), proposeAside(t, node, time.Second)
		wantError(t, "the write being synced", <-inSync, ErrOutcomeUnknown)
		wantError(t, "the write behind it", <-behind, ErrNoQuorum)
		before := node.Applied()
		close(syncs)
		synctest.Wait()
		if got := node.Applied() - before; got != 1 {
			t.Errorf("%d entries applied afterwards, want only the one of unknown outcome", got)
		}
		wantError(t, "stopping", stop(), nil)
	})
}

func TestFailedSyncStopsTheNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node, disk, stop := runNode(t, 1)
		syncs, broken := disk.holdSaves(), errors.New("broken disk")
		outcome := proposeAside(t, node, time.Hour)
		syncs <- broken
		wantError(t, "the write", <-outcome, ErrOutcomeUnknown)
		wantError(t, "a later write", <-proposeAside(t, node, time.Hour), ErrStopped)
		wantError(t, "a later read", node.Barrier(t.Context()), ErrStopped)
		wantError(t, "running", stop(), broken)
	})
}

func TestNodeWithoutMajorityRefusesWritesAndReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node, _, stop := runNode(t, 3)
		wantError(t, "a write", <-proposeAside(t, node, time.Minute), ErrNoQuorum)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		wantError(t, "a read", node.Barrier(ctx), ErrNoQuorum)
		wantError(t, "stopping", stop(), nil)
		if left := node.core.proposer; left.pendingBytes != 0 || len(left.queue) != 0 {
			t.Errorf("%d bytes of abandoned proposals are still held", left.pendingBytes)
		}
	})
}

func TestLargeCommandsLeaveRoomForSmallOnes(t *testing.T) {
	core := newCoreOfThree(t, false)
	refuses := func(command []byte) bool {
		proposal := NewProposal(command)
		core.Propose(proposal)
		return proposal.Done()
	}
	large := make([]byte, 1<<20)
	for _, size := range []int{len(large), smallCommandBytes + 1} {
		for !refuses(large[:size]) {
			if core.proposer.pendingBytes > maxPendingBytes {
				t.Fatal("proposals are held without bound")
			}
		}
	}
	for range 100 {
		if refuses(large[:smallCommandBytes]) {
			t.Fatal("a small command was refused")
		}
	}
}

func TestLeaderBeatsThroughLargeSaveButNotThroughHungDisk(t *testing.T) {
	for size, want := range map[int]int64{100: 0, 2 * bytesPerTimeout: 2 * 2 * beatsPerTimeout} {
		synctest.Test(t, func(t *testing.T) {
			node, disk, stop := runNode(t, 3)
			time.Sleep(1500 * time.Millisecond)
			for _, grant := range []pb.MessageType{pb.MsgPreVoteResp, pb.MsgVoteResp} {
				node.Receive(&pb.Message{Type: grant.Enum(), From: new(uint64(2)), To: new(uint64(1)), Term: new(uint64(2))})
				synctest.Wait()
			}
			if role := node.Status().Role; role != Leader {
				t.Fatalf("the node is a %s", role)
			}
			syncs, heartbeats := disk.holdSaves(), &node.core.Transport.(*noPeers).heartbeats
			heartbeats.Store(0)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_, err := node.Propose(ctx, make([]byte, size))
			wantError(t, "the write", err, ErrOutcomeUnknown)
			if got := heartbeats.Load(); got != want {
				t.Errorf("%d heartbeats during a save of %d bytes that hangs, want %d", got, size, want)
			}
			close(syncs)
			wantError(t, "stopping", stop(), nil)
		})
	}
}

func TestFollowerAnswersThroughLargeSaveButNotThroughHungDisk(t *testing.T) {
	for size, want := range map[int]int64{100: 0, 2 * bytesPerTimeout: 2 * beatsPerTimeout} {
		synctest.Test(t, func(t *testing.T) {
			node, disk, stop := runNode(t, 3)
			syncs, base := disk.holdSaves(), disk.saved.Base
			node.Receive(&pb.Message{
				Type: pb.MsgApp.Enum(), From: new(uint64(2)), To: new(uint64(1)), Term: new(uint64(2)), Index: &base.Index, LogTerm: &base.Term,
				Entries: []*pb.Entry{{Index: new(base.Index + 1), Term: new(uint64(2)), Data: make([]byte, size)}},
			})
			time.Sleep(time.Minute)
			if got := node.core.Transport.(*noPeers).heartbeats.Load(); got != want {
				t.Errorf("%d answers during a save of %d bytes that hangs, want %d", got, size, want)
			}
			close(syncs)
			wantError(t, "stopping", stop(), nil)
		})
	}
}
