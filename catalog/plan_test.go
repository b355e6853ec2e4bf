package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/catalog/replica"
	"github.com/partmap/partmap/internal/catalog/testkit"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/partitionmap"
)

func register(t *testing.T, c *Catalog, name string, settings api.ServerSettings) {
	_, _, _, err := c.PutServer(t.Context(), toDefault, name, settings)
	testkit.Check(err)
}

// lopsided gives s1 all six partitions, and s2 none.
func lopsided(t *testing.T, c *Catalog) {
	_, _, _, err := c.PutMap(t.Context(), toDefault, api.MapSettings{Partitions: api.Some(6)})
	testkit.Check(err)
	register(t, c, "s1", api.ServerSettings{Address: api.Some("one:80")})
	answer(c.Rebalance(t.Context(), toDefault, api.RebalanceRequest{}))
	register(t, c, "s2", api.ServerSettings{})
}

func loads(t *testing.T, c *Catalog) (text string) {
	for _, server := range answer(c.Servers(t.Context(), ofDefault)) {
		text += fmt.Sprintf("%s:%d ", server.Name, server.Partitions)
	}
	return text
}

func TestARebalanceAppliesThePreviewedPlanOnce(t *testing.T) {
	onThreeNodes(t, func(t *testing.T, r *rig) {
		lopsided(t, r.A.Catalog)
		preview := answer(r.B.Plan(t.Context(), ofDefault, api.PlanRequest{}))
		equal(t, "after a preview", loads(t, r.C.Catalog), "s1:6 s2:0 ")
		equal(t, "address", answer(r.C.Locate(t.Context(), ofDefault, "key")).Address, "one:80")

		request := api.RebalanceRequest{IfPlan: api.Some(preview.ID)}
		for _, n := range []*rigNode{r.B, r.C} {
			plan := answer(n.Rebalance(t.Context(), keyed("k"), request))
			equal(t, "moves", fmt.Sprint(plan.Moves), fmt.Sprint(preview.Moves))
			equal(t, "after a rebalance", loads(t, n.Catalog), "s1:3 s2:3 ")
		}
		refused(t, failure(r.A.Rebalance(t.Context(), keyed("other"), request)), api.ConditionFailed, "")
	})
}

func TestARefusedRebalanceMovesNothing(t *testing.T) {
	onFakeClock(t, func(t *testing.T, c *Catalog, _ *testkit.LoneNode) {
		lopsided(t, c)
		refused(t, failure(c.Rebalance(t.Context(), toDefault, api.RebalanceRequest{Lock: &api.Fence{Name: "l", Token: 1}})), api.Fenced, "")
		refused(t, failure(c.Rebalance(t.Context(), Write{Map: "absent", Timeout: patience}, api.RebalanceRequest{})), api.MapNotFound, "")
		register(t, c, "s1", api.ServerSettings{State: api.Draining})
		register(t, c, "s2", api.ServerSettings{State: api.Cordoned})
		refused(t, failure(c.Rebalance(t.Context(), toDefault, api.RebalanceRequest{})), api.Conflict, "nothing was moved")
		equal(t, "loads", loads(t, c), "s1:6 s2:0 ")
	})
}

// meddler runs something between the making of each plan and its proposal.
type meddler struct {
	*testkit.LoneNode
	meddle func()
}

func (m meddler) Propose(ctx context.Context, command []byte) ([]byte, error) {
	m.meddle()
	return m.LoneNode.Propose(ctx, command)
}

