package planner

import (
	"math"
	"slices"

	"github.com/partmap/partmap/api"
)

// placement is where one partition's copies go.
type placement struct {
	*partition
	// copies is the owner, and then the standbys that count.
	copies []*server
	// guard is an in-sync standby of a partition that stays. If no other is left,
	// it stays on as an extra, listed last, where the next plan does not count it.
	guard *server
}

// placer places standbys. It keeps those that it can, and stops when no single
// replacement would spread a partition over more zones, or even out the load.
// That is why a second plan finds nothing to do.
type placer struct {
	*fleet
	want       int
	placements []placement
	offers     *tournament
	crowd      []int // copies in each zone, and all zero between uses
}

// placeStandbys returns the standby changes, of which at most room are to partitions that stay.
func (f *fleet) placeStandbys(want, room int, left *shortfall) []api.StandbyChange {
	pl := placer{fleet: f, want: want, crowd: make([]int, f.zones)}
	pl.keep()
	if want > 0 {
		pl.offers = newTournament(f)
		for i := range pl.placements {
			pl.repair(&pl.placements[i])
		}
		// Balancing around owners that have yet to move would be undone later.
		for left.moves == 0 && pl.balance() {
		}
	}

	changes := []api.StandbyChange{}
	var names []string
	for i := range pl.placements {
		p := &pl.placements[i]
		names = p.appendStandbys(names[:0])
		left.note(p, want, len(names))
		switch {
		case p.has(names):
			continue
		case p.from == nil && room == 0:
			left.standbyChanges++
			continue
		case p.from == nil:
			room--
		}
		changes = append(changes, api.StandbyChange{Partition: p.Name, Standbys: append([]string{}, names...)})
	}
	return changes
}

// keep starts each placement with the standbys that may stay where they are.
func (pl *placer) keep() {
	if pl.want > 0 {
		pl.placements = make([]placement, 0, len(pl.partitions))
	}
	for i := range pl.partitions {
		p := placement{partition: &pl.partitions[i]}
		if p.owner.role == nobody || pl.want == 0 && len(p.Standbys) == 0 {
			continue
		}
		p.guard = pl.guardOf(p.partition)
		p.copies = append(make([]*server, 0, 1+pl.want), p.owner)
		for _, name := range p.Standbys {
			if s := pl.byName[name]; s != p.owner && pl.mayStay(&p, s) {
				p.copies = append(p.copies, s)
				s.load++
			}
		}
		if !p.pinned() {
			pl.placements = append(pl.placements, p)
		}
	}
}

func (pl *placer) guardOf(p *partition) (guard *server) {
	if p.from != nil {
		return nil // a change of owner clears in_sync
	}
	for _, name := range p.InSync {
		s := pl.byName[name]
		if guard == nil || guard.Dead() && !s.Dead() || guard.Dead() == s.Dead() && s.rank < guard.rank {
			guard = s
		}
	}
	return guard
}

func (pl *placer) mayStay(p *placement, s *server) bool {
	if pl.want == 0 {
		return s.State != api.Draining
	}
	return len(p.copies) <= pl.want && (s.role == eligible || pl.fixed(p, s))
}

// fixed reports whether a standby must not be replaced: it is cordoned, or it
// is the guard, and the record has no room for an extra.
func (pl *placer) fixed(p *placement, s *server) bool {
	return s.role == cordoned || s == p.guard && pl.want == api.MaxStandbys
}

// repair adds the standbys that are missing, and replaces those in crowded
// zones, sparing the in-sync ones if it can.
func (pl *placer) repair(p *placement) {
	for len(p.copies) <= pl.want {
		s := pl.search(p, nil, offer{crowd: math.MaxInt})
		if s == nil {
			break
		}
		p.copies = append(p.copies, s)
		pl.offers.addLoad(s, +1)
	}
	if !p.crowded() {
		return
	}
	for _, inSync := range []bool{false, true} {
		for i := len(p.copies) - 1; i > 0; i-- {
			if s := p.copies[i]; p.neighbours(s) > 0 && p.inSync(s) == inSync && !pl.fixed(p, s) {
				pl.replace(p, i, pl.search(p, s, offer{crowd: p.neighbours(s)}))
			}
		}
	}
}

// search returns the best server to join the copies, or to replace one of them,
// if its offer beats the given one. In an equally good zone, a server that has
// the data already wins over a cheaper one.
func (pl *placer) search(p *placement, leaving *server, toBeat offer) *server {
	best := pl.bestOffer(p, leaving, toBeat)
	if best.server == nil || p.Owner == "" && len(p.Standbys) == 0 {
		return best.server
	}
	suits := func(s *server) bool {
		crowd := p.neighbours(s)
		if leaving != nil && leaving.zone == s.zone {
			crowd--
		}
		return s.role == eligible && crowd == best.crowd && !slices.Contains(p.copies, s)
	}
	if p.from != nil && suits(p.from) {
		return p.from
	}
	for _, name := range p.Standbys {
		if s := pl.byName[name]; suits(s) {
			return s
		}
	}
	return best.server
}

func (pl *placer) bestOffer(p *placement, leaving *server, best offer) offer {
	for _, s := range p.copies {
		if s != leaving {
			pl.crowd[s.zone]++
		}
	}
	pl.offers.improve(&best, 1, p.copies, pl.crowd)
	for _, s := range p.copies {
		pl.crowd[s.zone] = 0
	}
	return best
}

// replace puts s, unless it is nil, in the place of copy i.
func (pl *placer) replace(p *placement, i int, s *server) {
	if s != nil {
		pl.offers.addLoad(p.copies[i], -1)
		pl.offers.addLoad(s, +1)
		p.copies[i] = s
	}
}

// neighbours counts the other copies in a server's zone.
func (p *placement) neighbours(s *server) (n int) {
	for _, other := range p.copies {
		if other != s && other.zone == s.zone {
			n++
		}
	}
	return n
}

func (p *placement) crowded() bool {
	return slices.ContainsFunc(p.copies[1:], func(s *server) bool { return p.neighbours(s) > 0 })
}

func (p *placement) inSync(s *server) bool { return p.from == nil && slices.Contains(p.InSync, s.Name) }

func (p *placement) appendStandbys(names []string) []string {
	for _, s := range p.copies[1:] {
		names = append(names, s.Name)
	}
	if p.guard != nil && !slices.ContainsFunc(p.copies[1:], p.inSync) {
		names = append(names, p.guard.Name)
	}
	return names
}

// has reports whether the partition ends with these standbys if the plan says nothing.
func (p *placement) has(names []string) bool {
	if i := slices.Index(p.Standbys, p.owner.Name); i >= 0 { // a promoted standby leaves by itself
		return len(names) >= i && slices.Equal(p.Standbys[:i], names[:i]) && slices.Equal(p.Standbys[i+1:], names[i:])
	}
	return slices.Equal(p.Standbys, names)
}
