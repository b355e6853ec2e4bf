package partitionmap

import (
	"strings"
)

// maxCachedCounts is where ownerCounts starts afresh.
const maxCachedCounts = 1 << 16

// ownerCounts caches how many partitions each server owns, from one Apply to
// the next, so that counting costs a write no read.
type ownerCounts struct {
	cached  map[ownerID]*ownerCount
	changed []*ownerCount // and not yet written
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

func readCount(from source, key []byte) (int, error) {
	count, err := readValue(from, key, (*decoder).int)
	if count == nil {
		return 0, err
	}
	return *count, err
}

func (a *applier) openCount(m *mapState, owner string) (c *ownerCount, err error) {
	counts := &a.store.counts
	if c = counts.cached[ownerID{m.id, owner}]; c != nil {
		return c, nil
	}
	if counts.cached == nil || len(counts.cached) >= maxCachedCounts {
		a.writeCounts()
		counts.cached = map[ownerID]*ownerCount{}
	}
	c = &ownerCount{key: m.id.namedKey(nil, countSection, owner)}
	c.count, err = readCount(a.source, c.key)
	counts.cached[ownerID{m.id, strings.Clone(owner)}] = c // or it would hold on to its whole command
	return c, err
}

// owned returns how many partitions a server owns.
func (a *applier) owned(m *mapState, server string) (int, error) {
	c, err := a.openCount(m, server)
	return c.count, err
}

func (a *applier) countOwned(m *mapState, owner string, change int) error {
	if owner == "" {
		return nil
	}
	c, err := a.openCount(m, owner)
	if c.count += change; !c.changed {
		c.changed = true
		a.store.counts.changed = append(a.store.counts.changed, c)
	}
	return err
}

func (a *applier) writeCounts() {
	counts := &a.store.counts
	var value encoder
	for _, c := range counts.changed {
		if c.changed = false; c.count == 0 {
			a.delete(c.key)
			continue
		}
		value.reset().int(c.count)
		a.set(c.key, value.bytes)
	}
	counts.changed = counts.changed[:0]
}
