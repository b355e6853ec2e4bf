package raftnode

import (
	"errors"
	"sync/atomic"
)

// Why a proposal or a read failed. Only after ErrOutcomeUnknown can a proposal still apply.
var (
	ErrNoQuorum       = errors.New("no majority answered in time")
	ErrStopped        = errors.New("the node is stopping")
	ErrOverloaded     = errors.New("too many writes are waiting")
	ErrOutcomeUnknown = errors.New("the write may or may not apply")
)

// Proposal is a command or a change of membership on its way through the log.
// Any goroutine may call its methods.
type Proposal struct {
	command []byte
	change  *MemberChange

	// state is shared with the caller, who can thus give up and learn the
	// truth even while the Core is stuck in a sync.
	state  atomic.Int32
	done   chan struct{}
	result []byte
	err    error
}

const (
	waiting   int32 = iota // no copy of it can apply
	sent                   // one copy can
	abandoned              // no further copy may be sent
)

// NewProposal returns a proposal of a command.
func NewProposal(command []byte) *Proposal {
	return &Proposal{command: command, done: make(chan struct{})}
}

// NewMemberProposal returns a proposal of a change of membership.
func NewMemberProposal(change MemberChange) *Proposal {
	return &Proposal{change: &change, done: make(chan struct{})}
}

// Done reports whether the proposal has an outcome.
func (p *Proposal) Done() bool { return isClosed(p.done) }

// Outcome ends the proposal, and returns the state machine's result. If there
// is none yet, it returns ErrNoQuorum for a proposal that never will apply,
// and otherwise ErrOutcomeUnknown. Call it once.
func (p *Proposal) Outcome() ([]byte, error) {
	state := p.state.Swap(abandoned)
	switch {
	case p.Done():
		return p.result, p.err
	case state == waiting:
		return nil, ErrNoQuorum
	default:
		return nil, ErrOutcomeUnknown
	}
}

func (p *Proposal) finish(result []byte, err error) {
	p.result, p.err = result, err
	close(p.done)
}

func (p *Proposal) isAbandoned() bool { return p.state.Load() == abandoned }

// size includes an allowance for the proposal itself.
func (p *Proposal) size() int { return 256 + len(p.command) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
