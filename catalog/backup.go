package catalog

import (
	"context"
	"io"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/partitionmap"
)

const (
	// maxBackups bounds those under way, each of which keeps the files of its moment.
	maxBackups = 2
	// noteBackupWait is short, since a backup of a node without a majority is whole even if it cannot be noted.
	noteBackupWait = 2 * time.Second
)

// Backup writes the whole state, at one revision, to what start returns. A view
// of the store stays open meanwhile, so that writer must bound its own waits.
func (c *Catalog) Backup(ctx context.Context, read Read, start func(api.Revision) io.Writer) (AsOf, error) {
	return c.backUp(ctx, read, func(view *partitionmap.View) error {
		return view.WriteBackup(start(view.Revision()), c.config.ClusterID, time.Now())
	})
}

// SizedBackup is Backup for a caller that must know the size first. It reads the state twice.
func (c *Catalog) SizedBackup(ctx context.Context, read Read, start func(revision api.Revision, size int64) io.Writer) (AsOf, error) {
	return c.backUp(ctx, read, func(view *partitionmap.View) error {
		var size byteCount
		taken := time.Now()
		if err := view.WriteBackup(&size, c.config.ClusterID, taken); err != nil {
			return err
		}
		return view.WriteBackup(start(view.Revision(), int64(size)), c.config.ClusterID, taken)
	})
}

type byteCount int64

func (n *byteCount) Write(p []byte) (int, error) {
	*n += byteCount(len(p))
	return len(p), nil
}

func (c *Catalog) backUp(ctx context.Context, read Read, write func(*partitionmap.View) error) (AsOf, error) {
	select {
	case c.backups <- struct{}{}:
		defer func() { <-c.backups }()
	default:
		return AsOf{}, api.Errorf(api.Overloaded, "this node is sending %d backups, which is the limit; try another node, or again later", maxBackups)
	}
	asOf, err := c.read(ctx, read, write)
	if err == nil && c.Level() >= level.Health {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), noteBackupWait)
		defer cancel()
		c.replica.Chore(ctx, partitionmap.NoteBackup{})
	}
	return asOf, err
}

// LastBackup returns when any node last sent a whole backup, or the zero time. The first level does not note that.
func (c *Catalog) LastBackup() time.Time { return c.replica.Store.LastBackup() }
