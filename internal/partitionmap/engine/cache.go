package engine

import (
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/partmap/partmap/api"
)

const (
	cacheSlots      = 1 << 16
	smallCacheSlots = 16
	maxCachedBytes  = 256 // of a key with its value
)

// Cache spares Pebble the reading of records in frequent use. A key may be in
// either slot of one pair, and takes the older one if other keys have both.
//
// Apply tells it of a change before committing that. So what a slot holds has
// not changed since, and is right for a reader at its revision or any later one.
// An install starts another cache, and leaves this one to the views that have it.
type Cache struct {
	slots []atomic.Pointer[cachedRecord]

	mu      sync.Mutex   // for changing a slot
	changed api.Revision // the last that changed any record
}

type cachedRecord struct {
	key, value string
	revision   api.Revision
}

// NewCache returns an empty cache.
func (db *DB) NewCache() *Cache {
	slots := cacheSlots
	if db.options.Small {
		slots = smallCacheSlots
	}
	return &Cache{slots: make([]atomic.Pointer[cachedRecord], slots)}
}

func (c *Cache) pair(key []byte) []atomic.Pointer[cachedRecord] {
	return c.slots[xxhash.Sum64(key)%uint64(len(c.slots))&^1:][:2]
}

// store needs the lock. Without a record it only empties the key's own slot, so
// that a large write does not push out the records in use.
func (c *Cache) store(key []byte, record *cachedRecord) {
	if slot := c.slot(key); record != nil || slot.Load().isOf(key) {
		slot.Store(record)
	}
}

// slot returns where to store a key. It never leaves the key in the other slot.
func (c *Cache) slot(key []byte) *atomic.Pointer[cachedRecord] {
	pair := c.pair(key)
	switch first, second := pair[0].Load(), pair[1].Load(); {
	case first.isOf(key):
		return &pair[0]
	case second.isOf(key), second == nil, first != nil && second.revision < first.revision:
		return &pair[1]
	default:
		return &pair[0]
	}
}

func (r *cachedRecord) isOf(key []byte) bool { return r != nil && r.key == string(key) }

// newCachedRecord returns nil for a record that is absent or too large.
func newCachedRecord[V string | []byte](key []byte, value V, revision api.Revision) *cachedRecord {
	if len(value) == 0 || len(key)+len(value) > maxCachedBytes {
		return nil
	}
	both := string(key) + string(value)
	return &cachedRecord{both[:len(key)], both[len(key):], revision}
}

// Change notes what a revision makes of a record: no value if it deletes it.
func (c *Cache) Change(key, value []byte, revision api.Revision) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changed = max(c.changed, revision)
	c.store(key, newCachedRecord(key, value, revision))
}

// Forget is Change for a record that is not worth keeping.
func (c *Cache) Forget(key []byte, revision api.Revision) { c.Change(key, nil, revision) }

// Offer takes what a reader found, unless a later revision may have changed it.
func (c *Cache) Offer(key []byte, value string, revision api.Revision) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if revision >= c.changed {
		c.store(key, newCachedRecord(key, value, revision))
	}
}

// Clear forgets the changes of an Apply that failed, with all else.
func (c *Cache) Clear() {
	for i := range c.slots {
		c.slots[i].Store(nil)
	}
}

// Find returns a stored value as it was at the revision, if it knows that.
func (c *Cache) Find(key []byte, revision api.Revision) (value string, found bool) {
	pair := c.pair(key)
	for i := range pair {
		if r := pair[i].Load(); r.isOf(key) && r.revision <= revision {
			return r.value, true
		}
	}
	return "", false
}
