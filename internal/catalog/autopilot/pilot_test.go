package autopilot_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/catalog/autopilot"
	"github.com/partmap/partmap/internal/load"
	"github.com/partmap/partmap/internal/testbed"
	"github.com/partmap/partmap/partitionmap"
)

const reportEvery = 10 * time.Second

// world is a testbed whose servers report the given rates.
type world struct {
	*testbed.Bed
	t    testing.TB
	rate func(partition int) float64
	// each is called after every step.
	each func()
}

func newWorld(t testing.TB, partitions int, change func(*api.MapSettings)) *world {
	settings := api.MapSettings{Partitions: api.Some(partitions), Failover: api.FailoverAny, PolicySettings: api.PolicySettings{Autopilot: api.Some(true)}}
	if change != nil {
		change(&settings)
	}
	bed, err := testbed.New(settings)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := bed.Close(); err != nil {
			t.Error(err)
		}
	})
	return &world{Bed: bed, t: t}
}

func byLoad(s *api.MapSettings) { s.Balance = api.ByLoad }

func withStandbys(s *api.MapSettings) { s.Standbys, s.Failover = api.Some(1), api.FailoverInSync }

func (w *world) run(d time.Duration) {
	for end := w.Now + d; w.Now < end; {
		if w.Step(); w.rate != nil && w.Now%reportEvery == 0 {
			w.Report(w.rate)
		}
		if w.each != nil {
			w.each()
		}
	}
}

// until returns how long it took for something to hold.
func (w *world) until(what string, holds func() bool) time.Duration {
	w.t.Helper()
	began := w.Now
	for !holds() {
		if w.run(testbed.Tick); w.Now-began > 20*time.Minute {
			w.t.Fatalf("%s never came; the servers own %v, and the autopilot is %+v", what, w.counts(), w.Status())
		}
	}
	return w.Now - began
}

func (w *world) settle() {
	w.t.Helper()
	w.until("rest", func() bool { return w.Now%time.Second == 0 && w.Status().State == api.AutopilotSettled })
}

func (w *world) counts() map[string]int {
	counts := map[string]int{}
	for _, r := range w.Records() {
		counts[r.Owner]++
	}
	return counts
}

func (w *world) wantCounts(want string) {
	w.t.Helper()
	if got := fmt.Sprint(w.counts()); got != "map["+want+"]" {
		w.t.Fatalf("the servers own %s, want %s", got, want)
	}
}

func (w *world) wantStatus(state api.AutopilotState, code api.AutopilotCode, names string) {
	w.t.Helper()
	if s := w.Status(); s.State != state || len(s.Reasons) == 0 || s.Reasons[0].Code != code || !strings.Contains(s.Reasons[0].Message, names) {
		w.t.Fatalf("the status is %+v, want %s for %s, naming %q", s, state, code, names)
	}
}

func (w *world) wantMoves(want int) {
	w.t.Helper()
	if w.Moves != want {
		w.t.Fatalf("there were %d moves, want %d", w.Moves, want)
	}
}

func (w *world) leave(server string) {
	w.t.Helper()
	w.Do(partitionmap.Leave{Map: api.DefaultMap, Server: server})
	w.until(server+" being empty", func() bool { return w.counts()[server] == 0 })
	w.Stop(server)
}

// busiest is the highest load of a server, as a multiple of the least that it could be.
func (w *world) busiest(servers int, rates []float64) float64 {
	loads, total := map[string]float64{}, 0.0
	for i, r := range w.Records() {
		loads[r.Owner] += rates[i]
		total += rates[i]
	}
	return slices.Max(slices.Collect(maps.Values(loads))) / max(total/float64(servers), slices.Max(rates))
}

func names(n int) (servers []string) {
	for i := range n {
		servers = append(servers, fmt.Sprint("s", i+1))
	}
	return servers
}

// zipf returns rates in a random order, of which the nth is 1/n^skew of the first.
func zipf(random *rand.Rand, n int, skew float64) []float64 {
	rates := make([]float64, n)
	for i, rank := range random.Perm(n) {
		rates[i] = 1000 / math.Pow(float64(rank+1), skew)
	}
	return rates
}

func noisy(random *rand.Rand, rates []float64) func(int) float64 {
	return func(i int) float64 { return rates[i] * (0.8 + 0.4*random.Float64()) }
}

