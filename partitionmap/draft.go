package partitionmap

import (
	"bytes"
	"cmp"
	"errors"
	"net/http"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

// manyChanges is where one iterator reads their records faster than a lookup for each.
const manyChanges = 8

// draft is a command's changes to one map, tried out before any is written.
type draft struct {
	target   *mapState
	revision api.Revision // that it gets, if it changes anything
	usage    usage
	slots    []slot  // in natural order
	slotOf   []*slot // by the index of a change
	level    level.Level
	// known has the servers that the rules in guards.go ask about.
	known map[string]server
	force bool // for all of the changes
	// forced has the partitions that may break a rule.
	forced map[string]bool
	ledger ledger
	// settled says that failover has been decided with these changes in mind.
	settled bool

	// What else the revision changes, which is already written.
	servers  []api.ServerChange
	settings bool
}

// slot is one partition in a draft. It is unchanged while next == stored.
type slot struct {
	partition    string
	stored, next *api.Record
}

// newDraft reads each partition that the changes name once, in the order of
// their keys, which is the fastest to read and to write.
func (a *applier) newDraft(mapName string, changes []api.Change) (_ draft, err error) {
	m, err := a.openMap(mapName)
	if err != nil {
		return draft{}, err
	}
	type keyed struct {
		key   []byte
		index int
	}
	order := make([]keyed, len(changes))
	a.key = m.id.RecordPrefix(a.key)
	size := 0
	for i := range changes {
		size += len(a.key) + 2*len(changes[i].Partition) + 8 // enough for a name with three numbers
	}
	buffer := make([]byte, 0, size)
	for i := range changes {
		start := len(buffer)
		buffer = api.AppendSortKey(append(buffer, a.key...), changes[i].Partition)
		order[i] = keyed{buffer[start:], i}
	}
	slices.SortFunc(order, func(x, y keyed) int { return bytes.Compare(x.key, y.key) })

	d := draft{
		target: m, level: a.level, revision: a.revision + 1, usage: m.usage(), ledger: ledger{a: a, m: m},
		slots: make([]slot, 0, len(changes)), slotOf: make([]*slot, len(changes)),
	}
	from := a.source
	if view, judges := from.(engine.Seeks); judges && len(changes) > a.pieceSize() {
		from = &engine.Ascending{It: view.Iterator}
	} else if len(changes) >= manyChanges && a.batch != nil {
		it, failure := a.batch.NewIter(&pebble.IterOptions{LowerBound: order[0].key, UpperBound: keys.PrefixEnd(a.key)})
		if failure != nil {
			return draft{}, failure
		}
		defer func() { err = errors.Join(err, it.Close()) }()
		from = engine.Seeks{Iterator: it}
	}
	for i, entry := range order {
		if i == 0 || !bytes.Equal(entry.key, order[i-1].key) {
			partition := changes[entry.index].Partition
			stored, err := a.readRecord(from, entry.key, partition)
			if err != nil {
				return draft{}, err
			}
			d.slots = append(d.slots, slot{partition, stored, stored})
		}
		d.slotOf[entry.index] = &d.slots[len(d.slots)-1]
	}
	err = a.readServers(&d, changes)
	return d, err
}

// outcome returns what a change would leave in its slot, unless it is refused
// or its conditions do not hold.
func (d *draft) outcome(s *slot, c *api.Change) (next *api.Record, held bool, refusal *api.Problem) {
	held = holds(&c.Conditions, s.next)
	switch m := d.target; {
	case s.stored == nil && !held && m.Kind() == api.Ranged:
		// It was split or merged since the writer read it, which is just what a condition is for.
	case s.stored == nil:
		refusal = m.kind().refuseCreation(m, s.partition)
	case c.Delete:
		refusal = m.kind().refuseDeletion(m, s.partition)
	}
	if refusal != nil || !held {
		return nil, false, refusal
	}
	if refusal = checkLease(c.Lease, d.known[ownerOf(s.stored)], s.partition); refusal != nil {
		return nil, false, refusal
	}
	if !c.Delete {
		if next, refusal = updated(s.next, c); refusal != nil {
			return nil, false, refusal
		}
		if refusal = cmp.Or(d.checkRegistered(s.stored, next), d.vouchForOneLife(s.stored, next, c)); refusal != nil {
			return nil, false, refusal
		}
		next = stamp(s.stored, next, d.revision)
	}
	refusal = d.checkOwnerKeeps(s.stored, next, c.Force)
	return next, refusal == nil, refusal
}

// tryAlone adds a change to the draft, or leaves the draft as it is.
func (d *draft) tryAlone(s *slot, c *api.Change) api.ChangeResult {
	next, held, refusal := d.outcome(s, c)
	after := d.usage.replacing(s.stored, next)
	switch {
	case refusal != nil:
	case !held:
		refusal = conditionFailed(s.partition, &c.Conditions, s.stored)
	case c.Delete && s.stored == nil:
		refusal = api.Errorf(api.NotFound, "map %s has no partition %s to delete; check the name and the map", d.target.Name, s.partition)
	default:
		if refusal = after.check(d.target.Name, d.level); refusal == nil {
			refusal = d.admit(s.stored, next, after, c.Force || d.force)
		}
	}
	if refusal != nil {
		return api.ChangeResult{Status: refusal.Status, Error: refusal}
	}
	s.next, d.usage = next, after
	switch {
	case c.Delete:
		return api.ChangeResult{Status: http.StatusNoContent}
	case s.stored == nil:
		return api.ChangeResult{Status: http.StatusCreated, Record: next}
	default:
		return api.ChangeResult{Status: http.StatusOK, Record: next}
	}
}

// tryTogether adds all of the changes, or returns why the draft must be dropped.
// Deleting an absent partition does nothing: the batch's aim is met.
func (d *draft) tryTogether(changes []api.Change) *api.Problem {
	var failure *api.Problem
	for i := range changes {
		s, c := d.slotOf[i], &changes[i]
		next, held, refusal := d.outcome(s, c)
		switch {
		case held:
			// Sizes that go on adding up would overflow before the end of the batch.
			if d.usage, s.next = d.usage.replacing(s.next, next), next; d.usage.sizes.Sum > 2*api.MaxMapSize {
				return d.usage.check(d.target.Name, d.level)
			}
			if c.Force {
				d.forceRules(s.partition)
			}
		case refusal == nil:
			failure = addConflict(failure, i, s, c)
		case failure == nil: // otherwise it may only follow from a change that was left out
			refusal.Index = api.Some(i)
			return refusal
		}
	}
	if failure != nil {
		return failure
	}
	return d.usage.check(d.target.Name, d.level)
}

func (d *draft) forceRules(partition string) {
	if d.forced == nil {
		d.forced = map[string]bool{}
	}
	d.forced[partition] = true
}

// addConflict reports the stored record, never the draft's: that one's epoch was not granted.
func addConflict(failure *api.Problem, index int, s *slot, c *api.Change) *api.Problem {
	if failure == nil {
		cause := "an earlier change in this batch leaves it otherwise"
		if s.next == s.stored {
			cause = explainFailure(&c.Conditions, s.stored)
		}
		failure = api.Errorf(api.ConditionFailed,
			"nothing was changed, because the condition on %s at index %d failed: %s; see conflicts before you retry", s.partition, index, cause)
	}
	failure.ConflictCount++
	if len(failure.Conflicts) < api.MaxConflicts {
		failure.Conflicts = append(failure.Conflicts, api.FailedCondition{Index: index, Partition: s.partition, Current: s.stored})
	}
	return failure
}
