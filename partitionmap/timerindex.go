package partitionmap

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/partmap/partmap/api"
)

// timerIndex has every lease and handoff in memory, for whoever times them.
type timerIndex struct {
	leases   sortedList[LeaseKey, Lease]
	handoffs sortedList[api.Revision, HandoffTimer]
}

func (x *timerIndex) replace(all timerSet) {
	x.leases.replace(all.leases)
	x.handoffs.replace(all.handoffs)
}

func (x *timerIndex) update(changed timerSet) {
	for key, lease := range changed.leases {
		x.leases.put(key, lease)
	}
	for id, timer := range changed.handoffs {
		if timer.running == 0 {
			timer = nil
		}
		x.handoffs.put(id, timer)
	}
}

// Leases returns every live lease, in the order of their keys, from memory. The
// caller must not change the slice. A renewal does not fire [Store.Changed].
func (s *Store) Leases() []Lease {
	return s.timers.leases.all(func(l Lease) LeaseKey { return l.Key }, LeaseKey.Compare)
}

// Handoffs is [Store.Leases] for running handoffs, oldest first.
func (s *Store) Handoffs() []HandoffTimer {
	return s.timers.handoffs.all(func(t HandoffTimer) api.Revision { return t.ID }, cmp.Compare)
}

// Compare gives the order of [Store.Leases].
func (k LeaseKey) Compare(other LeaseKey) int { return bytes.Compare(k[:], other[:]) }

// sortedList only notes its changes, and leaves it to the next reader to merge
// them in. So Apply never waits for work that grows with the list.
type sortedList[K comparable, T any] struct {
	merging sync.Mutex
	list    []T // is never changed in place, since readers keep it

	noting  sync.Mutex
	changed map[K]*T // nil removes one
}

func (l *sortedList[K, T]) replace(all map[K]*T) {
	l.merging.Lock()
	defer l.merging.Unlock()
	l.noting.Lock()
	defer l.noting.Unlock()
	l.list, l.changed = nil, all
}

func (l *sortedList[K, T]) put(key K, item *T) {
	l.noting.Lock()
	defer l.noting.Unlock()
	if l.changed == nil {
		l.changed = map[K]*T{}
	}
	l.changed[key] = item
}

func (l *sortedList[K, T]) all(keyOf func(T) K, compare func(K, K) int) []T {
	l.merging.Lock()
	defer l.merging.Unlock()
	l.noting.Lock()
	changed := l.changed
	l.changed = nil
	l.noting.Unlock()
	if len(changed) == 0 && l.list != nil {
		return l.list
	}
	merged, rest := make([]T, 0, len(l.list)+len(changed)), l.list
	for _, key := range slices.SortedFunc(maps.Keys(changed), compare) {
		at, found := slices.BinarySearchFunc(rest, key, func(item T, key K) int { return compare(keyOf(item), key) })
		if merged, rest = append(merged, rest[:at]...), rest[at:]; found {
			rest = rest[1:]
		}
		if item := changed[key]; item != nil {
			merged = append(merged, *item)
		}
	}
	l.list = append(merged, rest...)
	return l.list
}
