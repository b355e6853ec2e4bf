package partitionmap

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/placement"
)

// A rebalance whose request has moves makes just those. They may be days old, or
// edited, so nothing is taken for granted: each is put to the rule that the planner asks.

// Survey is what the proposer of chosen moves saw of the map's servers. Judging
// reads only the records and servers that the moves name.
type Survey struct {
	// AnyLease says that some server has taken a lease.
	AnyLease bool
	// Owned counts the partitions of the servers that the moves name.
	Owned  map[string]int
	Takers Takers
}

// Survey returns the one for a request that has moves.
func (m *MapView) Survey(request api.RebalanceRequest) (Survey, error) {
	servers, err := m.Registered()
	if err != nil {
		return Survey{}, err
	}
	counts, err := m.counts("")
	survey := Survey{Owned: map[string]int{}, AnyLease: slices.ContainsFunc(servers, func(s api.ServerRecord) bool { return s.Live != nil })}
	moves, changes := request.Chosen()
	survey.Takers = takersOf(changesOf(api.Plan{Moves: moves, StandbyChanges: changes}), servers)
	for _, move := range moves {
		survey.Owned[string(move.From)], survey.Owned[move.To] = counts[string(move.From)], counts[move.To]
	}
	for _, change := range changes {
		for _, name := range change.Standbys {
			survey.Owned[name] = counts[name]
		}
	}
	delete(survey.Owned, string(api.Nobody))
	return survey, err
}

// chooser judges chosen moves and changes of standbys, a partition at a time.
type chooser struct {
	*draft
	op        Rebalance
	byHandoff bool
	// refused has why each partition that is in conflict cannot change.
	refused map[string]*api.Problem
}

// judgeChosen returns the draft, its result, and whether it starts handoffs.
func (op Rebalance) judgeChosen(a *applier) (d draft, result Result, started bool, err error) {
	moves, standbyChanges := op.Request.Chosen()
	changes := changesOf(api.Plan{Moves: moves, StandbyChanges: standbyChanges})
	if d, err = a.newDraft(op.Map, changes); err == nil {
		err = a.readAllServers(&d, changes)
	}
	if err != nil {
		return d, result, false, err
	}
	if op.Survey.Takers.anyRemoved(&d) {
		return d, Result{Replan: true}, false, nil
	}
	if drained, named := d.known[op.Drain]; named {
		drained.State = api.Draining
		d.known[op.Drain] = drained
	}
	c := chooser{draft: &d, op: op, byHandoff: op.Request.Handoff || d.target.HandoffOnly, refused: map[string]*api.Problem{}}
	d.force = c.byHandoff // these changes of owner are about to become handoffs
	for i := range changes {
		var move *api.PlannedMove
		if i < len(moves) {
			move = &moves[i]
		}
		if refusal := c.try(d.slotOf[i], move, changes[i]); refusal != nil {
			c.refused[changes[i].Partition] = refusal
		}
	}
	if c.byHandoff {
		if started, err = d.handOffInstead(); err != nil {
			return d, result, false, err
		}
	}
	if err := c.judgeRules(); err != nil {
		return d, result, false, err
	}
	if problem := cmp.Or(c.conflicts(), d.usage.check(op.Map, d.level)); problem != nil {
		return d, result, false, problem
	}
	return d, Result{Plan: new(c.plan(moves, standbyChanges))}, started, nil
}

