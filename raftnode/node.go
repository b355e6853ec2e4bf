package raftnode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"time"
)

// maxInputs is how many messages and proposals may wait for the loop.
const maxInputs = 4096

// Node drives a [Core] in real time. Any goroutine may call its methods.
type Node struct {
	core             *Core
	applier, flusher *goWorker
	// inputs are calls to make on the Core. One queue keeps them in order.
	inputs  chan func()
	stopped chan struct{}

	mu     sync.Mutex
	status Status
}

// New recovers a node. It does nothing until [Node.Run].
func New(config Config) (*Node, error) {
	n := &Node{
		applier: newGoWorker(), flusher: newGoWorker(),
		inputs: make(chan func(), maxInputs), stopped: make(chan struct{}),
	}
	config.Log = pulsingLog{config.Log, n}
	var err error
	if n.core, err = NewCore(config, rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())), n.applier, n.flusher); err != nil {
		return nil, err
	}
	n.status = n.core.Status()
	return n, nil
}

// Run runs the node until ctx ends, and then returns nil; or until the node
// cannot go on safely. After that it uses neither the log nor the state machine.
func (n *Node) Run(ctx context.Context) error {
	defer close(n.stopped)
	go n.applier.run()
	go n.flusher.run()
	// In this order, because the applier submits to the flusher.
	return cmp.Or(n.loop(ctx), n.applier.stop(), n.flusher.stop())
}

func (n *Node) loop(ctx context.Context) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case brokenInvariant:
			err = fmt.Errorf("%w: it contradicts a peer's: %s", ErrDamaged, cause)
		default:
			panic(cause)
		}
	}()
	start := time.Now()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil && !isClosed(n.applier.ended) && !isClosed(n.flusher.ended) {
		first := func() {}
		if !n.core.HasWork() {
			// A failed worker is noticed at the next deadline, within a heartbeat.
			timer.Reset(n.core.Deadline() - time.Since(start))
			select {
			case first = <-n.inputs:
			case <-timer.C:
			case <-ctx.Done():
			}
		}
		// On a busy node, let the requests that are about to arrive share this round.
		runtime.Gosched()
		n.core.SetTime(time.Since(start))
		first()
		for range len(n.inputs) {
			(<-n.inputs)()
		}
		if err := n.core.Process(); err != nil {
			return err
		}
		n.mu.Lock()
		n.status = n.core.Status()
		n.mu.Unlock()
	}
	return nil
}

// submit queues a call on the Core.
func (n *Node) submit(ctx context.Context, input func()) error {
	select {
	case n.inputs <- input: // the usual case, and cheaper alone
		return nil
	default:
	}
	select {
	case n.inputs <- input:
		return nil
	case <-ctx.Done():
		return ErrNoQuorum
	case <-n.stopped:
		return ErrStopped
	}
}

func (n *Node) await(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return ErrNoQuorum
	case <-n.stopped:
		return ErrStopped
	}
}

// Status returns the node's view. It never waits for the disk or a peer.
func (n *Node) Status() Status {
	n.mu.Lock()
	status := n.status
	n.mu.Unlock()
	status.Applied = n.Applied()
	status.Commit = max(status.Commit, status.Applied)
	return status
}

// Propose returns a command's result once a majority has the command on disk
// and this node has applied it. It applies at most once, across any elections.
func (n *Node) Propose(ctx context.Context, command []byte) ([]byte, error) {
	return n.propose(ctx, NewProposal(command))
}

// ChangeMembers is like Propose, for a change of membership.
func (n *Node) ChangeMembers(ctx context.Context, change MemberChange) error {
	_, err := n.propose(ctx, NewMemberProposal(change))
	return err
}

func (n *Node) propose(ctx context.Context, p *Proposal) ([]byte, error) {
	if err := n.submit(ctx, func() { n.core.Propose(p) }); err != nil {
		return nil, err
	}
	interrupted := n.await(ctx, p.done)
	result, err := p.Outcome()
	if errors.Is(err, ErrNoQuorum) {
		return nil, interrupted
	}
	return result, err
}

// Barrier returns once the state machine holds every write that was
// acknowledged, on any node, before the call.
func (n *Node) Barrier(ctx context.Context) error {
	read, isNew := n.core.JoinRead()
	if isNew {
		select {
		case n.inputs <- func() {}:
		default: // the loop has plenty to wake it
		}
	}
	if err := n.await(ctx, read.done); err != nil {
		return err
	}
	for moved := n.core.applied.below(read.index); moved != nil; moved = n.core.applied.below(read.index) {
		if err := n.await(ctx, moved); err != nil {
			return err
		}
	}
	return nil
}
