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
	var clock keyClock
	for pause(ctx, choreInterval) {
		c.counters.observe(c.node.Status())
		// One small step at a time, so that users' writes go in between.
		for next := c.nextChore(&clock); next != nil && c.chore(ctx, next); {
			next = c.nextChore(&clock)
		}
	}
}

// chore proposes a command of this node's own, and reports whether it applied.
func (c *Catalog) chore(ctx context.Context, operation partitionmap.Operation) bool {
	_, _, err := c.propose(ctx, Write{Timeout: api.DefaultTimeout}, operation)
	c.logFailure(ctx, err)
	return err == nil
}

// logFailure passes over what a shutdown or a lost majority explains.
func (c *Catalog) logFailure(ctx context.Context, err error) {
	if _, expected := errors.AsType[*api.Problem](err); err != nil && !expected && ctx.Err() == nil {
		c.config.Logger.Warn("a chore failed", "error", err)
	}
}

// pause waits, and reports false once ctx has ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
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
