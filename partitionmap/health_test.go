package partitionmap

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/keys"
	"github.com/partmap/partmap/internal/placement"
)

// troublesOf works out who has which trouble from all the records and servers, with no index.
func troublesOf(t *testing.T, m *MapView) map[api.Trouble][]string {
	t.Helper()
	registered, err := m.Registered()
	ok(t, err)
	found, servers := map[api.Trouble][]string{}, map[string]api.ServerRecord{}
	note := func(trouble api.Trouble, name string, has bool) {
		if has {
			found[trouble] = append(found[trouble], name)
		}
	}
	for _, s := range registered {
		servers[s.Name] = s
		note(api.TroubleDeadServers, s.Name, s.Dead())
	}
	holders := func(r api.Record) []string { return without(append([]string{r.Owner}, r.Standbys...), "") }
	records, info := list(t, m, Filter{}), m.Info()
	var sizes placement.Sizes
	for _, r := range records {
		sizes.Add(r.Size, 1)
	}
	fill, inGroup := map[string]int64{}, map[[2]string]int{}
	for _, r := range records {
		inGroup[[2]string{r.Owner, r.Apart}]++
		for _, name := range holders(r) {
			fill[name] += sizes.Of(r.Size)
		}
	}
	for _, r := range records {
		useful := slices.DeleteFunc(slices.Clone(r.Standbys), func(name string) bool {
			return servers[name].Dead() || info.Failover == api.FailoverInSync && !slices.Contains(r.InSync, name)
		})
		note(api.TroubleUnowned, r.Partition, r.Owner == "")
		note(api.TroubleDeadOwner, r.Partition, servers[r.Owner].Dead())
		note(api.TroubleShortOfCopies, r.Partition, r.Owner != "" && len(useful) < info.Standbys)
		note(api.TroubleHandoffs, r.Partition, r.Handoff != nil)
		note(api.TroubleRulesBroken, r.Partition, r.Owner != "" && r.Apart != "" && inGroup[[2]string{r.Owner, r.Apart}] > 1 ||
			slices.ContainsFunc(holders(r), func(name string) bool {
				s := servers[name]
				return s.Pool != r.Pool || len(r.Zones) > 0 && !slices.Contains(r.Zones, s.Zone) || s.Capacity > 0 && fill[name] > s.Capacity
			}))
	}
	return found
}

func namesOf(t *testing.T, m *MapView, filter Filter) (names []string) {
	t.Helper()
	for _, r := range list(t, m, filter) {
		names = append(names, r.Partition)
	}
	return names
}

// checkHealth compares the figures and their lists with [troublesOf], and the marks with their counts.
func checkHealth(t *testing.T, m *MapView) {
	t.Helper()
	want := troublesOf(t, m)
	h, err := m.Health(time.Time{})
	ok(t, err)
	equal(t, h.DeadServers, api.TallyOf(want[api.TroubleDeadServers]))
	equal(t, h.Handoffs.Count, len(want[api.TroubleHandoffs]))
	equal(t, namesOf(t, m, Filter{Trouble: api.TroubleHandoffs}), want[api.TroubleHandoffs])
	for trouble, got := range map[api.Trouble]api.Tally{
		api.TroubleUnowned: h.Unowned, api.TroubleDeadOwner: h.DeadOwner, api.TroubleShortOfCopies: h.ShortOfCopies, api.TroubleRulesBroken: h.RulesBroken,
	} {
		names := want[trouble]
		equal(t, []any{trouble, got, namesOf(t, m, Filter{Trouble: trouble})}, []any{trouble, api.TallyOf(names), names})
		if len(names) > 1 {
			equal(t, namesOf(t, m, Filter{Trouble: trouble, After: names[0], Limit: 1}), names[1:2])
		}
	}
	for kind, count := range map[byte]int{keys.Short: m.state.inspection.short, keys.Misplaced: m.state.inspection.misplaced} {
		ok(t, m.view.scan(m.state.id.Inspected(nil, kind), func([]byte, *codec.Coder) { count-- }))
		equal(t, count, 0)
	}
	if i := m.state.inspection; i.underWay {
		g := m.view.globals
		equal(t, g.inspecting && api.CompareNames(g.inspectFrom, m.state.Name) <= 0, true)
	}
}

