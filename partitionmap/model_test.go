package partitionmap

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/partmap/partmap/api"
)

// model is the contract for owners and meta, in Go maps that are copied freely.
type model struct {
	revision api.Revision
	maps     map[string]*modelMap
	// weights has the changes of each revision in history, oldest first.
	weights [][2]uint64
	trimmed api.Revision
}

type modelMap struct {
	fixed            int
	created, changed api.Revision
	records          map[string]*api.Record
	history          []api.HistoryEntry
}

// apply returns the HTTP status of the command, and then those of a separate batch's changes.
func (m *model) apply(c Command) []int {
	switch op := c.Operation.(type) {
	case Write:
		statuses := m.write(c, op.Map, api.Batch{Changes: []api.Change{op.Change}, Atomic: new(false)})
		return statuses[len(statuses)-1:]
	case WriteBatch:
		return m.write(c, op.Map, op.Batch)
	case PutMap:
		return []int{m.putMap(c, op)}
	case DeleteMap:
		switch target := m.maps[op.Map]; {
		case target == nil:
			return []int{404}
		case op.Map == api.DefaultMap || len(target.records) > 0 && !op.Force:
			return []int{409}
		}
		delete(m.maps, op.Map)
		m.revision++
	case Trim:
		var kept uint64
		for i, w := range slices.Backward(m.weights) {
			if kept >= op.Keep {
				m.trimmed, m.weights = api.Revision(w[0]), m.weights[i+1:]
				break
			}
			kept += w[1]
		}
	}
	return []int{200}
}

func (m *model) putMap(c Command, op PutMap) int {
	target, status, size := m.maps[op.Map], 200, op.Settings.Partitions.Value
	switch {
	case target == nil:
		target, status = &modelMap{created: m.revision + 1}, 201
		m.maps[op.Map] = target
	case size == 0 || size == target.fixed:
		return 200
	case len(target.records) > 0:
		return 409
	}
	target.fixed = size
	records := map[string]*api.Record{}
	for i := range size {
		records[api.SlotName(i)] = &api.Record{Partition: api.SlotName(i), Epoch: m.revision + 1, Revision: m.revision + 1}
	}
	m.commit(c, target, records)
	return status
}

func (m *model) write(c Command, name string, b api.Batch) []int {
	target := m.maps[name]
	if target == nil {
		return []int{404}
	}
	if b.IfUnchangedSince.Set && target.changed > b.IfUnchangedSince.Value {
		return []int{412}
	}
	records, statuses := map[string]*api.Record{}, []int{200}
	maps.Copy(records, target.records)
	for _, change := range b.Changes {
		status := m.change(target, records, change)
		if !b.IsAtomic() {
			statuses = append(statuses, status)
		} else if status > 404 {
			return []int{status}
		}
	}
	if !maps.Equal(records, target.records) {
		m.commit(c, target, records)
	}
	return statuses
}

func (m *model) change(target *modelMap, records map[string]*api.Record, c api.Change) int {
	exists := records[c.Partition] != nil
	r := *cmp.Or(records[c.Partition], &api.Record{Partition: c.Partition})
	switch {
	case target.fixed > 0 && !exists:
		return 422
	case target.fixed > 0 && c.Delete:
		return 409
	case c.IfExists && !exists, c.IfOwner.Set && string(c.IfOwner.Value) != r.Owner,
		c.IfRevision.Set && c.IfRevision.Value != r.Revision, c.IfEpoch.Set && (!exists || c.IfEpoch.Value != r.Epoch):
		return 412
	case c.Delete && !exists:
		return 404
	case c.Delete:
		delete(records, c.Partition)
		return 204
	}
	if c.Owner.Set {
		r.Owner = string(c.Owner.Value)
	}
	if c.Meta.Set {
		r.Meta = c.Meta.Value
	}
	r.Epoch, r.Revision = m.revision+1, m.revision+1
	records[c.Partition] = &r
	if old := target.records[c.Partition]; old != nil && old.Owner == r.Owner {
		if r.Epoch = old.Epoch; reflect.DeepEqual(old.Meta, r.Meta) {
			records[c.Partition] = old
		}
	}
	if exists {
		return 200
	}
	return 201
}

func (m *model) commit(c Command, target *modelMap, records map[string]*api.Record) {
	m.revision++
	names := slices.AppendSeq(slices.Collect(maps.Keys(records)), maps.Keys(target.records))
	slices.SortFunc(names, api.CompareNames)
	var weight uint64
	for _, name := range slices.Compact(names) {
		if old := target.records[name]; old != records[name] {
			weight++
			target.history = append(target.history, api.HistoryEntry{
				Revision: m.revision, Time: c.Time, Actor: c.Actor,
				PartitionChange: api.PartitionChange{Partition: name, PreviousOwner: api.Owner(cmp.Or(old, &api.Record{}).Owner), Record: records[name]},
			})
		}
	}
	m.weights = append(m.weights, [2]uint64{uint64(m.revision), max(weight, 1)})
	target.records, target.changed = records, m.revision
}
