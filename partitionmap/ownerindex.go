package partitionmap

import (
	"bytes"
	"cmp"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/partitionmap/journal"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

// A move would cost five keys if the index by owner and the owners' counts were
// written with it. So both leave out the newest revisions, the "unindexed" tail
// of history, which a reader adds to them. When that tail has grown long enough,
// its net effect is written in bulk. The index of the unowned is always current.

const (
	// maxUnindexed is the weight of the tail at which it is indexed.
	maxUnindexed = 16384
	// leastWeight is what a small revision counts for, since reading it costs a key.
	leastWeight = 16
)

func (a *applier) eachUnindexed(visit func(journal.Transfer)) error {
	it, err := a.batch.NewIter(&pebble.IterOptions{LowerBound: []byte{keys.HistorySpace}, UpperBound: []byte{keys.HistorySpace + 1}})
	if err != nil {
		return err
	}
	return errors.Join(a.unindexed.Each(it, visit), it.Close())
}

// extendUnindexed adds the revision that has just ended to the unindexed tail.
func (a *applier) extendUnindexed(changes uint64) error {
	a.unindexed = journal.Tail{From: cmp.Or(a.unindexed.From, a.revision), Weight: a.unindexed.Weight + max(changes, leastWeight)}
	if a.unindexed.Weight < maxUnindexed {
		return nil
	}
	return a.indexOwners()
}

// indexOwners brings the index and the counts up to date, between two revisions.
// Only commands may decide when, or nodes would differ.
func (a *applier) indexOwners() error {
	if a.unindexed.Weight == 0 {
		return nil
	}
	moves, err := a.netMoves()
	if err != nil {
		return err
	}
	a.writeOwnerIndex(moves)
	a.unindexed = journal.Tail{}
	return a.writeCounts(moves)
}

// netMoves returns one move for each partition: from its first owner in the tail to its last.
func (a *applier) netMoves() ([]journal.Transfer, error) {
	moves := make([]journal.Transfer, 0, min(a.unindexed.Weight, maxUnindexed))
	places := make(map[inMap]int, cap(moves))
	err := a.eachUnindexed(func(m journal.Transfer) {
		if at, seen := places[inMap{m.MapID, m.Partition}]; seen {
			moves[at].To = m.To
		} else {
			places[inMap{m.MapID, m.Partition}], moves = len(moves), append(moves, m)
		}
	})
	return slices.DeleteFunc(moves, func(m journal.Transfer) bool { return m.From == m.To }), err
}

func (a *applier) writeOwnerIndex(moves []journal.Transfer) {
	type mark struct {
		key  []byte
		owns bool
	}
	marks := make([]mark, 0, 2*len(moves))
	add := func(m journal.Transfer, owner string, owns bool) {
		if owner != "" {
			a.key = api.AppendSortKey(m.MapID.IndexPrefix(a.key, keys.OwnerSection, owner), m.Partition)
			marks = append(marks, mark{bytes.Clone(a.key), owns})
		}
	}
	for _, m := range moves {
		add(m, m.From, false)
		add(m, m.To, true)
	}
	slices.SortFunc(marks, func(x, y mark) int { return bytes.Compare(x.key, y.key) })
	for _, mark := range marks {
		if mark.owns {
			a.set(mark.key, nil)
		} else {
			a.delete(mark.key)
		}
	}
}

// recentMoves is where the index is behind for one server: true for a partition
// that it has gained, and false for one that it has lost.
type recentMoves map[string]bool

func (r recentMoves) lost(partition string) bool {
	owns, moved := r[partition]
	return moved && !owns
}

func (m *MapView) recentMoves(server string) (recentMoves, error) {
	if server == "" {
		return nil, nil
	}
	recent := recentMoves{}
	return recent, m.view.use(func() error {
		return m.view.globals.unindexed.Each(m.view.it, func(t journal.Transfer) {
			if t.MapID == m.state.id && (t.From == server || t.To == server) {
				recent[strings.Clone(t.Partition)] = t.To == server
			}
		})
	})
}

// unindexed returns the map's part of the tail, oldest first. A view reads that once for all its maps.
func (m *MapView) unindexed() (moves []journal.Transfer, err error) {
	v := m.view
	err = v.use(func() (err error) {
		if v.unindexed == nil {
			v.unindexed = map[keys.MapID][]journal.Transfer{}
			err = v.globals.unindexed.Each(v.it, func(t journal.Transfer) { v.unindexed[t.MapID] = append(v.unindexed[t.MapID], t) })
		}
		moves = v.unindexed[m.state.id]
		return err
	})
	return moves, err
}

// withGained merges the gained partitions that pass the filter into a list from the index.
func (m *MapView) withGained(indexed iter.Seq2[api.Record, error], recent recentMoves, filter Filter, yield func(api.Record, error) bool) {
	var gained []string
	for name, owns := range recent {
		if owns && strings.HasPrefix(name, filter.Prefix) && api.CompareNames(name, filter.After) > 0 {
			gained = append(gained, name)
		}
	}
	slices.SortFunc(gained, api.CompareNames)

	listed := 0
	emit := func(r api.Record, err error) bool {
		listed++
		return yield(r, err) && err == nil && listed != filter.Limit
	}
	emitGained := func() bool {
		var record api.Record
		err := m.view.use(func() (err error) {
			record, err = m.getIndexed(gained[0])
			return err
		})
		gained = gained[1:]
		return emit(record, err)
	}
	for record, err := range indexed {
		for err == nil && len(gained) > 0 && api.CompareNames(gained[0], record.Partition) <= 0 {
			if gained[0] == record.Partition {
				gained = gained[1:]
			} else if !emitGained() {
				return
			}
		}
		if !emit(record, err) {
			return
		}
	}
	for len(gained) > 0 {
		if !emitGained() {
			return
		}
	}
}
