package partitionmap

import (
	"cmp"
	"maps"
	"slices"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/journal"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

// inMap names a server or a partition.
type inMap struct {
	mapID keys.MapID
	name  string
}

// writeCounts adds moves to how many partitions their servers own.
func (a *applier) writeCounts(moves []journal.Transfer) error {
	gained := map[inMap]int{}
	for _, m := range moves {
		gained[inMap{m.MapID, m.From}]--
		gained[inMap{m.MapID, m.To}]++
	}
	maps.DeleteFunc(gained, func(owner inMap, change int) bool { return owner.name == "" || change == 0 })
	for _, owner := range slices.SortedFunc(maps.Keys(gained), func(x, y inMap) int {
		return cmp.Or(cmp.Compare(x.mapID, y.mapID), cmp.Compare(x.name, y.name))
	}) {
		if err := a.writeCount(owner, gained[owner]); err != nil {
			return err
		}
	}
	return nil
}

func (a *applier) writeCount(owner inMap, gained int) error {
	a.fleets.gain(owner.mapID, owner.name, gained)
	a.key = owner.mapID.Named(a.key, keys.CountSection, owner.name)
	return a.addToCount(a.key, gained)
}

// addToCount keeps no key for a count of 0.
func (a *applier) addToCount(key []byte, change int) error {
	count, err := a.readCount(key)
	if count += change; count == 0 {
		a.delete(key)
	} else {
		a.scratch.Reset().Int(&count)
		a.set(key, a.scratch.Bytes())
	}
	return err
}

func (a *applier) storedCount(id keys.MapID, server string) (int, error) {
	a.key = id.Named(a.key, keys.CountSection, server)
	return a.readCount(a.key)
}

func (a *applier) readCount(key []byte) (int, error) {
	count, err := engine.Read(a.source, key, (*codec.Coder).Int)
	if count == nil {
		return 0, err
	}
	return *count, err
}

// owned returns how many partitions a server owned at the last whole revision.
// It writes nothing, so the command may still be refused.
func (a *applier) owned(m *mapState, server string) (int, error) {
	count, err := a.storedCount(m.id, server)
	if err != nil {
		return 0, err
	}
	err = a.eachUnindexed(func(t journal.Transfer) {
		if t.MapID == m.id && t.From == server {
			count--
		} else if t.MapID == m.id && t.To == server {
			count++
		}
	})
	return count, err
}

// ownedByAll is owned for every server, but indexes the tail first.
func (a *applier) ownedByAll(m *mapState) (map[string]int, error) {
	if err := a.indexOwners(); err != nil {
		return nil, err
	}
	counts := map[string]int{}
	return counts, engine.ScanReader(a.batch, append(m.id.Prefix(nil), keys.CountSection), countInto(counts))
}

// counts returns how many partitions each server owns: all of them, or only one.
func (m *MapView) counts(only string) (map[string]int, error) {
	counts, prefix := map[string]int{}, append(m.state.id.Prefix(nil), keys.CountSection)
	if only != "" {
		prefix = api.AppendSortKey(prefix, only)
	}
	if err := m.view.scan(prefix, countInto(counts)); err != nil {
		return nil, err
	}
	unindexed, err := m.unindexed()
	for _, t := range unindexed {
		counts[t.From]--
		counts[t.To]++
	}
	maps.DeleteFunc(counts, func(owner string, count int) bool { return owner == "" || count == 0 || cmp.Or(only, owner) != owner })
	return counts, err
}

func countInto(counts map[string]int) engine.Visit {
	return func(key []byte, c *codec.Coder) {
		var count int
		c.Int(&count)
		counts[keys.NameOf(key)] = count
	}
}
