package partitionmap

import (
	"errors"
	"fmt"
	"io"

	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/keys"
	"github.com/partmap/partmap/raftnode"
	"github.com/partmap/partmap/snapshot"
)

// Stage checks a snapshot stream and writes it, with the position, as tables
// that Pebble can adopt in one step.
func (s *Store) Stage(stream io.Reader, position []byte) (raftnode.Staged, error) {
	st := s.newStaged()
	err := st.tables.Add([]byte(keys.Position), position)
	if err == nil {
		err = snapshot.Read(stream, st.receive)
	}
	if err == nil && st.globals == nil {
		err = errNoGlobals
	}
	if err = errors.Join(err, st.tables.Sync()); err != nil {
		return nil, fmt.Errorf("stage a snapshot: %w", errors.Join(err, st.Close()))
	}
	return st, nil
}

type staged struct {
	store   *Store
	globals *globals
	timers  timerSet
	tables  *engine.Staging
}

func (s *Store) newStaged() *staged { return &staged{store: s, tables: s.db.NewStaging()} }

func (st *staged) receive(key, value []byte) (err error) {
	if string(key) < keys.Globals || string(key) >= keys.End {
		return fmt.Errorf("it has the foreign key %q", key)
	}
	if string(key) == keys.Globals {
		if st.globals, err = decodeGlobals(string(value)); err != nil {
			return err
		}
	}
	if err := st.timers.add(key, value); err != nil {
		return err
	}
	return st.tables.Add(key, value)
}

// Install replaces the state and the position, durably.
func (st *staged) Install() error {
	if err := st.ingest(); err != nil {
		return fmt.Errorf("install a snapshot: %w", err)
	}
	// Pebble may only have queued the tables, and without its own log a crash would lose them.
	return st.store.Flush()
}

func (st *staged) ingest() error {
	s := st.store
	if err := s.db.Err(); err != nil {
		return err
	}
	if err := s.prepareFor(st.globals); err != nil {
		return err
	}
	// Pebble drops the old keys a moment before it shows the new ones: a read
	// that began in between would see neither.
	s.gate.Lock()
	defer s.gate.Unlock()
	if s.isClosed() {
		return ErrClosed
	}
	if err := st.tables.Replace(keys.Position, keys.End); err != nil {
		return err
	}
	s.records, s.fleets = s.db.NewCache(), fleets{}
	s.timers.replace(st.timers)
	s.announce(st.globals)
	return nil
}

// Close discards what was not installed.
func (st *staged) Close() error { return st.tables.Close() }
