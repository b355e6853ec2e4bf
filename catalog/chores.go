package catalog

import (
	"context"
	"errors"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/partitionmap"
	"github.com/partmap/partmap/raftnode"
)

// choreInterval is how often the leader looks for a chore.
const choreInterval = 250 * time.Millisecond

func (c *Catalog) runChores(ctx context.Context) {
	ticker := time.NewTicker(choreInterval)
	defer ticker.Stop()
	var clock keyClock
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		c.counters.observe(c.node.Status())
		// One small step at a time, so that users' writes go in between.
		for chore := c.nextChore(&clock); chore != nil; chore = c.nextChore(&clock) {
			if _, _, err := c.propose(ctx, Write{Timeout: api.DefaultTimeout}, chore); err != nil {
				if _, expected := errors.AsType[*api.Problem](err); !expected {
					c.config.Logger.Warn("a chore failed", "error", err)
				}
				break
			}
		}
	}
}

// nextChore returns what this node should propose now, or nil.
func (c *Catalog) nextChore(clock *keyClock) partitionmap.Operation {
	// Followers time ticks too, so that frequent elections do not stop keys from ageing.
	tick, due := c.store.NextTick()
	ripe := clock.observe(tick.After, due, time.Now())
	switch {
	case c.node.Status().Role != raftnode.Leader:
		return nil
	case ripe:
		return tick
	default:
		return c.store.Cleanup(uint64(c.config.HistoryLimit))
	}
}

// keyClock times the ticks that age idempotency keys, on this node's monotonic clock.
type keyClock struct {
	tick  uint64
	since time.Time
}

// observe reports whether the tick has been the latest, with keys to age, for a whole interval.
func (k *keyClock) observe(tick uint64, due bool, now time.Time) bool {
	if !due || tick != k.tick || k.since.IsZero() {
		k.tick, k.since = tick, now
	}
	return now.Sub(k.since) >= partitionmap.TickInterval
}
