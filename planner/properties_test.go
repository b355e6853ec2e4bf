package planner

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/partmap/partmap/api"
)

func owners(state State) map[string]int {
	counts := map[string]int{}
	for _, p := range state.Partitions {
		counts[p.Owner]++
	}
	return counts
}

// balanced reports whether the counts are what a plan for the state promises.
func balanced(state State, counts map[string]int) bool {
	tenths := func(s api.ServerRecord) int { return int(math.Round(s.Weight * 10)) }
	before, pool, total, placed := owners(state), len(state.Partitions), 0, 0
	for _, s := range state.Servers {
		if s.State == api.Cordoned {
			if pool -= before[s.Name]; counts[s.Name] != before[s.Name] {
				return false
			}
		} else if isEligible(s) {
			total, placed = total+tenths(s), placed+counts[s.Name]
		}
	}
	return placed == pool && !slices.ContainsFunc(state.Servers, func(s api.ServerRecord) bool {
		off := counts[s.Name]*total - pool*tenths(s)
		return isEligible(s) && (off <= -total || off >= total)
	})
}

func TestEachServerEndsWithItsShare(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		state := states(size{servers: 8, partitions: 60}).Draw(t, "state")
		plan := whole(t, state)
		before, after := owners(state), owners(applied(t, state, plan))
		if !balanced(state, after) || len(plan.Moves) != plan.LowerBound {
			t.Fatalf("%d moves, with a bound of %d, leave %v", len(plan.Moves), plan.LowerBound, after)
		}
		for _, s := range append(state.Servers, api.ServerRecord{Name: "stranger"}) {
			if plan.Before[s.Name] != before[s.Name] || plan.After[s.Name] != after[s.Name] {
				t.Fatalf("the plan says %v then %v; want %v then %v", plan.Before, plan.After, before, after)
			}
		}
	})
}

func TestNoAssignmentHasFewerMovesOrMorePromotions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		state := states(size{servers: 4, partitions: 6}).Draw(t, "state")
		fewest, most := math.MaxInt, 0
		counts := map[string]int{}
		var try func(rest []Partition, moves, promotions int)
		try = func(rest []Partition, moves, promotions int) {
			if len(rest) == 0 {
				if (moves < fewest || moves == fewest && promotions > most) && balanced(state, counts) {
					fewest, most = moves, promotions
				}
				return
			}
			for _, s := range state.Servers {
				counts[s.Name]++
				switch p := rest[0]; {
				case s.Name == p.Owner:
					try(rest[1:], moves, promotions)
				case isEligible(s) && slices.Contains(p.InSync, s.Name):
					try(rest[1:], moves+1, promotions+1)
				case isEligible(s):
					try(rest[1:], moves+1, promotions)
				}
				counts[s.Name]--
			}
		}
		try(state.Partitions, 0, 0)

		plan, promotions := whole(t, state), 0
		for _, m := range plan.Moves {
			if slices.ContainsFunc(state.Partitions, func(p Partition) bool { return p.Name == m.Partition && slices.Contains(p.InSync, m.To) }) {
				promotions++
			}
		}
		if plan.LowerBound != fewest || len(plan.Moves) != fewest || promotions != most {
			t.Fatalf("bound %d, %d moves, %d promotions; want %d moves, %d promotions", plan.LowerBound, len(plan.Moves), promotions, fewest, most)
		}
	})
}

func TestASecondPlanIsEmpty(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		state := states(size{servers: 30, partitions: 40, handoffs: true}).Draw(t, "state")
		if rapid.IntRange(0, 4).Draw(t, "unregistered") == 4 {
			state.Servers = nil
		}
		second := whole(t, applied(t, state, whole(t, state)))
		if len(second.Moves)+len(second.StandbyChanges)+second.LowerBound > 0 {
			t.Fatalf("the second plan is %+v", second)
		}
	})
}

func TestShortPlansAddUpToTheLowerBound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		state := states(size{servers: 8, partitions: 30, handoffs: true}).Draw(t, "state")
		limit := rapid.IntRange(1, 5).Draw(t, "max_moves")
		for left := whole(t, state).LowerBound; left > 0; left -= limit {
			plan := mustPlan(t, state, api.PlanRequest{MaxMoves: api.Some(limit)})
			if plan.LowerBound != left || len(plan.Moves) != min(left, limit) || warns(plan, api.CutShort) != (left > limit) {
				t.Fatalf("with %d moves left, the plan is %+v", left, plan)
			}
			state = applied(t, state, plan)
		}
		if last := whole(t, state); len(last.Moves) > 0 {
			t.Fatalf("%v remain", last.Moves)
		}
	})
}

func TestThePlanIgnoresTheOrderOfItsInputAndLeavesItAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		state := states(size{servers: 12, partitions: 30, handoffs: true}).Draw(t, "state")
		shuffled := state
		shuffled.Servers = rapid.Permutation(state.Servers).Draw(t, "servers")
		shuffled.Partitions = rapid.Permutation(state.Partitions).Draw(t, "partitions")
		for i, p := range shuffled.Partitions {
			shuffled.Partitions[i].InSync = rapid.Permutation(p.InSync).Draw(t, "in sync")
		}
		before := fmt.Sprint(shuffled)
		if a, b := whole(t, state), whole(t, shuffled); !reflect.DeepEqual(a, b) {
			t.Fatalf("the plans differ:\n%+v\n%+v", a, b)
		}
		if after := fmt.Sprint(shuffled); after != before {
			t.Fatalf("the input became %s", after)
		}
	})
}

