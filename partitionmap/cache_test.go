package partitionmap

import (
	"testing"

	"github.com/partmap/partmap/api"
)

func TestViewsOfAnyAgeReadTheirOwnRecordsWhateverIsCached(t *testing.T) {
	forSeeds(t, 8, func(t *testing.T, d dice) {
		n, ahead := newNode(t), newNode(t)
		var views []*MapView
		for range 300 {
			op := d.operation(n.Revision())
			if ahead.do(op); d.oneIn(20) {
				n.install(ahead.stream(), nil)
			} else {
				n.do(op)
			}
			if views = append(views, n.view(api.DefaultMap)); len(views) > 6 {
				ok(t, views[0].view.Close())
				views = views[1:]
			}
			for range 3 {
				m, want := views[d.IntN(len(views))], map[string]*api.Record{}
				for _, r := range list(t, m, Filter{}) { // which does not use the cache
					want[r.Partition] = &r
				}
				for _, partition := range somePartitions {
					got, err := m.Get(partition)
					ok(t, err)
					equal(t, got, want[partition])
				}
			}
		}
		equal(t, n.stream(), ahead.stream())
	})
}
