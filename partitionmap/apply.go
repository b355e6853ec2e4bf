package partitionmap

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/partmap/partmap/api"
)

// maxActorBytes keeps a revision's header small, whatever a caller stamps in.
const maxActorBytes = 1 << 10

// Apply runs encoded commands in order, and returns each one's encoded [Result].
// Their effects and the position go into one batch, so a crash keeps all or
// none. After an error nothing has changed, and the node must stop.
func (s *Store) Apply(commands [][]byte, position []byte) ([][]byte, error) {
	if err := s.health.err(); err != nil {
		return nil, err
	}
	if err := s.enter(); err != nil {
		return nil, err
	}
	defer s.leave()
	a := newApplier(s.db, s.current.Load())
	defer a.close()
	results := make([][]byte, len(commands))
	for i, command := range commands {
		var err error
		if results[i], err = a.run(command); err != nil {
			return nil, fmt.Errorf("apply to the partition map at revision %d: %w", a.revision, err)
		}
	}
	a.finish()
	a.set([]byte(positionKey), position)

	s.commits.Add(1)
	defer s.commits.Add(1)
	if err := a.batch.Commit(pebble.NoSync); err != nil {
		return nil, fmt.Errorf("write to the partition map: %w", err)
	}
	s.publish(a.globals)
	return results, nil
}

// applier is one call of Apply. Each command reads what the earlier ones wrote.
type applier struct {
	*globals
	source
	batch *pebble.Batch
	// maps holds those used so far, to be written once by finish.
	maps    map[string]*mapState
	command Command

	// Buffers, reused from one write to the next.
	key     []byte
	scratch encoder
	journal journal
}

func newApplier(db *pebble.DB, from *globals) *applier {
	batch := db.NewIndexedBatch()
	return &applier{globals: new(*from), source: pebbleSource{batch}, batch: batch, maps: map[string]*mapState{}}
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
	command, operation, err := decodeCommand(encoded)
	if err != nil {
		return nil, err
	}
	a.command = command
	if command.IdempotencyKey != "" {
		return a.executeOnce(operation)
	}
	return a.execute()
}

func (a *applier) execute() ([]byte, error) {
	if n := len(a.command.Actor); n > maxActorBytes {
		return a.refuse(api.Errorf(api.TooLarge, "the actor's name has %d bytes, and the limit is %d; shorten it", n, maxActorBytes)), nil
	}
	result, err := a.command.Operation.apply(a)
	if problem, refused := errors.AsType[*api.Problem](err); refused {
		return a.refuse(problem), nil
	}
	if err != nil {
		return nil, err
	}
	result.Revision = a.revision
	return result.Encode(), nil
}

func (a *applier) refuse(problem *api.Problem) []byte {
	return Result{Revision: a.revision, Problem: problem}.Encode()
}

func (a *applier) finish() {
	for name, m := range a.maps {
		if m.dirty {
			a.key = mapKey(a.key, name)
			a.scratch.reset().mapState(m)
			a.set(a.key, a.scratch.bytes)
		}
	}
	a.scratch.reset().globals(a.globals)
	a.set([]byte(globalsKey), a.scratch.bytes)
}
