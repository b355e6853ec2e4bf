package routes

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"

	"github.com/partmap/partmap/api"
)

func rangeRecord(start, end string) *api.Record {
	return &api.Record{Owner: "s1", Start: &start, End: end}
}

// tiling is what a range map's table should hold, in key order.
type tiling struct{ starts, names []string }

func (m tiling) end(i int) string { return append(m.starts[i+1:len(m.starts):len(m.starts)], "")[0] }

func (m tiling) check(t *testing.T, table *Table, random *rand.Rand) {
	t.Helper()
	var got tiling
	for route, span := range table.Ranges(api.Span{}) {
		if got.starts, got.names = append(got.starts, span.Start), append(got.names, route.Partition()); len(got.starts) < len(m.starts) && span.End != m.starts[len(got.starts)] {
			t.Fatalf("%s ends at %q", route.Partition(), span.End)
		}
	}
	if !slices.Equal(got.starts, m.starts) || !slices.Equal(got.names, m.names) {
		t.Fatalf("table %d lists %d ranges that are not the model's %d", table.Revision(), len(got.starts), len(m.starts))
	}
	for range 50 {
		i := random.IntN(len(m.starts))
		for _, key := range []string{m.starts[i], m.starts[i] + "\x00"} {
			if route, ok := plain(table.Locate(key)); !ok || route.Partition != m.names[i] {
				t.Fatalf("%q is located in %v, want %s", key, route, m.names[i])
			}
		}
		crossed, last := 0, min(i+random.IntN(4), len(m.starts)-1)
		for range table.Ranges(api.Span{Start: m.starts[i] + "\x00", End: m.end(last)}) {
			crossed++
		}
		if crossed != last-i+1 {
			t.Fatalf("a scan of ranges %d to %d crosses %d", i, last, crossed)
		}
	}
}

func TestRangesFollowSplitsAndMergesAndOldTablesNeverChange(t *testing.T) {
	random, made := rand.New(rand.NewPCG(1, 2)), 0
	b, m := new(Builder), tiling{[]string{""}, []string{"r0"}}
	b.Configure(&api.Map{Hash: api.Ranges})
	b.Set("r0", rangeRecord("", ""))
	replace := func(from, to int, starts ...string) {
		end, names := m.end(to-1), make([]string, len(starts))
		for _, name := range m.names[from:to] {
			b.Set(name, nil)
		}
		for i, start := range starts {
			made++
			names[i] = fmt.Sprint("r", made)
			b.Set(names[i], rangeRecord(start, append(starts[i+1:], end)[0]))
		}
		m.starts, m.names = slices.Replace(m.starts, from, to, starts...), slices.Replace(m.names, from, to, names...)
	}
	var tables []*Table
	var models []tiling
	// It grows to three levels, shrinks to one range, and grows again.
	for round, splitShare := range []float64{1, 1, 0.9, 0.5, 0.1, 0, 0, 0, 0, 0.9} {
		for range 2500 {
			key := fmt.Sprint("k", random.Uint64())
			if i := sort.SearchStrings(m.starts, key); random.Float64() < splitShare {
				replace(i-1, i, m.starts[i-1], key)
			} else if i = random.IntN(len(m.starts)); i > 0 {
				replace(i-1, i+1, m.starts[i-1])
			}
		}
		tables, models = append(tables, b.Finish(api.Revision(round))), append(models, tiling{slices.Clone(m.starts), slices.Clone(m.names)})
	}
	for i, table := range tables {
		models[i].check(t, table, random)
	}
}

// evenTable has so many equal ranges of hashes, set in no order as a snapshot would.
func evenTable(hash api.Hash, count int) (_ *Table, starts []string) {
	b := new(Builder)
	b.Configure(&api.Map{Hash: hash})
	starts = make([]string, count)
	for _, n := range rand.New(rand.NewPCG(3, 4)).Perm(count) {
		starts[n] = api.EvenBound(n, count)
		b.Set(fmt.Sprint("r1-", n), rangeRecord(starts[n], api.EvenBound(n+1, count)))
	}
	return b.Finish(1), starts
}

func TestLocatingARangeDoesNotAllocate(t *testing.T) {
	for hash, want := range map[api.Hash]string{api.Ranges: "r1-255", api.XXHashRanges: "r1-" + fmt.Sprint(hashByte("user:42"))} {
		table, _ := evenTable(hash, 256)
		var located plainRoute
		if allocations := testing.AllocsPerRun(10, func() { located, _ = plain(table.Locate("user:42")) }); allocations != 0 || located.Partition != want {
			t.Errorf("%s: %v took %v allocations, want %s and none", hash, located, allocations, want)
		}
	}
}

func hashByte(key string) (first int) {
	_, _ = fmt.Sscanf(api.XXHashRanges.Position(key)[:2], "%x", &first)
	return first
}

func BenchmarkRanges(b *testing.B) {
	for _, count := range []int{1000, 100_000, 1_000_000} {
		table, starts := evenTable(api.Ranges, count)
		keys := make([]string, 1<<16)
		for i := range keys {
			keys[i] = api.XXHashRanges.Position(fmt.Sprint(i))
		}
		b.Run(fmt.Sprint("locate/", count), func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				table.Locate(keys[i%len(keys)])
			}
		})
		b.Run(fmt.Sprint("sorted-slice/", count), func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				_, _ = slices.BinarySearch(starts, keys[i%len(keys)])
			}
		})
		b.Run(fmt.Sprint("split/", count), func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				key, next := keys[i%len(keys)], NewBuilder(table)
				start, name := table.ranges.find(key)
				next.Set(name, nil)
				next.Set("r2-0", rangeRecord(start, key))
				next.Set("r2-1", rangeRecord(key, table.ranges.after(key)))
				next.Finish(2)
			}
		})
	}
}

func TestATableOfSomeRangesLocatesNoKeyOutsideThem(t *testing.T) {
	var b Builder
	b.Configure(&api.Map{Hash: api.Ranges})
	b.Set("second", rangeRecord("m", "p"))
	b.Set("first", rangeRecord("c", "f"))
	b.Set("gone", rangeRecord("p", "t"))
	b.Set("gone", nil)
	table := b.Finish(1)
	for key, want := range map[string]string{"a": "", "c": "first", "f": "", "g": "", "n": "second", "p": "", "z": ""} {
		if route, found := table.Locate(key); found != (want != "") || found && route.Partition() != want {
			t.Errorf("key %s: found %t, want %q", key, found, want)
		}
	}
	var crossed []api.Span
	for _, span := range table.Ranges(api.Span{}) {
		crossed = append(crossed, span)
	}
	if want := []api.Span{{Start: "c", End: "f"}, {Start: "m", End: "p"}}; !slices.Equal(crossed, want) {
		t.Errorf("a scan crosses %v, want %v", crossed, want)
	}
}
