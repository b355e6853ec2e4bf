package partitionmap

import (
	"cmp"
	"errors"

	"github.com/partmap/partmap/api"
)

// mapState is what is kept of a map besides its partitions.
type mapState struct {
	api.Map
	id mapID
	// bytes is the sum of recordBytes.
	bytes int
	// everDeleted is false while no partition can have a deletedKey.
	everDeleted bool

	dirty bool // changed by this Apply; not stored
}

func (e *encoder) mapState(m *mapState) {
	e.flags(m.everDeleted)
	e.uint(uint64(m.id))
	e.int(m.bytes)
	e.mapInfo(m.Map)
}

func decodeMapState(key []byte, value string) (*mapState, error) {
	d, m := decoder{rest: value}, &mapState{}
	d.flags(&m.everDeleted)
	m.id, m.bytes, m.Map = mapID(d.uint()), d.int(), d.mapInfo()
	return m, d.endValue(key)
}

func readMap(from source, name string) (*mapState, error) {
	if err := api.CheckName("map", name); err != nil {
		return nil, err
	}
	key := mapKey(make([]byte, 0, 32), name)
	value, found, err := from.value(key)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, api.Errorf(api.MapNotFound, "there is no map %s; create it with PUT /v1/maps/%[1]s, or list the maps with GET /v1/maps", name)
	}
	return decodeMapState(key, value)
}

func (a *applier) openMap(name string) (*mapState, error) {
	if m := a.maps[name]; m != nil {
		return m, nil
	}
	m, err := readMap(a.source, name)
	if err == nil {
		a.maps[name] = m
	}
	return m, err
}

func (op PutMap) apply(a *applier) (Result, error) {
	if err := op.Settings.Check(); err != nil {
		return Result{}, err
	}
	m, err := a.openMap(op.Map)
	created := errors.Is(err, api.MapNotFound)
	if created {
		m = &mapState{Map: api.Map{Name: op.Map, Hash: api.XXHash}, id: mapID(a.revision + 1)}
	} else if err != nil {
		return Result{}, err
	}
	partitions, hash := m.Partitions, cmp.Or(op.Settings.Hash, m.Hash)
	if op.Settings.Partitions.Set {
		partitions = op.Settings.Partitions.Value
	}
	if !created && partitions == m.Partitions && hash == m.Hash {
		return Result{Map: new(m.Map)}, nil
	}
	if m.Count > 0 {
		return Result{}, api.Errorf(api.Conflict,
			"map %s holds %d partitions, and partitions and hash can be set only while it is empty; create another map, or delete this one first",
			m.Name, m.Count)
	}
	if err := hash.Check(partitions); err != nil {
		return Result{}, err
	}

	a.maps[op.Map] = m
	m.Partitions, m.Hash = partitions, hash
	a.beginRevision(m, "")
	for slot := range partitions {
		record := api.Record{Partition: api.SlotName(slot), Epoch: a.revision, Revision: a.revision}
		if err := a.replace(m, record.Partition, nil, &record); err != nil {
			return Result{}, err
		}
	}
	a.journal.header.settings = new(m.Map)
	a.endRevision()
	return Result{Map: new(m.Map), Created: created}, nil
}

func (op DeleteMap) apply(a *applier) (Result, error) {
	m, err := a.openMap(op.Map)
	switch {
	case err != nil:
		return Result{}, err
	case op.Map == api.DefaultMap:
		return Result{}, api.Errorf(api.Conflict, "map %s always exists; delete its partitions instead, or use a map of another name", op.Map)
	case m.Count > 0 && !op.Force:
		return Result{}, api.Errorf(api.Conflict, "map %s still holds %d partitions; add ?force=true to delete them with it", op.Map, m.Count)
	}
	// Its history can no longer be reached, and is trimmed in its turn.
	a.revision++
	delete(a.maps, op.Map)
	a.delete(mapKey(nil, op.Map))
	a.deleteRange(m.id.prefix(nil), append(m.id.prefix(nil), endKey...))
	return Result{}, nil
}
