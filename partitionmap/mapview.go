package partitionmap

import (
	"errors"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

// MapView is one map of a [View], usable until that is closed.
type MapView struct {
	view  *View
	state *mapState
}

// Map returns a map, or an [api.MapNotFound] problem, or [ErrPublishing].
func (v *View) Map(name string) (*MapView, error) {
	m := &MapView{view: v}
	err := v.use(func() (err error) {
		if m.state, err = readMap(v.source(), name); err == nil && m.state.publishing {
			return ErrPublishing
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return m, nil
}

// Info returns the map's settings and size.
func (m *MapView) Info() api.Map { return m.state.Map }

// Revision returns the revision that the view shows.
func (m *MapView) Revision() api.Revision { return m.view.Revision() }

// Created returns the revision that created the map, which tells it from an earlier one of its name.
func (m *MapView) Created() api.Revision { return api.Revision(m.state.id) }

// EverInSync reports whether a standby is known to have been in sync, even if none is now.
func (m *MapView) EverInSync() bool { return m.state.everInSync }

// JSONBytes estimates the size of the map's records as JSON.
func (m *MapView) JSONBytes() int {
	const fieldNamesAndNumbers = 44
	return m.state.bytes + fieldNamesAndNumbers*m.state.Count
}

// Get returns a record, or nil if there is none.
func (m *MapView) Get(partition string) (record *api.Record, err error) {
	err = m.view.use(func() (err error) {
		record, err = m.get(partition)
		return err
	})
	return record, err
}

func (m *MapView) get(partition string) (*api.Record, error) {
	v := m.view
	v.key = m.state.id.Record(v.key, partition)
	return readThrough(v.records, v.source(), v.globals.revision, v.key, partition)
}

// Locate returns the record of a key's partition, with its owner's address.
func (m *MapView) Locate(key string) (*api.Record, error) {
	record, err := m.locate(key)
	if ownerOf(record) == "" || m.state.servers == 0 || err != nil {
		return record, err
	}
	return record, m.view.use(func() error {
		owner, err := readServer(m.view.source(), m.state.id, record.Owner)
		record.Address = owner.Address
		return err
	})
}

func (m *MapView) locate(key string) (*api.Record, error) {
	return m.state.kind().locate(m, &m.state.Map, key)
}

func (m *MapView) mapView() *MapView { return m }

// Lookup returns a record, or nil, for each name or key. A record that is
// asked for twice is shared, so the answer is no larger than the map.
func (m *MapView) Lookup(lookup api.Lookup) ([]*api.Record, error) { return lookUp(m, lookup) }

func lookUp(m finder, lookup api.Lookup) ([]*api.Record, error) {
	names, find := lookup.Partitions, m.Get
	if lookup.Keys != nil {
		names, find = lookup.Keys, m.locate
	}
	records := make([]*api.Record, len(names))
	seen := map[string]*api.Record{}
	for i, name := range names {
		record, err := find(name)
		if err != nil {
			return nil, err
		}
		if record != nil && len(record.Meta)+len(record.Standbys)+len(record.Zones)+len(record.Parents) > 0 {
			if seen[record.Partition] == nil {
				seen[record.Partition] = record
			}
			record = seen[record.Partition]
		}
		records[i] = record
	}
	return records, nil
}

// Get returns a record, or nil, and the revision at which that is so. It costs
// less than a view. The revision also comes with an [api.MapNotFound] problem.
func (s *Store) Get(mapName, partition string) (*api.Record, api.Revision, error) {
	if commits := s.commits.Load(); commits%2 == 0 {
		record, revision, err := s.getUnlessApplying(mapName, partition)
		if s.commits.Load() == commits && !errors.Is(err, ErrPublishing) {
			return record, revision, err
		}
	}
	v, err := s.View()
	if err != nil {
		return nil, 0, err
	}
	defer v.Close() // Its error only repeats that of a read.
	m, err := v.Map(mapName)
	if err != nil {
		return nil, v.Revision(), err
	}
	record, err := m.Get(partition)
	return record, v.Revision(), err
}

// getUnlessApplying reads in steps, which agree only if no commit overlaps them.
// It gives up while any map is being published.
func (s *Store) getUnlessApplying(mapName, partition string) (*api.Record, api.Revision, error) {
	if err := s.enter(); err != nil {
		return nil, 0, err
	}
	defer s.leave()
	// Only from here on can no install bring a revision that is half written.
	if s.Publishing() {
		return nil, s.Revision(), ErrPublishing
	}
	from, revision := engine.Lookups{Reader: s.db}, s.Revision()
	var id keys.MapID
	if mapName != api.DefaultMap {
		m, err := readMap(from, mapName)
		if err != nil {
			return nil, revision, err
		}
		id = m.id
	}
	record, err := readThrough(s.records, from, revision, id.Record(make([]byte, 0, 48), partition), partition)
	return record, revision, err
}
