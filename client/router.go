package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/client/conn"
	"github.com/partmap/partmap/internal/client/routes"
)

// refusedPause is how long a router waits to ask again for a map that is gone.
const refusedPause = time.Second

// Router is a local copy of one map, kept current by a watch. It moves from one
// whole revision to the next, and keeps answering while the cluster is away.
type Router struct {
	view     atomic.Pointer[View]
	onChange func(*View, []string)
	only     string    // the server whose part of the map it has, or "" for all
	reporter *reporter // nil unless the router has a name
	nodes    *conn.Nodes
	stop     context.CancelFunc
	stopped  chan struct{}

	// Only the watching goroutine uses these.
	snapshot      *routes.Builder // collects the pages of a snapshot
	snapshotBegan time.Time

	mu        sync.Mutex
	confirmed time.Time
	err       error
	refused   bool          // err is a refusal of the watch, and not a broken connection
	news      chan struct{} // closed and replaced when the view or err changes
}

// A RouterOption changes what a router does.
type RouterOption func(*Router)

// OnChange calls back with each new view in which routes differ, and with the
// partitions that were added, moved or deleted; the first call has them all.
// A server's new address brings a call too, but its partitions are not listed.
// Calls come one at a time, in order, once lookups see the view. The router
// waits for each, so it must not call Close or WaitFor.
func OnChange(callback func(view *View, partitions []string)) RouterOption {
	return func(r *Router) { r.onChange = callback }
}

// OnlyOf keeps just the partitions that a server owns, stands by for or is being handed,
// and the servers' addresses. Any other partition is not found, and costs nothing.
func OnlyOf(server string) RouterOption { return func(r *Router) { r.only = server } }

// Router copies the map, and follows it until the router or the client is
// closed. The context bounds only the wait for the first copy.
func (c *Client) Router(ctx context.Context, options ...RouterOption) (*Router, error) {
	life, stop := context.WithCancel(context.Background())
	r := &Router{nodes: c.nodes, stop: stop, stopped: make(chan struct{}), news: make(chan struct{})}
	for _, option := range options {
		option(r)
	}
	if r.reporter != nil {
		if err := r.reporter.register(ctx, c); err != nil {
			stop()
			return nil, err
		}
	}
	if !c.nodes.Go(func() { r.run(life, c) }) {
		stop()
		return nil, ErrClosed
	}
	if err := r.WaitFor(ctx, 0); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Lookup returns a partition's route, without waiting or allocating. It is
// false if there is no such partition.
func (r *Router) Lookup(partition string) (Route, bool) { return r.view.Load().Lookup(partition) }

// Locate is [Router.Lookup] for a key's partition. It is false if the map has
// neither ranges nor a fixed set of partitions.
func (r *Router) Locate(key string) (Route, bool) { return r.view.Load().Locate(key) }

// View returns the present copy, for several lookups at one revision.
func (r *Router) View() *View { return r.view.Load() }

// Revision returns the revision of the cluster that the copy reflects.
func (r *Router) Revision() api.Revision { return r.view.Load().Revision() }

// SinceConfirmed returns how long ago a majority found the copy current. In a
// healthy cluster that is about a second at most. It grows while a slow
// [OnChange] keeps the router behind, and while the machine is suspended.
func (r *Router) SinceConfirmed() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.nodes.Since(r.confirmed)
}

// Err returns why the router's watch last broke, or nil once it has another.
// With [ErrMapNotFound] it keeps its last copy until the map is made again.
func (r *Router) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

// WaitFor waits until the copy has reached a revision, such as that of a write.
// One that did not touch this map can take a second to be known.
func (r *Router) WaitFor(ctx context.Context, revision api.Revision) error {
	for waited := false; ; waited = true {
		r.mu.Lock()
		news, refused, err := r.news, r.refused, r.err
		r.mu.Unlock()
		if view := r.view.Load(); view != nil && view.Revision() >= revision {
			return nil
		}
		// A refusal from before the call may be of a map that has since been made again.
		if refused && (waited || errors.Is(err, ErrClosed)) {
			return err
		}
		select {
		case <-news:
		case <-ctx.Done():
			return &conn.GaveUpError{Why: ctx.Err(), Last: r.Err()}
		}
	}
}

