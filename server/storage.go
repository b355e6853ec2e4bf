package server

import (
	"cmp"
	"context"

	"github.com/partmap/partmap/config"
	"github.com/partmap/partmap/datadir"
	"github.com/partmap/partmap/partitionmap"
	"github.com/partmap/partmap/raftnode"
	"github.com/partmap/partmap/wal"
)

// storage is all that a node has open in its data directory.
type storage struct {
	dir   *datadir.Dir
	log   *wal.Log
	saved raftnode.Saved
	store *partitionmap.Store
}

// openStorage founds a cluster if the data directory is new.
func (s *Server) openStorage(clusterID string) (*storage, error) {
	dir, err := datadir.Open(s.config.DataDir, s.config.Name)
	if err != nil {
		return nil, err
	}
	// The store reports some failures only through Fatal, and then never returns.
	opening, opened := &storage{dir: dir}, make(chan error, 1)
	go func() {
		opened <- opening.open(s.config, clusterID, partitionmap.Options{Logger: s.logger, Fatal: s.fail})
	}()
	select {
	case err = <-opened:
	case <-s.failed.Done():
		err = context.Cause(s.failed)
	}
	if err != nil {
		dir.Close()
		return nil, err
	}
	return opening, nil
}

func (s *storage) open(cfg config.Node, clusterID string, options partitionmap.Options) (err error) {
	identity, founders := founding(cfg)
	identity.ClusterID = cmp.Or(clusterID, identity.ClusterID)
	if !s.dir.Initialized() {
		if err := s.dir.Initialize(identity, func() error { return s.found(founders, options) }); err != nil {
			return err
		}
	} else if len(founders) > 1 && identity.ClusterID != s.dir.Identity().ClusterID {
		options.Logger.Warn("ignoring --cluster: the data directory belongs to a cluster that was founded otherwise; "+
			"to found this one, start with an empty --data-dir", "data_dir", cfg.DataDir)
	}
	if s.log, s.saved, err = wal.Open(s.dir.LogPath(), options.Logger); err != nil {
		return err
	}
	options.MustExist = true
	if s.store, err = partitionmap.Open(s.dir.StatePath(), options); err != nil {
		return cmp.Or(err, s.log.Close())
	}
	return nil
}

// founding returns what every founder derives alike from the same --cluster.
func founding(cfg config.Node) (datadir.Identity, []raftnode.Member) {
	founders := cfg.Founders
	if len(founders) == 0 {
		founders = []config.Founder{{Name: cfg.Name, PeerAddress: cfg.Peer.Advertise}}
	}
	identity := datadir.Identity{Name: cfg.Name, ClusterID: datadir.RandomClusterID()}
	var members []raftnode.Member
	var entries []string
	for i, founder := range founders {
		id := raftnode.ID(i + 1)
		if founder.Name == cfg.Name {
			identity.RaftID = uint64(id)
		}
		members = append(members, raftnode.Member{ID: id, Name: founder.Name, PeerAddress: founder.PeerAddress.String(), Voter: true})
		entries = append(entries, founder.String())
	}
	if len(founders) > 1 {
		identity.ClusterID = datadir.ClusterID(entries)
	}
	return identity, members
}

// found writes a founder's first log and state, and closes them, so that every start opens them alike.
func (s *storage) found(founders []raftnode.Member, options partitionmap.Options) error {
	log, err := wal.Create(s.dir.LogPath(), options.Logger)
	if err != nil {
		return err
	}
	store, err := partitionmap.Open(s.dir.StatePath(), options)
	if err != nil {
		return cmp.Or(err, log.Close())
	}
	return cmp.Or(raftnode.Found(log, store, founders), log.Close(), store.Close())
}

func (s *storage) close() error { return cmp.Or(s.log.Close(), s.store.Close(), s.dir.Close()) }