func TestARebalancePlansAgainIfTheMapMoved(t *testing.T) {
	onFakeClock(t, func(t *testing.T, c *Catalog, node *testkit.LoneNode) {
		lopsided(t, c)
		added := 0
		rebalance := func(moves int) error {
			meddled := New(Config{Store: node.Store, Node: meddler{node, func() {
				if moves--; moves >= 0 {
					added++
					register(t, c, "s3", api.ServerSettings{Address: api.Some(fmt.Sprint(added))})
				}
			}}})
			return failure(meddled.Rebalance(t.Context(), keyed("k"), api.RebalanceRequest{}))
		}
		refused(t, rebalance(planAttempts), api.Overloaded, "changed under every plan")
		equal(t, "loads", loads(t, c), "s1:6 s2:0 s3:0 ")
		testkit.Check(rebalance(planAttempts - 1))
		equal(t, "loads", loads(t, c), "s1:2 s2:2 s3:2 ")
	})
}

func TestAPlanGivesNothingToAServerThatWasRemovedMeanwhile(t *testing.T) {
	// Servers that are only names may own, so it is not enough that the removed one could.
	for name, standbys := range map[string]int{"as an owner": 0, "as a standby": 1} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T, c *Catalog, node *testkit.LoneNode) {
				testkit.Apply(node.Store, partitionmap.Upgrade{To: level.Newest})
				lopsided(t, c)
				testkit.Apply(node.Store, partitionmap.PutMap{Map: api.DefaultMap, Settings: api.MapSettings{Standbys: api.Some(standbys)}})
				if standbys > 0 {
					register(t, c, "s2", api.ServerSettings{Weight: api.Some(0.001)})
				}
				remove := sync.OnceFunc(func() { testkit.Apply(node.Store, partitionmap.DeleteServer{Map: api.DefaultMap, Server: "s2"}) })
				meddled := New(Config{Store: node.Store, Node: meddler{node, remove}})
				plan := answer(meddled.Rebalance(t.Context(), toDefault, api.RebalanceRequest{}))
				equal(t, "changes", fmt.Sprint(plan.Moves, plan.StandbyChanges), "[] []")
			})
		})
	}
}

func TestFewPlansAreMadeAtOnce(t *testing.T) {
	onThreeNodes(t, func(t *testing.T, r *rig) {
		lopsided(t, r.A.Catalog)
		for range maxPlans {
			testkit.Check(r.A.startPlanning(t.Context(), ofDefault))
		}
		refused(t, failure(r.A.Plan(t.Context(), ofDefault, api.PlanRequest{})), api.Overloaded, "2 plans")
		time.AfterFunc(time.Second, r.A.stopPlanning)
		answer(r.A.Plan(t.Context(), ofDefault, api.PlanRequest{}))
	})
}

func TestAPlanStopsReadingWhenItsCallerLeaves(t *testing.T) {
	onThreeNodes(t, func(t *testing.T, r *rig) {
		lopsided(t, r.A.Catalog)
		ctx, leave := context.WithCancel(t.Context())
		_, err := r.A.readWholeMap(ctx, ofDefault, func(m *partitionmap.MapView) error {
			leave()
			synctest.Wait()
			_, err := plan(m, nil, api.PlanRequest{})
			return err
		})
		refused(t, err, api.Overloaded, "the request ended")
		equal(t, "turns taken", len(r.A.plans), 0)
	})
}

func TestATargetWatchesItsHandoffsAndAllServers(t *testing.T) {
	onFakeClock(t, func(t *testing.T, c *Catalog, node *testkit.LoneNode) {
		lopsided(t, c)
		stream := Stream{Map: api.DefaultMap, Filter: WatchFilter{Owner: "s2"}}
		next := func(into any) {
			view := testkit.Value(node.Store.View())
			defer replica.CloseView(view)
			testkit.Check(stream.Next(view, func(event Event) error { return json.Unmarshal(slices.Concat(slices.Collect(event.Data)...), into) }))
		}
		plan := answer(c.Rebalance(t.Context(), toDefault, api.RebalanceRequest{Handoff: true}))
		equal(t, "moves left to plan", len(answer(c.Plan(t.Context(), ofDefault, api.PlanRequest{})).Moves), 0)
		var page api.SnapshotEvent
		next(&page)
		equal(t, "servers and partitions", fmt.Sprint(len(page.Servers), len(page.Partitions)), "2 3")

		var cancelled, registered api.ChangeEvent
		testkit.Apply(node.Store, partitionmap.CancelHandoff{Map: api.DefaultMap, Partition: plan.Moves[0].Partition})
		next(&cancelled)
		equal(t, "changes", len(cancelled.Changes), 1)
		register(t, c, "s3", api.ServerSettings{})
		next(&registered)
		equal(t, "servers", len(registered.Servers), 1)
	})
}

