package partitionmap

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/journal"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

const (
	// maxActorBytes keeps a revision's header small, whatever a caller stamps in.
	maxActorBytes = 1 << 10
	// commitBytes is where Apply goes on in another batch. Pebble panics at
	// 4 GiB, and the limits on a map keep any one command below that.
	commitBytes = 64 << 20
)

// Apply runs encoded commands in order, and returns each one's encoded [Result].
// Their effects and the position go into one batch, so a crash keeps all or
// none. After an error the node must stop.
//
// Tiny commands can write a great deal, so a huge batch is committed between two
// commands. It keeps the old position, with the count of commands applied past
// it. If a crash leaves just that, Apply passes over as many when they come again.
func (s *Store) Apply(commands [][]byte, position []byte) ([][]byte, error) {
	if err := s.db.Err(); err != nil {
		return nil, err
	}
	if err := s.enter(); err != nil {
		return nil, err
	}
	defer s.leave()
	a := newApplier(s, s.current.Load())
	defer a.close()
	results, err := a.runAll(commands, position)
	if err != nil {
		s.records.Clear()
		clear(s.fleets)
		return nil, fmt.Errorf("apply to the partition map at revision %d: %w", a.revision, err)
	}
	return results, nil
}

// applier is one call of Apply. Each command reads what the earlier ones wrote.
type applier struct {
	*globals
	source  engine.Source
	records *engine.Cache
	fleets  fleets
	store   *Store
	batch   *pebble.Batch
	// maps holds those used so far, to be written once by finish.
	maps map[string]*mapState
	// timers holds those that changed. A lease that ended is nil.
	timers  timerSet
	command Command
	// settling is the map whose failover is decided again once the command is done.
	settling *mapState
	// whereabouts has the servers that inspection has read.
	whereabouts map[inMap]api.ServerRecord

	// Buffers, reused from one write to the next.
	key     []byte
	scratch codec.Coder
	journal journal.Writer
}

func newApplier(s *Store, from *globals) *applier {
	batch := s.db.NewIndexedBatch()
	return &applier{globals: new(*from), source: engine.Lookups{Reader: batch}, records: s.records, fleets: s.fleets, store: s, batch: batch, maps: map[string]*mapState{}}
}

func (a *applier) runAll(commands [][]byte, position []byte) (results [][]byte, err error) {
	results = make([][]byte, len(commands))
	done := a.ahead
	for i, command := range commands {
		if i < done {
			results[i] = a.refuse(api.Errorf(api.OutcomeUnknown,
				"this node took over a state in which the write had already run; repeat it with the same Idempotency-Key")).Encode()
			continue
		}
		if a.batch.Len() >= a.store.commitBytes && i > done {
			a.ahead = i
			if err := a.commitBatch(); err != nil {
				return nil, err
			}
			a.close()
			*a = *newApplier(a.store, a.globals)
		}
		if results[i], err = a.run(command); err != nil {
			return nil, err
		}
	}
	a.ahead = max(done-len(commands), 0)
	a.set([]byte(keys.Position), position)
	return results, a.commitBatch()
}

func (a *applier) commitBatch() error {
	s := a.store
	if err := s.prepareFor(a.globals); err != nil {
		return err
	}
	a.finish()
	s.commits.Add(1)
	defer s.commits.Add(1)
	if err := a.batch.Commit(pebble.NoSync); err != nil {
		return err
	}
	s.timers.update(a.timers)
	s.announce(a.globals)
	return nil
}

// Writing to an open batch only appends to memory, and closing it frees that:
// neither can fail short of an index of 4 GiB, which must not pass unnoticed.
func (a *applier) set(key, value []byte)       { must(a.batch.Set(key, value, nil)) }
func (a *applier) delete(key []byte)           { must(a.batch.Delete(key, nil)) }
func (a *applier) deleteRange(from, to []byte) { must(a.batch.DeleteRange(from, to, nil)) }
func (a *applier) close()                      { must(a.batch.Close()) }

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func (a *applier) run(encoded []byte) ([]byte, error) {
	command, err := decodeCommand(encoded)
	if err != nil {
		return nil, err
	}
	// The proposer has checked this too, since an older node could not even decode the command.
	if command.needs > a.level {
		return a.refuse(UpgradeNeeded(command.needs, a.level)).Encode(), nil
	}
	a.command = command.Command
	a.startClock()
	// A renewal that was answered from memory would renew nothing.
	if _, renews := command.Operation.(Renew); command.IdempotencyKey != "" && !renews {
		return a.executeOnce(command.operation)
	}
	result, err := a.execute()
	return result.Encode(), err
}

func (a *applier) execute() (Result, error) {
	if n := len(a.command.Actor); n > maxActorBytes {
		return a.refuse(api.Errorf(api.TooLarge, "the actor's name has %d bytes, and the limit is %d; shorten it", n, maxActorBytes)), nil
	}
	result, err := a.command.Operation.apply(a)
	if busy, is := errors.AsType[busyError](err); is {
		return Result{Revision: a.revision, Busy: busy.name}, nil
	}
	if problem, refused := errors.AsType[*api.Problem](err); refused {
		return a.refuse(problem), nil
	}
	if err != nil {
		return Result{}, err
	}
	result.Revision = a.revision
	return result, a.settleIfAsked()
}

func (a *applier) refuse(problem *api.Problem) Result {
	return Result{Revision: a.revision, Problem: problem}
}

// finish writes what has so far changed only in memory. Commands may follow it.
func (a *applier) finish() {
	for name, m := range a.maps {
		if m.dirty {
			a.key = keys.Map(a.key, name)
			codeMapState(a.scratch.Reset(), m)
			a.set(a.key, a.scratch.Bytes())
			m.dirty = false
		}
	}
	a.writeHandoffTimers()
	codeGlobals(a.scratch.Reset(), a.globals)
	a.set([]byte(keys.Globals), a.scratch.Bytes())
}
