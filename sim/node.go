package sim

import (
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/partmap/partmap/raftnode"
)

// Node is one machine: a disk, and a process while it is up.
type Node struct {
	ID raftnode.ID
	*process

	world   *World
	disk    *disk
	retired bool
}

func (w *World) addNode(prepare func(*Node) error) *Node {
	n := &Node{ID: raftnode.ID(len(w.Nodes) + 1), world: w}
	n.disk = &disk{node: n, machine: &stateless{}}
	w.Nodes = append(w.Nodes, n)
	if w.NewMachine != nil {
		machine, err := w.NewMachine()
		if err != nil {
			w.check(err)
			return n
		}
		n.disk.machine = machine
	}
	w.check(prepare(n))
	return n
}

func (n *Node) String() string { return Name(n.ID) }

// Up reports whether the node's process exists, even if it is paused.
func (n *Node) Up() bool { return n.process != nil }

// Retired reports whether the node has learnt that it was removed.
func (n *Node) Retired() bool { return n.retired }

// Machine returns the node's state machine.
func (n *Node) Machine() Machine { return n.disk.machine }

// Status returns what the node said after its last step. It is zero while the node is down.
func (n *Node) Status() raftnode.Status {
	if !n.Up() {
		return raftnode.Status{}
	}
	return n.status
}

// Start starts the node from what its disk holds, unless it is up or retired.
func (n *Node) Start() {
	if n.Up() || n.retired {
		return
	}
	w := n.world
	w.Tracef("%s starts", n)
	p := &process{node: n, world: w, startedAt: w.now, snapshotsOut: map[raftnode.ID]bool{}}
	p.applier.process, p.flusher.process = p, p
	n.process = p
	var err error
	p.core, err = raftnode.NewCore(raftnode.Config{
		ID:              n.ID,
		ElectionTimeout: w.ElectionTimeout,
		ElectionJitter:  w.ElectionJitter,
		SnapshotEvery:   w.SnapshotEvery,
		Log:             n.disk,
		Saved:           n.disk.log.saved(),
		Machine:         n.disk,
		Transport:       port{p},
		Logger:          slog.New(slog.DiscardHandler),
	}, rand.New(rand.NewPCG(w.Rand.Uint64(), 0)), &p.applier, &p.flusher)
	if err != nil {
		p.end(err)
		return
	}
	p.status = p.core.Status()
	w.observeStep(n, raftnode.Status{Commit: n.disk.log.base.Index})
	p.wake(0)
}

// PowerOff stops the node without a word, and loses all that it had not synced.
func (n *Node) PowerOff() {
	if !n.Up() {
		return
	}
	n.world.Tracef("%s stops", n)
	p := n.process
	n.process = nil
	p.dropRequests()
	n.world.check(n.disk.crash())
}

// Kill is like PowerOff, but the peers notice that their connections closed.
func (n *Node) Kill() {
	n.PowerOff()
	for _, peer := range n.world.Nodes {
		if peer.Up() && !n.world.cut[link{n.ID, peer.ID}] {
			// The hint follows the last messages, and takes a refused connection.
			peer.Suspect(n, n.world.Network.MaxDelay+2*n.world.delay())
		}
	}
}

// Suspect tells a running node, rightly or not, that a peer's process has ended.
func (n *Node) Suspect(peer *Node, after time.Duration) {
	p := n.process
	p.later(after, func() { p.core.Dead(peer.ID) })
}

// CrashAtStep makes the node lose power in that disk step from now, the next being 1.
func (n *Node) CrashAtStep(step int) { n.disk.stepsLeft = step }

// Pause freezes a running node. What is sent to it waits.
func (n *Node) Pause(duration time.Duration) {
	n.world.Tracef("%s pauses for %v", n, duration)
	n.pausedUntil = n.world.now + duration
}

// TransferLeader has a running node ask for another leader.
func (n *Node) TransferLeader(to raftnode.ID) {
	p := n.process
	p.input(func() { p.core.TransferLeader(to) })
}

func (n *Node) retire() {
	n.retired = true
	n.Kill()
}

// process is one run of a node. Events that outlive it do nothing.
type process struct {
	node             *Node
	world            *World
	core             *raftnode.Core
	status           raftnode.Status
	applier, flusher worker
	inputs           []func()
	requests         []*request
	// snapshotsOut has the nodes to which it is sending a snapshot.
	snapshotsOut map[raftnode.ID]bool

	startedAt, busyUntil, pausedUntil time.Duration
	// wakeAt is the time of the next step, if one is scheduled.
	wakeAt    time.Duration
	scheduled bool
}

// whenRunning calls f after the delay, or else once a pause has ended.
func (p *process) whenRunning(delay time.Duration, f func()) {
	p.world.After(delay, func() {
		switch {
		case p.node.process != p:
		case p.pausedUntil > p.world.now:
			p.whenRunning(p.pausedUntil-p.world.now, f)
		default:
			f()
		}
	})
}

// input queues a call on the Core, for its next step.
func (p *process) input(call func()) {
	p.inputs = append(p.inputs, call)
	p.wake(p.world.now)
}

func (p *process) later(delay time.Duration, call func()) {
	p.whenRunning(delay, func() { p.input(call) })
}

func (p *process) wake(at time.Duration) {
	at = max(at, p.busyUntil, p.world.now)
	if p.scheduled && p.wakeAt <= at {
		return
	}
	p.wakeAt, p.scheduled = at, true
	p.whenRunning(at-p.world.now, func() {
		if p.scheduled && p.wakeAt == at {
			p.scheduled = false
			p.step()
		}
	})
}

// step is one turn of the loop in [raftnode.Node].
func (p *process) step() {
	p.core.SetTime(p.world.now - p.startedAt)
	inputs := p.inputs
	p.inputs = nil
	for _, call := range inputs {
		call()
	}
	if err := p.core.Process(); err != nil {
		p.end(err)
		return
	}
	before := p.status
	p.status = p.core.Status()
	p.world.observeStep(p.node, before)
	if p.core.HasWork() {
		p.wake(p.world.now)
	} else {
		p.wake(p.startedAt + p.core.Deadline())
	}
	p.answerRequests()
}

// end deals with an error of the Core or its workers.
func (p *process) end(err error) {
	if !errors.Is(err, errCrashed) {
		p.world.Failf("%s stopped: %w", p.node, err)
	}
	p.node.PowerOff()
}

// worker is a [raftnode.Worker] that runs each task after a random delay.
type worker struct {
	*process
	tasks []func() error
	hung  bool
}

func (w *worker) Submit(task func() error) {
	w.tasks = append(w.tasks, task)
	w.whenRunning(w.world.Between(0, w.world.MaxTaskDelay), func() {
		if w.hung || len(w.tasks) == 0 { // Wait may have run it
			return
		}
		if err := w.runNext(); err != nil {
			w.end(err)
			return
		}
		w.status.Applied = w.core.Status().Applied
		w.answerRequests()
	})
}

func (w *worker) Wait() (err error) {
	for err == nil && len(w.tasks) > 0 {
		err = w.runNext()
	}
	return err
}

func (w *worker) runNext() error {
	task := w.tasks[0]
	w.tasks = w.tasks[1:]
	return task()
}