func TestAPartitionThatStaysKeepsAnInSyncStandby(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		state := states(size{servers: 30, partitions: 30, handoffs: true}).Draw(t, "state")
		for i, after := range applied(t, state, whole(t, state)).Partitions {
			if before := state.Partitions[i]; after.Owner == before.Owner && len(before.InSync) > 0 && len(after.InSync) == 0 {
				t.Fatalf("%+v became %+v", before, after)
			}
		}
	})
}

func TestCopiesAreSpreadAsFarAsPossible(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		state := states(size{servers: 10, partitions: 30}).Draw(t, "state")
		state.Standbys = rapid.IntRange(1, 4).Draw(t, "standbys")
		servers := map[string]api.ServerRecord{}
		for _, s := range state.Servers {
			if s.Zone == "" {
				s.Zone = "only " + s.Name
			}
			servers[s.Name] = s
		}
		plan := whole(t, state)
		tooFew, shared := false, false
		for i, p := range applied(t, state, plan).Partitions { // applied refuses two copies on one server
			if last := len(p.Standbys) - 1; last >= 0 && slices.Equal(p.InSync, p.Standbys[last:]) {
				if s := servers[p.Standbys[last]]; last == state.Standbys || !isEligible(s) && s.State != api.Cordoned {
					p.Standbys = p.Standbys[:last] // kept only for being in sync
				}
			}
			free, crowd := maps.Clone(servers), map[string]int{}
			for _, name := range append([]string{p.Owner}, p.Standbys...) {
				delete(free, name)
				crowd[servers[name].Zone]++
				shared = shared || crowd[servers[name].Zone] > 1
			}
			maps.DeleteFunc(free, func(_ string, s api.ServerRecord) bool { return !isEligible(s) })
			tooFew = tooFew || len(p.Standbys) < state.Standbys
			if len(p.Standbys) > state.Standbys || len(p.Standbys) < state.Standbys && len(free) > 0 {
				t.Fatalf("%+v has the wrong number of standbys", p)
			}
			for _, name := range p.Standbys {
				s := servers[name]
				if s.State == api.Cordoned && slices.Contains(state.Partitions[i].Standbys, name) {
					continue
				}
				if !isEligible(s) {
					t.Fatalf("%+v has a standby on %+v", p, s)
				}
				for _, other := range free {
					if crowd[other.Zone] < crowd[s.Zone]-1 {
						t.Fatalf("%+v would be spread further with %s for %s", p, other.Name, name)
					}
				}
			}
		}
		if warns(plan, api.TooFewServers) != tooFew || warns(plan, api.SharedZone) != shared {
			t.Fatalf("too few servers: %v, a shared zone: %v; but the warnings are %v", tooFew, shared, plan.Warnings)
		}
	})
}

func TestExtraStandbysGoOnceAllHaveCaughtUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		state := states(size{servers: 10, partitions: 30}).Draw(t, "state")
		state.Standbys = rapid.IntRange(1, 3).Draw(t, "standbys")
		for range 2 {
			state = caughtUp(applied(t, state, whole(t, state)))
		}
		for _, p := range state.Partitions {
			if len(p.Standbys) > state.Standbys {
				t.Fatalf("%+v still has an extra", p)
			}
		}
		if third := whole(t, state); len(third.Moves)+len(third.StandbyChanges) > 0 {
			t.Fatalf("the third plan is %+v", third)
		}
	})
}

func TestNoStandbyHasACheaperPlaceInAsGoodAZone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zones := rapid.IntRange(1, 4).Draw(t, "zones")
		state := unowned(rapid.IntRange(1, 60).Draw(t, "partitions"), rapid.IntRange(2, 10).Draw(t, "servers"), zones, rapid.IntRange(1, 3).Draw(t, "standbys"))
		state = applied(t, state, whole(t, state))
		state.Servers = append(state.Servers, active("new", "z0"))
		servers := map[string]api.ServerRecord{}
		for i := range state.Servers {
			state.Servers[i].Weight = float64(rapid.IntRange(1, 3).Draw(t, "weight"))
			servers[state.Servers[i].Name] = state.Servers[i]
		}
		state = applied(t, state, whole(t, state))
		loads := standbyLoads(state)
		for _, p := range state.Partitions {
			copies := append([]string{p.Owner}, p.Standbys...)
			for _, name := range p.Standbys {
				s, crowd := servers[name], map[string]int{}
				for _, other := range copies {
					crowd[servers[other].Zone]++
				}
				crowd[s.Zone]--
				for _, other := range state.Servers {
					cheaper := float64(2*loads[other.Name]+1)*s.Weight < float64(2*loads[name]-1)*other.Weight
					if cheaper && crowd[other.Zone] <= crowd[s.Zone] && !slices.Contains(copies, other.Name) {
						t.Fatalf("%+v should have %s for %s, with the loads %v", p, other.Name, name, loads)
					}
				}
			}
		}
	})
}
