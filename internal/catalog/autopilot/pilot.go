// Package autopilot places and balances the maps that ask for it. A [Pilot]
// decides, from the map, its load and the time alone, so that the simulator and
// the lab can run it. [Run] is the leader's loop around one for each map.
//
// Nothing that a pilot remembers is needed for safety, or for the budget. The
// state machine keeps those, and judges every order again: see [partitionmap.Steer].
package autopilot

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/catalog/planning"
	"github.com/partmap/partmap/internal/placement"
	"github.com/partmap/partmap/partitionmap"
)

const (
	// restPerPartition is how long a plan is kept at least. It is a few times what
	// making one costs, so that planning a large map leaves the leader time to lead.
	restPerPartition = 20 * time.Microsecond
	// retryAfter is how soon orders that changed nothing are planned again.
	retryAfter = time.Second
	// emptiedRest is how long a partition rests once it is off a server that was leaving.
	emptiedRest = time.Minute
	// looksPerWindow is how often a map that stands still is planned again because its load moves.
	looksPerWindow = 6
)

// Pilot steers one map. Its zero value is ready, for one caller at a time.
type Pilot struct {
	course *course
	// helm and chartedAt are as of that course.
	helm      partitionmap.Helm
	chartedAt time.Duration
	// unevenSince is when plans began to have moves for evenness, without a break.
	unevenSince time.Duration
	// eagerUntil is for how long a change of the fleet, and not noise, explains such moves.
	eagerUntil time.Duration
	// emptied is when it last moved each partition off a server that was leaving. Those rest too, since that may soon be back.
	emptied map[partitionmap.Charge]time.Duration
	// oldestEmptied is no later than any of those times.
	oldestEmptied time.Duration
}

// Step returns the orders to propose now, if any, and the map's status.
func (p *Pilot) Step(now time.Duration, m *partitionmap.MapView, loads planning.Loads) (partitionmap.Steer, api.Autopilot, error) {
	helm, err := m.Helm()
	steer, status := partitionmap.Steer{Map: helm.Map.Name}, api.Autopilot{State: api.AutopilotOff, InFlight: helm.InFlight, BudgetLeft: helm.BudgetLeft}
	switch {
	case err != nil || !helm.Map.Autopilot:
		return steer, status, err
	case helm.Map.FailoverPaused:
		*p = Pilot{}
		return steer, withReasons(status, false, []api.AutopilotReason{failoverPaused()}), nil
	case p.outdated(now, helm):
		if err := p.chart(now, m, helm, loads); err != nil {
			return steer, status, err
		}
	}
	window := time.Duration(helm.Map.LoadWindow)
	confirmed := helm.Map.Balance != api.ByLoad || now < p.eagerUntil || now-p.unevenSince >= window/2
	next := p.course.next(helm, confirmed)
	steer.Orders, steer.Reason = next.orders, p.course.explain(next)
	if next.reshaping != nil {
		// What is left of an imbalance after a split needs no confirming again.
		steer.Reshape, p.eagerUntil = &next.reshaping.ReshapeOrder, now+window
	}
	for _, move := range next.moves.urgent {
		p.emptied[partitionmap.Charge{Partition: move.Partition, To: move.To}] = now
	}
	status.MovesLeft = len(p.course.urgent) + len(p.course.placing) + len(p.course.evening) + len(p.course.joining)
	return steer, withReasons(status, steer.Size() > 0, slices.Concat(p.course.reasons, next.heldBy)), nil
}

// Status returns what a pilot that took over now would say.
func Status(m *partitionmap.MapView, loads planning.Loads) (api.Autopilot, error) {
	var p Pilot
	steer, status, err := p.Step(0, m, loads)
	// Nobody gives these orders, so they have yet to start.
	for _, order := range steer.Orders {
		if order.To != "" {
			status.MovesLeft++
		}
	}
	return status, err
}

// outdated reports whether it is time for a new plan.
func (p *Pilot) outdated(now time.Duration, helm partitionmap.Helm) bool {
	age, rest := now-p.chartedAt, time.Duration(helm.Map.Count)*restPerPartition
	switch {
	case p.course == nil:
		return true
	case age < rest:
		return false
	case !reflect.DeepEqual(helm, p.helm), p.course.begun && age >= retryAfter, p.restHasEnded(now):
		return true
	default:
		return helm.Map.Balance == api.ByLoad && age >= max(time.Duration(helm.Map.LoadWindow)/looksPerWindow, 4*rest)
	}
}

// restHasEnded reports whether a partition may move that the course had to leave where it was.
// Only the pilot remembers these rests, so the map shows no change when one ends.
func (p *Pilot) restHasEnded(now time.Duration) bool {
	return len(p.emptied) > 0 && now-p.oldestEmptied > emptiedRest
}

func (p *Pilot) chart(now time.Duration, m *partitionmap.MapView, helm partitionmap.Helm, loads planning.Loads) error {
	last := p.course
	// A plan by load goes well below the tolerance. One that has been begun is
	// followed that far too, or the map would rest where any noise tips it over.
	resumes := last != nil && last.evened && len(last.evening) > 0
	resting, oldest := map[partitionmap.Charge]time.Duration{}, now
	for charge, at := range p.emptied {
		if now-at <= emptiedRest {
			resting[charge], oldest = at, min(oldest, at)
		}
	}
	next, err := chart(m, helm, loads.Of(m), resumes, slices.Collect(maps.Keys(resting)))
	if err != nil {
		return err // the pilot is as it was, so its next step tries again
	}
	p.emptied, p.oldestEmptied = resting, oldest
	if last == nil || !last.isUneven() {
		p.unevenSince = now
	}
	if last != nil && !slices.EqualFunc(helm.Servers, p.helm.Servers, sameShare) {
		p.eagerUntil = now + time.Duration(helm.Map.LoadWindow)
	}
	p.course, p.helm, p.chartedAt = next, helm, now
	return nil
}

func sameShare(x, y placement.Standing) bool {
	return x.Name == y.Name && x.Weight == y.Weight && x.StateInForce() == y.StateInForce() && x.BackedOff == y.BackedOff && holdsShare(x) == holdsShare(y)
}

// holdsShare reports whether a server has a lease, or is expected back with one.
func holdsShare(s placement.Standing) bool { return s.InGrace || s.Live != nil && *s.Live }
