package raftnode

import (
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

// proposer follows this node's proposals until their fate is known.
//
// A leader appends a bundle only in the term that it is tagged with, and only
// if its sequence is above all that it has taken from that proposer. So a
// bundle is lost for good once the committed log shows a later term, or a
// later sequence of ours, without it. Then, and never sooner, its proposals
// are sent again: each applies at most once, whatever the network does.
type proposer struct {
	nonce, sequence uint64
	queue           []*Proposal
	flights         []flight // in order of sequence, and so of term
	pendingBytes    int
	fencedAt        time.Duration
}

// flight is a bundle that was sent, and has not been seen committed.
type flight struct {
	term, sequence uint64
	sentAt         time.Duration
	proposals      []*Proposal
	// maybeSkipped says that its entry may lie inside a snapshot that we installed.
	maybeSkipped bool
}

// Propose queues a proposal. It waits for a leader for as long as its caller does.
func (c *Core) Propose(p *Proposal) {
	limit := maxPendingBytes
	if len(p.command) <= smallCommandBytes {
		limit += smallReserveBytes
	}
	if len(p.command) > MaxCommandBytes || c.proposer.pendingBytes+p.size() > limit {
		p.finish(nil, ErrOverloaded)
		return
	}
	c.proposer.pendingBytes += p.size()
	c.proposer.queue = append(c.proposer.queue, p)
}

func (c *Core) canPropose() bool { return c.leader != 0 && len(c.proposer.queue) > 0 }

func (c *Core) sendProposals() {
	for c.canPropose() {
		if proposals := c.proposer.takeBundle(); len(proposals) > 0 {
			c.sendBundle(proposals)
		}
	}
}

// takeBundle takes as many proposals from the queue as fit in one entry.
func (p *proposer) takeBundle() (taken []*Proposal) {
	for size := 0; len(p.queue) > 0; {
		next := p.queue[0]
		size += next.size()
		if len(taken) > 0 && (size > maxBundleBytes || next.change != nil || taken[0].change != nil) {
			break
		}
		p.queue[0], p.queue = nil, p.queue[1:]
		if next.state.CompareAndSwap(waiting, sent) {
			taken = append(taken, next)
		} else {
			p.release(next)
		}
	}
	return taken
}

func (c *Core) sendBundle(proposals []*Proposal) {
	p := &c.proposer
	p.sequence++
	b := bundle{nonce: p.nonce, sequence: p.sequence}
	for _, proposal := range proposals {
		if b.change = proposal.change; b.change == nil {
			b.commands = append(b.commands, proposal.command)
		}
	}
	if len(proposals) > 0 {
		p.flights = append(p.flights, flight{term: c.term, sequence: p.sequence, sentAt: c.now, proposals: proposals})
	}
	if entry := b.entry(c.term); c.isLeader() {
		c.admit(entry)
	} else {
		_ = c.raft.Step(proposeMessage(c.ID, entry)) // forwards it
	}
}

func proposeMessage(from ID, entries ...*pb.Entry) *pb.Message {
	return &pb.Message{Type: pb.MsgProp.Enum(), From: new(uint64(from)), Entries: entries}
}

// fenceIfOverdue sends an empty bundle after one that seems to have been
// dropped. Once the fence commits, the fate of all before it is known.
func (c *Core) fenceIfOverdue() {
	p := &c.proposer
	if c.leader != 0 && len(p.flights) > 0 && c.now-max(p.flights[0].sentAt, p.fencedAt) >= c.retryAfter() {
		p.fencedAt = c.now
		c.sendBundle(nil)
	}
}

// sawTerm takes note of a committed entry's term.
func (p *proposer) sawTerm(term uint64) {
	for len(p.flights) > 0 && p.flights[0].term < term {
		p.lose(p.pop())
	}
}

// sawBundle takes note of a committed bundle, and returns its proposals if they are ours.
func (p *proposer) sawBundle(b bundle) []*Proposal {
	for b.nonce == p.nonce && len(p.flights) > 0 && p.flights[0].sequence <= b.sequence {
		if f := p.pop(); f.sequence < b.sequence {
			p.lose(f)
		} else {
			p.release(f.proposals...)
			return f.proposals
		}
	}
	return nil
}

// sawSnapshot takes note of entries up to the given term that we will never see.
func (p *proposer) sawSnapshot(term uint64) {
	for i := range p.flights {
		if p.flights[i].term <= term {
			p.flights[i].maybeSkipped = true
		}
	}
	p.sawTerm(term)
}

func (p *proposer) pop() flight {
	first := p.flights[0]
	p.flights[0], p.flights = flight{}, p.flights[1:]
	return first
}

// lose deals with a bundle whose entry can no longer arrive.
func (p *proposer) lose(f flight) {
	for _, proposal := range f.proposals {
		if !f.maybeSkipped && proposal.state.CompareAndSwap(sent, waiting) {
			p.queue = append(p.queue, proposal)
		} else {
			p.release(proposal)
			proposal.finish(nil, ErrOutcomeUnknown)
		}
	}
}

func (p *proposer) release(proposals ...*Proposal) {
	for _, proposal := range proposals {
		p.pendingBytes -= proposal.size()
	}
}

// forgetAbandoned frees the proposals that nobody waits for any more.
func (c *Core) forgetAbandoned() {
	p := &c.proposer
	forget := func(proposals ...*Proposal) bool {
		if slices.ContainsFunc(proposals, func(proposal *Proposal) bool { return !proposal.isAbandoned() }) {
			return false
		}
		p.release(proposals...)
		return true
	}
	p.queue = slices.DeleteFunc(p.queue, func(proposal *Proposal) bool { return forget(proposal) })
	p.flights = slices.DeleteFunc(p.flights, func(f flight) bool { return forget(f.proposals...) })
}
