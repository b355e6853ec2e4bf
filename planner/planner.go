// Package planner decides what to move: servers and partitions in, a plan out.
// It knows no clock, storage or randomness, so one state gives one plan on
// every platform. Calls may run concurrently, and leave their input as it is.
// The package is not promised to other Go programs.
//
// A plan is made in steps: each server's share (shares.go), the moves that can
// promote an in-sync standby (promotions.go), the other moves and the order of
// all (moves.go), and then the standbys (standbys.go).
package planner

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/partmap/partmap/api"
)

// idBytes is how much of the hash a plan's id keeps.
const idBytes = 16

// State is one map at one revision. Its servers and partitions may come in any order.
type State struct {
	Revision api.Revision
	// Standbys is how many each partition should have. With 0, users place
	// their own, and a plan only takes them off draining servers.
	Standbys int
	// Servers need only hold the registered ones.
	Servers    []api.ServerRecord
	Partitions []Partition
}

// Partition is as much of a record as a plan depends on.
type Partition struct {
	Name string
	// Owner is "" for nobody.
	Owner string
	// HandoffTo is the target of a running handoff, or "". The partition counts
	// as the target's, and the plan leaves it alone.
	HandoffTo string
	// InSync is a subset of Standbys.
	Standbys, InSync []string
}

// Plan returns the fewest moves that give each eligible server its share, and
// the standby changes that go with them. The request has passed its Check. The
// only error is a problem for removing a server that the map does not know.
func Plan(state State, request api.PlanRequest) (api.Plan, error) {
	f, err := newFleet(state, request)
	if err != nil {
		return api.Plan{}, err
	}
	plan := api.Plan{Revision: state.Revision, Moves: []api.PlannedMove{}, StandbyChanges: []api.StandbyChange{}}
	plan.Before = f.counts()
	var left shortfall
	if len(f.eligible) > 0 {
		moves := f.moves()
		plan.LowerBound = len(moves)
		limit := api.MaxMoves
		if request.MaxMoves.Set {
			limit = request.MaxMoves.Value
		}
		moves = moves[:min(len(moves), limit)]
		plan.Moves = f.apply(moves)
		left.moves = plan.LowerBound - len(moves)
		plan.StandbyChanges = f.placeStandbys(state.Standbys, api.MaxMoves-len(moves), &left)
	}
	plan.After = f.counts()
	plan.Warnings = f.warnings(left)
	plan.ID = id(plan)
	return plan, nil
}

// id hashes a line for each change. Names hold no spaces, so lines are unambiguous.
func id(plan api.Plan) string {
	hash := sha256.New()
	var line []byte
	write := func(kind, partition string, servers ...string) {
		line = append(append(line[:0], kind...), partition...)
		for _, name := range servers {
			line = append(append(line, ' '), name...)
		}
		line = append(line, '\n')
		hash.Write(line)
	}
	for _, m := range plan.Moves {
		write("move ", m.Partition, string(m.From), m.To)
	}
	for _, c := range plan.StandbyChanges {
		write("standbys ", c.Partition, c.Standbys...)
	}
	return hex.EncodeToString(hash.Sum(nil)[:idBytes])
}
