package engine

import (
	"fmt"
	"strings"
	"testing"
)

// fullCache has a record in every slot, and returns their keys.
func fullCache(t *testing.T) (cache *Cache, held [][]byte) {
	cache = (&DB{options: Options{Small: true}}).NewCache()
	for i := range 1000 {
		cache.Offer(fmt.Append(nil, "p", i), "s1", 1)
	}
	for i := range cache.slots {
		record := cache.slots[i].Load()
		if record == nil {
			t.Fatalf("slot %d is empty", i)
		}
		held = append(held, []byte(record.key))
	}
	return cache, held
}

func TestARecordThatIsNotKeptLeavesOnlyItsOwnSlot(t *testing.T) {
	tooLarge := strings.Repeat("s", maxCachedBytes)
	for name, drop := range map[string]func(*Cache, []byte){
		"forgotten":         func(c *Cache, key []byte) { c.Forget(key, 2) },
		"changed too large": func(c *Cache, key []byte) { c.Change(key, []byte(tooLarge), 2) },
		"offered too large": func(c *Cache, key []byte) { c.Offer(key, tooLarge, 2) },
	} {
		t.Run(name, func(t *testing.T) {
			cache, held := fullCache(t)
			for i := range 100 {
				drop(cache, fmt.Append(nil, "other", i))
			}
			for _, key := range held {
				if _, found := cache.Find(key, 2); !found {
					t.Errorf("%s went with another record", key)
				}
				drop(cache, key)
				if value, found := cache.Find(key, 2); found {
					t.Errorf("%s is still %s after its change", key, value)
				}
			}
		})
	}
}
