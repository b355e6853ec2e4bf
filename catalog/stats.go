package catalog

import (
	"errors"
	"sync/atomic"

	"github.com/partmap/partmap/raftnode"
)

// Outcome is how a proposal ended.
type Outcome string

// The outcomes.
const (
	Applied Outcome = "applied"
	// Refused is a command that went through the log, and met a failed condition or the like.
	Refused Outcome = "refused"
	// Failed is a command that never reached the log, and never will.
	Failed  Outcome = "failed"
	Unknown Outcome = "unknown"
)

// Stats are this node's numbers for metrics. Counts start with the process.
type Stats struct {
	Watchers, LockWaiters int
	// Leases counts those of servers and of locks.
	Leases int
	// LeaderChanges counts the terms in which this node saw a leader.
	LeaderChanges uint64
	Proposals     map[Outcome]uint64
	// LogCut is the last entry that was dropped from the Raft log.
	LogCut uint64
	// Mismatched counts the members whose state differed when it was last compared.
	Mismatched int
}

// Stats needs no majority.
func (c *Catalog) Stats() Stats {
	n, status := &c.counters, c.node.Status()
	return Stats{
		Watchers:      c.feed.count(),
		LockWaiters:   c.lines.count(),
		Leases:        len(c.store.Leases()),
		Mismatched:    len(c.mismatched(status.Membership)),
		LogCut:        status.Cut,
		LeaderChanges: n.leaderChanges.Load(),
		Proposals:     map[Outcome]uint64{Applied: n.applied.Load(), Refused: n.refused.Load(), Failed: n.failed.Load(), Unknown: n.unknown.Load()},
	}
}

type counters struct {
	applied, refused, failed, unknown atomic.Uint64
	leaderChanges, ledTerm            atomic.Uint64
}

func (n *counters) countFailure(err error) {
	if errors.Is(err, raftnode.ErrOutcomeUnknown) {
		n.unknown.Add(1)
	} else {
		n.failed.Add(1)
	}
}

func (n *counters) observe(status raftnode.Status) {
	if status.Leader != 0 && n.ledTerm.Swap(status.Term) != status.Term {
		n.leaderChanges.Add(1)
	}
}
