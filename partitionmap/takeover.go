package partitionmap

import (
	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/placement"
)

// takeover keeps failover to the user's rules.
type takeover struct {
	ledger
	fleet *placement.Fleet
}

func (t *takeover) allows(r *api.Record, s *placement.Server) bool {
	if !t.m.concerns(r) {
		return true
	}
	move := t.facts(r, s.ServerRecord, t.m.usage().sizes)
	move.Holds = hasCopy(r, s.Name)
	// A handoff to this server ends with the takeover, so the partition is not its own sibling.
	if handoffOf(r).To == s.Name {
		move.Sibling = move.Sibling && t.claimed(s.Name, r.Apart).count > 1
	}
	return move.BrokenRule() == placement.None
}

// move gives a partition to the server that choose returns, if any.
func (t *takeover) move(r *api.Record, choose placement.Chooser) (moved bool) {
	to := choose(r)
	if to == nil {
		return false
	}
	t.fleet.Suppose(r.Owner, -1)
	t.add(r, -1)
	giveTo(r, to.Name)
	t.add(r, +1)
	t.fleet.Suppose(r.Owner, +1)
	return true
}

// lastResort is [placement.Fleet.LastResort], and notes when a rule may be why a partition stays.
func (t *takeover) lastResort() placement.Chooser {
	choose := t.fleet.LastResort(t.m.Failover, t.allows)
	if choose == nil {
		return nil
	}
	return func(r *api.Record) *placement.Server {
		to := choose(r)
		if to == nil && t.m.concerns(r) {
			t.m.ruledOut, t.m.dirty = true, true
		}
		return to
	}
}
