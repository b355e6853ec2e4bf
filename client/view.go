package client

import (
	"hash/maphash"
	"iter"
	"math/bits"
	"slices"
	"strconv"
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
}

type branch [fanout]shard

// shard is a small hash table with linear probing.
type shard struct {
	entries []entry
	index   []uint16 // 1 + a position in entries, or 0; at most half full
}

type entry struct {
	partition string
	owner     unique.Handle[string] // the zero Handle marks a deletion, in a draft only
	epoch     api.Revision
}

func (e *entry) route() Route {
	return Route{Partition: e.partition, Owner: e.owner.Value(), Epoch: e.epoch}
}

// Revision returns the revision of the cluster that the view reflects.
func (v *View) Revision() api.Revision { return v.revision }

// Len returns the number of partitions.
func (v *View) Len() int { return v.count }

// Lookup returns a partition's route. It is false if there is no such partition.
func (v *View) Lookup(partition string) (Route, bool) {
	hash := maphash.String(v.seed, partition)
	if b := v.branches[hash%fanout]; b != nil {
		if e := b[hash/fanout%fanout].find(hash, partition); e != nil {
			return e.route(), true
		}
	}
	return Route{}, false
}

// Locate returns the route of the partition that a key hashes to. It is false
// if the map has no fixed set of partitions.
func (v *View) Locate(key string) (Route, bool) {
	if v.slots == 0 {
		return Route{}, false
	}
	name := [16]byte{'p'}
	return v.Lookup(string(strconv.AppendInt(name[:1], int64(v.hash.Slot(key, v.slots)), 10)))
}

// All yields every route, in no particular order.
func (v *View) All() iter.Seq[Route] {
	return func(yield func(Route) bool) {
		for _, b := range v.branches {
			for i := 0; b != nil && i < fanout; i++ {
				for _, e := range b[i].entries {
					if !yield(e.route()) {
						return
					}
				}
			}
		}
	}
}

// probe returns where a search starts, from the bits that did not choose the shard.
func probe(hash uint64) int { return int(hash >> 40) }

func (s *shard) find(hash uint64, partition string) *entry {
	if len(s.index) == 0 {
		return nil
	}
	for at := probe(hash); ; at++ {
		position := s.index[at&(len(s.index)-1)]
		if position == 0 {
			return nil
		}
		if e := &s.entries[position-1]; e.partition == partition {
			return e
		}
	}
}

func (s *shard) link(hash uint64, position int) {
	at := probe(hash)
	for s.index[at&(len(s.index)-1)] != 0 {
		at++
	}
	s.index[at&(len(s.index)-1)] = uint16(position + 1)
}

func (s *shard) reindex(seed maphash.Seed) {
	s.index = make([]uint16, 4<<bits.Len(uint(len(s.entries))))
	for position, e := range s.entries {
		s.link(maphash.String(seed, e.partition), position)
	}
}

// draft is the next View while it is being made. Nobody else sees it.
type draft struct {
	view        View
	ownBranches [fanout]bool
	ownShards   map[*shard]bool // true if it holds a deletion
}

func newDraft(from *View) *draft { return &draft{view: *from, ownShards: map[*shard]bool{}} }

func emptyDraft() *draft { return newDraft(&View{seed: maphash.MakeSeed()}) }

// own returns the shard of a hash, copying it and its branch the first time.
func (d *draft) own(hash uint64) *shard {
	if at := hash % fanout; !d.ownBranches[at] {
		copied := new(branch)
		if shared := d.view.branches[at]; shared != nil {
			*copied = *shared
		}
		d.view.branches[at], d.ownBranches[at] = copied, true
	}
	s := &d.view.branches[hash%fanout][hash/fanout%fanout]
	if _, owned := d.ownShards[s]; !owned {
		s.entries, s.index, d.ownShards[s] = slices.Clone(s.entries), slices.Clone(s.index), false
	}
	return s
}

// set stores a record, or deletes the partition if it is nil, and reports
// whether its route changed. A draft takes each partition once.
func (d *draft) set(partition string, record *api.Record) bool {
	hash := maphash.String(d.view.seed, partition)
	s := d.own(hash)
	e := s.find(hash, partition)
	if record == nil {
		if e != nil {
			e.owner, d.ownShards[s] = unique.Handle[string]{}, true
			d.view.count--
		}
		return e != nil
	}
	next := entry{partition: partition, owner: unique.Make(record.Owner), epoch: record.Epoch}
	if e != nil {
		changed := *e != next
		e.owner, e.epoch = next.owner, next.epoch
		return changed
	}
	d.view.count++
	if s.entries = append(s.entries, next); 2*len(s.entries) > len(s.index) {
		s.reindex(d.view.seed)
	} else {
		s.link(hash, len(s.entries)-1)
	}
	return true
}

func (d *draft) configure(settings *api.Map) {
	if settings == nil {
		return
	}
	d.view.slots, d.view.hash = settings.Partitions, settings.Hash
	if settings.Hash.Check(settings.Partitions) != nil {
		d.view.slots = 0 // a later version's hash: no answer beats a wrong one
	}
}

// finish returns the draft as a View, and must be the last use of it.
func (d *draft) finish(revision api.Revision) *View {
	for s, deletions := range d.ownShards {
		if deletions {
			s.entries = slices.DeleteFunc(s.entries, func(e entry) bool { return e.owner == unique.Handle[string]{} })
			s.reindex(d.view.seed)
		}
		if spare := cap(s.entries) - len(s.entries); spare > len(s.entries)/4 {
			s.entries = slices.Clone(s.entries)
		}
	}
	d.view.revision = revision
	return new(d.view)
}
