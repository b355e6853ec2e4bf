// Package catalog is the replicated map as Go methods. It turns writes into
// commands and makes reads wait for a majority, and it is the door to watches,
// members and timers, which have their own packages under internal/catalog. It
// knows nothing of HTTP, and trusts its caller to have checked names and limits.
// A Catalog is safe for concurrent use. The package is not promised to other Go
// programs.
package catalog

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/catalog/autopilot"
	"github.com/partmap/partmap/internal/catalog/members"
	"github.com/partmap/partmap/internal/catalog/replica"
	"github.com/partmap/partmap/internal/catalog/timers"
	"github.com/partmap/partmap/internal/catalog/watch"
	"github.com/partmap/partmap/internal/checkup"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/load"
	"github.com/partmap/partmap/internal/routers"
	"github.com/partmap/partmap/partitionmap"
	"github.com/partmap/partmap/raftnode"
)

type (
	// Node is the part of a [raftnode.Node] that a catalog uses.
	Node = replica.Node
	// Write says which map to write to, and how.
	Write = replica.Write
	// AsOf is the revision that an answer reflects. A refusal may reflect none.
	AsOf = replica.AsOf
	// Keeper times leases and handoffs on one node.
	Keeper = timers.Keeper
)

// KeeperInterval is how often a [Keeper] should be stepped.
const KeeperInterval = timers.KeeperInterval

// Config is what a catalog is made of. Node must apply its log to Store.
type Config struct {
	Node  Node
	Store *partitionmap.Store

	Name, ClusterID, Version string

	// Peers says what this node knows of another. Nil means that none is reachable.
	Peers func(raftnode.ID) (reachable bool, applied uint64)
	// Builds says what another node last showed of its binary. Nil means nothing.
	Builds func(raftnode.ID) (maxLevel level.Level, version string)
	// Broadcast offers a note to every other node's [Catalog.ReceiveNote], without waiting. Nil means that there is none.
	Broadcast func(note []byte)
	// FoundedAt, if this node founded its cluster, is the level to reach before the first write.
	FoundedAt level.Level
	// HistoryLimit is how many partition changes to keep while this node leads.
	// The default is partitionmap.DefaultHistory.
	HistoryLimit int
	// LowSpace, while true, refuses users' writes, but for renewing and ending
	// leases. It is asked on every write.
	LowSpace func() bool
	// Vitals measures this node's machine. Nil means that it has none to tell.
	Vitals func() api.Vitals
	Logger *slog.Logger
}

// Catalog is one node's door to the replicated map.
type Catalog struct {
	config  Config
	replica *replica.Replica
	watches *watch.Hub
	members *members.Service
	// These hold one item for each that is under way.
	backups, plans, routerWaits chan struct{}
	lockQueues                  lockQueues

	started time.Time
	load    load.Board
	pilots  autopilot.Stats
	routers routers.Board
	reports checkup.Board
}

// New returns a catalog. Watches, leases and chores need [Catalog.Run].
func New(config Config) *Catalog {
	if config.Peers == nil {
		config.Peers = func(raftnode.ID) (bool, uint64) { return false, 0 }
	}
	if config.Builds == nil {
		config.Builds = func(raftnode.ID) (level.Level, string) { return 0, "" }
	}
	if config.Broadcast == nil {
		config.Broadcast = func([]byte) {}
	}
	if config.HistoryLimit == 0 {
		config.HistoryLimit = partitionmap.DefaultHistory
	}
	if config.LowSpace == nil {
		config.LowSpace = func() bool { return false }
	}
	if config.Vitals == nil {
		config.Vitals = func() api.Vitals { return api.Vitals{} }
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	r := replica.New(config.Node, config.Store, config.Logger)
	return &Catalog{
		config: config, replica: r, watches: watch.NewHub(r), started: time.Now(),
		members: members.New(r, members.Config{
			Name: config.Name, ClusterID: config.ClusterID, Version: config.Version,
			Peers: config.Peers, Builds: config.Builds, FoundedAt: config.FoundedAt,
		}),
		backups: make(chan struct{}, maxBackups), plans: make(chan struct{}, maxPlans), routerWaits: make(chan struct{}, maxRouterWaits),
	}
}

// Run feeds watchers and does the leader's chores until ctx ends. It then
// drains the catalog, and returns nil.
func (c *Catalog) Run(ctx context.Context) error {
	defer c.Drain()
	var loops sync.WaitGroup
	loops.Go(func() { timers.RunChores(ctx, c.replica, uint64(c.config.HistoryLimit)) })
	loops.Go(func() { timers.RunKeeper(ctx, c.replica) })
	loops.Go(func() { autopilot.Run(ctx, c.replica, c.readLoad, &c.pilots) })
	loops.Go(func() { c.sweepLoad(ctx) })
	loops.Go(func() { c.sweepRouters(ctx) })
	loops.Go(func() { c.sendReports(ctx) })
	loops.Go(func() { c.members.RunVerifier(ctx) })
	loops.Go(func() { c.members.RunFounding(ctx) })
	loops.Go(func() { c.watches.Run(ctx) })
	loops.Wait()
	return nil
}

// Drain starts a shutdown: watches end, and new requests are refused. Those
// under way go on.
func (c *Catalog) Drain() { c.replica.Drain() }

// AfterDrain is [context.AfterFunc] for [Catalog.Drain].
func (c *Catalog) AfterDrain(f func()) (stop func() bool) {
	return context.AfterFunc(c.replica.Serving, f)
}
