// Package sim runs a cluster of real [raftnode.Core]s on one goroutine and a
// virtual clock, over a network and disks that fail as they are told. One seed
// decides all that is left to chance, so every run can be replayed.
//
// Its tests put the real partition map on top and search for broken promises;
// package lab measures elections. It is not promised to other Go programs.
package sim

import (
	"container/heap"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/partmap/partmap/raftnode"
)

// Config describes a simulated cluster.
type Config struct {
	Seed uint64
	Size int

	ElectionTimeout time.Duration
	ElectionJitter  time.Duration
	SnapshotEvery   uint64

	Network Network
	// A sync of the log, and a task of the state machine, take up to this long.
	MaxSyncDelay, MaxTaskDelay time.Duration
	// SnapshotDelay is how much longer a snapshot takes than a message.
	SnapshotDelay time.Duration

	// NewMachine makes each node's state machine. If nil, nodes keep no state.
	NewMachine func() (Machine, error)
	// Trace, unless nil, gets a line for each event.
	Trace io.Writer
}

// World is a simulated cluster, with all its nodes stopped at first.
type World struct {
	Config
	Rand *rand.Rand
	// Nodes holds every node that ever was a member; a node's id is its index plus one.
	Nodes []*Node

	now      time.Duration
	events   eventQueue
	sequence uint64
	cut      map[link]bool
	observer observer
	err      error

	snapshotsReceived int
}

// New makes a world.
func New(config Config) *World {
	w := &World{Config: config, Rand: rand.New(rand.NewPCG(config.Seed, 0)), cut: map[link]bool{}, observer: newObserver()}
	founders := make([]raftnode.Member, config.Size)
	for i := range founders {
		id := raftnode.ID(i + 1)
		founders[i] = raftnode.Member{ID: id, Name: Name(id), Voter: true}
	}
	for range founders {
		w.addNode(func(n *Node) error { return raftnode.Found(n.disk, n.disk, founders) })
	}
	return w
}

// Name returns what a node is called: A for the first.
func Name(id raftnode.ID) string { return string(rune('A' + id - 1)) }

// Join makes and starts a node for each member that has none yet.
func (w *World) Join(membership raftnode.Membership) {
	for raftnode.ID(len(w.Nodes)+1) < membership.NextID {
		w.addNode(func(n *Node) error { return raftnode.Join(n.disk, membership) }).Start()
	}
}

// Close releases the nodes' state machines.
func (w *World) Close() {
	for _, n := range w.Nodes {
		w.check(n.disk.machine.Close())
	}
}

// Now returns the virtual time.
func (w *World) Now() time.Duration { return w.now }

// Between returns a random duration from low to high.
func (w *World) Between(low, high time.Duration) time.Duration {
	return low + time.Duration(w.Rand.Int64N(int64(high-low)+1))
}

// Chance returns true with the given probability.
func (w *World) Chance(probability float64) bool { return w.Rand.Float64() < probability }

// After schedules a call.
func (w *World) After(delay time.Duration, call func()) {
	w.sequence++
	heap.Push(&w.events, event{at: w.now + max(delay, 0), sequence: w.sequence, call: call})
}

// RunUntil runs until the condition holds, and reports whether it does. It
// gives up after the limit, or once the world has failed.
func (w *World) RunUntil(limit time.Duration, condition func() bool) bool {
	end := w.now + limit
	for w.err == nil && !condition() {
		if len(w.events) == 0 || w.events[0].at > end {
			w.now = end
			return false
		}
		next := heap.Pop(&w.events).(event)
		w.now = next.at
		next.call()
	}
	return w.err == nil
}

// RunFor lets time pass.
func (w *World) RunFor(duration time.Duration) { w.RunUntil(duration, func() bool { return false }) }

// Leader returns the running node that leads the highest term, or nil.
func (w *World) Leader() (leader *Node) {
	for _, n := range w.Nodes {
		if n.Up() && n.Status().Role == raftnode.Leader && (leader == nil || n.Status().Term > leader.Status().Term) {
			leader = n
		}
	}
	return leader
}

// Err returns the first broken promise, or nil.
func (w *World) Err() error { return w.err }

// Failf records a broken promise, which ends the run.
func (w *World) Failf(format string, args ...any) {
	if w.err == nil {
		w.err = fmt.Errorf("at %v: %w", w.now, fmt.Errorf(format, args...))
	}
}

func (w *World) check(err error) {
	if err != nil {
		w.Failf("%w", err)
	}
}

// Tracef adds a line to the trace.
func (w *World) Tracef(format string, args ...any) {
	if w.Trace != nil {
		fmt.Fprintf(w.Trace, "%12.6f %s\n", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

type event struct {
	at       time.Duration
	sequence uint64
	call     func()
}

// eventQueue is a heap, by time and then by order of scheduling.
type eventQueue []event

func (q eventQueue) Len() int      { return len(q) }
func (q eventQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q eventQueue) Less(i, j int) bool {
	return q[i].at < q[j].at || q[i].at == q[j].at && q[i].sequence < q[j].sequence
}
func (q *eventQueue) Push(e any) { *q = append(*q, e.(event)) }
func (q *eventQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
