package partitionmap

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
)

func hashedBy(hash api.Hash, partitions int) PutMap {
	return PutMap{Map: inDefault, Settings: api.MapSettings{Hash: hash, Partitions: api.Optional[int]{Value: partitions, Set: partitions > 0}}}
}

func split(partition, at string) Split {
	return Split{Map: inDefault, Partition: partition, Request: api.SplitRequest{At: api.Optional[string]{Value: at, Set: at != "middle"}}}
}

func merge(partition, with string) Merge {
	return Merge{Map: inDefault, Partition: partition, Request: api.MergeRequest{With: with}}
}

func grow(partitions int) Grow {
	return Grow{Map: inDefault, Request: api.GrowRequest{Partitions: partitions}}
}

func grantWithRanges(server string) GrantLease {
	op := grant(server)
	op.Request.Ranges = true
	return op
}

func (n node) locate(key string) *api.Record {
	m := n.view(inDefault)
	r, err := m.Locate(key)
	ok(n.t, err)
	ok(n.t, m.view.Close())
	return r
}

// ranges is a list in key order, in short: "..g g..".
func (n node) ranges(filter Filter) string {
	var spans []string
	for _, r := range list(n.t, n.view(inDefault), filter) {
		spans = append(spans, *r.Start+".."+r.End)
	}
	return strings.Join(spans, " ")
}

// cutAt returns a range map with those bounds, all at s1.
func cutAt(t *testing.T, bounds ...string) node {
	n := upgraded(t)
	n.must(hashedBy(api.Ranges, 0))
	n.must(move(n.locate("").Partition, "s1"))
	for _, at := range bounds {
		n.must(split(n.locate(at).Partition, at))
	}
	return n
}

func TestASplitAndAMergeKeepAllButTheNameAndTheEpoch(t *testing.T) {
	n := cutAt(t)
	parent := n.locate("").Partition
	change := replicated(parent, "s1", "s2", "s3").Change
	change.Size, change.Meta, change.Pin = api.Some(new(int64(7))), api.Some(map[string]string{"k": "v"}), api.Some("s1")
	before := *n.must(write(change)).Change.Record

	result := n.must(split(parent, "m"))
	like := func(n int, start, end string, size int64, parents ...string) api.Record {
		r := before
		r.Partition, r.Epoch, r.Revision, r.Start, r.End, r.Size, r.Parents = rangeName(result.Revision, n), result.Revision, result.Revision, &start, end, &size, parents
		return r
	}
	halves := result.Ranges
	equal(t, halves, []api.Record{like(0, "", "m", 4, parent), like(1, "m", "", 3, parent)})
	equal(t, []*api.Record{n.get(parent), n.locate("lzzz"), n.locate("m")}, []*api.Record{nil, &halves[0], &halves[1]})

	n.must(standingBy(halves[0].Partition, "s1", "s3", "s4"))
	result = n.must(merge(halves[1].Partition, halves[0].Partition))
	before.Standbys, before.InSync = []string{"s3"}, []string{"s3"}
	equal(t, result.Ranges, []api.Record{like(0, "", "", 7, halves[0].Partition, halves[1].Partition)})
	checkBookkeeping(t, n)
}

func TestRangesAreListedByKey(t *testing.T) {
	n := cutAt(t, "m", "g", "t")
	n.must(move(n.locate("h").Partition, "s2"))
	for span, want := range map[api.Span]string{
		{}: "..g g..m m..t t..", {Start: "g", End: "m"}: "g..m", {Start: "f", End: "m\x00"}: "..g g..m m..t", {Start: "zz"}: "t..", {Start: "h", End: "h"}: "",
	} {
		equal(t, n.ranges(Filter{Span: &span}), want)
	}
	equal(t, n.ranges(Filter{Span: &api.Span{}, Owner: api.Some[api.Owner]("s1"), Limit: 2}), "..g m..t")
}

