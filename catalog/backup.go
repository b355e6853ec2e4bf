package catalog

import (
	"context"
	"io"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/partitionmap"
)

// maxBackups bounds those under way, each of which keeps the files of its moment.
const maxBackups = 2

// Backup writes the whole state, at one revision, to what start returns. A view
// of the store stays open meanwhile, so that writer must bound its own waits.
func (c *Catalog) Backup(ctx context.Context, read Read, start func(api.Revision) io.Writer) (AsOf, error) {
	select {
	case c.backups <- struct{}{}:
		defer func() { <-c.backups }()
	default:
		return AsOf{}, api.Errorf(api.Overloaded, "this node is sending %d backups, which is the limit; try another node, or again later", maxBackups)
	}
	return c.read(ctx, read, func(view *partitionmap.View) error {
		return view.WriteBackup(start(view.Revision()), c.config.ClusterID, time.Now())
	})
}
