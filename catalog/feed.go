package catalog

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/partitionmap"
)

const (
	// ringBytes bounds the recent events kept for all watched maps together,
	// besides the newest of each.
	ringBytes = 16 << 20

	progressInterval = time.Second
	// confirmTimeout, with progressInterval, is how long a watch outlives its node's majority.
	confirmTimeout = 4 * time.Second
)

// feed does once what all watchers need: it reads and encodes new revisions,
// and asks a majority whether this node is current. It never waits for a
// watcher, and does nothing while there is none.
type feed struct {
	store   *partitionmap.Store
	encoder encoder
	// catchingUp lets one watcher at a time read history, which bounds the
	// memory and the processor time that stragglers take together.
	catchingUp sync.Mutex

	mu       sync.RWMutex
	rings    map[string]*ring
	watchers int
	watched  chan struct{} // closed while there are watchers
	latest   confirmation
}

// ring is the recent revisions of one map: all of them after from, up to through.
type ring struct {
	mapName       string
	watchers      int
	from, through api.Revision
	events        []*revisionEvent
	size          int
	news          chan struct{} // closed, and replaced, when a watcher has something to do
}

// confirmation is the outcome of one read barrier.
type confirmation struct {
	asked, answered time.Time
	// revision is at least the cluster's when the barrier was asked for.
	revision api.Revision
	err      error
}

func newFeed(store *partitionmap.Store) *feed {
	return &feed{store: store, rings: map[string]*ring{}, watched: make(chan struct{})}
}

func (f *feed) join(mapName string) (*ring, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.watchers == api.MaxWatchers {
		return nil, api.Errorf(api.Overloaded, "this node serves its limit of %d watches; try another node", api.MaxWatchers)
	}
	if f.watchers++; f.watchers == 1 {
		close(f.watched)
	}
	r := f.rings[mapName]
	if r == nil {
		now := f.store.Revision()
		r = &ring{mapName: mapName, from: now, through: now, news: make(chan struct{})}
		f.rings[mapName] = r
	}
	r.watchers++
	return r, nil
}

func (f *feed) leave(r *ring) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r.watchers--; r.watchers == 0 {
		delete(f.rings, r.mapName)
	}
	if f.watchers--; f.watchers == 0 {
		f.watched = make(chan struct{})
	}
}

func (f *feed) count() int {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.watchers
}

// awaitWatchers reports false once ctx has ended.
func (f *feed) awaitWatchers(ctx context.Context) bool {
	f.mu.RLock()
	watched := f.watched
	f.mu.RUnlock()
	select {
	case <-watched:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// follow keeps the rings up with the store.
func (f *feed) follow(ctx context.Context) {
	for f.awaitWatchers(ctx) {
		changed := f.store.Changed()
		if more := f.pull(); more {
			continue
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// pull moves every ring forward, and reports whether one is still behind.
func (f *feed) pull() (more bool) {
	// The view comes first, so that a ring that joins too late for it starts at or after it.
	view, err := f.store.View()
	if err != nil {
		return false // the store is closed, and the next barrier ends the watches
	}
	defer closeView(view)
	f.mu.RLock()
	rings := slices.Collect(maps.Values(f.rings))
	f.mu.RUnlock()
	for _, r := range rings {
		// Only this goroutine changes through, so it may read it without the lock.
		if r.through >= view.Revision() {
			continue
		}
		next := run{through: view.Revision()}
		m, err := view.Map(r.mapName)
		if err == nil && m.Info().Revision > r.through {
			next, err = f.encoder.read(m, r.through, ringBytes)
		}
		f.mu.Lock()
		if err != nil {
			// With the ring empty, each watcher turns to the store, and learns the cause there.
			r.restart(view.Revision())
		} else {
			r.extend(next, ringBytes/len(rings))
		}
		f.mu.Unlock()
		more = more || r.through < view.Revision()
	}
	return more
}

// confirm runs one barrier each interval, for all watchers.
func (f *feed) confirm(ctx context.Context, barrier func(context.Context) error) {
	for f.awaitWatchers(ctx) {
		if !pause(ctx, progressInterval) {
			return
		}
		outcome := f.ask(ctx, barrier, confirmTimeout)
		if ctx.Err() != nil {
			return
		}
		f.mu.Lock()
		f.latest = outcome
		for _, r := range f.rings {
			r.wake()
		}
		f.mu.Unlock()
	}
}

func (f *feed) ask(ctx context.Context, barrier func(context.Context) error, timeout time.Duration) confirmation {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	asked := time.Now()
	err := barrier(ctx)
	return confirmation{asked: asked, answered: time.Now(), revision: f.store.Revision(), err: err}
}

// glance is what the feed has for one watcher at one moment.
type glance struct {
	run
	missed bool // the ring no longer reaches back to the watcher
	latest confirmation
	news   <-chan struct{}
}

func (f *feed) look(r *ring, after api.Revision) glance {
	f.mu.RLock()
	defer f.mu.RUnlock()
	seen := glance{missed: after < r.from, latest: f.latest, news: r.news}
	if !seen.missed {
		seen.run = r.after(after)
	}
	return seen
}

func (f *feed) readHistory(m *partitionmap.MapView, after api.Revision) (run, error) {
	f.catchingUp.Lock()
	defer f.catchingUp.Unlock()
	return f.encoder.read(m, after, pageBytes)
}

// after returns about a page of events. It copies the slice, so that a stalled
// watcher keeps no others alive.
func (r *ring) after(revision api.Revision) run {
	first, _ := slices.BinarySearchFunc(r.events, revision+1, func(event *revisionEvent, wanted api.Revision) int {
		return cmp.Compare(event.revision, wanted)
	})
	end, size := first, 0
	for ; end < len(r.events) && size < pageBytes; end++ {
		size += len(r.events[end].data)
	}
	next := run{events: slices.Clone(r.events[first:end]), through: r.through}
	if end < len(r.events) {
		next.through = r.events[end].revision - 1
	}
	return next
}

func (r *ring) extend(next run, limit int) {
	r.through = next.through
	if len(next.events) == 0 {
		return
	}
	for _, event := range next.events {
		r.events, r.size = append(r.events, event), r.size+event.size()
	}
	for r.size > limit && len(r.events) > 1 {
		r.from, r.size = r.events[0].revision, r.size-r.events[0].size()
		r.events[0], r.events = nil, r.events[1:]
	}
	r.wake()
}

func (r *ring) restart(at api.Revision) {
	r.from, r.through, r.events, r.size = at, at, nil, 0
	r.wake()
}

func (r *ring) wake() {
	close(r.news)
	r.news = make(chan struct{})
}
