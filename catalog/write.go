package catalog

import (
	"context"
	"fmt"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/partitionmap"
)

// Write says which map to write to, and how.
type Write struct {
	Map            string
	Actor          string
	IdempotencyKey string
	// Timeout bounds the wait for a majority.
	Timeout time.Duration
}

// Change updates, creates or deletes one partition.
func (c *Catalog) Change(ctx context.Context, write Write, change api.Change, reason string) (*api.ChangeResult, AsOf, error) {
	result, asOf, err := c.write(ctx, write, partitionmap.Write{Map: write.Map, Change: change, Reason: reason})
	return result.Change, asOf, err
}

// Apply makes many changes under one revision.
func (c *Catalog) Apply(ctx context.Context, write Write, batch api.Batch) (*api.BatchResult, AsOf, error) {
	result, asOf, err := c.write(ctx, write, partitionmap.WriteBatch{Map: write.Map, Batch: batch})
	return result.Batch, asOf, err
}

// PutMap creates a map, or changes its settings.
func (c *Catalog) PutMap(ctx context.Context, write Write, settings api.MapSettings) (info *api.Map, created bool, asOf AsOf, err error) {
	result, asOf, err := c.write(ctx, write, partitionmap.PutMap{Map: write.Map, Settings: settings})
	return result.Map, result.Created, asOf, err
}

// DeleteMap deletes a map, which without force must be empty.
func (c *Catalog) DeleteMap(ctx context.Context, write Write, force bool) (AsOf, error) {
	_, asOf, err := c.write(ctx, write, partitionmap.DeleteMap{Map: write.Map, Force: force})
	return asOf, err
}

func (c *Catalog) write(ctx context.Context, write Write, operation partitionmap.Operation) (partitionmap.Result, AsOf, error) {
	if c.config.LowSpace() {
		return partitionmap.Result{}, AsOf{}, api.Errorf(api.NoSpace,
			"the disk of node %s is nearly full, so it takes no writes; free some space there", c.config.Name)
	}
	return c.writeDespiteLowSpace(ctx, write, operation)
}

// writeDespiteLowSpace is for what keeps a full disk from ending every lease.
func (c *Catalog) writeDespiteLowSpace(ctx context.Context, write Write, operation partitionmap.Operation) (partitionmap.Result, AsOf, error) {
	if err := c.refuseIfDraining(); err != nil {
		return partitionmap.Result{}, AsOf{}, err
	}
	return c.propose(ctx, write, operation)
}

func (c *Catalog) propose(ctx context.Context, write Write, operation partitionmap.Operation) (partitionmap.Result, AsOf, error) {
	command := partitionmap.Command{Time: time.Now(), Actor: write.Actor, IdempotencyKey: write.IdempotencyKey, Operation: operation}.Encode()
	ctx, cancel := context.WithTimeout(ctx, write.Timeout)
	defer cancel()
	encoded, err := c.node.Propose(ctx, command)
	if err != nil {
		c.counters.countFailure(err)
		return partitionmap.Result{}, AsOf{}, explain(err)
	}
	result, err := partitionmap.DecodeResult(encoded)
	switch {
	case err != nil:
		return result, AsOf{}, fmt.Errorf("decode a command's result: %w", err)
	case result.Problem != nil:
		c.counters.refused.Add(1)
		return result, api.Some(result.Revision), result.Problem
	default:
		c.counters.applied.Add(1)
		return result, api.Some(result.Revision), nil
	}
}
