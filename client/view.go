package client

import (
	"hash/maphash"
	"iter"
	"math"
	"math/bits"
	"unique"

	"github.com/partmap/partmap/api"
)

// Route says where a partition's requests go.
type Route struct {
	Partition string
	// Owner is "" while nobody owns the partition.
	Owner string
	// Epoch is the owner's fencing token.
	Epoch api.Revision
	// Address is the owner's, or "" if it has registered none.
	Address string
}

// fanout is the width of a view's two levels. At api.MaxPartitions a shard
// holds about 250 entries, which bounds what one change copies.
const fanout = 64

// View is a map's routes at one revision. It never changes: the next revision
// is another View, which shares all the shards that it did not touch.
type View struct {
	revision api.Revision
	count    int
	slots    int // the size of a fixed set whose hash we know, or 0
	hash     api.Hash
	seed     maphash.Seed
	branches [fanout]*branch
	// addresses is a table of the same kind, from a server's name to its address,
	// so that a new address touches no partition. It is nil until there is one.
	addresses *View
}

type branch [fanout]shard

// shard is a small hash table with linear probing, in which one entry is always
// vacant. A fixed set needs no hashing: its slots are dealt out to the shards in turn.
type shard []entry

type entry struct {
	// code is the name itself if it is short, which spares a lookup its second
	// cache miss, and otherwise the name's hash.
	code      uint64
	partition string                // "" if vacant
	owner     unique.Handle[string] // the zero Handle marks a deletion, in a draft only
	epoch     api.Revision
}

const shortNameBytes = 8

func (e *entry) vacant() bool { return e == nil || e.partition == "" }

func (v *View) route(e *entry) (Route, bool) {
	if e.vacant() {
		return Route{}, false
	}
	owner := e.owner.Value()
	return Route{Partition: e.partition, Owner: owner, Epoch: e.epoch, Address: v.Address(owner)}, true
}

// Address returns a server's address, or "" if it has registered none.
func (v *View) Address(server string) string {
	if v.addresses == nil {
		return ""
	}
	if e := v.addresses.named(server); !e.vacant() {
		return e.owner.Value()
	}
	return ""
}

// Revision returns the revision of the cluster that the view reflects.
func (v *View) Revision() api.Revision { return v.revision }

// Len returns the number of partitions.
func (v *View) Len() int { return v.count }

// Lookup returns a partition's route. It is false if there is no such partition.
func (v *View) Lookup(partition string) (Route, bool) {
	if v.slots > 0 {
		return v.route(v.inSlot(slotOf(partition)))
	}
	return v.route(v.named(partition))
}

func (v *View) named(name string) *entry {
	code := v.code(name)
	hash := scatter(code)
	return v.shard(hash).find(hash, code, name)
}

// Locate returns the route of the partition that a key hashes to. It is false
// if the map has no fixed set of partitions.
func (v *View) Locate(key string) (Route, bool) {
	if v.slots == 0 {
		return Route{}, false
	}
	return v.route(v.inSlot(uint64(v.hash.Slot(key, v.slots))))
}

// All yields every route, in no particular order.
func (v *View) All() iter.Seq[Route] {
	return func(yield func(Route) bool) {
		for _, b := range v.branches {
			for i := 0; b != nil && i < fanout; i++ {
				for _, e := range b[i] {
					if route, ok := v.route(&e); ok && !yield(route) {
						return
					}
				}
			}
		}
	}
}

const shards = fanout * fanout

func (v *View) shard(number uint64) shard {
	if b := v.branches[number%fanout]; b != nil {
		return b[number/fanout%fanout]
	}
	return nil
}

func (v *View) inSlot(slot uint64) *entry {
	if s := v.shard(slot); slot/shards < uint64(len(s)) {
		return &s[slot/shards]
	}
	return nil
}

// slotOf is the inverse of [api.SlotName]. Any other name is beyond every slot.
func slotOf(partition string) (slot uint64) {
	const maxNameBytes = len("p999999999")
	if len(partition) < 2 || len(partition) > maxNameBytes || partition[0] != 'p' || partition[1] == '0' && len(partition) > 2 {
		return math.MaxUint64
	}
	for i := 1; i < len(partition); i++ {
		digit := partition[i] - '0'
		if digit > 9 {
			return math.MaxUint64
		}
		slot = 10*slot + uint64(digit)
	}
	return slot
}

func (v *View) code(partition string) (code uint64) {
	if len(partition) > shortNameBytes {
		return maphash.String(v.seed, partition)
	}
	for i := range len(partition) {
		code = code<<8 | uint64(partition[i])
	}
	return code
}

// scatter spreads codes that differ in a few bits. Its low bits choose a shard,
// and its high ones a place in it.
func scatter(code uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	high, low := bits.Mul64(code, odd)
	high, low = bits.Mul64(high^low, odd)
	return high ^ low
}

// find returns a partition's entry, or the vacant one where it belongs. It is nil for an empty shard.
func (s shard) find(hash, code uint64, partition string) *entry {
	if len(s) == 0 {
		return nil
	}
	for at, _ := bits.Mul64(hash, uint64(len(s))); ; at++ {
		if at == uint64(len(s)) {
			at = 0
		}
		e := &s[at]
		if e.code == code && len(e.partition) == len(partition) && (len(partition) <= shortNameBytes || e.partition == partition) || e.partition == "" {
			return e
		}
	}
}
