package placement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/partmap/partmap/api"
)

// minBraking is the fewest servers whose loss can pause failover.
const minBraking = 3

// compareFullness puts first the one that owns the least for its weight. A doubtful
// server comes last: it is often the emptiest, and might never serve what it is given.
func compareFullness(x, y *Server) int {
	switch {
	case x.Doubtful && !y.Doubtful:
		return 1
	case y.Doubtful && !x.Doubtful:
		return -1
	}
	return cmp.Or(cmp.Compare(float64(x.owned)/x.Weight, float64(y.owned)/y.Weight), strings.Compare(x.sortKey, y.sortKey))
}

// Brakes reports whether so many are down that the fault is more likely in the
// network, and moving their partitions would only crush the rest. If the fleet has
// shrunk from a recent peak, those that are gone count as down too.
func (f *Fleet) Brakes(peak int) bool {
	size := max(f.size, peak)
	down := size - f.size + f.down
	return down >= minBraking && 2*down > size
}

// Chooser returns the server that should take a dead owner's partition, or nil.
// The caller has the fleet suppose that move before it asks again.
type Chooser func(*api.Record) *Server

// Allows reports whether the user's rules let a server own a partition, as things stand.
type Allows func(*api.Record, *Server) bool

// BestStandby chooses among a partition's in-sync standbys: if it can, one that
// keeps the rules, then an active one, and then the emptiest.
func (f *Fleet) BestStandby(failover api.Failover, allows Allows) Chooser {
	return func(r *api.Record) (best *Server) {
		bestMerit := 0
		for _, name := range r.InSync {
			s, merit := f.servers[name], 1
			if !s.mayTakeOver(failover, true) {
				continue
			}
			if s.StateInForce() == api.Active {
				merit++
			}
			if allows(r, s) {
				merit += 2
			}
			if merit > bestMerit || merit == bestMerit && compareFullness(s, best) < 0 {
				best, bestMerit = s, merit
			}
		}
		return best
	}
}

// Emptiest chooses among the servers that may start without the data. It is nil if there are none.
func (f *Fleet) Emptiest(failover api.Failover, allows Allows) Chooser {
	// The takers differ in nothing that the map's setting could bear on.
	if len(f.takers) == 0 || !f.takers[0].mayTakeOver(failover, false) {
		return nil
	}
	return func(r *api.Record) (best *Server) {
		if allows(r, f.takers[0]) {
			return f.takers[0]
		}
		for _, s := range f.takers[1:] {
			if (best == nil || compareFullness(s, best) < 0) && allows(r, s) {
				best = s
			}
		}
		return best
	}
}

// LastResort is for partitions that no standby in sync can take. It waits for one
// that is only silent. Otherwise it prefers a standby that is behind, which has
// most of the data, to the [Fleet.Emptiest]. It is nil if that is.
func (f *Fleet) LastResort(failover api.Failover, allows Allows) Chooser {
	emptiest := f.Emptiest(failover, allows)
	if emptiest == nil {
		return nil
	}
	return func(r *api.Record) (best *Server) {
		if slices.ContainsFunc(r.InSync, func(name string) bool { return f.servers[name] != nil && f.servers[name].Silent }) {
			return nil
		}
		for _, name := range r.Standbys {
			if s := f.servers[name]; s.mayTakeOver(failover, false) && (best == nil || compareFullness(s, best) < 0) && allows(r, s) {
				best = s
			}
		}
		if best == nil {
			return emptiest(r)
		}
		return best
	}
}

// mayTakeOver is false for nil.
func (s *Server) mayTakeOver(failover api.Failover, inSync bool) bool {
	return s != nil && s.counts() && !s.Down() &&
		Move{Failover: failover, From: OwnerDead, To: s.ServerRecord, InSync: inSync, RulesAside: true}.Obstacle() == None
}
