package sim

import (
	"slices"
	"time"

	"github.com/partmap/partmap/raftnode"
)

// request is a client waiting at a node.
type request struct {
	ready func() bool
	// answer is called once: when ready, at the timeout, or when the node has stopped.
	answer func()
}

// Propose sends a proposal through a running node. If that stops first, the
// client has only a closed connection, so the outcome is unknown.
func (n *Node) Propose(proposal *raftnode.Proposal, timeout time.Duration, answer func([]byte, error)) {
	p := n.process
	p.input(func() { p.core.Propose(proposal) })
	p.await(timeout, &request{ready: proposal.Done, answer: func() {
		if n.process != p {
			answer(nil, raftnode.ErrOutcomeUnknown)
			return
		}
		answer(proposal.Outcome())
	}})
}

// Barrier calls answer with true at the moment when a running node may serve a
// linearizable read, or else with false.
func (n *Node) Barrier(timeout time.Duration, answer func(ok bool)) {
	p := n.process
	var read *raftnode.Read
	p.input(func() { read, _ = p.core.JoinRead() })
	ready := func() bool {
		if read == nil || n.process != p {
			return false
		}
		index, confirmed := read.Index()
		return confirmed && p.status.Applied >= index
	}
	p.await(timeout, &request{ready: ready, answer: func() { answer(ready()) }})
}

func (p *process) await(timeout time.Duration, r *request) {
	p.requests = append(p.requests, r)
	p.whenRunning(timeout, func() { p.answer(r) })
}

func (p *process) answer(r *request) {
	if i := slices.Index(p.requests, r); i >= 0 {
		p.requests = slices.Delete(p.requests, i, i+1)
		r.answer()
	}
}

func (p *process) answerRequests() {
	for _, r := range slices.Clone(p.requests) {
		if r.ready() {
			p.answer(r)
		}
	}
}

func (p *process) dropRequests() {
	for len(p.requests) > 0 {
		p.answer(p.requests[0])
	}
}
