// Package catalog is the replicated map as Go methods. It turns writes into
// commands, makes reads wait for a majority, feeds watchers, judges changes of
// membership, times leases, and runs the leader's chores. It knows nothing of
// HTTP, and trusts its caller to have checked names and limits. A Catalog is
// safe for concurrent use. The package is not promised to other Go programs.
package catalog

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/partitionmap"
	"github.com/partmap/partmap/raftnode"
)

// Node is the part of a [raftnode.Node] that a catalog uses.
type Node interface {
	Propose(ctx context.Context, command []byte) (result []byte, err error)
	Barrier(ctx context.Context) error
	Status() raftnode.Status
	ChangeMembers(ctx context.Context, change raftnode.MemberChange) error
	TransferLeader(ctx context.Context, to raftnode.ID) error
}

// Config is what a catalog is made of. Node must apply its log to Store.
type Config struct {
	Node  Node
	Store *partitionmap.Store

	Name, ClusterID, Version string

	// Peers says what this node knows of another. Nil means that none is reachable.
	Peers func(raftnode.ID) (reachable bool, applied uint64)
	// HistoryLimit is how many partition changes to keep while this node leads.
	// The default is partitionmap.DefaultHistory.
	HistoryLimit int
	// LowSpace, while true, refuses users' writes, but for renewing and ending
	// leases. It is asked on every write.
	LowSpace func() bool
	Logger   *slog.Logger
}

// Catalog is one node's door to the replicated map.
type Catalog struct {
	config Config
	node   Node
	store  *partitionmap.Store
	feed   *feed
	// paging builds one page of history at a time: each may hold a huge revision.
	paging sync.Mutex
	// backups and plans hold one item for each that is under way.
	backups, plans chan struct{}
	lines          lines
	counters       counters

	serving context.Context // until Drain
	drain   context.CancelFunc
}

// AsOf is the revision that an answer reflects. A refusal may reflect none.
type AsOf = api.Optional[api.Revision]

// New returns a catalog. Watches, leases and chores need [Catalog.Run].
func New(config Config) *Catalog {
	if config.Peers == nil {
		config.Peers = func(raftnode.ID) (bool, uint64) { return false, 0 }
	}
	if config.HistoryLimit == 0 {
		config.HistoryLimit = partitionmap.DefaultHistory
	}
	if config.LowSpace == nil {
		config.LowSpace = func() bool { return false }
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	c := &Catalog{config: config, node: config.Node, store: config.Store, feed: newFeed(config.Store)}
	c.backups, c.plans = make(chan struct{}, maxBackups), make(chan struct{}, maxPlans)
	c.serving, c.drain = context.WithCancel(context.Background())
	return c
}

// Run feeds watchers and does the leader's chores until ctx ends. It then
// drains the catalog, and returns nil.
func (c *Catalog) Run(ctx context.Context) error {
	defer c.Drain()
	var loops sync.WaitGroup
	loops.Go(func() { c.runChores(ctx) })
	loops.Go(func() { c.runKeeper(ctx) })
	loops.Go(func() { c.runVerifier(ctx) })
	loops.Go(func() { c.feed.follow(ctx) })
	loops.Go(func() { c.feed.confirm(ctx, c.barrier) })
	loops.Wait()
	return nil
}

// Drain starts a shutdown: watches end, and new requests are refused. Those
// under way go on.
func (c *Catalog) Drain() { c.drain() }

// AfterDrain is [context.AfterFunc] for [Catalog.Drain].
func (c *Catalog) AfterDrain(f func()) (stop func() bool) { return context.AfterFunc(c.serving, f) }

func (c *Catalog) refuseIfDraining() error {
	if c.serving.Err() != nil {
		return shuttingDown()
	}
	return nil
}

func shuttingDown() *api.Problem {
	return api.Errorf(api.ShuttingDown, "this node is shutting down, and did nothing; try another node")
}

// explain turns an error of the node or the store into a problem, where a user
// can act on it. Any other error stays as it is.
func explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, raftnode.ErrOutcomeUnknown):
		return api.Errorf(api.OutcomeUnknown,
			"no majority confirmed the write in time, and it may still apply; repeat it with the same Idempotency-Key, or read to find out")
	case errors.Is(err, raftnode.ErrNoQuorum):
		return api.Errorf(api.NoQuorum,
			"this node reached no majority in time, and did nothing; try another node, or see /v1/cluster. Reads with consistency=stale need none")
	case errors.Is(err, raftnode.ErrOverloaded):
		return api.Errorf(api.Overloaded, "too many requests are waiting for a majority, and this one did nothing; try again shortly")
	case errors.Is(err, raftnode.ErrStopped), errors.Is(err, partitionmap.ErrClosed):
		return shuttingDown()
	default:
		return err
	}
}
