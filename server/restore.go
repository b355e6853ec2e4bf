package server

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/config"
	"github.com/partmap/partmap/datadir"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/partitionmap"
	"github.com/partmap/partmap/raftnode"
	"github.com/partmap/partmap/snapshot"
	"github.com/partmap/partmap/transport"
	"github.com/partmap/partmap/wal"
)

// DefaultLongestTTL is assumed of locks and leases that were granted after a backup.
const DefaultLongestTTL = time.Minute

// RestoreOptions say how long a restored cluster waits before it grants a lock or a lease.
type RestoreOptions struct {
	// LongestTTL stands for those granted after the backup. A longer one in the backup counts instead.
	LongestTTL time.Duration
	// NoWait lets it grant at once.
	NoWait bool
}

// Restored describes the outcome of [RestoreNode]. For a node that only joins, it has just the Backup.
type Restored struct {
	Backup snapshot.BackupHeader
	// ClusterID and Revision are those of this node's copy. Among several founders, another's may be chosen.
	ClusterID string
	Revision  api.Revision
	// Wait is for how long the new cluster will grant no lock or lease.
	Wait time.Duration
}

// Restore is [RestoreNode] for a cluster of one, with the default wait.
func Restore(backup io.ReadSeeker, dataDir, name string, now time.Time) (Restored, error) {
	return RestoreNode(backup, config.Node{Name: name, DataDir: dataDir}, RestoreOptions{LongestTTL: DefaultLongestTTL}, now)
}

// RestoreNode prepares a node's empty directory for a new cluster that holds a
// backup's state. The cluster's voters are the node's founders, or else the node
// alone. A node that only joins gets no copy, since that would be a second cluster.
//
// The revision is now, in Unix microseconds, so that none that the old cluster issued
// after the backup is issued again. The backup is read twice: nothing is changed
// until all of it has been checked.
func RestoreNode(backup io.ReadSeeker, cfg config.Node, options RestoreOptions, now time.Time) (Restored, error) {
	header, err := snapshot.CheckBackup(backup)
	if err != nil {
		return Restored{}, badBackup(err)
	}
	if now.UnixMicro() <= int64(header.Revision) {
		return Restored{}, fmt.Errorf("this machine's clock says %s, which would put the new revision below the backup's, %d; set the clock right",
			now.UTC().Format(time.RFC3339), header.Revision)
	}
	if _, err := backup.Seek(0, io.SeekStart); err != nil {
		return Restored{}, fmt.Errorf("%w; the backup is read twice, so save it as a file first", err)
	}
	dir, err := datadir.OpenEmpty(cfg.DataDir)
	if err != nil {
		return Restored{}, err
	}
	defer dir.Close()
	if cfg.OnlyJoins() {
		return Restored{Backup: header}, nil
	}

	restored := Restored{Backup: header, ClusterID: datadir.RandomClusterID(), Revision: api.Revision(now.UnixMicro())}
	identity := datadir.Identity{Format: int(level.Newest), ClusterID: restored.ClusterID, Name: cfg.Name, RaftID: 1, RestoredFrom: header.ClusterID}
	// A cluster of one fills in its peer address when it starts.
	members := []raftnode.Member{{ID: 1, Name: cfg.Name, Voter: true}}
	if len(cfg.Founders) > 1 {
		members, identity.RaftID = foundingMembers(cfg)
		identity.Restore = datadir.Restore{Founders: foundersID(cfg), Backup: options.describe(header), Revision: uint64(restored.Revision), Undecided: true}
	}
	fromBackup := origin{identity, func(log *wal.Log, store *partitionmap.Store) (err error) {
		if options.NoWait {
			_, err = store.Restore(backup, restored.Revision)
		} else {
			restored.Wait, err = store.RestoreAndWait(backup, restored.Revision, options.LongestTTL)
		}
		if err != nil {
			return err
		}
		return raftnode.Found(log, store, members)
	}}
	failed, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	storeOptions := partitionmap.Options{Logger: slog.New(slog.DiscardHandler), Fatal: fail}
	if err := untilFatal(failed, func() error { return fromBackup.initialize(dir, storeOptions) }); err != nil {
		return Restored{}, fmt.Errorf("%w; once that is put right, run the same command again", oneLine{err})
	}
	return restored, nil
}

func badBackup(cause error) error {
	return api.Errorf(api.InvalidRequest, `%v; use a whole file that "partmap backup" wrote`, cause)
}

// describe gives the same text to nodes whose copies can stand for each other.
func (o RestoreOptions) describe(backup snapshot.BackupHeader) string {
	wait := o.LongestTTL.String()
	if o.NoWait {
		wait = "none"
	}
	return fmt.Sprintf("revision %d of %s, wait %s", backup.Revision, backup.ClusterID, wait)
}

// restoreOf returns what a node tells its peers, or nil if it does not come from a backup.
func restoreOf(identity datadir.Identity) *transport.Restore {
	r := identity.Restore
	if identity.RestoredFrom == "" && r.Founders == "" {
		return nil
	}
	return &transport.Restore{Founders: r.Founders, Backup: r.Backup, Revision: r.Revision}
}

// settleRestore waits for the other founders, and then keeps the directory's copy, or drops it for another's.
func (s *Server) settleRestore(ctx context.Context, dir *datadir.Dir, options partitionmap.Options) error {
	identity := dir.Identity()
	if identity.Restore.Founders != foundersID(s.config) {
		return api.Errorf(api.InvalidRequest, "%s was restored with another --cluster; give that one, or empty the directory and restore it with these settings", s.config.DataDir)
	}
	d, err := s.gather(ctx, restoreOf(identity))
	if err != nil {
		return err
	}
	if d.move == useOwnCopy {
		s.logger.Info("the restored cluster starts from this node's copy", "backup", identity.Restore.Backup)
		return dir.KeepRestore()
	}
	if err := dir.DropRestore(); err != nil {
		return err
	}
	follower := s.asFollower(d.other)
	follower.identity.RestoredFrom = identity.RestoredFrom // so that it never starts empty if it is killed now
	return follower.initialize(dir, options)
}

// asFollower is a founder of a restored cluster that holds nothing yet. It votes, and
// gets the state by snapshot; until then it stands for no election.
func (s *Server) asFollower(other transport.Sighting) origin {
	s.logger.Info("entering the restored cluster", "peer", other.Name, "cluster_id", other.ClusterID, "backup", other.Restore.Backup)
	members, id := foundingMembers(s.config)
	identity := datadir.Identity{
		Format: int(level.Newest), ClusterID: other.ClusterID, Name: s.config.Name, RaftID: id,
		Restore: datadir.Restore{Founders: other.Restore.Founders, Backup: other.Restore.Backup},
	}
	return origin{identity, func(_ *wal.Log, store *partitionmap.Store) error {
		return raftnode.Join(store, raftnode.Membership{Members: members, NextID: raftnode.ID(len(members) + 1)})
	}}
}