// try adds to the draft what is still to do of a partition's change, or says why it cannot. The move is nil if only standbys change.
func (c *chooser) try(s *slot, move *api.PlannedMove, change api.Change) *api.Problem {
	r := s.stored
	switch {
	case r == nil:
		return api.Errorf(api.NotFound, "map %s has no partition %s; check the name and the map", c.target.Name, s.partition)
	case move != nil && handoffOf(r).To == move.To && r.Owner == string(move.From):
		return nil
	case move != nil && r.Owner == move.To:
		move, change.Owner = nil, api.Optional[api.Owner]{}
	case move != nil && r.Owner != string(move.From):
		return api.Errorf(api.ConditionFailed, "%s was to leave %s, but %s has owned it since revision %d; plan again",
			r.Partition, cmp.Or(string(move.From), "nobody"), ownerName(r), r.Epoch)
	}
	switch {
	case move == nil && (!change.Standbys.Set || slices.Equal(change.Standbys.Value, r.Standbys)):
		return nil
	case r.Handoff != nil:
		return api.Errorf(api.Conflict, "%s is being handed to %s; wait for that handoff to end, or cancel it", r.Partition, r.Handoff.To)
	case c.op.Drain != "" && r.Owner != c.op.Drain && (move != nil || !slices.Contains(r.Standbys, c.op.Drain)):
		return api.Errorf(api.Conflict, "the change of %s takes nothing from %s; leave it to a rebalance", r.Partition, c.op.Drain)
	}
	if move != nil {
		if refusal := c.mayTake(r, c.known[move.To], false); refusal != nil {
			return refusal
		}
	}
	next, _, refusal := c.outcome(s, &change)
	if refusal == nil && change.Standbys.Set {
		refusal = c.checkStandbys(r, next)
	}
	if refusal == nil {
		c.usage, s.next = c.usage.replacing(r, next), next
	}
	return refusal
}

// mayTake asks the rule about all but the user's rules, which are judged by the net effect of all moves.
func (c *chooser) mayTake(r *api.Record, to server, asStandby bool) *api.Problem {
	m, owner := c.target, c.known[r.Owner]
	// As in a plan, a mere name gains partitions only while no server is registered. A misspelt one owns none.
	if !to.Registered && (c.op.Survey.Owned[to.Name] == 0 || m.servers > 0 && !asStandby) {
		return api.Errorf(api.UnknownServer, "%s cannot go to %s, which is not a registered server; check the name, or register it first", r.Partition, to.Name)
	}
	move := placement.Move{
		Failover: m.Failover, RegisteredOnly: m.RegisteredOnly,
		TracksCopies: placement.TracksCopies(m.Failover, m.Standbys, c.op.Survey.AnyLease || owner.Live != nil, m.everInSync || len(r.InSync) > 0),
		From:         placement.OwnerUp, To: to.ServerRecord, InSync: slices.Contains(r.InSync, to.Name),
		OtherCopy: slices.ContainsFunc(r.InSync, func(name string) bool { return name != to.Name && !c.known[name].Dead() }),
		AsStandby: asStandby, RulesAside: true, ByHandoff: c.byHandoff, AcceptLoss: c.op.Request.AcceptLoss,
	}
	if r.Owner == "" {
		move.From = placement.Unowned
	} else if owner.Dead() {
		move.From = placement.OwnerDead
	}
	var why string
	switch obstacle := move.Obstacle(); {
	case obstacle == placement.None:
		return nil
	case obstacle == placement.Unregistered:
		return notRegistered(m, to.Name)
	case obstacle == placement.Dead:
		why = "whose lease has ended; start that server, or choose a live one"
	case obstacle == placement.NotActive:
		why = fmt.Sprintf("which is %s; make it active, or choose another server", to.StateInForce())
	case obstacle == placement.NotYetInSync:
		why = "which has no copy that is in sync; move it by handoff, or let that server catch up as a standby first"
	case move.OtherCopy:
		why = "which has no copy, while its owner is dead; give it to a standby that is in sync"
	default:
		why = "which has no copy, while its owner is dead; start the owner again, or accept the loss"
	}
	return api.Errorf(api.Conflict, "%s cannot go to %s, %s", r.Partition, to.Name, why)
}

