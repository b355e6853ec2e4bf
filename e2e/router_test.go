package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/client"
)

type routes = map[string]client.Route

// author is a map's only writer, so it knows the map at every revision.
type author struct {
	t      *testing.T
	client *client.Client
	mu     sync.Mutex
	states map[api.Revision]routes
	latest api.Revision
	// amongOthers says that other maps are written too, so that not every revision is the author's.
	amongOthers bool
}

// stateAt is called once the author has stopped.
func (a *author) stateAt(revision api.Revision) (state routes, existed bool) {
	for state, existed = a.states[revision]; !existed && a.amongOthers && revision > 0; state, existed = a.states[revision] {
		revision--
	}
	return state, existed
}

// write moves or deletes several partitions at once, so that half a revision would show.
func (a *author) write(int) {
	var batch api.Batch
	for i, p := range rand.Perm(20)[:4] {
		change := api.Move(api.SlotName(p), fmt.Sprint("s", a.revision()))
		if i == 0 {
			change = api.Change{Partition: change.Partition, Delete: true}
		}
		batch.Changes = append(batch.Changes, change)
	}
	result, err := a.client.Apply(context.Background(), batch)
	if err != nil {
		a.t.Error(err)
		return
	}
	defer time.Sleep(pollInterval) // leaves the processors to the nodes
	a.mu.Lock()
	defer a.mu.Unlock()
	state := maps.Clone(a.states[a.latest])
	for _, c := range batch.Changes {
		if delete(state, c.Partition); !c.Delete {
			state[c.Partition] = client.Route{Partition: c.Partition, Owner: string(c.Owner.Value), Epoch: result.Revision}
		}
	}
	a.states[result.Revision], a.latest = state, result.Revision
}

func (a *author) revision() api.Revision {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.latest
}

func (a *author) await(revisions api.Revision) {
	a.t.Helper()
	goal := a.revision() + revisions
	eventually(a.t, func() error {
		if a.revision() < goal {
			return errors.New("writes do not go on")
		}
		return nil
	})
}

// witness is a router, and every view that it has shown.
type witness struct {
	*client.Router
	views []*client.View
}

func startWitness(t *testing.T, c *client.Client) *witness {
	w := new(witness)
	var err error
	w.Router, err = c.Router(t.Context(), client.OnChange(func(view *client.View, _ []string) { w.views = append(w.views, view) }))
	must(t, err)
	return w
}

// check closes the router, and returns how often it jumped over revisions.
func (w *witness) check(a *author) (jumps int) {
	ctx, cancel := context.WithTimeout(a.t.Context(), patience)
	defer cancel()
	must(a.t, w.WaitFor(ctx, a.revision()))
	w.Close()
	var previous api.Revision
	for _, view := range append(w.views, w.View()) {
		shown := routes{}
		for route := range view.All() {
			shown[route.Partition] = route
		}
		if actual, existed := a.stateAt(view.Revision()); !existed || !maps.Equal(shown, actual) || view.Revision() < previous {
			a.t.Fatalf("after revision %d, a router showed %v at %d, when the map was %v", previous, shown, view.Revision(), actual)
		}
		if previous > 0 && view.Revision() > previous+1 {
			jumps++
		}
		previous = view.Revision()
	}
	return jumps
}

func TestARouterShowsOnlyRealStatesThroughFaults(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, proxied, "--election-timeout", briskElection.String(), "--snapshot-every", "20", "--history-limit", "40")
	a := &author{t: t, client: c.connect(), latest: c.leader().status().Revision}
	a.states = map[api.Revision]routes{a.latest: {}}
	_, followers := c.roles()
	laggard := followers[0]
	roaming, pinned := startWitness(t, c.connect()), startWitness(t, cluster{laggard}.connect())
	stop := repeatedly(t, 1, a.write)
	a.await(5)

	// The pinned router's node misses so much that the log and history both move past it.
	c.split(cut, laggard)
	left := a.revision() + 1
	awaitCut := c.without(laggard).leaveBehind()
	a.await(100)
	awaitCut()
	eventually(t, func() error {
		for _, err := range a.client.History(t.Context(), client.HistoryFilter{Since: left + 1}) {
			if errors.Is(err, client.ErrHistoryTrimmed) {
				return nil
			}
		}
		return errors.New("history is not trimmed")
	})
	eventually(t, func() error {
		if _, ok := pinned.Lookup(pinned.anyPartition()); !ok || pinned.Err() == nil || pinned.SinceConfirmed() < time.Second {
			return errors.New("the cut-off router does not both answer and say that it is behind")
		}
		return nil
	})
	c.heal()
	laggard.awaitLog(snapshotInstalled)

	for _, f := range faults[:sized(4, 1)] { // kill, pause, cut off, stall
		mend := f.strike(c, cluster{c.leader()})
		a.await(20)
		mend()
	}
	stop()

	roaming.check(a)
	if pinned.check(a) == 0 {
		t.Error("the cut-off router never needed a snapshot")
	}
	actual := routes{}
	for _, record := range c.converged().Partitions {
		actual[record.Partition] = client.Route{Partition: record.Partition, Owner: record.Owner, Epoch: record.Epoch}
	}
	if !maps.Equal(actual, a.states[a.revision()]) {
		t.Errorf("the routers ended with %v, and the cluster with %v", a.states[a.revision()], actual)
	}
}

func (w *witness) anyPartition() string {
	for route := range w.View().All() {
		return route.Partition
	}
	return ""
}

func TestARouterOfOneServerHasOnlyItsPart(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, proxied)
	c[0].set("kept", "s1")
	c[0].set("lost", "s1")
	c[0].set("gained", "s2")
	c[0].set("other", "s2")
	router, err := c.connect().Router(t.Context(), client.OnlyOf("s1"))
	must(t, err)
	c[0].set("lost", "s2")
	c[0].set("other", "s3")
	c[0].set("gained", "s1")
	awaitRoute(t, router, "gained", "s1")
	if _, kept := router.Lookup("kept"); !kept || router.View().Len() != 2 {
		t.Errorf("the router has %v", slices.Collect(router.View().All()))
	}
}
