package partitionmap

import (
	"cmp"
	"slices"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

// commit writes the draft as one revision, unless it changes nothing.
func (a *applier) commit(d *draft, reason string) (changed int, err error) {
	m := d.target
	d.slots = slices.DeleteFunc(d.slots, func(s slot) bool { return s.next == s.stored })
	if len(d.slots)+len(d.servers) == 0 && !d.settings {
		return 0, nil
	}
	if m.FailoverPaused { // easeBrake needs the counts as they were before the revision
		if err := a.indexOwners(); err != nil {
			return 0, err
		}
	}
	if err := a.noticeStranded(d); err != nil {
		return 0, err
	}
	a.beginRevision(m, reason)
	for _, s := range d.slots {
		if err := a.replace(m, s.partition, s.stored, s.next); err != nil {
			return 0, err
		}
	}
	for _, change := range d.servers {
		a.journal.AddServer(change)
	}
	if m.FailoverPaused {
		if err := a.easeBrake(d); err != nil {
			return 0, err
		}
	}
	if d.settings {
		a.announceSettings(m)
	}
	return len(d.slots), a.endRevision()
}

// replace is the one place where a record is written, with its indexes and its
// history. Within a revision it is called in natural order.
func (a *applier) replace(m *mapState, partition string, stored, next *api.Record) error {
	if err := a.addToJournal(m, partition, stored, next); err != nil {
		return err
	}
	if err := cmp.Or(a.writeClaims(m, stored, next), a.noteHomes(m, stored, next), a.inspect(m, partition, stored, next)); err != nil {
		return err
	}
	a.indexRange(m, stored, next)
	used := m.usage().replacing(stored, next)
	m.Count, m.sized, m.sizeSum, m.bytes = used.sizes.Count, used.sizes.Sized, used.sizes.Sum, used.bytes

	a.key = m.id.Record(a.key, partition)
	if a.scratch.Reset(); next == nil {
		a.delete(a.key)
	} else {
		a.scratch.Record(next)
		a.set(a.key, a.scratch.Bytes())
	}
	if m.publishing { // few of so many records will be read soon
		a.records.Forget(a.key, a.revision)
	} else {
		a.records.Change(a.key, a.scratch.Bytes(), a.revision)
	}
	if err := a.reindex(m, stored, next, -1); err != nil {
		return err
	}
	return a.reindex(m, next, stored, +1)
}

// reindex adds to the indexes, or with a sign of -1 removes, what r has and other has not.
func (a *applier) reindex(m *mapState, r, other *api.Record, sign int) error {
	if r == nil {
		return nil
	}
	mark := func(prefix []byte) {
		if a.key = api.AppendSortKey(prefix, r.Partition); sign > 0 {
			a.set(a.key, nil)
		} else {
			a.delete(a.key)
		}
	}
	for _, standby := range r.Standbys {
		if !slices.Contains(standbysOf(other), standby) {
			mark(m.id.IndexPrefix(a.key, keys.StandbySection, standby))
		}
	}
	if r.Apart != "" && r.Owner != "" && (ownerOf(other) != r.Owner || other.Apart != r.Apart) {
		mark(m.id.GroupPrefix(a.key, r.Owner, r.Apart))
	}
	m.everInSync = m.everInSync || len(r.InSync) > 0 && a.level >= level.SafePlans
	if h := r.Handoff; h != nil && h.ID != handoffOf(other).ID {
		mark(m.id.IndexPrefix(a.key, keys.TargetSection, h.To))
		mark(m.id.HandoffPrefix(a.key, h.ID))
		if err := a.countHandoff(h.ID, sign); err != nil {
			return err
		}
	}
	if r.Owner == "" && (other == nil || other.Owner != "") { // real owners are left to indexOwners
		mark(m.id.IndexPrefix(a.key, keys.OwnerSection, ""))
	}
	return nil
}