// checkStandbys judges those that a partition gains, and keeps the copies that it still needs.
func (c *chooser) checkStandbys(r, next *api.Record) *api.Problem {
	had, kept := 0, 0
	for _, name := range r.InSync {
		if name != next.Owner && !c.known[name].Dead() {
			had++
		}
	}
	for _, name := range next.Standbys {
		s := c.known[name]
		if name != r.Owner && !slices.Contains(r.Standbys, name) {
			if refusal := c.mayTake(r, s, true); refusal != nil {
				return refusal
			}
		} else if !s.Dead() && (name == r.Owner || slices.Contains(r.InSync, name)) {
			kept++
		}
	}
	needed := c.target.Standbys
	if next.Owner == r.Owner {
		needed = max(needed, 1)
	}
	if kept < min(had, needed) {
		return api.Errorf(api.Conflict, "%s would lose a standby that is in sync before another has caught up; plan again", r.Partition)
	}
	return nil
}

// judgeRules goes by the net effect. Moves that break a rule only together, as by
// overfilling a server, are let in one by one, so that no more are refused than must be.
func (c *chooser) judgeRules() error {
	broken, err := c.brokenRules()
	if len(broken) == 0 || err != nil {
		return err
	}
	suspect := make(map[string]bool, len(broken))
	for _, b := range broken {
		suspect[b.partition] = true
	}
	suspects := slices.DeleteFunc(slices.Clone(c.slotOf), func(s *slot) bool { return !suspect[s.partition] })
	for _, s := range suspects {
		c.ledger.replace(s.next, s.stored)
	}
	for _, s := range suspects {
		if refusal := c.admit(s.stored, s.next, c.usage, false); refusal != nil {
			refusal.Detail = strings.Replace(refusal.Detail, ruleRemedy, "choose another server, or change the rule", 1) // a rebalance has no force
			c.refused[s.partition] = refusal
		}
	}
	return c.ledger.err
}

// conflicts returns the refusals in the request's order, or nil if there is none.
func (c *chooser) conflicts() (failure *api.Problem) {
	for i, s := range c.slotOf {
		refusal := c.refused[s.partition]
		if refusal == nil {
			continue
		}
		if failure == nil {
			failure = api.Errorf(api.ConditionFailed, "nothing was moved, because %s", refusal.Detail)
			failure.ConflictCount = len(c.refused)
		}
		if len(failure.Conflicts) < api.MaxConflicts {
			failure.Conflicts = append(failure.Conflicts, api.FailedCondition{Index: i, Partition: s.partition, Current: s.stored, Code: refusal.Code, Detail: refusal.Detail})
		}
	}
	if len(c.refused) > 1 {
		failure.Detail += fmt.Sprintf(" (%d partitions in all are in conflict)", len(c.refused))
	}
	return failure
}

// plan returns the answer: what the draft does, without what was done already.
func (c *chooser) plan(moves []api.PlannedMove, standbyChanges []api.StandbyChange) api.Plan {
	plan := api.Plan{Revision: c.revision - 1, Before: maps.Clone(c.op.Survey.Owned), After: map[string]int{}}
	maps.Copy(plan.After, plan.Before)
	slots := make(map[string]*slot, len(c.slotOf))
	for i, s := range c.slotOf {
		slots[s.partition] = s
		eachCopy(s.next, func(name string, _ bool) {
			if !hasCopy(s.stored, name) {
				plan.Copies++
			}
		})
		if i >= len(moves) || s.next.Owner == s.stored.Owner && handoffOf(s.next) == handoffOf(s.stored) {
			continue
		}
		plan.Moves = append(plan.Moves, moves[i])
		if plan.After[moves[i].To]++; moves[i].From != api.Nobody {
			plan.After[string(moves[i].From)]--
		}
	}
	plan.LowerBound = len(plan.Moves)
	later := 0
	for _, change := range standbyChanges {
		if s := slots[change.Partition]; s.next.Handoff != nil && !slices.Equal(s.next.Standbys, change.Standbys) {
			later++
		} else if s.next != s.stored {
			plan.StandbyChanges = append(plan.StandbyChanges, change)
		}
	}
	if later > 0 {
		plan.RoundsLeft, plan.Warnings = 1, []api.Warning{{Code: api.MoreRounds, Message: fmt.Sprintf(
			"a partition keeps its standbys during its handoff, so %d of the standby changes wait; send the same request again once the handoffs have ended", later)}}
	}
	return plan
}
