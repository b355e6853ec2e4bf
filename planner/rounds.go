package planner

import (
	"slices"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/placement"
)

// round makes the changes that are safe now, and returns them by name. A move
// that the shared rule does not allow yet makes its target a standby instead.
func (f *fleet) round() ([]api.PlannedMove, []api.StandbyChange) {
	all := f.rescues()
	switch {
	case !f.anyReceiver():
	case f.searches():
		all = append(all, newSearch(f, all).moves()...)
	default:
		all = append(all, f.moves()...)
	}
	limit := api.MaxMoves
	if f.request.MaxMoves.Set {
		limit = f.request.MaxMoves.Value
	}
	f.lowerBound, f.left.moves = len(all), max(0, len(all)-limit)

	// Moves that are under way count towards the limit before new ones, so
	// planning again does not start more copies than the caller allowed.
	planned := make([]api.PlannedMove, 0, min(len(all), limit))
	var underWay, unstarted []move
	for _, m := range all {
		allowed := f.obstacle(m.partition, m.to) == placement.None
		switch {
		case m.needsRoom:
			f.left.noRoomYet.addIf(true, m.partition.Name)
		case allowed && len(planned) < limit:
			planned = append(planned, f.apply(m))
		case slices.Contains(m.partition.standbys, m.to):
			underWay = append(underWay, m)
		case !allowed:
			unstarted = append(unstarted, m)
		}
	}
	unstarted = unstarted[:min(len(unstarted), max(0, limit-len(planned)-len(underWay)))]
	for _, m := range append(underWay, unstarted...) {
		m.partition.next, f.movesPending = m.to, f.tracksCopies
		f.left.waiting.addIf(f.obstacle(m.partition, m.to) != placement.None, m.partition.Name)
	}
	for i := range f.partitions {
		p := &f.partitions[i]
		f.left.handedOver.addIf(p.HandoffTo != "" || p.from != nil && f.request.Handoff, p.Name)
	}
	return planned, f.placeStandbys(api.MaxMoves - len(planned))
}

func (f *fleet) apply(m move) api.PlannedMove {
	p := m.partition
	p.from, p.owner = p.owner, m.to
	p.from.owned--
	p.owner.owned++
	if i := slices.Index(p.standbys, m.to); i >= 0 { // a promoted standby leaves the list by itself
		p.standbys = slices.Delete(p.standbys, i, i+1)
		m.to.listed--
	} else {
		f.newCopies++
	}
	planned := api.PlannedMove{Partition: p.Name, From: api.Owner(p.Owner), To: m.to.Name, Cause: m.cause}
	if f.showsSizes() {
		planned.Size = f.sizes.Of(p.Size)
	}
	return planned
}

// ownersSettled reports whether every owner is where it will stay. Evening out
// the standbys any earlier would make copies that a later round throws away.
func (f *fleet) ownersSettled() bool {
	return f.drained == nil && f.left.moves+f.left.waiting.Count+f.left.noRoomYet.Count == 0 && (!f.tracksCopies || f.left.handedOver.Count == 0)
}

// mayYetMove reports whether a later round could move a partition that stays in
// this one. Which of several equal moves it picks is open, so this is true of all.
func (f *fleet) mayYetMove(p *partition) bool {
	return f.movesPending && p.from == nil && (f.drained == nil || p.owner == f.drained)
}

// mayGoOn reports whether another round could find something to do after this one.
func (f *fleet) mayGoOn() bool {
	return f.left.waiting.Count+f.left.kept.Count+f.left.handedOver.Count+f.left.rescued.Count > 0
}

// afterwards returns the partitions as they are once this round is applied, its
// handoffs have ended, and every standby that can catch up has done so.
func (f *fleet) afterwards() []Partition {
	partitions := make([]Partition, len(f.partitions))
	for i, p := range f.partitions {
		next := *p.Partition
		next.Owner, next.HandoffTo, next.InSync = p.owner.Name, "", nil
		if home := slices.Index(p.Homes, next.Owner); home >= 0 && next.Owner != p.Owner {
			next.Homes = p.Homes[:home]
		}
		if !slices.EqualFunc(p.standbys, p.Standbys, func(s *server, name string) bool { return s.Name == name }) {
			next.Standbys = names(p.standbys)
		}
		switch {
		case p.owner.Dead() || p.owner.role == nobody:
			next.InSync = p.InSync
		case f.tracksCopies:
			next.InSync = next.Standbys // a dead one does not count, even if it is listed
		}
		partitions[i] = next
	}
	return partitions
}

// countRounds makes a round, and returns at least how many there are, counting that one.
func (f *fleet) countRounds() int {
	moves, changes := f.round()
	switch {
	case len(moves)+len(changes) == 0:
		return 0
	case f.left.cutShort() || f.left.waiting.Count > 0 || f.left.retiring:
		return 2
	default:
		return 1
	}
}
