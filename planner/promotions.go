package planner

import "slices"

// promotions returns as many moves to in-sync standbys as the shortest plans
// can have, and settles the rounding so as to allow them.
//
// They are a maximum flow: from each server its surplus, through its
// partitions, to their in-sync standbys, up to each one's deficit. The rounding
// is a shared detour that lets each of its candidates give or take one more.
func (f *fleet) promotions(r rounding) []move {
	var n network
	gives, takes := make([]bool, len(f.servers)), make([]bool, len(f.servers))
	for range f.servers {
		n.addNode() // numbered as its rank
	}
	source, sink, detour := n.addNode(), n.addNode(), n.addNode()

	detours := make([]int32, len(r.candidates))
	for i, s := range r.candidates {
		if r.step < 0 {
			detours[i], gives[s.rank] = n.addEdge(detour, int32(s.rank), 1), true
		} else {
			detours[i], takes[s.rank] = n.addEdge(int32(s.rank), detour, 1), true
		}
	}
	if r.step < 0 {
		n.addEdge(source, detour, r.count)
	} else {
		n.addEdge(detour, sink, r.count)
	}
	for _, s := range f.servers {
		if s.surplus() > 0 {
			n.addEdge(source, int32(s.rank), s.surplus())
			gives[s.rank] = true
		}
		if s.deficit() > 0 {
			n.addEdge(int32(s.rank), sink, s.deficit())
			takes[s.rank] = true
		}
	}

	var possible []move
	var edges []int32
	var standbys []*server
	for i := range f.partitions {
		p := &f.partitions[i]
		if p.pinned() || !gives[p.owner.rank] {
			continue
		}
		standbys = standbys[:0]
		for _, name := range p.InSync {
			if s := f.byName[name]; takes[s.rank] {
				standbys = append(standbys, s)
			}
		}
		from := int32(p.owner.rank)
		if len(standbys) > 1 { // only one of them can have it
			from = n.addNode()
			n.addEdge(int32(p.owner.rank), from, 1)
		}
		slices.SortFunc(standbys, byRank)
		for _, s := range standbys {
			possible, edges = append(possible, move{p, s}), append(edges, n.addEdge(from, int32(s.rank), 1))
		}
	}
	n.fill(source, sink)

	for _, used := range []bool{true, false} {
		for i, s := range r.candidates {
			if r.count > 0 && n.used(detours[i]) == used {
				s.target += r.step
				r.count--
			}
		}
	}
	chosen := possible[:0]
	for i, m := range possible {
		if n.used(edges[i]) {
			chosen = append(chosen, m)
		}
	}
	return chosen
}

func byRank(a, b *server) int { return a.rank - b.rank }
