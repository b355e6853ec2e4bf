package catalog

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/raftnode"
)

// maxExpiries is how many of the keeper's commands are proposed at once.
const maxExpiries = 64

// runKeeper steps a [Keeper]. It has a goroutine to itself, so that no other chore delays a failover.
func (c *Catalog) runKeeper(ctx context.Context) {
	var keeper Keeper
	for start := time.Now(); pause(ctx, KeeperInterval); {
		leases, handoffs := c.store.Leases(), c.store.Handoffs()
		// A node can believe in a leader, or that it leads, while it is cut off or
		// its disk hangs. A barrier shows that a renewal could have got through.
		confirmed := len(leases)+len(handoffs) > 0 && c.feed.ask(ctx, c.barrier, api.DefaultTimeout).err == nil
		due := keeper.Step(time.Since(start), confirmed, leases, handoffs)
		for some := range slices.Chunk(due, maxExpiries) {
			if c.node.Status().Role != raftnode.Leader {
				break
			}
			var proposals sync.WaitGroup
			for _, operation := range some {
				proposals.Go(func() { c.chore(ctx, operation) })
			}
			proposals.Wait()
		}
	}
}