func TestBadReshapingChangesNothing(t *testing.T) {
	n := cutAt(t, "g", "m", "t", "w", "y")
	name := func(key string) string { return n.locate(key).Partition }
	n.must(move(name("m"), "s2"), handOff(name("w"), "s2"), write(api.Change{Partition: name("a"), Update: api.Update{Meta: api.Some(map[string]string{"k": "v"})}}))
	n.must(PutMap{Map: "fixed", Settings: api.MapSettings{Partitions: api.Some(4)}}, PutMap{Map: "redis", Settings: hashedBy(api.RedisCRC16, api.RedisSlots).Settings}, PutMap{Map: "hashes", Settings: hashedBy(api.XXHashRanges, 1).Settings})
	hashes := rangeName(n.Revision(), 0)
	n.finishJobs()
	n.must(PutMap{Map: "moving", Settings: api.MapSettings{Partitions: api.Some(4)}}, StartHandoff{Map: "moving", Partition: "p1", Request: api.HandoffRequest{To: "s1"}})
	growOf := func(name string, partitions int) Grow { return Grow{name, grow(partitions).Request} }
	stale := split(name("g"), "h")
	stale.Conditions.IfOwner = api.Some[api.Owner]("s9")
	before := n.Revision()
	for _, c := range []struct {
		op    Operation
		code  api.Code
		cause string
	}{
		{split(name("g"), "g"), api.Conflict, "at the edge"},
		{split(name("g"), "m"), api.Conflict, "at the edge"},
		{split(name("a"), ""), api.Conflict, "at the edge"},
		{split(name("g"), "z"), api.Conflict, "outside"},
		{split(name("g"), "middle"), api.InvalidRequest, `no "at"`},
		{split(name("g"), "h\xff"), api.InvalidRequest, "UTF-8"},
		{split(name("g"), strings.Repeat("h", api.MaxKeyBytes+1)), api.TooLarge, "limit"},
		{split(name("w"), "x"), api.Conflict, "being handed"},
		{split("r1-0", "h"), api.NotFound, "split or merged"},
		{stale, api.ConditionFailed, "s9"},
		{Split{Map: "fixed", Partition: "p0"}, api.Conflict, "no ranges"},
		{Split{Map: "hashes", Partition: hashes, Request: split("", "user:5").Request}, api.InvalidRequest, "16 hex digits"},
		{Split{Map: "hashes", Partition: hashes, Request: split("", "0000000000000000").Request}, api.Conflict, "at the edge"},
		{merge(name("g"), name("t")), api.Conflict, "not neighbours"},
		{merge(name("a"), name("y")), api.Conflict, "not neighbours"},
		{merge(name("y"), name("y")), api.Conflict, "not neighbours"},
		{merge(name("g"), name("m")), api.Conflict, "hand one over"},
		{merge(name("a"), name("g")), api.Conflict, "meta"},
		{merge(name("t"), name("w")), api.Conflict, "being handed"},
		{move("mine", "s1"), api.Conflict, "only a split"},
		{write(remove(name("g"))), api.Conflict, "cannot be deleted"},
		{write(api.Change{Partition: "r1-0", Update: move("", "s1").Change.Update, Conditions: api.Conditions{IfEpoch: api.Some[api.Revision](1)}}), api.ConditionFailed, "does not"},
		{hashedBy(api.XXHash, 0), api.Conflict, "only while it is empty"},
		{PutMap{Map: "new", Settings: hashedBy(api.Ranges, 8).Settings}, api.InvalidRequest, "starts as one"},
		{policy(api.PolicySettings{MinPartitions: api.Some(9), MaxPartitions: api.Some(8)}), api.InvalidRequest, "min_partitions"},
		{grow(8), api.Conflict, "no fixed set"},
		{growOf("fixed", 2), api.Conflict, "whole factor"},
		{growOf("fixed", 4), api.Conflict, "whole factor"},
		{growOf("fixed", 10), api.Conflict, "whole factor"},
		{growOf("fixed", 4*api.MaxMapPartitions), api.TooLarge, "limit"},
		{growOf("redis", 2*api.RedisSlots), api.Conflict, "Redis"},
		{growOf("moving", 8), api.Conflict, "handoffs"},
	} {
		if p := n.do(c.op).Problem; p == nil || p.Code != c.code || !strings.Contains(p.Detail, c.cause) || n.Revision() != before {
			t.Fatalf("%.200s gave %v, want %s for %q", fmt.Sprintf("%+v", c.op), p, c.code, c.cause)
		}
	}
	_, needs := Command{Operation: hashedBy(api.Ranges, 0)}.EncodeWithLevel()
	equal(t, needs, level.Ranges)
	equal(t, code(newNode(t).do(hashedBy(api.Ranges, 0))), api.InvalidRequest)
}

func TestALeaseThatKnowsNothingOfRangesHoldsThemStill(t *testing.T) {
	for _, unaware := range []string{"s1", "s2"} {
		n := cutAt(t)
		n.must(standingBy(n.locate("").Partition, "s1", "s2"), grant(unaware), grant("s3"))
		op := split(n.locate("").Partition, "m")
		equal(t, code(n.do(op)), api.Conflict)
		op.Request.Force = true
		n.must(op)
		again := merge(n.locate("a").Partition, n.locate("z").Partition)
		equal(t, code(n.do(again)), api.Conflict)
		n.must(EndLease{ID: unaware}, grantWithRanges(unaware), again)
	}
	n := upgraded(t)
	n.must(hashedBy(api.XXHash, 4), grantWithRanges("s1"), grant("s2"))
	equal(t, code(n.do(grow(8))), api.Conflict)
	n.must(EndLease{ID: "s2"}, grow(8))
}

