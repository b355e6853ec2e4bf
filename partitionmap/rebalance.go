package partitionmap

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/partitionmap/codec"
)

// Rebalance applies a plan, all or none. It gives [Result.Plan], or
// [Result.Replan] if what the plan depends on has changed.
//
// Only Map, Request and Drain count for an idempotency key. A repeat's plan is
// another one, so even a request that is bound to fail has to be proposed.
type Rebalance struct {
	Map     string
	Request api.RebalanceRequest
	// Drain, unless empty, is a server to mark as draining in the same revision.
	Drain string
	Plan  api.Plan
	// Premises are what the plan depends on. Without them, that is the whole map.
	Premises *Premises
	// Refusal is why there is no plan, as of Plan.Revision if that is set.
	Refusal *api.Problem
	// Survey takes the place of Plan and Premises if the request has moves.
	Survey Survey
}

func (op Rebalance) request() Operation {
	return Rebalance{Map: op.Map, Request: op.Request, Drain: op.Drain}
}

func (Rebalance) settles(r Result) bool { return !r.Replan }

func (op Rebalance) code(c *codec.Coder) Operation {
	r, refused := &op.Request, op.Refusal != nil
	c.String(&op.Map, &r.Reason, &r.IfPlan.Value)
	more := c.Flags(&r.MaxMoves.Set, &r.IfPlan.Set, &r.Handoff, &refused)
	c.Int(&r.MaxMoves.Value)
	c.Fence(&r.Lock)
	if c.Plan(&op.Plan); refused {
		c.Problem(codec.Target(c, &op.Refusal))
	}
	more.PlanCopies(&op.Plan)
	more.Flag(level.SafePlans, &r.AcceptLoss)
	codec.AddedNumber(&more, level.SafePlans, &r.HandoffTimeout)
	more.String(level.SafePlans, &op.Drain)
	if more.Has(level.SafePlans, op.Premises != nil) {
		codePremises(c, codec.Target(c, &op.Premises))
	}
	if more.Has(level.SavedPlans, r.Moves != nil) {
		moves := codec.Target(c, &r.Moves)
		for i := range codec.List(c, moves) {
			move := &(*moves)[i]
			c.String(&move.Partition, (*string)(&move.From), &move.To, (*string)(&move.Cause))
			codec.Number(c, &move.Size)
		}
	}
	if more.Has(level.SavedPlans, r.StandbyChanges != nil) {
		changes := codec.Target(c, &r.StandbyChanges)
		for i := range codec.List(c, changes) {
			c.String(&(*changes)[i].Partition)
			c.Strings(&(*changes)[i].Standbys)
		}
	}
	if more.Flag(level.SavedPlans, &op.Survey.AnyLease); more.Has(level.SavedPlans, len(op.Survey.Owned) > 0) {
		codec.Map(c, &op.Survey.Owned, c.Int)
	}
	if more.Has(level.SavedPlans, len(op.Survey.Takers) > 0) {
		c.Strings((*[]string)(&op.Survey.Takers))
	}
	return op
}

func (op Rebalance) apply(a *applier) (Result, error) {
	var rest Publish
	d, result, err := op.judge(a, &rest)
	if result.Replan || err != nil {
		return result, err
	}
	if op.Drain != "" {
		if err := a.markDraining(&d, op.Drain); err != nil {
			return Result{}, err
		}
	}
	if rest.HandoffTimeout > 0 {
		a.startHandoffTimer(d.target, time.Duration(rest.HandoffTimeout))
	}
	_, err = a.commit(&d, rest.Reason)
	return result, err
}

func (op Rebalance) size() int {
	moves, changes := op.Request.Chosen()
	return len(op.Plan.Moves) + len(op.Plan.StandbyChanges) + len(moves) + len(changes)
}

func (op Rebalance) mapName() string { return op.Map }

