package partitionmap

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/journal"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

// How much a long read does before it lets go of its view's lock.
const (
	stepKeys  = 512
	stepBytes = 256 << 10
)

// View is the whole state at one revision, whatever is applied or installed
// later. It delays nobody, but keeps the memory and the files of its moment
// until it is closed: give a slow client a deadline.
type View struct {
	store   *Store
	globals *globals
	records *engine.Cache

	// mu lets the store close the view under its reader. It is never held
	// while the reader's own code runs.
	mu sync.Mutex
	// An open iterator keeps its state through an install; a Pebble snapshot does not.
	it  *pebble.Iterator
	key []byte
	// pending, in a capture, is what Apply had yet to commit.
	pending *pebble.Batch
	// unindexed is nil until it is first asked for.
	unindexed map[keys.MapID][]journal.Transfer
}

// View returns the present state. The caller closes it.
func (s *Store) View() (*View, error) {
	if err := s.enter(); err != nil {
		return nil, err
	}
	defer s.leave()
	return s.openView(nil)
}

// openView shows the database under the pending batch, if there is one. A view that opens owns it.
func (s *Store) openView(pending *pebble.Batch) (*View, error) {
	var from pebble.Reader = s.db
	if pending != nil {
		from = pending
	}
	it, err := from.NewIter(nil)
	if err != nil {
		return nil, err
	}
	v := &View{store: s, records: s.records, it: it, pending: pending}
	if v.globals, err = readGlobals(v.source()); err != nil {
		return nil, errors.Join(err, it.Close())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.views[v] = struct{}{}
	return v, nil
}

// Close releases the view. It may be called again.
func (v *View) Close() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.it == nil {
		return nil
	}
	err := v.it.Close()
	if v.pending != nil {
		err = errors.Join(err, v.pending.Close())
	}
	v.it = nil
	v.store.mu.Lock()
	defer v.store.mu.Unlock()
	delete(v.store.views, v)
	return err
}

func (s *Store) closeViews() (err error) {
	s.mu.Lock()
	views := slices.Collect(maps.Keys(s.views))
	s.mu.Unlock()
	for _, v := range views {
		err = errors.Join(err, v.Close())
	}
	return err
}

// use runs read, which may use the iterator and key.
func (v *View) use(read func() error) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.it == nil {
		return ErrClosed
	}
	if err := read(); err != nil {
		return err
	}
	return v.it.Error()
}

// useInTurn is use for a step of a long read. Few of those run at once, so that
// however many readers there are, heartbeats and renewals find a processor.
func (v *View) useInTurn(read func() error) error {
	v.store.longReads <- struct{}{}
	defer func() { <-v.store.longReads }()
	return v.use(read)
}

func (v *View) scan(prefix []byte, visit engine.Visit) error {
	return v.use(func() error { return engine.Scan(v.it, prefix, visit) })
}

// source is for use while the view is in use.
func (v *View) source() engine.Source { return engine.Seeks{Iterator: v.it} }

// Revision returns the revision that the view shows.
func (v *View) Revision() api.Revision { return v.globals.revision }

// Maps returns every map, in natural order.
func (v *View) Maps() (list []api.Map, err error) {
	err = v.scan([]byte{keys.MapSpace}, func(_ []byte, c *codec.Coder) {
		var m mapState
		codeMapState(c, &m)
		list = append(list, m.info())
	})
	return list, err
}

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
