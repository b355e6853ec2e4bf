package client

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/partmap/partmap/api"
)

func TestViewsMatchAPlainMapAndNeverChange(t *testing.T) {
	const names = 30_000 // several to a shard
	random := rand.New(rand.NewPCG(1, 2))
	nameOf := func(n int) string { return []string{"", "ord", "a-long-name-"}[n%3] + api.SlotName(n) }
	views, models := []*View{emptyDraft().finish(0)}, []map[string]Route{{}}
	for revision := range api.Revision(12) {
		next, model := newDraft(views[revision]), maps.Clone(models[revision])
		for _, n := range random.Perm(names)[:1+random.IntN(names)] {
			name := nameOf(n)
			before := model[name]
			var record *api.Record
			if delete(model, name); random.IntN(3) > 0 {
				record = &api.Record{Owner: []string{"", "s1"}[random.IntN(2)], Epoch: api.Revision(random.IntN(2))}
				model[name] = Route{Partition: name, Owner: record.Owner, Epoch: record.Epoch}
			}
			if changed := next.set(name, record); changed != (before != model[name]) {
				t.Fatalf("from %v to %v, changed is %v", before, model[name], changed)
			}
		}
		views, models = append(views, next.finish(revision+1)), append(models, model)
	}
	for i, view := range views {
		all := map[string]Route{}
		for route := range view.All() {
			all[route.Partition] = route
		}
		if view.Len() != len(models[i]) || !maps.Equal(all, models[i]) {
			t.Fatalf("view %d has %d routes and says %d, want %d", i, len(all), view.Len(), len(models[i]))
		}
		for _, stranger := range []string{"", "\x00p0", "p0\x00"} {
			if route, ok := view.Lookup(stranger); ok {
				t.Fatalf("%q found %v", stranger, route)
			}
		}
		for n := range names {
			want, exists := models[i][nameOf(n)]
			if got, ok := view.Lookup(nameOf(n)); got != want || ok != exists {
				t.Fatalf("view %d has %v, want %v", i, got, want)
			}
		}
	}
}

// filledRouter has p0 and so on: as a fixed set, unless hash is "".
func filledRouter(partitions int, hash api.Hash) *Router {
	next := emptyDraft()
	if hash != "" {
		next.configure(&api.Map{Partitions: partitions, Hash: hash})
	}
	for n := range partitions {
		next.set(api.SlotName(n), &api.Record{Owner: fmt.Sprint("s", n%1000)})
	}
	next.setAddress("s7", "10.0.1.7:8080")
	r := new(Router)
	r.view.Store(next.finish(1))
	return r
}

func TestLookupsDoNotAllocate(t *testing.T) {
	for _, hash := range []api.Hash{api.XXHash, api.KafkaMurmur2, api.KafkaCRC32, api.RedisCRC16} {
		r, free := filledRouter(api.RedisSlots, hash), filledRouter(10, "")
		var named, located Route
		name := api.SlotName(hash.Slot("user:42", api.RedisSlots))
		allocations := testing.AllocsPerRun(10, func() {
			free.Lookup("a-name-that-is-not-short")
			named, _ = r.Lookup(name)
			located, _ = r.Locate("user:42")
		})
		if allocations != 0 || located != named || named.Partition != name {
			t.Errorf("%s: %v and %v took %v allocations", hash, named, located, allocations)
		}
	}
}

func TestAFixedSetHasItsOwnNamesAndNoOthers(t *testing.T) {
	const partitions = 2*shards + 7
	before := filledRouter(partitions, api.XXHash).View()
	next := newDraft(before)
	next.set("p4100", &api.Record{Owner: "new"})
	after := next.finish(2)
	for n := range partitions {
		want := Route{Partition: api.SlotName(n), Owner: fmt.Sprint("s", n%1000)}
		if want.Owner == "s7" {
			want.Address = "10.0.1.7:8080"
		}
		old, _ := before.Lookup(want.Partition)
		now, _ := after.Lookup(want.Partition)
		if old != want || (now != want) != (n == 4100) || after.Len() != partitions {
			t.Fatalf("%v was %v and is %v", want, old, now)
		}
	}
	for _, stranger := range []string{"", "p", "p01", "p-1", "p1x", "q1", api.SlotName(partitions), "p18446744073709551617"} {
		if route, ok := after.Lookup(stranger); ok {
			t.Errorf("%q found %v", stranger, route)
		}
	}
}

func TestANewAddressCopiesNoRoutes(t *testing.T) {
	before := filledRouter(2000, "").View()
	next := newDraft(before)
	next.setAddress("s7", "new:80")
	after := next.finish(2)
	old, _ := before.Lookup("p1007")
	now, _ := after.Lookup("p1007")
	if after.branches != before.branches || old.Address != "10.0.1.7:8080" || now.Address != "new:80" {
		t.Errorf("the route went from %v to %v, or its tables were copied", old, now)
	}
}

func TestAnUnknownHashLocatesNothing(t *testing.T) {
	if route, ok := filledRouter(4, "a-later-hash").Locate("key"); ok {
		t.Errorf("got %v", route)
	}
}

// BenchmarkRouter asks in random order, so that it pays for its cache misses.
func BenchmarkRouter(b *testing.B) {
	for _, partitions := range []int{100_000, 1_000_000} {
		empty := heapBytes()
		r := filledRouter(partitions, "")
		size := float64(heapBytes()-empty) / float64(partitions)
		fixed := filledRouter(partitions, api.XXHash)
		names, plain := make([]string, partitions), make(map[string]Route)
		for i, n := range rand.Perm(partitions) {
			names[i] = api.SlotName(n)
		}
		for route := range r.View().All() {
			plain[route.Partition] = route
		}
		run := func(name string, names []string, each func(string) (Route, bool)) {
			b.Run(fmt.Sprint(name, "/", partitions), func(b *testing.B) {
				b.ReportAllocs()
				defer ReportCPU(b)()
				for i := 0; b.Loop(); i++ {
					if i == len(names) {
						i = 0
					}
					if _, ok := each(names[i]); !ok {
						b.Fatal("no route")
					}
				}
				b.ReportMetric(size, "B/partition")
			})
		}
		run("GoMap", names, func(name string) (Route, bool) { route, ok := plain[name]; return route, ok })
		run("Lookup", names, r.Lookup)
		run("LookupHot", names[:1000], r.Lookup) // few enough to stay in the cache
		run("LookupFixed", names, fixed.Lookup)
		run("Locate", names, fixed.Locate)
		run("Change", names, func(name string) (Route, bool) {
			next := newDraft(r.View())
			next.set(name, &api.Record{Owner: "s1", Epoch: 2})
			r.view.Store(next.finish(2))
			return Route{}, true
		})
	}
}

func heapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