// Close stops following the map, and signs off a router that reports, which closing its
// client does not. Lookups go on answering from the last copy. It returns nil.
func (r *Router) Close() error {
	r.stop()
	<-r.stopped
	return nil
}

func (r *Router) run(ctx context.Context, c *Client) {
	defer close(r.stopped)
	var reporting sync.WaitGroup
	defer reporting.Wait()
	if r.reporter != nil {
		reporting.Go(func() { r.reporter.run(ctx, c) })
	}
	options := conn.Watch{Owner: r.only, Interrupted: func(err error) { r.announce(err, false) }}
	for c.nodes.Ended(ctx) == nil {
		if err := c.nodes.Follow(ctx, c.mapName, options, r.apply); c.nodes.Ended(ctx) == nil {
			r.announce(fmt.Errorf("watch map %s: %w", c.mapName, err), true)
			c.nodes.Pause(ctx, refusedPause)
		}
	}
	r.announce(ErrClosed, true)
}

func (r *Router) apply(event conn.Event) bool {
	switch old := r.view.Load(); {
	case event.Snapshot != nil:
		r.applyPage(old, event)
	case old == nil: // nothing makes sense before a snapshot
	case event.Change != nil:
		next := routes.NewBuilder(&old.table)
		next.Configure(event.Change.Map)
		var changed []string
		for _, change := range event.Change.Changes {
			if next.Set(change.Partition, r.kept(change.Record)) && r.onChange != nil {
				changed = append(changed, change.Partition)
			}
		}
		readdressed := false
		for _, change := range event.Change.Servers {
			address := ""
			if change.Record != nil {
				address = change.Record.Address
			}
			readdressed = next.SetAddress(change.Server, address) || readdressed
		}
		r.publish(next.Finish(event.Revision), changed, readdressed)
	default:
		r.confirm(event.NotBefore)
		r.publish(routes.NewBuilder(&old.table).Finish(event.Revision), nil, false)
	}
	if view := r.view.Load(); view != nil && r.reporter != nil {
		r.reporter.note(view.Revision(), event.Change != nil || event.Snapshot != nil && event.Snapshot.Last)
	}
	return true
}

// kept returns nil for a record that has just left the router's part of the map.
func (r *Router) kept(record *api.Record) *api.Record {
	if r.only == "" || record != nil && record.Involves(r.only) {
		return record
	}
	return nil
}

func (r *Router) applyPage(old *View, event conn.Event) {
	page := event.Snapshot
	if page.Page == 1 {
		r.snapshot, r.snapshotBegan = new(routes.Builder), event.NotBefore
		r.snapshot.Configure(page.Map)
		for _, server := range page.Servers {
			r.snapshot.SetAddress(server.Name, server.Address)
		}
	}
	for i, record := range page.Partitions {
		r.snapshot.Set(record.Partition, &page.Partitions[i])
	}
	if !page.Last {
		return
	}
	table := r.snapshot.Finish(page.Revision)
	r.snapshot = nil
	var changed []string
	readdressed := false
	if r.onChange != nil {
		var before *routes.Table
		if old != nil {
			before = &old.table
		}
		changed, readdressed = routes.Diff(before, table)
	}
	// A majority confirmed the first snapshot as the watch began. A later one can
	// come in the middle of a stream, and then confirms nothing.
	if old == nil {
		r.confirm(r.snapshotBegan)
	}
	r.publish(table, changed, readdressed)
}

func (r *Router) confirm(at time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.confirmed = at
}

func (r *Router) publish(table *routes.Table, changed []string, readdressed bool) {
	view := &View{table: *table}
	r.view.Store(view)
	r.announce(nil, false)
	if r.onChange != nil && (len(changed) > 0 || readdressed) {
		r.onChange(view, changed)
	}
}

// announce sets the router's error, and wakes the callers of WaitFor.
func (r *Router) announce(err error, refused bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.err, r.refused = err, refused
	close(r.news)
	r.news = make(chan struct{})
}
