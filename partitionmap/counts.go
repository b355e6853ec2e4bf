package partitionmap

import (
	"cmp"
	"errors"
	"maps"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/partmap/partmap/api"
)

// Storing two counts with every move would slow a write by a quarter. So the
// stored counts lag by a bounded number of changes, which history has: a reader
// adds those, and Apply keeps the true counts in memory.

const (
	// maxUncounted is the changes after which the counts are stored.
	maxUncounted = 8192
	// maxCachedCounts is how many that do not lag ownerCounts keeps.
	maxCachedCounts = 1 << 16
)

// countLag is the end of history that the stored counts leave out.
type countLag struct {
	from    api.Revision
	changes uint64
}

// each visits what those revisions did to the counts.
func (l countLag) each(it *pebble.Iterator, visit func(id mapID, owner string, change int) error) error {
	if l.changes == 0 {
		return nil
	}
	for key := historyKey(nil, l.from); it.SeekGE(key) && revisionOf(it.Key()) != 0; {
		entry, err := readEntry(it)
		if err != nil {
			return err
		}
		err = entry.each(it, func(t Transition) error {
			return errors.Join(visit(entry.mapID, string(t.PreviousOwner), -1), visit(entry.mapID, ownerOf(t.Record), +1))
		})
		if err != nil {
			return err
		}
		key = historyKey(key, entry.revision+1)
	}
	return it.Error()
}

// ownerCounts has, from one Apply to the next, how many partitions servers own:
// all for which the stored count lags, and some others.
type ownerCounts struct {
	cached  map[ownerID]*ownerCount // nil until loadCounts
	changed []*ownerCount
}

type ownerID struct {
	mapID mapID
	name  string
}

type ownerCount struct {
	key     []byte
	count   int
	changed bool
}

// loadCounts makes ownerCounts anew, if there is none or it has grown too large.
func (a *applier) loadCounts() error {
	counts := &a.store.counts
	if counts.cached != nil && len(counts.cached) <= len(counts.changed)+maxCachedCounts {
		return nil
	}
	*counts = ownerCounts{cached: map[ownerID]*ownerCount{}}
	it, err := a.batch.NewIter(nil)
	if err != nil {
		return err
	}
	return errors.Join(a.lag.each(it, a.countOwned), it.Close())
}

func (a *applier) openCount(id mapID, owner string) (*ownerCount, error) {
	cached := a.store.counts.cached
	if c := cached[ownerID{id, owner}]; c != nil {
		return c, nil
	}
	c := &ownerCount{key: id.namedKey(nil, countSection, owner)}
	stored, err := readValue(a.source, c.key, (*decoder).int)
	if stored != nil {
		c.count = *stored
	}
	cached[ownerID{id, strings.Clone(owner)}] = c // or it would hold on to its whole command
	return c, err
}

// owned returns how many partitions a server owns.
func (a *applier) owned(m *mapState, server string) (int, error) {
	c, err := a.openCount(m.id, server)
	return c.count, err
}

func (a *applier) countOwned(id mapID, owner string, change int) error {
	if owner == "" {
		return nil
	}
	c, err := a.openCount(id, owner)
	if c.count += change; !c.changed {
		c.changed = true
		a.store.counts.changed = append(a.store.counts.changed, c)
	}
	return err
}

// countRevision follows each revision that goes into history.
func (a *applier) countRevision(changes uint64) {
	a.lag = countLag{from: cmp.Or(a.lag.from, a.revision), changes: a.lag.changes + changes}
	if a.lag.changes >= maxUncounted {
		a.writeCounts()
	}
}

// writeCounts ends the lag. Only commands may decide when, or nodes would differ.
func (a *applier) writeCounts() {
	counts := &a.store.counts
	for _, c := range counts.changed {
		if c.changed = false; c.count == 0 {
			a.delete(c.key)
			continue
		}
		a.scratch.reset().int(c.count)
		a.set(c.key, a.scratch.bytes)
	}
	a.lag, counts.changed = countLag{}, nil
}

// counts returns how many partitions each server owns: all of them, or only one.
func (m *MapView) counts(only string) (map[string]int, error) {
	counts, prefix := map[string]int{}, append(m.state.id.prefix(nil), countSection)
	if only != "" {
		prefix = api.AppendSortKey(prefix, only)
	}
	if err := m.view.scan(prefix, func(key []byte, d *decoder) { counts[nameOf(key)] = d.int() }); err != nil {
		return nil, err
	}
	err := m.view.use(func() error {
		return m.view.globals.lag.each(m.view.it, func(id mapID, owner string, change int) error {
			if id == m.state.id {
				counts[owner] += change
			}
			return nil
		})
	})
	maps.DeleteFunc(counts, func(owner string, count int) bool { return owner == "" || count == 0 || cmp.Or(only, owner) != owner })
	return counts, err
}