func TestAMapOfHashesStartsEvenAndSplitsInTheMiddle(t *testing.T) {
	for _, pieces := range []int{0, 2} {
		n := inPieces(t, pieces)
		info := n.must(hashedBy(api.XXHashRanges, 3)).Map
		n.finishJobs()
		equal(t, []int{info.Partitions, info.Count, info.MinPartitions}, []int{0, 3, 3})
		n.must(split(rangeName(info.Revision, 2), "middle"), hashedBy(api.XXHashRanges, 3), hashedBy("", 0))
		equal(t, n.ranges(Filter{Span: &api.Span{}}), "..5555555555555555 5555555555555555..aaaaaaaaaaaaaaaa aaaaaaaaaaaaaaaa..d555555555555555 d555555555555555..")
		equal(t, n.locate("").Span().Start, "d555555555555555") // XXH64 of nothing is ef46db3751d8e999
	}
}

func TestGrowingMovesNoKeyAndRaisesEveryEpoch(t *testing.T) {
	for _, hash := range []api.Hash{api.XXHash, api.KafkaMurmur2, api.KafkaCRC32} {
		for _, pieces := range []int{0, 5} {
			n := inPieces(t, pieces)
			n.must(hashedBy(hash, 7))
			n.finishJobs()
			for i := range 6 {
				change := replicated(api.SlotName(i), fmt.Sprint("s", i), "t").Change
				change.Size = api.Some(new(int64(60)))
				n.must(write(change))
			}
			keys := map[string]*api.Record{}
			for i := range 300 {
				keys[fmt.Sprint("key", i)] = n.locate(fmt.Sprint("key", i))
			}
			for _, factor := range []int{3, 2} {
				count := n.view(inDefault).Info().Count * factor
				revision := n.must(grow(count)).Revision
				n.finishJobs()
				for key, before := range keys {
					want, after := *before, n.locate(key)
					if want.Partition, want.Epoch, want.Revision = api.SlotName(hash.Slot(key, count)), revision, revision; want.Partition != before.Partition {
						want.Parents = []string{before.Partition}
					}
					if want.Size != nil {
						want.Size = new(*want.Size / int64(factor))
					}
					equal(t, *after, want)
					keys[key] = after
				}
				checkBookkeeping(t, n)
			}
		}
	}
}

func TestKeysStayTiledAndTheirEpochsRiseWhateverIsDone(t *testing.T) {
	forSeeds(t, 8, func(t *testing.T, d dice) {
		n := inPieces(t, d.IntN(2))
		n.must(hashedBy(api.Ranges, 0), failover(api.FailoverAny))
		letters := strings.Split("abcdefgh", "")
		epochs, meanings := map[string]api.Revision{}, map[string]api.Span{}
		for i := range 200 {
			r, server := n.locate(d.pick(letters)), d.pick(someServers[:2])
			step := HandoffReady{Map: inDefault, Partition: r.Partition, ID: handoffOf(r).ID}
			n.do([]Operation{
				split(r.Partition, d.pick(letters)), split(r.Partition, d.pick(letters)), merge(r.Partition, n.locate(r.End).Partition), merge(r.Partition, n.locate(d.pick(letters)).Partition),
				replicated(r.Partition, server, "s3"), handOff(r.Partition, server), step, HandoffReleased(step), grantWithRanges(server), EndLease{ID: server},
			}[d.IntN(10)])
			if n.cleanUp(DefaultHistory); i == 100 {
				n = restore(t, n.backup(), n.Revision()+1000)
			}
			checkBookkeeping(t, n)
			m, end := n.view(inDefault), ""
			ranges := list(t, m, Filter{Span: &api.Span{}})
			equal(t, len(ranges), m.Info().Count)
			ok(t, m.view.Close())
			for _, r := range ranges {
				if meant, known := meanings[r.Partition]; *r.Start != end || known && meant != r.Span() {
					t.Fatalf("%s is %+v, after one that ends at %q", r.Partition, r.Span(), end)
				}
				meanings[r.Partition], end = r.Span(), r.End
				for _, key := range slices.DeleteFunc(slices.Clone(letters), func(key string) bool { return !r.Span().Holds(key) }) {
					equal(t, r.Epoch >= epochs[key], true)
					epochs[key] = r.Epoch
				}
			}
			equal(t, end, "")
		}
		equal(t, len(meanings) > 10, true)
	})
}

func BenchmarkSplit(b *testing.B) {
	for _, count := range []int{1000, 100_000, 900_000} {
		n := upgraded(b)
		first := n.must(hashedBy(api.XXHashRanges, count)).Revision
		n.finishJobs()
		names := make([]string, count)
		for i := range names {
			names[i] = rangeName(first, i)
		}
		turn := 0
		next := func() *string {
			turn++
			return &names[turn*7919%count]
		}
		b.Run(fmt.Sprint("write/", count), func(b *testing.B) {
			for b.Loop() {
				n.must(move(*next(), randomServer()))
			}
		})
		b.Run(fmt.Sprint("split/", count), func(b *testing.B) {
			for b.Loop() {
				name := next()
				*name = n.must(split(*name, "middle")).Ranges[0].Partition
			}
		})
	}
}
