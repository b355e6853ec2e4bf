package routes

import "github.com/partmap/partmap/api"

// spareServers keeps a small map from being renumbered often.
const spareServers = 1000

// Builder makes the next Table. No reader sees any of its changes before Finish
// returns them all. The zero Builder starts from an empty table.
type Builder struct {
	published Table // what next began as, and shares its untouched parts with
	next      Table
	edition   *edition // of the changes to the ranges since then
}

// NewBuilder starts from a table, and leaves it as it is.
func NewBuilder(from *Table) *Builder { return &Builder{published: *from, next: *from} }

// Configure takes the map's settings, unless they are nil.
func (b *Builder) Configure(settings *api.Map) {
	if settings == nil {
		return
	}
	b.next.fixedCount, b.next.keyHash = settings.Partitions, settings.Hash
	if settings.Hash.Check(settings.Partitions) != nil {
		// The hash is one that a later version added. No answer is better than a wrong one.
		b.next.fixedCount = 0
	}
}

// Set stores a record's route, or deletes the partition if the record is nil, and
// reports whether that changed anything.
func (b *Builder) Set(partition string, record *api.Record) bool {
	if record == nil {
		return b.next.partitions.remove(partition, &b.published.partitions)
	}
	if record.Start != nil {
		b.place(partition, record.Span())
	}
	return b.next.partitions.put(row{name: partition, server: b.number(record.Owner), epoch: record.Epoch}, &b.published.partitions)
}

// place gives a range its keys. This is also how old ranges leave the tree: until
// then their names lead to no route. Nor does "", which stands where no range is known.
func (b *Builder) place(name string, span api.Span) {
	t := &b.next
	if _, present := t.ranges.find(span.Start); present == name {
		return
	}
	if b.edition == nil {
		b.edition = new(edition)
	}
	for inside := t.ranges.after(span.Start); inside != "" && span.Holds(inside); inside = t.ranges.after(span.Start) {
		t.ranges = t.ranges.remove(inside, b.edition)
	}
	if next, _ := t.ranges.find(span.End); span.End != "" && next != span.End {
		t.ranges = t.ranges.put(span.End, "", b.edition)
	}
	t.ranges = t.ranges.put(span.Start, name, b.edition)
}

// SetAddress stores a server's address, or "" for none, and reports whether it changed.
func (b *Builder) SetAddress(name, address string) bool {
	if name == "" || b.next.Address(name) == address {
		return false
	}
	b.next.servers.set(b.number(name), server{name, address}, b.published.servers)
	return true
}

// number returns a server's number, and gives a new server the next one.
func (b *Builder) number(name string) uint32 {
	if name == "" {
		return 0
	}
	if r := b.next.numbers.get(name); r != nil {
		return r.server
	}
	number := uint32(b.next.numbers.count + 1)
	b.next.numbers.put(row{name: name, server: number}, &b.published.numbers)
	b.next.servers.set(number, server{name: name}, b.published.servers)
	return number
}

// Finish returns the table with the changes made. Later changes do not touch it.
func (b *Builder) Finish(revision api.Revision) *Table {
	t := &b.next
	t.revision = revision
	switch {
	case t.maxServers == 0:
		// Renumbering visits every partition, so a larger map waits longer for it.
		t.maxServers = 2*t.numbers.count + t.Len()/8 + spareServers
	case t.numbers.count > t.maxServers:
		*t = *renumbered(t)
	}
	b.published, b.edition = *t, nil
	return new(*t)
}

// renumbered returns the table without the servers that have no partition and no address.
func renumbered(t *Table) *Table {
	b := NewBuilder(&Table{fixedCount: t.fixedCount, keyHash: t.keyHash, ranges: t.ranges})
	for r := range t.numbers.all() {
		b.SetAddress(r.name, t.Address(r.name))
	}
	for route := range t.All() {
		b.Set(route.Partition(), &api.Record{Owner: route.Owner(), Epoch: route.Epoch()})
	}
	return b.Finish(t.revision)
}
