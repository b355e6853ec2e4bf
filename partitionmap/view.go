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
