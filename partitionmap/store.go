// Package partitionmap is the replicated state machine: commands in, results
// out, and the maps, their history, servers, leases, locks and the idempotency
// keys kept in Pebble.
//
// What a command does depends on the command and the replicated state alone.
// The package knows nothing of the network, of randomness or of the time, but
// for giving up on a flush, and starts no goroutine. The Raft log is its only
// log: what was applied since the last flush is lost in a crash, with its
// position, and is applied again.
//
// Apply, Snapshot, Install and Restore are called one at a time; all else from
// any goroutine. The package is not promised to other Go programs.
package partitionmap

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/keys"
	"github.com/partmap/partmap/raftnode"
)

var (
	// ErrClosed comes from a store or a view that has been closed.
	ErrClosed = engine.ErrClosed
	// ErrMissing comes from [Open], with [Options.MustExist].
	ErrMissing = engine.ErrMissing
	// ErrDamaged means that a file of the store is lost, or is not as it was written.
	ErrDamaged = engine.ErrDamaged
)

// Store is one node's copy of the state.
type Store struct {
	db          *engine.DB
	commitBytes int
	beforeLevel func(level.Level) error
	records     *engine.Cache // replaced with the contents of db
	fleets      fleets        // likewise
	// longReads holds an item for each step of one that is under way.
	longReads chan struct{}
	timers    timerIndex

	// gate is shared for each use of db, and held alone to close it or to
	// replace its contents. It is never held while waiting for a caller.
	gate   sync.RWMutex
	closed chan struct{}

	current atomic.Pointer[globals]
	// commits is odd while db may be ahead of current.
	commits atomic.Uint64

	mu                  sync.Mutex
	changed, progressed signal
	views               map[*View]struct{}
	captures            []*Capture // that nobody has taken yet
}

var _ raftnode.StateMachine = (*Store)(nil)

// Open opens the store in dir, which it has to itself, or creates it.
func Open(dir string, options Options) (*Store, error) {
	s := &Store{commitBytes: commitBytes, beforeLevel: options.BeforeLevel, closed: make(chan struct{}), views: map[*View]struct{}{}}
	s.longReads = make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1))
	if err := engine.Open(dir, options.engine(), s.start); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Store) start(db *engine.DB) error {
	s.db, s.records, s.fleets = db, db.NewCache(), fleets{}
	g, err := readGlobals(engine.Lookups{Reader: s.db})
	if errors.Is(err, errNoGlobals) {
		g = &globals{level: level.First}
		err = s.writeEmptyState(g)
	}
	if err != nil {
		return err
	}
	s.current.Store(g)
	timers, err := readTimers(s.db)
	if err != nil {
		return err
	}
	s.timers.replace(timers)
	return nil
}

func (s *Store) writeEmptyState(g *globals) error {
	a := newApplier(s, g)
	defer a.close()
	a.maps[api.DefaultMap] = newMapState(api.DefaultMap, 0)
	a.finish()
	return a.batch.Commit(pebble.NoSync)
}

// Close ends all views, and drops what was applied since the last flush.
func (s *Store) Close() error {
	if s.db.Err() == nil {
		s.gate.Lock()
	} else if s.db.Stuck() || !s.gate.TryLock() {
		// After a failure, Pebble or a call into it may never return.
		return s.db.Err()
	}
	defer s.gate.Unlock()
	if s.isClosed() {
		return nil
	}
	close(s.closed)
	return errors.Join(s.closeViews(), s.db.Close())
}

func (s *Store) isClosed() bool {
	select {
	case <-s.closed:
		return true
	default:
		return false
	}
}

// enter admits one use of db, which leave ends.
func (s *Store) enter() error {
	s.gate.RLock()
	if s.isClosed() {
		s.gate.RUnlock()
		return ErrClosed
	}
	return nil
}

func (s *Store) leave() { s.gate.RUnlock() }

// Position returns the position of the last Apply or Install, or nil.
func (s *Store) Position() ([]byte, error) {
	if err := s.enter(); err != nil {
		return nil, err
	}
	defer s.leave()
	position, found, err := engine.Lookups{Reader: s.db}.Value([]byte(keys.Position))
	if !found {
		return nil, err
	}
	return []byte(position), err
}

// Flush makes all that was applied before the call durable.
func (s *Store) Flush() error {
	if err := s.enter(); err != nil {
		return err
	}
	flushed, err := s.db.AsyncFlush()
	s.leave()
	if err != nil {
		return fmt.Errorf("flush the partition map: %w", err)
	}
	return s.db.AwaitFlush(flushed, s.closed)
}

// Revision returns the revision applied so far. A view opened afterwards is no older.
func (s *Store) Revision() api.Revision { return s.current.Load().revision }

// Changed returns a channel that is closed when the revision, the chores or
// the verifications next change. Take it before looking at them, or a change
// may slip between.
func (s *Store) Changed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changed.wait()
}

// Progressed is like [Store.Changed], but only for the steps of large changes.
func (s *Store) Progressed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.progressed.wait()
}

// announce makes the globals of a state that has been written the current ones.
func (s *Store) announce(g *globals) {
	before := s.current.Swap(g)
	if *before == *g {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed.fire(); before.pieces != g.pieces {
		s.progressed.fire()
	}
}

// signal is a channel that is closed once, and nil while nobody waits.
type signal chan struct{}

func (s *signal) wait() <-chan struct{} {
	if *s == nil {
		*s = make(signal)
	}
	return *s
}

func (s *signal) fire() {
	if *s != nil {
		close(*s)
		*s = nil
	}
}

// NextTick returns the tick for the leader to propose once it has stayed the
// same for [TickInterval]. It is not due while there is no key to age.
func (s *Store) NextTick() (tick Tick, due bool) {
	keys := &s.current.Load().keys
	return Tick{After: keys.tick}, keys.liveBytes > 0
}

// Cleanup returns an [Advance], [Settle], [Trim] or [Sweep] for the leader to propose, or nil.
// Each is a small step: ask again once it is applied.
func (s *Store) Cleanup(keepHistory uint64) Operation {
	g := s.current.Load()
	trim, sweep := g.history.TrimDue(keepHistory), g.keys.sweepDue()
	switch {
	case g.unsettled > 0:
		return Settle{}
	case g.jobs > 0:
		return Advance{}
	// Under load both stay due. The revision's parity shares the turns between them.
	case trim && (!sweep || g.revision%2 == 0):
		return Trim{Keep: keepHistory}
	case sweep:
		return Sweep{}
	case g.inspecting:
		return Inspect{}
	default:
		return nil
	}
}
