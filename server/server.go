// Package server builds, starts and stops one node, or a [Local] cluster of
// them. It joins the other packages and decides nothing about maps, requests or
// elections. Any goroutine may call its methods. It is not promised to other Go
// programs.
package server

import (
	"cmp"
	"context"
	"log"
	"log/slog"
	"net"
	"net/http"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/catalog"
	"github.com/partmap/partmap/config"
	"github.com/partmap/partmap/datadir"
	"github.com/partmap/partmap/httpapi"
	"github.com/partmap/partmap/metrics"
	"github.com/partmap/partmap/raftnode"
	"github.com/partmap/partmap/transport"
)

// Options are what a program, rather than its user, gives a node. The zero value works.
type Options struct {
	Logger  *slog.Logger
	Version string
	// Join is called if the data directory is new. It has a running cluster add
	// the node, or returns nil if the node is to start as a founder.
	Join func(Applicant) (*api.Joined, error)
	// Playground is left empty, except under "partmap dev".
	Playground Playground
}

// Playground is how that page cuts a node's links, sees its log, and is found from its dashboard.
type Playground struct {
	Dial     func(ctx context.Context, from, to, address string) (net.Conn, error)
	Log      func(node string, log raftnode.Log, saved raftnode.Saved) raftnode.Log
	Redirect http.HandlerFunc
}

// Server is one running node.
type Server struct {
	config    config.Node
	logger    *slog.Logger
	listeners listeners
	secrets   secrets
	storage   *storage
	transport *transport.Transport
	node      *raftnode.Node
	catalog   *catalog.Catalog
	space     *datadir.Space
	metrics   *metrics.Registry
	http      *http.Server
	placed    bool // in a Local cluster, which knows the members better than they do

	// failed ends with the first failure of any part, and ending with that or a call to stop.
	failed, ending context.Context
	fail, end      context.CancelCauseFunc
	done           chan struct{}
	err            error // set before done is closed
}

// Start returns once the node listens, which may be before it has a leader.
func Start(cfg config.Node, options Options) (*Server, error) {
	return StartContext(context.Background(), cfg, options)
}

// StartContext is [Start] with a context, which bounds only a restored founder's wait for the others.
func StartContext(ctx context.Context, cfg config.Node, options Options) (*Server, error) {
	// The ports come first, so that a taken one leaves no data directory behind.
	listeners, err := listen(&cfg)
	if err != nil {
		return nil, cannotStart(cfg, err)
	}
	return start(ctx, cfg, options, listeners, placement{})
}

// placement is what only a [Local] cluster decides for its nodes.
type placement struct {
	clusterID string
	// peerAddresses, by name, replace those that the membership has from an earlier run.
	peerAddresses map[string]string
}

// start takes over the listeners, even if it fails.
func start(ctx context.Context, cfg config.Node, options Options, listeners listeners, placement placement) (*Server, error) {
	s := &Server{config: cfg, listeners: listeners, done: make(chan struct{})}
	s.logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler)).With("node", cfg.Name)
	s.failed, s.fail = context.WithCancelCause(context.Background())
	s.ending, s.end = context.WithCancelCause(s.failed)
	if err := s.build(ctx, options, placement); err != nil {
		listeners.close()
		return nil, cannotStart(cfg, err)
	}
	s.logger.Info("node started", "listen", listeners.client.Addr().String(), "peer_listen", listeners.peer.Addr().String(),
		"data_dir", cfg.DataDir, "cluster_id", s.storage.dir.Identity().ClusterID, "version", options.Version)
	go s.run()
	return s, nil
}

func (s *Server) build(ctx context.Context, options Options, placement placement) (err error) {
	cfg := s.config
	s.metrics = metrics.New()
	if s.secrets, err = readSecrets(cfg.Security, s.logger); err != nil {
		return err
	}
	if s.storage, err = s.openStorage(ctx, placement.clusterID, options.Join); err != nil {
		return err
	}
	identity := s.storage.dir.Identity()
	id := raftnode.ID(identity.RaftID)
	held := contents{s, s.storage.saved.Base.Index + uint64(len(s.storage.saved.Entries))}
	s.transport = transport.New(transport.Config{
		ClusterID:       identity.ClusterID,
		Self:            transport.Identity{ID: id, Name: cfg.Name, PeerAddress: cfg.Peer.Advertise.String(), Incarnation: identity.Incarnation},
		ElectionTimeout: cfg.ElectionTimeout,
		Logger:          s.logger,
		Incarnations:    incarnations{s.storage.dir.Peers()},
		Version:         options.Version,
		Level:           s.storage.store.Level,
		Contents:        held,
		Led:             held.Led,
		Restore:         held.Restore,
		ReceiveNote:     func(note []byte) { s.catalog.ReceiveNote(note) },
		Key:             s.secrets.clusterKey,
		Dial:            options.Playground.Dial,
	})
	raftLog := s.metrics.Log(s.storage.log)
	if watch := options.Playground.Log; watch != nil {
		raftLog = watch(cfg.Name, raftLog, s.storage.saved)
	}
	s.node, err = raftnode.New(raftnode.Config{
		ID:              id,
		ClientAddress:   cfg.Client.Advertise.String(),
		Zone:            cfg.Zone,
		ElectionTimeout: cfg.ElectionTimeout,
		SnapshotEvery:   uint64(cfg.SnapshotEvery),
		Log:             raftLog,
		Saved:           s.storage.saved,
		Machine:         s.storage.store,
		Transport:       readdressed{s.transport, placement.peerAddresses},
		Logger:          s.logger,
	})
	s.storage.saved = raftnode.Saved{} // or its entries would stay in memory for good
	if err != nil {
		return cmp.Or(err, s.storage.close())
	}
	s.space = datadir.NewSpace(cfg.DataDir, s.logger)
	s.catalog = catalog.New(catalog.Config{
		Name:         cfg.Name,
		Node:         s.node,
		Store:        s.storage.store,
		ClusterID:    identity.ClusterID,
		Version:      options.Version,
		Peers:        s.transport.Peer,
		Builds:       s.transport.Build,
		Broadcast:    s.transport.Broadcast,
		FoundedAt:    identity.FoundedAt,
		HistoryLimit: cfg.HistoryLimit,
		LowSpace:     s.space.Low,
		Vitals:       s.vitals,
		Logger:       s.logger,
	})
	s.metrics.Report(metrics.Sources{Catalog: s.catalog, DataDir: cfg.DataDir, LowSpace: s.space.Low, Health: s.catalog, MaxMaps: cfg.MetricsMaps})
	s.http = httpapi.NewServer(s.catalog, httpapi.Config{
		Logger:     s.logger,
		Metrics:    s.metrics,
		Tokens:     s.secrets.tokens,
		Hosts:      []string{cfg.Client.Advertise.Host, cfg.Client.Listen.Host},
		AnyHost:    !cfg.Client.Listen.Loopback(),
		Playground: options.Playground.Redirect,
	})
	s.http.ErrorLog = log.New(httpLog{s.logger}, "", 0)
	s.placed = placement.clusterID != ""
	return nil
}

// Address is where clients reach the node.
func (s *Server) Address() string { return s.config.Client.Advertise.String() }