func TestAFleetThatStartsGetsItsSharesWithNoMove(t *testing.T) {
	w := newWorld(t, 64, nil)
	w.wantStatus(api.AutopilotBlocked, api.PilotNoServers, "")
	for _, server := range names(4) {
		w.Start(server)
		w.run(time.Second)
		w.wantStatus(api.AutopilotWaiting, api.PilotGathering, "")
	}
	w.settle()
	w.wantCounts("s1:16 s2:16 s3:16 s4:16")
	w.wantMoves(0)
}

func TestTheLimitsHoldInAnyMinuteAcrossElections(t *testing.T) {
	w := newWorld(t, 120, func(s *api.MapSettings) { s.MovesPerMinute, s.MaxInFlight = api.Some(25), api.Some(6) })
	w.Start("s1")
	w.settle()
	var starts []time.Duration
	seen, most := map[string]bool{}, 0
	w.each = func() {
		running := 0
		for _, r := range w.Records() {
			if r.Handoff == nil {
				continue
			}
			running++
			if key := fmt.Sprint(r.Partition, r.Handoff.ID); !seen[key] {
				seen[key], starts = true, append(starts, w.Now)
			}
		}
		if most = max(most, running); w.Now%(7*time.Second) == 0 && w.Now < time.Minute {
			w.Elect()
		}
	}
	w.Start("s2", "s3", "s4")
	w.run(30 * time.Second)
	w.wantStatus(api.AutopilotWaiting, api.PilotBudget, "25")
	w.settle()
	w.wantCounts("s1:30 s2:30 s3:30 s4:30")
	w.wantMoves(90)
	for i := 25; i < len(starts); i++ {
		if starts[i]-starts[i-25] < time.Minute {
			t.Fatalf("26 moves started between %v and %v", starts[i-25], starts[i])
		}
	}
	if most != 6 {
		t.Errorf("at most %d handoffs ran at once, want 6", most)
	}
}

// fleets are the kinds of map in which restarts and deploys are tried.
func fleets(t *testing.T, change func(*api.MapSettings), test func(*testing.T, *world)) {
	for name, kind := range map[string]func(*api.MapSettings){"by count": func(*api.MapSettings) {}, "by load": byLoad, "with standbys": withStandbys} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			w := newWorld(t, 64, func(s *api.MapSettings) { kind(s); change(s) })
			w.Prepare, w.rate = time.Second, noisy(random, zipf(random, 64, 0.5))
			w.Start(names(4)...)
			w.run(5 * time.Minute)
			w.settle()
			w.Moves = 0
			test(t, w)
		})
	}
}

func TestARollingRestartWithinGraceMovesNothing(t *testing.T) {
	fleets(t, func(s *api.MapSettings) { s.Grace = api.Some(api.Duration(30 * time.Second)) }, func(t *testing.T, w *world) {
		before := w.Records()
		for _, server := range names(4) {
			w.Stop(server)
			w.run(25 * time.Second)
			w.wantStatus(api.AutopilotWaiting, api.PilotGrace, server)
			w.Start(server)
			w.run(5 * time.Second)
		}
		w.run(2 * time.Minute)
		w.wantMoves(0)
		for i, r := range w.Records() {
			if !slices.Equal(r.Standbys, before[i].Standbys) {
				t.Errorf("the standbys of %s went from %v to %v", r.Partition, before[i].Standbys, r.Standbys)
			}
		}
		w.Stop("s1")
		if took := w.until("failover", func() bool { return w.counts()["s1"] == 0 }); took < 30*time.Second {
			t.Errorf("failover waited only %v", took)
		}
	})
}

func TestPartitionsComeHomeAfterARollingDeploy(t *testing.T) {
	for _, pause := range []time.Duration{0, 15 * time.Second} {
		t.Run(fmt.Sprint("pausing ", pause), func(t *testing.T) {
			fleets(t, func(*api.MapSettings) {}, func(t *testing.T, w *world) {
				before := w.Records()
				for _, server := range names(4) {
					w.leave(server)
					w.run(2 * time.Second)
					w.Start(server)
					w.run(pause)
				}
				w.run(5 * time.Minute)
				w.settle()
				home := 0
				for i, r := range w.Records() {
					if r.Owner == before[i].Owner {
						home++
					}
				}
				if t.Logf("%d of 64 are home, after %d moves", home, w.Moves); home < 58 {
					t.Error("that is under 90%")
				}
			})
		})
	}
}

