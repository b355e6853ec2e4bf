package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

var (
	faultsFor  = flag.Duration("faults.for", 0, "how long the fault test goes on (default 25s, or 3s with -short)")
	faultsSeed = flag.Uint64("faults.seed", 0, "chooses the faults (default random)")
)

// A fault strikes some nodes, and returns what mends it.
type fault struct {
	name   string
	strike func(c, victims cluster) (mend func())
}

var faults = []fault{
	{"kill", func(_, victims cluster) func() {
		victims.kill()
		return victims.start
	}},
	{"pause", func(_, victims cluster) func() {
		for _, n := range victims {
			n.pause()
		}
		return func() {
			for _, n := range victims {
				n.resume()
			}
		}
	}},
	{"cut off", func(c, victims cluster) func() {
		c.split(cut, victims...)
		return c.heal
	}},
	{"stall the links of", func(c, victims cluster) func() {
		c.split(stalled, victims...)
		return c.heal
	}},
	{"deafen", func(c, victims cluster) func() {
		for _, n := range victims {
			for _, sender := range c {
				n.proxy.set(sender.name, stalled)
			}
		}
		return c.heal
	}},
	{"stop", func(_, victims cluster) func() {
		for _, n := range victims {
			n.terminate()
		}
		return victims.start
	}},
	{"kill all, not just", func(c, _ cluster) func() {
		c.kill()
		return c.start
	}},
}

func TestHistoryIsLinearizableThroughFaults(t *testing.T) {
	t.Parallel()
	// Nodes redial ten times in each timeout, which a proxy under the race detector must keep up with.
	electionTimeout := sized(500*time.Millisecond, time.Second)
	duration := cmp.Or(*faultsFor, sized(25*time.Second, 3*time.Second))
	seed := cmp.Or(*faultsSeed, rand.Uint64())
	t.Logf("scripts/faults.sh %v %d", duration, seed)
	random := rand.New(rand.NewPCG(seed, 0))
	c := startCluster(t, 5, proxied, "--election-timeout", electionTimeout.String(), "--snapshot-every", "100")
	// One watch hops from node to node, and one stays through whatever its node goes through.
	watches := []*mirror{startMirror(c, electionTimeout), startMirror(c[:1], patience)}

	// Each round has its own partitions, so that checking takes no more than linear time.
	for round, end := 0, time.Now().Add(duration); time.Now().Before(end) && !t.Failed(); round++ {
		history := startHistory(c, fmt.Sprintf("round%d-p", round))
		for _, i := range random.Perm(len(faults)) {
			history.awaitProgress()
			if time.Now().After(end) {
				break
			}
			victims := chooseVictims(c, random)
			t.Logf("%s %v", faults[i].name, victims)
			mend := faults[i].strike(c, victims)
			time.Sleep(time.Duration((0.5 + 3*random.Float64()) * float64(electionTimeout))) // how long the fault lasts
			mend()
		}
		history.awaitProgress()
		history.check()
	}
	list := c.converged()
	for _, watch := range watches {
		watch.wantSameAs(list, 1)
	}
}

// chooseVictims picks up to a majority of the nodes, and the leader more often than not.
func chooseVictims(c cluster, random *rand.Rand) cluster {
	leader, followers := c.roles()
	random.Shuffle(len(followers), func(i, j int) { followers[i], followers[j] = followers[j], followers[i] })
	victims := followers[:[]int{1, 1, 2, 2, 3}[random.IntN(5)]]
	if random.IntN(4) > 0 {
		victims[0] = leader
	}
	return victims
}