func TestHealthFollowsEveryChangeOfRecordsServersAndSettings(t *testing.T) {
	met := map[string]bool{}
	forSeeds(t, 16, func(t *testing.T, d dice) {
		n, upgradeAt := newNode(t), d.IntN(2)*d.IntN(100)
		for i := range 400 {
			if i == upgradeAt {
				n.do(Upgrade{To: level.Newest})
				n.do(SetPieceSize{Records: 2})
			}
			n.do(d.troubling(n))
			for n.Publishing() {
				n.do([]Operation{Advance{}, Inspect{}}[d.IntN(2)])
			}
			m := n.view(api.DefaultMap)
			checkHealth(t, m)
			for trouble := range troublesOf(t, m) {
				met[fmt.Sprint(trouble, m.state.inspection.underWay)] = true
			}
			ok(t, m.view.Close())
		}
	})
	equal(t, len(met), 2*6) // each trouble, with marks and without
}

// troubling returns an operation that is likely to change the default map's health.
func (d dice) troubling(n node) Operation {
	partition, server := d.pick(somePartitions[:5]), d.pick(someServers)
	switch roll := d.IntN(20); {
	case roll < 2:
		return PutMap{Map: api.DefaultMap, Settings: []api.MapSettings{{Standbys: api.Some(d.IntN(3))}, {Failover: api.FailoverInSync}, {Failover: api.FailoverOff}}[d.IntN(3)]}
	case roll < 7:
		return Inspect{}
	case roll < 10:
		op := d.ruling(api.DefaultMap, partition, server)
		if write, is := op.(Write); is {
			write.Change.Force = true
			return write
		}
		return op
	case roll < 12:
		return Write{Map: api.DefaultMap, Change: api.Change{Partition: partition, Update: api.Update{Owner: api.Some(api.Owner(d.pick([]string{"", server, server})))}, Guards: api.Guards{Force: n.Level() > level.First}}}
	case roll < 13:
		return Write{Map: api.DefaultMap, Change: api.Change{Partition: partition, Delete: true}}
	case roll < 15:
		return Write{Map: api.DefaultMap, Change: api.Change{Partition: partition, Update: api.Update{Standbys: api.Some([]string{server})}}}
	default:
		return d.placement(n)
	}
}

// The cost of health is in the records that it reads, and a record that it reads is one that it can fail on.
func TestHealthReadsNoHealthyRecord(t *testing.T) {
	n := newNode(t)
	n.do(Upgrade{To: level.Newest})
	for i := range 40 {
		change := replicated(fmt.Sprint("p", i), "s1", "s2").Change
		change.Apart = api.Some(fmt.Sprint("g", i))
		n.do(Write{Map: api.DefaultMap, Change: change})
	}
	n.do(PutServer{Map: api.DefaultMap, Server: "s2", Settings: api.ServerSettings{Capacity: api.Some(new(int64(100)))}})
	n.do(PutMap{Map: api.DefaultMap, Settings: api.MapSettings{Standbys: api.Some(1)}})
	for n.Cleanup(DefaultHistory) != nil {
		n.do(n.Cleanup(DefaultHistory))
	}
	troubled := api.Move("p99", "s1")
	troubled.Apart, troubled.Force = api.Some("g39"), true
	n.do(Write{Map: api.DefaultMap, Change: troubled})

	n.records.Clear()
	for i := range 39 {
		ok(t, n.db.Set(keys.MapID(0).Record(nil, fmt.Sprint("p", i)), []byte("\xff"), pebble.NoSync))
	}
	h, err := n.view(api.DefaultMap).Health(time.Time{})
	ok(t, err)
	equal(t, []api.Tally{h.ShortOfCopies, h.RulesBroken}, []api.Tally{api.TallyOf([]string{"p99"}), api.TallyOf([]string{"p39", "p99"})})
}

func TestHandoffsAreListedOldestFirstAndAgeUntilTheyAreStuck(t *testing.T) {
	n, start := newNode(t), time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	for i, timeout := range []time.Duration{24 * time.Hour, 10 * time.Minute, time.Hour} {
		partition := fmt.Sprint("p", 3-i)
		n.do(Write{Map: api.DefaultMap, Change: api.Move(partition, "s1")})
		op := StartHandoff{Map: api.DefaultMap, Partition: partition, Request: api.HandoffRequest{To: "s2", Timeout: api.Duration(timeout)}}
		_, err := n.Apply([][]byte{Command{Time: start.Add(time.Duration(i) * time.Minute), Operation: op}.Encode()}, nil)
		ok(t, err)
	}
	m := n.view(api.DefaultMap)
	for age, stuck := range map[time.Duration]int{5 * time.Minute: 0, 6 * time.Minute: 1, 59 * time.Minute: 2, time.Hour: 3} {
		h, err := m.Health(start.Add(age))
		ok(t, err)
		equal(t, h.Handoffs, api.HandoffTally{Tally: api.TallyOf([]string{"p3", "p2", "p1"}), OldestAge: api.Age(age), Stuck: stuck})
	}
	page, err := m.Handoffs(HandoffCursor{2, "p3"}, 1, start.Add(6*time.Minute))
	ok(t, err)
	equal(t, page, []api.RunningHandoff{{Partition: "p2", Owner: "s1", Handoff: api.Handoff{ID: 4, To: "s2", Phase: api.Preparing},
		Age: api.Age(5 * time.Minute), Timeout: api.Duration(10 * time.Minute), Stuck: true}})
}

