package partitionmap

import (
	"cmp"
	"errors"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

// PutMap creates a map or changes its settings. It gives [Result.Map] and [Result.Created].
type PutMap struct {
	Map      string
	Settings api.MapSettings
	Reason   string
}

func (op PutMap) code(c *codec.Coder) Operation {
	c.String(&op.Map)
	c.MapSettings(&op.Settings)
	more := c.Tail()
	more.String(level.Past, &op.Reason)
	return op
}

func (op PutMap) apply(a *applier) (Result, error) {
	if err := cmp.Or(op.check(a.level), api.CheckReason(op.Reason)); err != nil {
		return Result{}, err
	}
	m, err := a.openMap(op.Map)
	created := errors.Is(err, api.MapNotFound)
	if created {
		m = newMapState(op.Map, keys.MapID(a.revision+1))
	} else if err != nil {
		return Result{}, err
	}
	next := withSettings(m.Map, op.Settings)
	count := next.Partitions
	if next.Kind() == api.Ranged {
		// The count is not shown, or released clients would hash by it.
		next.Partitions, count = 0, valueOr(op.Settings.Partitions, max(m.firstRanges, 1))
		if m.firstRanges == 0 && count > 1 && !op.Settings.MinPartitions.Set {
			next.MinPartitions = count
		}
	}
	if err := checkRangeLimits(next); err != nil {
		return Result{}, err
	}
	if !created && count == m.Partitions+m.firstRanges && next.Hash == m.Hash {
		err := a.changePolicy(m, next, op.Reason)
		return Result{Map: new(m.Map)}, err
	}
	if m.Count > 0 {
		return Result{}, api.Errorf(api.Conflict,
			"map %s holds %d partitions, and partitions and hash can be set only while it is empty; create another map, or delete this one first",
			m.Name, m.Count)
	}
	if err := next.Hash.Check(count); err != nil {
		return Result{}, err
	}
	a.maps[op.Map] = m
	if err := a.setSettings(m, next); err != nil {
		return Result{}, err
	}
	err = a.populate(m, count, op.Reason)
	return Result{Map: new(m.info()), Created: created}, err
}

// check refuses a count or a hash that the first level does not know in that level's words, which are part of its state.
func (op PutMap) check(inForce level.Level) error {
	settings, hash := op.Settings, op.Settings.Hash
	switch n, most := settings.Partitions.Value, mostPartitions(inForce); {
	case settings.Partitions.Set && n < 1:
		return api.Errorf(api.InvalidRequest, "partitions is %d; give 1 to %d, or leave it out", n, most)
	case n > most:
		return api.Errorf(api.TooLarge, "partitions is %d, and the limit is %d in a map; use several maps", n, most)
	}
	if inForce >= level.Ranges || hash == "" || hash.Check(0) == nil && !hash.MakesRanges() {
		return settings.Check()
	}
	settings.Hash = ""
	return cmp.Or(settings.Check(), error(api.Errorf(api.InvalidRequest, "there is no hash %.40q; use xxhash, kafka-murmur2, kafka-crc32 or redis-crc16", string(hash))))
}

func checkRangeLimits(m api.Map) error {
	if least, most := m.RangeLimits(); least > most {
		return api.Errorf(api.InvalidRequest, "min_partitions would be %d, and max_partitions only %d; lower the one or raise the other", least, most)
	}
	return nil
}

// populate is the revision that gives an empty map its settings, and the partitions that it starts with.
func (a *applier) populate(m *mapState, count int, reason string) error {
	if m.Kind() == api.Ranged {
		m.firstRanges = count
	}
	if count > a.pieceSize() {
		return a.open(&draft{target: m, settings: true}, reason, job{creates: true}, count)
	}
	a.beginRevision(m, reason)
	for n := range count {
		s := m.newSlot(n, a.revision)
		if err := a.replace(m, s.partition, nil, s.next); err != nil {
			return err
		}
	}
	a.announceSettings(m)
	return a.endRevision()
}

// newSlot creates one of the partitions that a map starts with.
func (m *mapState) newSlot(n int, revision api.Revision) slot {
	r := m.kind().first(m, n, revision)
	return slot{partition: r.Partition, next: r}
}

func withSettings(m api.Map, s api.MapSettings) api.Map {
	m.Partitions, m.Standbys = valueOr(s.Partitions, m.Partitions), valueOr(s.Standbys, m.Standbys)
	m.Hash, m.Failover = cmp.Or(s.Hash, m.Hash), cmp.Or(s.Failover, m.Failover)
	m.RegisteredOnly, m.HandoffOnly = valueOr(s.RegisteredOnly, m.RegisteredOnly), valueOr(s.HandoffOnly, m.HandoffOnly)
	m.Policy = withPolicy(m.Policy, s.PolicySettings)
	return m
}

func withPolicy(p api.Policy, s api.PolicySettings) api.Policy {
	p.Balance, p.Tolerance, p.LoadWindow = cmp.Or(s.Balance, p.Balance), valueOr(s.Tolerance, p.Tolerance), cmp.Or(s.LoadWindow, p.LoadWindow)
	p.Autopilot, p.MaxInFlight = valueOr(s.Autopilot, p.Autopilot), valueOr(s.MaxInFlight, p.MaxInFlight)
	p.MovesPerMinute, p.HandoffTimeout = valueOr(s.MovesPerMinute, p.MovesPerMinute), cmp.Or(s.HandoffTimeout, p.HandoffTimeout)
	p.Grace = valueOr(s.Grace, p.Grace)
	p.MinPartitions, p.MaxPartitions = valueOr(s.MinPartitions, p.MinPartitions), valueOr(s.MaxPartitions, p.MaxPartitions)
	// Once the defaults matter they are stored, so that people see them, and a later release cannot change them.
	if p.Autopilot || p.Balance == api.ByLoad {
		return p.WithDefaults()
	}
	return p
}

func valueOr[T any](field api.Optional[T], kept T) T {
	if field.Set {
		return field.Value
	}
	return kept
}

func (a *applier) setSettings(m *mapState, next api.Map) error {
	before := m.Map
	m.Map = next
	if m.Standbys != before.Standbys || m.Standbys > 0 && m.Failover != before.Failover {
		a.inspectAgain(m)
	}
	if a.listPiloted(m, before.Autopilot); m.Grace != before.Grace {
		return a.adjustGraces(m)
	}
	return nil
}

// changePolicy changes the settings that a map with partitions may change.
func (a *applier) changePolicy(m *mapState, next api.Map, reason string) error {
	e, failover := a.newEdit(m), m.Failover
	e.settings = next != m.Map
	if err := a.setSettings(m, next); err != nil {
		return err
	}
	if m.Failover != failover {
		if err := e.failOver(); err != nil {
			return err
		}
	}
	if reason == "" && (a.level < level.Past || len(e.slots) > 0 || e.overflowed) {
		reason = reasonFailover
	}
	return e.commit(reason)
}

// DeleteMap deletes a map, which without Force must be empty.
type DeleteMap struct {
	Map   string
	Force bool
}

func (op DeleteMap) code(c *codec.Coder) Operation {
	c.String(&op.Map)
	c.Flags(&op.Force)
	return op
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
	if err := a.dropTimers(m); err != nil {
		return Result{}, err
	}
	if err := a.indexOwners(); err != nil { // now, or its keys would outlive the map
		return Result{}, err
	}
	if m.routers > 0 {
		a.deleteRange(m.id.Routers(), keys.PrefixEnd(m.id.Routers()))
	}
	// Its history can no longer be reached, and is trimmed in its turn.
	a.revision++
	delete(a.maps, op.Map)
	delete(a.fleets, m.id)
	a.delete(keys.Map(nil, op.Map))
	a.deleteRange(m.id.Prefix(nil), append(m.id.Prefix(nil), keys.End...))
	return Result{}, nil
}
