package lab

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/partmap/partmap/sim"
)

// The lab's round trip is longer than a survivor's turn, as it is between regions.
func TestSurvivorsOfAKillRarelySplitTheVote(t *testing.T) {
	const runs = 300
	l := &lab{seeds: rand.New(rand.NewPCG(1, 0))}
	splits, worstGap := 0, 0
	for range runs {
		failover := l.failover((*sim.Node).Kill)
		if failover.Term > failover.OldTerm+1 {
			splits++
		}
		worstGap = max(worstGap, failover.GapTicks)
	}
	if l.err != nil || splits > runs/50 || worstGap > timeout/2 {
		t.Errorf("%d of %d elections split, and the worst took %d ticks (error: %v)", splits, runs, worstGap, l.err)
	}
}

func TestExperimentsShowWhatRaftPromises(t *testing.T) {
	if testing.Short() {
		t.Skip("one goroutine, and slow under the race detector")
	}
	report, err := Run(1)
	if err != nil {
		t.Fatal(err)
	}
	t.Log(report)
	for _, failover := range []Failover{report.Failover, report.Killed} {
		if failover.Winner == failover.OldLeader || failover.Term <= failover.OldTerm || failover.Votes < 3 || failover.Votes > 4 {
			t.Errorf("impossible failover: %+v", failover)
		}
	}
	if report.GapTicks < timeout-heartbeat || report.Killed.GapTicks > timeout/2 {
		t.Errorf("gaps of %d after silence and %d after a kill; want a timeout, and far less", report.GapTicks, report.Killed.GapTicks)
	}
	if fixed, random := report.Fixed.SplitRate, report.Randomized.SplitRate; fixed < 0.2 || random > fixed/10 {
		t.Errorf("split rates of %v with near-fixed timeouts and %v with random ones", fixed, random)
	}
	if want := []int{200, 200, 200, 0, 0, 0}; !reflect.DeepEqual(report.ElectedByDown, want) {
		t.Errorf("elected by nodes down: %v, want %v", report.ElectedByDown, want)
	}
	if want := map[int]int{3: 1, 4: 1, 5: 2, 6: 2, 7: 3}; !reflect.DeepEqual(report.Tolerates, want) {
		t.Errorf("tolerates %v, want %v", report.Tolerates, want)
	}
	if text := report.String(); !strings.Contains(text, report.Winner+" wins term") {
		t.Errorf("the report does not name the winner:\n%s", text)
	}
	if again, _ := Run(1); !reflect.DeepEqual(again, report) {
		t.Errorf("the same seed gave another report:\n%v", again)
	}
}