func TestPartitionsThatRestedAreSharedOutThoughNothingElseChanges(t *testing.T) {
	w := newWorld(t, 12, nil)
	w.Start("s1")
	w.run(2 * time.Minute)
	w.Do(partitionmap.PutServer{Map: api.DefaultMap, Server: "s1", Settings: api.ServerSettings{State: api.Draining}})
	w.Start("s2")
	w.until("the drain", func() bool { return w.counts()["s2"] == 12 })
	w.Start("s3")
	w.run(50 * time.Second)
	w.wantCounts("s2:12")
	w.run(20 * time.Second)
	w.wantCounts("s2:6 s3:6")
}

func TestAFailedReadDoesNotLoseTheEndOfARest(t *testing.T) {
	// By load, so that each plan asks for the load. The window is so long that only a rest's end brings one.
	w := newWorld(t, 2, func(s *api.MapSettings) { s.Balance, s.LoadWindow = api.ByLoad, api.Duration(time.Hour) })
	var pilot autopilot.Pilot
	plans := func(now time.Duration, readFails bool) (planned bool) {
		w.View(func(view *partitionmap.View, m *partitionmap.MapView) error {
			_, _, err := pilot.Step(now, m, func(load.MapID) load.Reading {
				if planned = true; readFails {
					_ = view.Close() // the step's error shows that it closed
				}
				return load.Reading{}
			})
			if failed := err != nil; failed != readFails {
				t.Fatalf("the step at %v gave %v", now, err)
			}
			return nil
		})
		return planned
	}
	w.Start("s1")
	w.run(2 * time.Minute)
	w.Do(partitionmap.PutServer{Map: api.DefaultMap, Server: "s1", Settings: api.ServerSettings{State: api.Draining}})
	w.Start("s2")
	plans(0, false)
	w.until("the drain", func() bool { return w.counts()["s2"] == 2 })
	got := []bool{plans(10*time.Second, false), plans(50*time.Second, false), plans(61*time.Second, true), plans(62*time.Second, false), plans(70*time.Second, false)}
	if want := []bool{true, false, true, true, false}; !slices.Equal(got, want) {
		t.Errorf("the steps planned %v, want %v", got, want)
	}
}

func TestATargetThatNeverGetsReadyHoldsUpNobodyElse(t *testing.T) {
	w := newWorld(t, 60, func(s *api.MapSettings) { s.HandoffTimeout = api.Duration(20 * time.Second) })
	w.Start("s1", "s2")
	w.settle()
	w.NeverReady["s3"] = true
	w.Start("s3")
	w.run(5 * time.Second)
	w.Start("s4")
	w.run(10 * time.Second)
	if got := w.counts()["s4"]; got != 15 {
		t.Errorf("s4 owns %d while the handoffs to s3 hang, want 15", got)
	}
	w.run(15 * time.Second)
	w.wantStatus(api.AutopilotBlocked, api.PilotNotReady, "s3")
	w.leave("s1")
	w.wantCounts("s2:30 s4:30")
	w.NeverReady["s3"] = false
	w.settle()
	w.wantCounts("s2:20 s3:20 s4:20")
}

func TestWhatOnlyAPersonCanMendIsNamed(t *testing.T) {
	w := newWorld(t, 12, func(s *api.MapSettings) { s.Failover = api.FailoverOff })
	w.Start(names(3)...)
	w.settle()
	w.Stop("s3")
	w.run(time.Minute)
	w.wantStatus(api.AutopilotBlocked, api.PilotDeadOwner, "s3")
	w.wantMoves(0)
	w.Start("s3")

	set := func(change api.Change) { w.Do(partitionmap.Write{Map: api.DefaultMap, Change: change}) }
	set(api.Move("p0", "db1"))
	w.run(time.Minute)
	w.wantStatus(api.AutopilotBlocked, api.PilotNoLease, "db1")
	set(api.Move("p0", "s1"))
	set(api.Change{Partition: "p0", Update: api.Update{Pool: api.Some("gold")}})
	w.run(time.Minute)
	w.wantStatus(api.AutopilotBlocked, api.PilotUnplaceable, "p0")
}

func TestItStandsStillWhileFailoverIsPaused(t *testing.T) {
	w := newWorld(t, 20, func(s *api.MapSettings) { s.Grace = api.Some(api.Duration(time.Second)) })
	w.Start(names(5)...)
	w.settle()
	w.Stop("s1")
	w.Stop("s2")
	w.Stop("s3")
	w.Do(partitionmap.Leave{Map: api.DefaultMap, Server: "s4"})
	w.run(time.Minute)
	w.wantStatus(api.AutopilotBlocked, api.PilotFailoverPaused, "")
	w.wantMoves(0)
}