func (op Rebalance) judge(a *applier, publish *Publish) (d draft, _ Result, err error) {
	request, plan := op.Request, op.Plan
	publish.Reason, publish.Lock, publish.Drain = request.Reason, request.Lock, op.Drain
	if err := request.Check(); err != nil {
		return d, Result{}, err
	}
	if err := a.checkFence(request.Lock); err != nil {
		return d, Result{}, err
	}
	m, err := a.openMap(op.Map)
	switch {
	case err != nil:
		return d, Result{}, err
	case request.Moves != nil && op.Refusal == nil:
		d, result, started, err := op.judgeChosen(a)
		if started {
			publish.HandoffTimeout = cmp.Or(request.HandoffTimeout, api.Duration(api.DefaultHandoffTimeout))
		}
		return d, result, err
	case op.Premises == nil && m.Revision > plan.Revision && (op.Refusal == nil || plan.Revision > 0):
		return d, Result{Replan: true}, nil
	case op.Refusal != nil:
		return d, Result{}, op.Refusal
	case request.IfPlan.Set && request.IfPlan.Value != plan.ID:
		return d, Result{}, api.Errorf(api.ConditionFailed,
			"nothing was moved: you expected plan %s, but the plan for map %s is now %s; preview it again", request.IfPlan.Value, m.Name, plan.ID)
	}

	changes := changesOf(plan)
	if err := (api.Batch{Changes: changes}).Check(); err != nil {
		return d, Result{}, err
	}
	d, err = a.newDraft(op.Map, changes)
	if err == nil {
		err = a.readAllServers(&d, changes)
	}
	if err != nil {
		return d, Result{}, err
	}
	if op.Premises != nil && !op.Premises.hold(&d, changes) {
		return d, Result{Replan: true}, nil
	}
	byHandoff := request.Handoff || op.Premises != nil && op.Premises.ByHandoff
	d.force = byHandoff // these changes of owner are about to become handoffs
	if problem := d.tryTogether(changes); problem != nil {
		return d, Result{}, problem
	}
	if byHandoff {
		started, err := d.handOffInstead()
		if err != nil {
			return d, Result{}, err
		}
		if started {
			publish.HandoffTimeout = cmp.Or(request.HandoffTimeout, api.Duration(api.DefaultHandoffTimeout))
		}
	}
	// Sizes or rules may have changed since the plan was made.
	if broken, err := d.brokenRules(); len(broken) > 0 || err != nil {
		return d, Result{Replan: true}, err
	}
	return d, Result{Plan: &plan}, nil
}

// markDraining is the last step that may refuse. In a map with no registered
// server it registers every owner, or they could gain nothing from later plans.
func (a *applier) markDraining(d *draft, name string) error {
	m, s, err := a.openServer(d.target.Name, name)
	if err != nil || s.State == api.Draining {
		return err
	}
	s.State = api.Draining
	changed := []server{s}
	if m.servers == 0 {
		owners, err := a.ownedByAll(m)
		if err != nil {
			return err
		}
		delete(owners, name)
		for _, owner := range slices.Sorted(maps.Keys(owners))[:min(len(owners), api.MaxServers-1)] {
			changed = append(changed, unregistered(owner))
		}
	}
	for _, s := range changed {
		if err := m.register(&s); err != nil {
			return err // only ever for the first
		}
		change, err := a.changeServer(m, s)
		if err != nil {
			return err
		}
		d.servers = append(d.servers, change)
	}
	return nil
}

// changesOf returns one change for each partition of a plan.
func changesOf(plan api.Plan) []api.Change {
	changes := make([]api.Change, len(plan.Moves))
	moved := make(map[string]int, len(plan.Moves))
	for i, move := range plan.Moves {
		changes[i], moved[move.Partition] = api.Move(move.Partition, move.To), i
		changes[i].IfExists = true
	}
	for _, change := range plan.StandbyChanges {
		i, moves := moved[change.Partition]
		if !moves {
			i, changes = len(changes), append(changes, api.Change{Partition: change.Partition, Conditions: api.Conditions{IfExists: true}})
		}
		changes[i].Standbys = api.Some(change.Standbys)
	}
	return changes
}

// handOffInstead turns the draft's changes of owner into handoffs. Those
// partitions keep their standbys, which they need if the handoff is aborted,
// and get their new ones from a later plan.
func (d *draft) handOffInstead() (started bool, err error) {
	for i := range d.slots {
		s := &d.slots[i]
		if s.next == s.stored {
			continue // both are nil if chosen moves name a partition that does not exist
		}
		to := d.known[s.next.Owner]
		// A dead owner has nothing to release, and a standby in sync nothing to prepare.
		takesOver := d.level >= level.SafePlans && d.known[s.stored.Owner].Dead() && slices.Contains(s.stored.InSync, to.Name)
		if s.next.Owner == s.stored.Owner || takesOver {
			continue
		}
		if err := cmp.Or(api.CheckName("server", to.Name), checkTarget(d.target, s.stored, to)); err != nil {
			return false, err
		}
		s.next, started = new(*s.stored), true
		s.next.Revision, s.next.Handoff = d.revision, &api.Handoff{ID: d.revision, To: to.Name, Phase: api.Preparing}
	}
	return started, nil
}
