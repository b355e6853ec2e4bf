package catalog

import (
	"context"
	"errors"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/catalog/planning"
	"github.com/partmap/partmap/internal/catalog/replica"
	"github.com/partmap/partmap/partitionmap"
	"github.com/partmap/partmap/planner"
)

// maxPlans bounds those being made or applied, each of which holds a whole map in memory.
const maxPlans = 2

// Plan returns what a rebalance would do.
func (c *Catalog) Plan(ctx context.Context, read Read, request api.PlanRequest) (*api.Plan, AsOf, error) {
	var made api.Plan
	asOf, err := c.readWholeMap(ctx, read, func(m *partitionmap.MapView) (err error) {
		request.Handoff = request.Handoff || m.Info().HandoffOnly
		made, err = plan(m, c.readLoad, request)
		return err
	})
	if err != nil {
		return nil, asOf, err
	}
	return &made, asOf, nil
}

// readWholeMap is readMap for a reader that may hold the whole map in memory.
func (c *Catalog) readWholeMap(ctx context.Context, read Read, use func(*partitionmap.MapView) error) (AsOf, error) {
	if err := c.startPlanning(ctx, read); err != nil {
		return AsOf{}, err
	}
	defer c.stopPlanning()
	return c.readToPlan(ctx, read, func(view *partitionmap.View) error {
		m, err := view.Map(read.Map)
		if err != nil {
			return err
		}
		return use(m)
	})
}

// readToPlan follows startPlanning, which has waited for a fresh copy. It stops reading when its
// caller leaves, or the retries of an impatient one would fill every turn with plans for nobody.
func (c *Catalog) readToPlan(ctx context.Context, read Read, use func(*partitionmap.View) error) (AsOf, error) {
	return c.read(ctx, Read{Map: read.Map, Stale: true, Timeout: read.Timeout}, func(view *partitionmap.View) error {
		stop := context.AfterFunc(ctx, func() { replica.CloseView(view) })
		err := use(view)
		if callerLeft := !stop(); callerLeft && errors.Is(err, partitionmap.ErrClosed) {
			return api.Errorf(api.Overloaded, "the request ended before this node had read map %s, and did nothing; give it more time", read.Map)
		}
		return err
	})
}

func (c *Catalog) startPlanning(ctx context.Context, read Read) error {
	if err := c.await(ctx, read); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, read.Timeout)
	defer cancel()
	select {
	case c.plans <- struct{}{}:
		return nil
	case <-ctx.Done():
		return api.Errorf(api.Overloaded, "this node is busy with %d plans, which is the limit; try another node, or again shortly", maxPlans)
	}
}

func (c *Catalog) stopPlanning() { <-c.plans }

func plan(m *partitionmap.MapView, loads planning.Loads, request api.PlanRequest) (api.Plan, error) {
	state, err := planning.State(m, loads.Of(m))
	if err != nil {
		return api.Plan{}, err
	}
	return planner.Plan(state, request)
}
