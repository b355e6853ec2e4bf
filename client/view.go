package client

import (
	"iter"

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

// View is a map's routes at one revision. It never changes: the next revision
// is another View, which shares all that it did not touch.
type View struct {
	revision   api.Revision
	fixed      fixedSet
	partitions table
	slots      slotGrants
	// epochBase keeps epochs small enough for a grant, even in a restored cluster,
	// whose revisions start at the time in microseconds. An epoch below it wraps round.
	epochBase api.Revision
	// Rows give their owner as a number, so that they are small and a new
	// address touches none of them. Server 0 is nobody.
	servers array[endpoint]
	numbers table // each server's number
	// maxServers is how many numbers may be given out before those that are no
	// longer used get dropped.
	maxServers int
}

type endpoint struct{ name, address string }

// Revision returns the revision of the cluster that the view reflects.
func (v *View) Revision() api.Revision { return v.revision }

// Len returns the number of partitions.
func (v *View) Len() int { return v.partitions.rowCount }

// Lookup returns a partition's route. It is false if there is no such partition.
func (v *View) Lookup(partition string) (route Route, found bool) {
	g := v.slots.at(slotOf(partition))
	if g == 0 {
		if g = v.partitions.peek(partition); g == 0 {
			return v.fromRow(v.partitions.get(partition))
		}
	}
	owner := v.servers.at(g.server())
	route.Partition, route.Owner, route.Epoch, route.Address = partition, owner.name, v.epochBase+g.epoch(), owner.address
	return route, true
}

// Locate returns the route of the partition that a key hashes to. It is false
// if the map has no fixed set of partitions.
func (v *View) Locate(key string) (route Route, found bool) {
	if v.fixed.count == 0 {
		return Route{}, false
	}
	slot, partition := v.fixed.locate(key)
	g := v.slots.at(slot)
	if g == 0 {
		return v.Lookup(partition)
	}
	owner := v.servers.at(g.server())
	route.Partition, route.Owner, route.Epoch, route.Address = partition, owner.name, v.epochBase+g.epoch(), owner.address
	return route, true
}

// All yields every route, in no particular order.
func (v *View) All() iter.Seq[Route] {
	return func(yield func(Route) bool) {
		for r := range v.partitions.all() {
			if route, _ := v.fromRow(r); !yield(route) {
				return
			}
		}
	}
}

func (v *View) fromRow(r row) (Route, bool) {
	if r.name == "" {
		return Route{}, false
	}
	owner := v.servers.at(r.server)
	return Route{Partition: r.name, Owner: owner.name, Epoch: v.epochBase + r.epoch, Address: owner.address}, true
}

// Address returns a server's address, or "" if it has registered none.
func (v *View) Address(server string) string {
	return v.servers.at(v.numbers.get(server).server).address
}

func (v *View) addressesHoldIn(other *View) bool {
	for r := range v.numbers.all() {
		if v.servers.at(r.server).address != other.Address(r.name) {
			return false
		}
	}
	return true
}
