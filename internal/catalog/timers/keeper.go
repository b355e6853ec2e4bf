// Package timers is what the cluster does as time passes: leases and handoffs
// expire, idempotency keys age, and history is trimmed. The state machine has no
// clock, so every node keeps time here, and the leader proposes what is due.
package timers

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/partitionmap"
)

const (
	// KeeperInterval is how often a [Keeper] should be stepped.
	KeeperInterval = 100 * time.Millisecond
	// maxStep is the most time that one step counts. In a longer gap, this
	// process or its cluster stood still, and nobody may have been able to renew.
	maxStep = 250 * time.Millisecond
)

// Keeper times leases and handoffs on one node. It counts from when it first
// sees a renewal, which is after the holder sent it, and never faster than its
// caller's clock: so a new Keeper, or a skipped entry, only lengthens a lease.
// Followers keep time too, so that elections do not keep a dead lease alive, and
// [Keeper.Notes] does the same for restarts.
//
// It has no goroutine or clock, and is for one caller at a time. Its zero value is ready for use.
type Keeper struct {
	now, counted time.Duration
	confirmed    bool
	leases       stopwatches[partitionmap.LeaseRef]
	handoffs     stopwatches[api.Revision]
	// ledFrom is when this node began to lead, and nextNote how long after that it notes ages again.
	leading           bool
	ledFrom, nextNote time.Duration
}

// Step returns what the leader should propose. Each operation names what it
// was timed for, and does nothing if that has moved on, so a late one is safe.
//
// The leases and handoffs are in the store's order, and now is a monotonic time, read after them. Confirmed says
// that the cluster has just been seen to work; only time between two such steps counts.
func (k *Keeper) Step(now time.Duration, confirmed bool, leases []partitionmap.Lease, handoffs []partitionmap.HandoffTimer) []partitionmap.Operation {
	if confirmed && k.confirmed {
		k.counted += min(now-k.now, maxStep)
	}
	k.now, k.confirmed = now, confirmed

	due := k.expiries(leases)
	k.handoffs.nextRound(cmp.Compare)
	for _, handoff := range handoffs {
		if k.handoffs.read(handoff.ID, k.counted, handoff.Age) >= handoff.Timeout {
			due = append(due, partitionmap.ExpireHandoff{ID: handoff.ID})
		}
	}
	if !confirmed {
		return nil
	}
	return due
}

// expiries returns one command for each map, so that its failover sees an outage whole.
func (k *Keeper) expiries(leases []partitionmap.Lease) (due []partitionmap.Operation) {
	k.leases.nextRound(func(x, y partitionmap.LeaseRef) int { return x.Key.Compare(y.Key) })
	byMap := map[string]partitionmap.Expire{}
	for _, lease := range leases {
		silence := k.leases.read(lease.LeaseRef, k.counted, lease.Age)
		lapsed := silence >= lease.TTL
		fellSilent := silence > lease.TTL/2 && lease.Server != "" && !lease.Silent
		if !lapsed && !fellSilent {
			continue
		}
		expire := byMap[lease.Map]
		if expire.Map = lease.Map; lapsed {
			expire.Lapsed = append(expire.Lapsed, lease.LeaseRef)
		} else {
			expire.Silent = append(expire.Silent, lease.LeaseRef)
		}
		byMap[lease.Map] = expire
	}
	for _, name := range slices.Sorted(maps.Keys(byMap)) {
		due = append(due, byMap[name])
	}
	return due
}

// stopwatches times each key from when it is first read, until a round passes without it.
// A round reads its keys in order, so that it finds them in the last one without a search.
type stopwatches[K comparable] struct {
	compare           func(K, K) int
	previous, running []stopwatch[K]
	passed            int // of previous
}

type stopwatch[K comparable] struct {
	key   K
	start time.Duration
}

func (s *stopwatches[K]) nextRound(compare func(K, K) int) {
	*s = stopwatches[K]{compare: compare, previous: s.running, running: s.previous[:0]}
}

// read returns how long the key has run, which is at least the age that the state knows of.
func (s *stopwatches[K]) read(key K, now, knownAge time.Duration) time.Duration {
	start := now - knownAge
	for ; s.passed < len(s.previous) && s.compare(s.previous[s.passed].key, key) <= 0; s.passed++ {
		if watch := s.previous[s.passed]; watch.key == key {
			start = min(start, watch.start)
		}
	}
	s.running = append(s.running, stopwatch[K]{key, start})
	return now - start
}
