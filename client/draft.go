package client

import (
	"cmp"
	"maps"
	"slices"

	"github.com/partmap/partmap/api"
)

// spareServers keeps a small map from being renumbered often.
const spareServers = 1000

// draft is a View and the changes that will make the next one.
type draft struct {
	view       View
	partitions []row
	numbers    map[string]row
	servers    map[uint32]endpoint
}

func newDraft(from *View) *draft {
	return &draft{view: *from, numbers: map[string]row{}, servers: map[uint32]endpoint{}}
}

// emptyDraft suits epochs that are near the given revision.
func emptyDraft(near api.Revision) *draft {
	const reach = 1 << (64 - grantServerBits - 1)
	return newDraft(&View{
		partitions: emptyTable(0), epochBase: max(near, reach) - reach,
		numbers: emptyTable(0), servers: newArray[endpoint](1),
	})
}

// configure takes the map's settings, if there are any.
func (d *draft) configure(settings *api.Map) {
	if settings == nil {
		return
	}
	if settings.Hash.Check(settings.Partitions) != nil {
		d.view.fixed = fixedSet{} // a later version's hash: no answer beats a wrong one
	} else if settings.Partitions != d.view.fixed.count || settings.Hash != d.view.fixed.hash {
		d.view.fixed = newFixedSet(settings.Partitions, settings.Hash)
	}
}

// set stores a record, or deletes the partition if it is nil, and reports
// whether its route changed. A draft takes each partition once.
func (d *draft) set(partition string, record *api.Record) bool {
	before, r := d.view.partitions.get(partition), row{name: partition, deleted: true}
	if record != nil {
		r = row{name: partition, epoch: record.Epoch - d.view.epochBase, server: d.number(record.Owner)}
	}
	if r == before || r.deleted && before.name == "" {
		return false
	}
	d.partitions = append(d.partitions, r)
	return true
}

// setAddress stores a server's address, or "" for none, and reports whether it
// changed. A draft takes each server once.
func (d *draft) setAddress(server, address string) bool {
	if d.view.Address(server) == address {
		return false
	}
	d.servers[d.number(server)] = endpoint{server, address}
	return true
}

// number returns a server's number, and gives a new server the next one.
func (d *draft) number(server string) uint32 {
	number := cmp.Or(d.view.numbers.get(server).server, d.numbers[server].server)
	if number == 0 && server != "" {
		number = uint32(d.view.numbers.rowCount + len(d.numbers) + 1)
		d.numbers[server] = row{name: server, server: number}
		d.servers[number] = endpoint{name: server}
	}
	return number
}

// finish returns the view with the changes made.
func (d *draft) finish(revision api.Revision) *View {
	v := d.view
	v.revision = revision
	v.partitions = v.partitions.with(d.partitions)
	v.slots = v.slots.with(d.partitions, v.Len())
	v.numbers = v.numbers.with(slices.Collect(maps.Values(d.numbers)))
	v.servers = v.servers.with(d.servers)
	switch {
	case v.maxServers == 0:
		// Renumbering visits every partition, so a larger map waits longer for it.
		v.maxServers = 2*v.numbers.rowCount + v.Len()/8 + spareServers
	case v.numbers.rowCount > v.maxServers:
		return renumbered(&v)
	}
	return &v
}

// renumbered returns the view without the servers that have no partition and no address.
func renumbered(v *View) *View {
	d := emptyDraft(v.revision)
	d.view.fixed = v.fixed
	for r := range v.numbers.all() {
		d.setAddress(r.name, v.servers.at(r.server).address)
	}
	for route := range v.All() {
		d.set(route.Partition, &api.Record{Owner: route.Owner, Epoch: route.Epoch})
	}
	return d.finish(v.revision)
}
