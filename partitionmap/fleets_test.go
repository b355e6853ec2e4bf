package partitionmap

import (
	"fmt"
	"testing"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/partitionmap/keys"
	"github.com/partmap/partmap/internal/placement"
)

// checkFleet requires that a node decides by the fleet in its memory as one that has just started would.
func checkFleet(t *testing.T, n node, m *MapView) {
	t.Helper()
	kept, anew := n.fleets[m.state.id], new(placement.Fleet)
	if kept == nil {
		return
	}
	counts := map[string]int{}
	ok(t, m.view.scan(append(m.state.id.Prefix(nil), keys.CountSection), countInto(counts)))
	for name, count := range counts {
		anew.Gain(name, count)
	}
	ok(t, m.view.scan(append(m.state.id.Prefix(nil), keys.ServerSection), eachServer(func(s server) { anew.Put(s.forFailover()) })))
	decisions := func(f *placement.Fleet) []any {
		f.Forget()
		made := []any{f.Size(), f.AnyDead(), f.AnyLive(), f.AnySpared(), f.Brakes(0), f.Stranded()}
		choose := f.Emptiest(api.FailoverAny, func(*api.Record, *placement.Server) bool { return true })
		for i := 0; i < 8 && choose != nil; i++ {
			s := choose(nil)
			made = append(made, s.ServerRecord)
			f.Suppose(s.Name, 1)
		}
		return made
	}
	equal(t, decisions(kept), decisions(anew))
}

// BenchmarkLeaseInAFleet compares the grant and the end of a lease among 4,000 servers with those among 500.
// Each server owns four partitions, which its end moves to others.
func BenchmarkLeaseInAFleet(b *testing.B) {
	sizes := []int{500, 4000}
	var nodes []node
	for _, size := range sizes {
		n := newNode(b)
		n.do(Upgrade{To: level.Newest})
		n.do(PutMap{Map: api.DefaultMap, Settings: api.MapSettings{Failover: api.FailoverAny}})
		for i := range size {
			n.do(GrantLease{Map: api.DefaultMap, Server: fmt.Sprint("s", i), ID: fmt.Sprint(i)})
			for j := range 4 {
				n.do(Write{Map: api.DefaultMap, Change: api.Move(fmt.Sprint("p", 4*i+j), fmt.Sprint("s", i))})
			}
		}
		nodes = append(nodes, n)
	}
	var grants, ends [2]time.Duration
	for turn := 0; b.Loop(); turn++ {
		for i, n := range nodes {
			id, start := fmt.Sprint(turn%sizes[0]), time.Now()
			n.do(EndLease{ID: id})
			ended := time.Now()
			n.do(GrantLease{Map: api.DefaultMap, Server: "s" + id, ID: id})
			ends[i], grants[i] = ends[i]+ended.Sub(start), grants[i]+time.Since(ended)
		}
	}
	b.ReportMetric(float64(grants[1])/float64(grants[0]), "grant-large/small")
	b.ReportMetric(float64(ends[1])/float64(ends[0]), "end-large/small")
}