// BenchmarkHealth compares a large map with a small one. Each has a standby for every partition but its last ten.
func BenchmarkHealth(b *testing.B) {
	var views []*MapView
	for _, size := range []int{1000, 1_000_000} {
		n := newNode(b)
		n.do(Upgrade{To: level.Newest})
		n.do(PutMap{Map: api.DefaultMap, Settings: api.MapSettings{Standbys: api.Some(1)}})
		for from := 0; from < size; from += 1000 {
			changes := make([]api.Change, 1000)
			for i := range changes {
				if changes[i] = api.Move(fmt.Sprint("p", from+i), fmt.Sprint("s", i%100)); from+i < size-10 {
					changes[i].Standbys = api.Some([]string{fmt.Sprint("s", (i+1)%100)})
				}
			}
			n.do(WriteBatch{Map: api.DefaultMap, Batch: api.Batch{Changes: changes}})
		}
		// This indexes the newest revisions, whose bounded cost would otherwise differ by chance.
		n.do(PutMap{Map: "other"})
		n.do(DeleteMap{Map: "other"})
		views = append(views, n.view(api.DefaultMap))
	}
	var took [2]time.Duration
	for b.Loop() {
		for i, m := range views {
			start := time.Now()
			m.view.unindexed = nil // as in a new view
			h, err := m.Health(start)
			took[i] += time.Since(start)
			ok(b, err)
			equal(b, h.ShortOfCopies.Count, 10)
		}
	}
	b.ReportMetric(float64(took[1])/float64(took[0]), "large/small")
	b.ReportMetric(took[1].Seconds()*1000/float64(b.N), "large-ms")
}

// BenchmarkHealthOfCrowdedGroups compares the cost for each crowded group among many with that among few.
func BenchmarkHealthOfCrowdedGroups(b *testing.B) {
	sizes := []int{4000, 64_000}
	var took [2]time.Duration
	var views []*MapView
	for _, groups := range sizes {
		n := upgraded(b)
		for from := 0; from < 2*groups; from += 1000 {
			changes := make([]api.Change, 1000)
			for i := range changes {
				changes[i] = api.Move(fmt.Sprint("p", from+i), "s1")
				changes[i].Apart, changes[i].Force = api.Some(fmt.Sprint("g", (from+i)%groups)), true
			}
			n.must(WriteBatch{Map: api.DefaultMap, Batch: api.Batch{Changes: changes}})
		}
		views = append(views, n.view(api.DefaultMap))
	}
	for b.Loop() {
		for i, m := range views {
			start := time.Now()
			h, err := m.Health(start)
			took[i] += time.Since(start)
			ok(b, err)
			equal(b, h.RulesBroken.Count, 2*sizes[i])
		}
	}
	b.ReportMetric(float64(took[1])/float64(took[0])*float64(sizes[0])/float64(sizes[1]), "each-large/small")
}

func TestHealthAndTheFleetFollowUndosAndLargeWrites(t *testing.T) {
	undone := 0
	forSeeds(t, 4, func(t *testing.T, d dice) {
		n := inPieces(t, 2)
		for range 500 {
			switch roll := d.IntN(10); {
			case roll < 2:
				request := api.UndoRequest{Since: api.Some(n.Revision() - min(n.Revision(), api.Revision(1+d.IntN(4)))), Force: true}
				bulk := n.NewUndo(Undo{Map: inDefault, Request: request, MayChangeSettings: true}, "holder")
				if _, staged := n.stage("", bulk); staged && n.do(bulk.Publish(false)).Problem == nil {
					undone++
				}
			case roll < 3:
				n.submit("", PutMap{Map: inDefault, Settings: api.MapSettings{Failover: api.FailoverAny}})
			case roll < 4:
				n.submit("", d.operation(n.Revision()))
			default:
				n.submit("", d.troubling(n))
			}
			for n.Publishing() {
				n.do([]Operation{Advance{}, Inspect{}}[d.IntN(2)])
			}
			checkBookkeeping(t, n)
		}
	})
	if undone == 0 {
		t.Error("no undo was applied")
	}
}
