package client

import (
	"hash/maphash"
	"slices"
	"unique"

	"github.com/partmap/partmap/api"
)

// draft is the next View while it is being made. Nobody else sees it.
type draft struct {
	view        View
	ownBranches [fanout]bool
	ownShards   map[*shard]*occupancy
	addresses   *draft // nil until one changes
}

// occupancy counts a shard's entries that are not vacant, and the deletions among them.
type occupancy struct{ used, deleted int }

func newDraft(from *View) *draft { return &draft{view: *from, ownShards: map[*shard]*occupancy{}} }

func emptyDraft() *draft { return newDraft(&View{seed: maphash.MakeSeed()}) }

// own returns the shard of a hash or a slot, copying it and its branch the first time.
func (d *draft) own(hash uint64) (*shard, *occupancy) {
	if at := hash % fanout; !d.ownBranches[at] {
		copied := new(branch)
		if shared := d.view.branches[at]; shared != nil {
			*copied = *shared
		}
		d.view.branches[at], d.ownBranches[at] = copied, true
	}
	s := &d.view.branches[hash%fanout][hash/fanout%fanout]
	o := d.ownShards[s]
	if o == nil {
		o = new(occupancy)
		*s, d.ownShards[s] = slices.Clone(*s), o
		for _, e := range *s {
			if e.partition != "" {
				o.used++
			}
		}
	}
	return s, o
}

// set stores a record, or deletes the partition if it is nil, and reports
// whether its route changed. A draft takes each partition once.
func (d *draft) set(partition string, record *api.Record) bool {
	if d.view.slots > 0 {
		return d.setSlot(partition, record)
	}
	code := d.view.code(partition)
	hash := scatter(code)
	s, o := d.own(hash)
	e := s.find(hash, code, partition)
	exists := !e.vacant()
	if record == nil {
		if exists {
			e.owner = unique.Handle[string]{}
			o.deleted++
			d.view.count--
		}
		return exists
	}
	if !exists {
		if 4*(o.used+1) > 3*len(*s) {
			s.resize(o, 2*(o.used+1))
			e = s.find(hash, code, partition)
		}
		e.code, e.partition = code, partition
		o.used++
		d.view.count++
	}
	before := *e
	e.owner, e.epoch = unique.Make(record.Owner), record.Epoch
	return *e != before
}

// setSlot is set for a fixed set, which has no other names and no deletions.
func (d *draft) setSlot(partition string, record *api.Record) bool {
	slot, slots := slotOf(partition), uint64(d.view.slots)
	if slot >= slots || record == nil {
		return false
	}
	s, _ := d.own(slot)
	if len(*s) == 0 {
		*s = make(shard, (slots+shards-1)/shards)
	}
	e := &(*s)[slot/shards]
	if e.partition == "" {
		d.view.count++
	}
	before := *e
	*e = entry{partition: partition, owner: unique.Make(record.Owner), epoch: record.Epoch}
	return *e != before
}

// setAddress stores a server's address, or "" for none, and reports whether it
// changed. A draft takes each server once.
func (d *draft) setAddress(server, address string) bool {
	switch {
	case d.view.Address(server) == address:
		return false
	case d.addresses != nil:
	case d.view.addresses != nil:
		d.addresses = newDraft(d.view.addresses)
	default:
		d.addresses = emptyDraft()
	}
	if address == "" {
		return d.addresses.set(server, nil)
	}
	return d.addresses.set(server, &api.Record{Owner: address})
}

// resize rebuilds a shard without its deletions.
func (s *shard) resize(o *occupancy, size int) {
	resized := make(shard, size)
	for _, e := range *s {
		if e.owner != (unique.Handle[string]{}) {
			*resized.find(scatter(e.code), e.code, e.partition) = e
		}
	}
	*s, *o = resized, occupancy{used: o.used - o.deleted}
}

// configure comes before any set. It chooses the layout, from settings that
// only an empty map can change.
func (d *draft) configure(settings *api.Map) {
	if settings == nil || d.view.count > 0 {
		return
	}
	d.view.branches = [fanout]*branch{}
	d.view.slots, d.view.hash = settings.Partitions, settings.Hash
	if settings.Hash.Check(settings.Partitions) != nil {
		d.view.slots = 0 // a later version's hash: no answer beats a wrong one
	}
}

// finish returns the draft as a View, and must be the last use of it.
func (d *draft) finish(revision api.Revision) *View {
	for s, o := range d.ownShards {
		if snug := 3*(o.used-o.deleted)/2 + 1; d.view.slots == 0 && (o.deleted > 0 || len(*s) > snug) {
			s.resize(o, snug)
		}
	}
	if d.addresses != nil {
		d.view.addresses = d.addresses.finish(revision)
	}
	d.view.revision = revision
	return new(d.view)
}
