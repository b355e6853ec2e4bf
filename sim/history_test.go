package sim

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/partitionmap"
	"github.com/partmap/partmap/raftnode"
)

const partitions = 3

// history is what the clients asked and were told.
type history struct {
	writes         []*write
	reads          []porcupine.Operation
	lastSeen       [partitions]api.Owner
	openOperations int
	watched        []model
	// acknowledged is the highest revision that a write was answered with.
	acknowledged api.Revision
	stamps       int
}

type write struct {
	id       int
	changes  []api.Change
	keyed    bool
	attempts []*attempt
	// returnedAt is 0 unless the write was acknowledged.
	calledAt, returnedAt int
}

type attempt struct {
	command, result []byte
	err             error
}

// stamp orders events, also those at one virtual instant.
func (h *history) stamp() int {
	h.stamps++
	return h.stamps
}

func (h *history) recordRead(calledAt int, seen observation) {
	h.lastSeen[seen.partition] = seen.owner
	h.reads = append(h.reads, porcupine.Operation{Call: int64(calledAt), Return: int64(h.stamp()), Output: seen})
}

// model is all that the map should be, written apart from the real one.
type model struct {
	slots    [partitions]slot
	revision api.Revision
}

type slot struct {
	exists bool
	owner  api.Owner
	epoch  api.Revision
}

func slotOf(record *api.Record) slot {
	if record == nil {
		return slot{}
	}
	return slot{exists: true, owner: api.Owner(record.Owner), epoch: record.Epoch}
}

// observation is a read's answer, and outcome a write's.
type (
	observation struct {
		partition int
		revision  api.Revision
		slot
	}
	outcome struct {
		refused  bool
		revision api.Revision
	}
)

func slotNumber(partition string) int {
	number, _ := strconv.Atoi(partition[1:])
	return number
}

func (m model) apply(changes []api.Change) (model, outcome) {
	next := m
	for _, change := range changes {
		s := &next.slots[slotNumber(change.Partition)]
		switch {
		case change.IfOwner.Set && change.IfOwner.Value != s.owner, change.Delete && !s.exists:
			return m, outcome{refused: true, revision: m.revision}
		case change.Delete:
			*s = slot{}
		case !s.exists || s.owner != change.Owner.Value:
			*s = slot{exists: true, owner: change.Owner.Value, epoch: m.revision + 1}
		}
	}
	if next != m {
		next.revision++
	}
	return next, outcome{revision: next.revision}
}

// linearize looks for one order of the operations that the model explains.
//
// Dozens of them overlap during an outage. To keep the search short, it does
// not leave a revision until all that reported this revision are placed, since
// none of them could be placed later.
func linearize(operations []porcupine.Operation) porcupine.CheckResult {
	type search struct {
		model
		placed int // at this revision
	}
	reported := map[api.Revision]int{}
	for _, operation := range operations {
		reported[revisionOf(operation.Output)]++
	}
	return porcupine.CheckOperationsTimeout(porcupine.Model{
		Init: func() any { return search{} },
		Step: func(state, input, output any) (bool, any) {
			s := state.(search)
			if seen, isRead := output.(observation); isRead {
				return seen.revision == s.revision && seen.slot == s.slots[seen.partition], search{s.model, s.placed + 1}
			}
			next, want := s.apply(input.([]api.Change))
			if next.revision == s.revision {
				return output == want, search{next, s.placed + 1}
			}
			return output == want && s.placed == reported[s.revision], search{next, 1}
		},
	}, operations, 20*time.Second)
}

func revisionOf(output any) api.Revision {
	if seen, isRead := output.(observation); isRead {
		return seen.revision
	}
	return output.(outcome).revision
}

// checkHistory holds what the clients were told against what was applied, and
// then requires one order of events that explains it all.
func (r *run) checkHistory() {
	applied := map[string][]int{}
	for i, command := range r.ledger.commands {
		applied[string(command)] = append(applied[string(command)], i)
	}
	operations := r.reads
	for _, w := range r.writes {
		result := r.checkAttempts(w, applied)
		if result == nil {
			continue
		}
		decoded, err := partitionmap.DecodeResult(result)
		r.check(err)
		operation := porcupine.Operation{
			Input: w.changes, Output: outcome{refused: decoded.Problem != nil, revision: decoded.Revision},
			Call: int64(w.calledAt), Return: int64(w.returnedAt),
		}
		if w.returnedAt == 0 {
			operation.Return = math.MaxInt64
		}
		operations = append(operations, operation)
	}
	if r.Err() != nil {
		return
	}
	if verdict := linearize(operations); verdict != porcupine.Ok {
		r.Failf("found no linearization of %d operations: %s", len(operations), verdict)
	}
}

// checkAttempts returns the write's one result, or nil if it was never applied.
func (r *run) checkAttempts(w *write, applied map[string][]int) (result []byte) {
	for _, try := range w.attempts {
		places := applied[string(try.command)]
		switch {
		case len(places) > 1:
			r.Failf("write %d was applied %d times", w.id, len(places))
		case len(places) == 0 && try.err == nil:
			r.Failf("write %d was acknowledged, and is lost", w.id)
		case len(places) == 0:
		case try.err != nil && !errors.Is(try.err, raftnode.ErrOutcomeUnknown):
			r.Failf("write %d was refused with %q, and yet applied", w.id, try.err)
		case try.err == nil && !bytes.Equal(try.result, r.ledger.results[places[0]]):
			r.Failf("write %d was answered with another's result", w.id)
		case result != nil && !bytes.Equal(result, r.ledger.results[places[0]]):
			r.Failf("a repeat of write %d under its key had another result", w.id)
		default:
			result = r.ledger.results[places[0]]
		}
	}
	return result
}
