// Package routes is the router's copy of a map: for each partition its owner, its
// epoch and the owner's address. A [Table] never changes, so any number of
// goroutines read it without a lock, and one goroutine makes the next with a
// [Builder]. The package knows nothing of the network.
package routes

import (
	"iter"
	"strconv"

	"github.com/partmap/partmap/api"
)

// Table is a map's routes at one revision. The next revision is another Table,
// which shares all that it did not touch. The zero Table is empty.
type Table struct {
	revision   api.Revision
	partitions hashTable
	// fixedCount and keyHash describe the map's fixed set of partitions. The count is 0 if it has none.
	fixedCount int
	keyHash    api.Hash
	// ranges leads from positions to names, in a range map.
	ranges *rangeTree

	// A partition's row gives its owner as a number, so that a server's new address
	// touches no row. Number 0 is nobody.
	servers array[server]
	numbers hashTable // a row for each server, with its number
	// maxServers is how many numbers may be given out before those that are no
	// longer used are dropped.
	maxServers int
}

type server struct{ name, address string }

// Route is one partition in a Table. It is two pointers and not a copy of the fields,
// because passing a large struct up through calls would cost more than finding it.
type Route struct {
	row   *row
	owner *server
}

// Partition returns the partition's name.
func (r Route) Partition() string { return r.row.name }

// Epoch returns the owner's fencing token.
func (r Route) Epoch() api.Revision { return r.row.epoch }

// Owner returns the owner's name, or "" if there is none.
func (r Route) Owner() string {
	if r.owner == nil {
		return ""
	}
	return r.owner.name
}

// Address returns the owner's address, or "" if there is none.
func (r Route) Address() string {
	if r.owner == nil {
		return ""
	}
	return r.owner.address
}

// Revision returns the revision of the cluster that the table reflects.
func (t *Table) Revision() api.Revision { return t.revision }

// Len returns the number of partitions.
func (t *Table) Len() int { return t.partitions.count }

// Lookup returns a partition's route, or false if there is no such partition.
func (t *Table) Lookup(partition string) (Route, bool) {
	r := t.partitions.get(partition)
	if r == nil {
		return Route{}, false
	}
	return Route{r, t.servers.at(r.server)}, true
}

// Locate returns the route of a key's partition, or false if the map has neither ranges nor a fixed set.
func (t *Table) Locate(key string) (Route, bool) {
	switch {
	case t.fixedCount > 0:
	case t.keyHash == api.XXHashRanges:
		position := api.HashPosition(key)
		_, name := t.ranges.find(string(position[:]))
		return t.Lookup(name)
	case t.keyHash == api.Ranges:
		_, name := t.ranges.find(key)
		return t.Lookup(name)
	default:
		return Route{}, false
	}
	// This is api.SlotName, written on the stack because that one allocates.
	name := append(make([]byte, 0, 32), 'p')
	name = strconv.AppendInt(name, int64(t.keyHash.Slot(key, t.fixedCount)), 10)
	return t.Lookup(string(name))
}

// Ranges yields those that overlap a span, in key order.
func (t *Table) Ranges(within api.Span) iter.Seq2[Route, api.Span] {
	return func(yield func(Route, api.Span) bool) {
		for position := within.Start; within.Holds(position); {
			start, name := t.ranges.find(position)
			route, found := t.Lookup(name)
			if position = t.ranges.after(position); found && !yield(route, api.Span{Start: start, End: position}) || position == "" {
				return
			}
		}
	}
}

// All yields every route, in no particular order.
func (t *Table) All() iter.Seq[Route] {
	return func(yield func(Route) bool) {
		for r := range t.partitions.all() {
			if !yield(Route{r, t.servers.at(r.server)}) {
				return
			}
		}
	}
}

// Address returns a server's address, or "" if it has registered none.
func (t *Table) Address(server string) string {
	if r := t.numbers.get(server); r != nil {
		return t.servers.at(r.server).address
	}
	return ""
}

// Diff returns the partitions that were added or deleted, or whose owners or epochs
// differ, and whether an address does. If before is nil, no address counts as changed.
func Diff(before, after *Table) (partitions []string, readdressed bool) {
	if before == nil {
		before = new(Table)
	} else {
		readdressed = !before.addressesHoldIn(after) || !after.addressesHoldIn(before)
	}
	for route := range after.All() {
		if old, known := before.Lookup(route.Partition()); !known || old.Owner() != route.Owner() || old.Epoch() != route.Epoch() {
			partitions = append(partitions, route.Partition())
		}
	}
	for route := range before.All() {
		if _, kept := after.Lookup(route.Partition()); !kept {
			partitions = append(partitions, route.Partition())
		}
	}
	return partitions, readdressed
}

func (t *Table) addressesHoldIn(other *Table) bool {
	for r := range t.numbers.all() {
		if t.Address(r.name) != other.Address(r.name) {
			return false
		}
	}
	return true
}