func TestStandbysAreKeptAtStrengthAndNoPartitionLosesItsSecondCopy(t *testing.T) {
	w := newWorld(t, 48, withStandbys)
	w.Prepare = 2 * time.Second
	w.Start(names(3)...)
	atStrength := func() bool {
		return !slices.ContainsFunc(w.Records(), func(r api.Record) bool { return len(r.Standbys) != 1 || len(r.InSync) != 1 })
	}
	w.until("standbys in sync", atStrength)
	w.Start("s4", "s5", "s6")
	last := w.Records()
	w.each = func() {
		for i, r := range w.Records() {
			if r.Owner == last[i].Owner && len(r.InSync) == 0 && len(last[i].InSync) > 0 {
				t.Fatalf("%+v became %+v", last[i], r)
			}
		}
		last = w.Records()
	}
	w.run(5 * time.Second)
	w.settle()
	w.wantCounts("s1:8 s2:8 s3:8 s4:8 s5:8 s6:8")
	w.until("standbys in sync", atStrength)
	w.each = nil
	w.Stop("s1")
	w.run(time.Second)
	w.settle()
	w.until("standbys in sync", atStrength)
	if slices.ContainsFunc(w.Records(), func(r api.Record) bool { return r.Owner == "s1" || r.Standbys[0] == "s1" }) {
		t.Error("a dead server is still counted on")
	}
}

func TestBalancingByLoadWaitsForReportsButPlacingAndEmptyingDoNot(t *testing.T) {
	w := newWorld(t, 30, byLoad)
	w.Start("s1", "s2")
	w.run(10 * time.Second)
	w.Start("s3")
	w.run(2 * time.Minute)
	w.wantCounts("s1:15 s2:15")
	w.wantStatus(api.AutopilotWaiting, api.PilotNoLoad, "1m")
	w.leave("s2")
	w.wantCounts("s1:15 s3:15")
}

func TestOneServerThatReportsNonsenseCannotSpendMoreThanTheBudget(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	w := newWorld(t, 64, func(s *api.MapSettings) { s.Balance, s.MovesPerMinute = api.ByLoad, api.Some(5) })
	w.rate = func(i int) float64 {
		if w.Records()[i].Owner == "s1" {
			return api.MaxLoad * random.Float64()
		}
		return 100
	}
	w.Start(names(4)...)
	w.run(10 * time.Minute)
	if w.Moves == 0 || w.Moves > 50 {
		t.Errorf("there were %d moves in ten minutes, want 1 to 50", w.Moves)
	}
}

// balanced returns a world by load that has come to rest under noise.
func balanced(t testing.TB, seed uint64, partitions, servers int, skew float64) (*world, []float64) {
	random := rand.New(rand.NewPCG(seed, 0))
	w, rates := newWorld(t, partitions, byLoad), zipf(random, partitions, skew)
	w.Prepare, w.rate = time.Second, noisy(random, rates)
	w.Start(names(servers)...)
	w.run(10 * time.Minute)
	w.Moves = 0
	return w, rates
}

// heat gives one server's partitions a sudden load, and returns how long it is until the busiest is back near its floor.
func (w *world) heat(servers int, rates []float64) time.Duration {
	for i, r := range w.Records() {
		if r.Owner == "s1" {
			rates[i] *= 2
		}
	}
	return w.until("relief", func() bool { return w.busiest(servers, rates) <= 1.1+0.05 })
}

func TestNoiseMovesNothingAndAHotSpotIsRelieved(t *testing.T) {
	for seed := range uint64(3) {
		w, rates := balanced(t, seed, 128, 8, 0.6)
		if got := w.busiest(8, rates); got > 1.1 {
			t.Errorf("the busiest server has %.2f times its floor", got)
		}
		w.run(30 * time.Minute)
		w.wantMoves(0)
		if took := w.heat(8, rates); took > 2*api.DefaultLoadWindow+5*time.Second {
			t.Errorf("the hot spot lasted for %v", took)
		}
	}
}

func BenchmarkADayOfNoiseAndAHotSpot(b *testing.B) {
	for _, skew := range []float64{0.6, 1} {
		b.Run(fmt.Sprint("zipf=", skew), func(b *testing.B) {
			for b.Loop() {
				w, rates := balanced(b, 1, 256, 8, skew)
				b.ReportMetric(w.busiest(8, rates), "busiest/floor")
				w.run(24 * time.Hour)
				b.ReportMetric(float64(w.Moves), "moves/day")
				b.ReportMetric(w.heat(8, rates).Minutes(), "windows-to-relief")
			}
		})
	}
}
