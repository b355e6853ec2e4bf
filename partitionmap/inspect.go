package partitionmap

import (
	"cmp"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/keys"
	"github.com/partmap/partmap/internal/placement"
)

// So that a map's health need not read its healthy records, each record is inspected
// as it is written, and marked if it lacks standbys or is in the wrong place. That
// verdict also depends on the map's settings and on its servers' zones and pools. When
// those change, all marks are dropped, and the leader has the map inspected again
// piece by piece. Until that is done, a reader goes through the records itself.

// inspection is what a map's state knows of its marks.
type inspection struct {
	// underWay says that only the records up to upTo have been inspected.
	underWay bool
	upTo     string
	// These count the marks of each kind.
	short, misplaced int
}

func (i *inspection) covers(partition string) bool {
	return !i.underWay || api.CompareNames(partition, i.upTo) <= 0
}

// mayHaveMarks is false for most maps, which so pay nothing.
func (m *mapState) mayHaveMarks() bool { return m.Standbys > 0 || m.everLimited || m.everConfined }

// isConfined reports whether a record names zones or a pool.
func isConfined(r *api.Record) bool { return r != nil && (len(r.Zones) > 0 || r.Pool != "") }

// copiesOf returns the standbys that could take over if they are alive.
func copiesOf(settings *api.Map, r *api.Record) []string {
	if settings.Failover == api.FailoverInSync {
		return r.InSync
	}
	return r.Standbys
}

func listsTooFew(settings *api.Map, r *api.Record) bool {
	return ownerOf(r) != "" && len(copiesOf(settings, r)) < settings.Standbys
}

// isMisplaced reports whether the owner or a standby is in the wrong pool or zone.
func isMisplaced(r *api.Record, server func(name string) api.ServerRecord) bool {
	wrong := func(name string) bool {
		broken := placement.Move{To: server(name), Rules: r.Rules, Holds: true}.BrokenRule()
		return broken != placement.None
	}
	return ownerOf(r) != "" && wrong(r.Owner) || slices.ContainsFunc(standbysOf(r), wrong)
}

// inspect brings the marks from one form of a record to the next.
func (a *applier) inspect(m *mapState, partition string, stored, next *api.Record) (err error) {
	m.everConfined = m.everConfined || isConfined(next)
	if a.level < level.Health || !m.mayHaveMarks() || !m.inspection.covers(partition) {
		return nil
	}
	mark := func(kind byte, count *int, was, is bool) {
		if a.key = api.AppendSortKey(m.id.Inspected(a.key, kind), partition); is && !was {
			a.set(a.key, nil)
			*count++
		} else if was && !is {
			a.delete(a.key)
			*count--
		}
	}
	misplaced := func(r *api.Record) bool {
		return (m.everLimited || isConfined(r)) && isMisplaced(r, func(name string) api.ServerRecord {
			s, failure := a.whereIs(m, name)
			err = cmp.Or(err, failure)
			return s
		})
	}
	mark(keys.Short, &m.inspection.short, listsTooFew(&m.Map, stored), listsTooFew(&m.Map, next))
	mark(keys.Misplaced, &m.inspection.misplaced, misplaced(stored), misplaced(next))
	if !m.everLimited { // only a capacity needs the counts
		return err
	}
	return cmp.Or(err, a.countStandbys(m, stored, next, -1), a.countStandbys(m, next, stored, +1))
}

// whereIs returns a server of which only the zone and the pool are sure to be current.
func (a *applier) whereIs(m *mapState, name string) (api.ServerRecord, error) {
	if s, known := a.whereabouts[inMap{m.id, name}]; known {
		return s, nil
	}
	if a.whereabouts == nil {
		a.whereabouts = map[inMap]api.ServerRecord{}
	}
	s, err := readServer(a.source, m.id, name)
	a.whereabouts[inMap{m.id, name}] = s.ServerRecord
	return s.ServerRecord, err
}

// countStandbys adds the change for each standby that r has and other has not.
func (a *applier) countStandbys(m *mapState, r, other *api.Record, change int) error {
	for _, standby := range standbysOf(r) {
		if !slices.Contains(standbysOf(other), standby) {
			if err := a.addToCount(api.AppendSortKey(m.id.Inspected(nil, keys.StandbyCounts), standby), change); err != nil {
				return err
			}
		}
	}
	return nil
}

// noticeServer comes before a server changes, and before the records of that revision.
func (a *applier) noticeServer(m *mapState, stored, next server) error {
	delete(a.whereabouts, inMap{m.id, next.Name})
	if !m.everLimited && (next.Pool != "" || next.Capacity > 0) {
		m.everLimited = true
		a.inspectAgain(m)
		return nil
	}
	if stored.Zone == next.Zone && stored.Pool == next.Pool || !m.everLimited && !m.everConfined {
		return nil
	}
	// A server that is new to the fleet has no copies, and changes no verdict.
	copies, err := a.owned(m, next.Name)
	err = cmp.Or(err, engine.ScanReader(a.batch, m.id.IndexPrefix(nil, keys.StandbySection, next.Name), func([]byte, *codec.Coder) { copies++ }))
	if copies > 0 {
		a.inspectAgain(m)
	}
	return err
}

// inspectAgain drops the marks, after a change of what they depend on.
func (a *applier) inspectAgain(m *mapState) {
	if a.level < level.Health || m.Count == 0 {
		return
	}
	section := append(m.id.Prefix(nil), keys.InspectedSection)
	a.deleteRange(section, keys.PrefixEnd(section))
	if m.inspection, m.dirty = (inspection{underWay: m.mayHaveMarks()}), true; !m.inspection.underWay {
		return
	}
	if !a.inspecting || api.CompareNames(m.Name, a.inspectFrom) < 0 {
		a.inspecting, a.inspectFrom = true, m.Name
	}
}

// Inspect goes on with the first map whose inspection is under way. It raises no
// revision. [Store.Cleanup] says when it is due.
type Inspect struct{}

func (op Inspect) code(*codec.Coder) Operation { return op }

func (Inspect) apply(a *applier) (Result, error) {
	name, err := a.nextToInspect()
	if a.inspecting, a.inspectFrom = name != "", name; name == "" || err != nil {
		return Result{}, err
	}
	m, err := a.openBusyMap(name)
	if err != nil {
		return Result{}, err
	}
	piece := job{after: m.inspection.upTo}
	done, err := a.scanPiece(m, nil, &piece, func(partition string, key, value []byte) (bool, error) {
		r, err := decodeRecord(key, string(value), partition)
		m.inspection.upTo = partition
		return true, cmp.Or(err, a.inspect(m, partition, nil, r))
	})
	if m.dirty = true; done {
		m.inspection.underWay, m.inspection.upTo = false, ""
	}
	return Result{}, err
}

// nextToInspect returns "" if no map waits.
func (a *applier) nextToInspect() (name string, err error) {
	a.finish()
	it, err := a.batch.NewIter(&pebble.IterOptions{LowerBound: keys.Map(nil, a.inspectFrom), UpperBound: []byte{keys.MapSpace + 1}})
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, it.Close()) }()
	for it.First(); it.Valid(); it.Next() {
		if m, err := engine.Decode(it.Key(), string(it.Value()), codeMapState); err != nil {
			return "", err
		} else if m.inspection.underWay {
			return m.Name, nil
		}
	}
	return "", nil
}
