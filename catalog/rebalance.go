package catalog

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/catalog/planning"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/partitionmap"
)

// planAttempts is how many plans a rebalance makes for a map that keeps changing under them.
const planAttempts = 8

// Rebalance makes a plan, and applies it unless what it depends on has changed. A request that has moves gets those in place of a plan.
func (c *Catalog) Rebalance(ctx context.Context, write Write, request api.RebalanceRequest) (*api.Plan, AsOf, error) {
	return c.rebalance(ctx, write, partitionmap.Rebalance{Map: write.Map, Request: request})
}

// DrainServer marks a server as draining, and makes the changes that take something from it.
func (c *Catalog) DrainServer(ctx context.Context, write Write, server string, request api.RebalanceRequest) (*api.Plan, AsOf, error) {
	return c.rebalance(ctx, write, partitionmap.Rebalance{Map: write.Map, Request: request, Drain: server})
}

func (c *Catalog) rebalance(ctx context.Context, write Write, op partitionmap.Rebalance) (*api.Plan, AsOf, error) {
	if err := c.startPlanning(ctx, Read{Timeout: write.Timeout}); err != nil {
		return nil, AsOf{}, err
	}
	defer c.stopPlanning()
	for attempt, began := 0, time.Now(); attempt < planAttempts && time.Since(began) < write.Timeout; attempt++ {
		var planned partitionmap.Rebalance
		asOf, err := c.readToPlan(ctx, Read{Map: op.Map, Timeout: write.Timeout}, func(view *partitionmap.View) (err error) {
			planned, err = PlanRebalance(view, c.readLoad, op)
			return err
		})
		if err != nil {
			return nil, asOf, err
		}
		// Even a refusal goes through the log, where a repeat finds its first answer.
		var result partitionmap.Result
		if c.replica.Store.Level() < level.SafePlans {
			result, asOf, err = c.rebalanceAtFirstLevel(ctx, write, planned)
		} else {
			result, asOf, err = c.writeBulky(ctx, write, planned)
		}
		if !result.Replan {
			return result.Plan, asOf, err
		}
	}
	return nil, AsOf{}, api.Errorf(api.Overloaded, "map %s changed under every plan that was made for it, and nothing was moved; try again when it is quieter", write.Map)
}

// PlanRebalance returns the operation with the plan for the view, or with why there is none.
func PlanRebalance(view *partitionmap.View, loads planning.Loads, op partitionmap.Rebalance) (partitionmap.Rebalance, error) {
	m, err := view.Map(op.Map)
	if err == nil && op.Drain != "" {
		_, err = m.Server(op.Drain)
	}
	if r := op.Request; err == nil && r.Moves != nil {
		op.Survey, err = m.Survey(r)
	} else if err == nil {
		request := api.PlanRequest{MaxMoves: r.MaxMoves, Drain: op.Drain, Handoff: r.Handoff || m.Info().HandoffOnly, AcceptLoss: r.AcceptLoss}
		if op.Plan, err = plan(m, loads, request); err == nil {
			op.Premises, err = m.Premises(op.Plan, request.Handoff)
		}
	}
	op.Plan.Revision = view.Revision()
	if op.Refusal, _ = errors.AsType[*api.Problem](err); op.Refusal != nil {
		return op, nil
	}
	for _, warning := range op.Plan.Warnings {
		if warning.Code == api.NoEligibleServer {
			op.Refusal = api.Errorf(api.Conflict, "nothing was moved: %s", warning.Message)
		}
	}
	return op, err
}

// rebalanceAtFirstLevel leaves out what that level's command has no place for.
// The plan then needs the whole map to be unchanged, its answer counts no copies,
// and a drain takes more than one revision.
func (c *Catalog) rebalanceAtFirstLevel(ctx context.Context, write Write, op partitionmap.Rebalance) (partitionmap.Result, AsOf, error) {
	plain := partitionmap.Rebalance{Map: op.Map, Request: op.Request, Plan: op.Plan, Refusal: op.Refusal}
	plain.Plan.StandbysBefore, plain.Plan.StandbysAfter, plain.Plan.Copies, plain.Plan.RoundsLeft = nil, nil, 0, 0
	result, asOf, err := c.write(ctx, write, plain)
	if result.Plan == nil {
		return result, asOf, err
	}
	if slices.ContainsFunc(result.Plan.Warnings, func(w api.Warning) bool { return w.Code == api.MoreRounds }) {
		result.Plan.RoundsLeft = 1
	}
	if op.Drain == "" {
		return result, asOf, nil
	}
	write.IdempotencyKey = "" // these steps can be repeated as they are
	if asOf, err = c.markDraining(ctx, write, op.Drain); err != nil {
		return result, asOf, api.Errorf(api.OutcomeUnknown, "the moves were made, but %s may not be marked as draining: %v; repeat the request", op.Drain, err)
	}
	return result, asOf, nil
}

func (c *Catalog) markDraining(ctx context.Context, write Write, name string) (AsOf, error) {
	servers, asOf, err := c.Servers(ctx, Read{Map: write.Map, Stale: true})
	if !slices.ContainsFunc(servers, func(s api.Server) bool { return s.Registered }) {
		for i := 0; i < len(servers) && err == nil; i++ {
			_, _, asOf, err = c.PutServer(ctx, write, servers[i].Name, api.ServerSettings{})
		}
	}
	if err == nil {
		_, _, asOf, err = c.PutServer(ctx, write, name, api.ServerSettings{State: api.Draining})
	}
	return asOf, err
}