func TestWritesOfMetaNoLongerStarveARebalance(t *testing.T) {
	onFakeClock(t, func(t *testing.T, c *Catalog, node *testkit.LoneNode) {
		testkit.Apply(node.Store, partitionmap.Upgrade{To: level.Newest})
		lopsided(t, c)
		seen, writes := answer(c.Plan(t.Context(), ofDefault, api.PlanRequest{})), 0
		meddled := New(Config{Store: node.Store, Node: meddler{node, func() {
			writes++
			meta := api.Update{Meta: api.Some(map[string]string{"n": fmt.Sprint(writes)})}
			answer(c.Change(t.Context(), toDefault, api.Change{Partition: seen.Moves[0].Partition, Update: meta}, ""))
		}}})
		answer(meddled.Rebalance(t.Context(), toDefault, api.RebalanceRequest{IfPlan: api.Some(seen.ID)}))
		equal(t, "loads", loads(t, c), "s1:3 s2:3 ")
		equal(t, "attempts", writes, 1)
	})
}

func TestADrainTakesOnlyFromItsServerAtEitherLevel(t *testing.T) {
	for _, inForce := range []level.Level{level.First, level.Newest} {
		onFakeClock(t, func(t *testing.T, c *Catalog, node *testkit.LoneNode) {
			testkit.Apply(node.Store, partitionmap.Upgrade{To: inForce})
			for i, owner := range []string{"s1", "s2", "s2", "s2", "s2", "s3"} {
				answer(c.Change(t.Context(), toDefault, api.Move(api.SlotName(i), owner), ""))
			}
			drain := func(server string) error {
				return failure(c.DrainServer(t.Context(), keyed(server), server, api.RebalanceRequest{}))
			}
			refused(t, drain("s9"), api.NotFound, "no server s9")
			testkit.Check(errors.Join(drain("s1"), drain("s1")))
			equal(t, "loads", loads(t, c), "s1:0 s2:4 s3:2 ")
			testkit.Check(drain("s2"))
			refused(t, drain("s3"), api.Conflict, "nowhere to go")
			var states []api.ServerState
			for _, s := range answer(c.Servers(t.Context(), ofDefault)) {
				states = append(states, s.State)
			}
			equal(t, "states", fmt.Sprint(states), "[draining draining active]")
		})
	}
}

func TestAHandoffOnlyMapIsRebalancedByHandoffsUnasked(t *testing.T) {
	onFakeClock(t, func(t *testing.T, c *Catalog, node *testkit.LoneNode) {
		testkit.Apply(node.Store, partitionmap.Upgrade{To: level.Newest})
		lopsided(t, c)
		testkit.Apply(node.Store, partitionmap.PutMap{Map: api.DefaultMap, Settings: api.MapSettings{HandoffOnly: api.Some(true)}})
		answer(c.GrantLease(t.Context(), toDefault, "s1", api.LeaseRequest{}))
		moved := answer(c.Rebalance(t.Context(), toDefault, api.RebalanceRequest{HandoffTimeout: api.Duration(time.Hour)})).Moves[0]
		equal(t, "loads", loads(t, c), "s1:6 s2:0 ")
		equal(t, "target", answer(c.Get(t.Context(), ofDefault, moved.Partition)).Handoff.To, "s2")
		equal(t, "timeout", node.Store.Handoffs()[0].Timeout, time.Hour)
	})
}
