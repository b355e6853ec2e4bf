package placement

import (
	"container/heap"
	"maps"
	"slices"

	"github.com/partmap/partmap/api"
)

// Server is one of a map's servers, as failover sees it.
type Server struct {
	api.ServerRecord
	// Silent says that its lease is alive, but has gone unrenewed for half its TTL.
	Silent bool
	// InGrace says that it is dead, and that failover still waits for it to return.
	InGrace bool
	// Doubtful says that it has not got ready for a handoff since it last let one time out.
	Doubtful bool
	// Spared says that a restore is what ended its lease, which is no reason for failover.
	Spared bool

	owned int
	// sortKey gives its place in natural order, which breaks ties.
	sortKey string
	place   int // among the takers, if it is one
}

// Down reports whether the server is dead, or looks about to be.
func (s *Server) Down() bool { return s.Dead() || s.Silent }

// counts reports whether failover concerns the server: it has held a lease, and is up or owns something.
func (s *Server) counts() bool { return s.Live != nil && !s.Spared && (!s.Down() || s.owned > 0) }

// Fleet is a map's servers, with what failover asks about them all kept up to date. So
// deciding it costs little however many there are. Its zero value has no servers.
type Fleet struct {
	servers map[string]*Server
	// Of those that count: all, those that are down, and the dead among these.
	size, down, dead int
	spared           int
	// stranded servers are dead and past their grace, and own something.
	stranded map[string]bool
	// takers could be given a partition without its data. The emptiest is first.
	takers takers
	// supposed is what [Fleet.Suppose] has added to each server.
	supposed map[string]int
}

// Put adds a server or replaces it, and keeps what it owns. One that was deleted has only a name.
func (f *Fleet) Put(next Server) {
	f.change(next.Name, func(s *Server) {
		next.owned, next.sortKey = s.owned, s.sortKey
		*s = next
	})
}

// Gain changes how many partitions a server owns.
func (f *Fleet) Gain(name string, partitions int) {
	f.change(name, func(s *Server) { s.owned += partitions })
}

// Suppose is a Gain that lasts until Forget.
func (f *Fleet) Suppose(name string, partitions int) {
	if f.supposed == nil {
		f.supposed = map[string]int{}
	}
	f.supposed[name] += partitions
	f.Gain(name, partitions)
}

// Forget takes back all that was supposed.
func (f *Fleet) Forget() {
	for name, partitions := range f.supposed {
		f.Gain(name, -partitions)
	}
	f.supposed = nil
}

func (f *Fleet) change(name string, edit func(*Server)) {
	if f.servers == nil {
		f.servers, f.stranded = map[string]*Server{}, map[string]bool{}
	}
	s := f.servers[name]
	if s == nil {
		s = &Server{ServerRecord: api.ServerRecord{Name: name}, sortKey: string(api.AppendSortKey(nil, name))}
		f.servers[name] = s
	}
	f.tally(s, -1)
	edit(s)
	f.tally(s, +1)
	if s.Live == nil && s.owned == 0 {
		delete(f.servers, name)
	}
}

// tally counts a server in, or with a sign of -1 out.
func (f *Fleet) tally(s *Server, sign int) {
	if s.Spared {
		f.spared += sign
	}
	if !s.counts() {
		return
	}
	if f.size += sign; s.Down() {
		f.down += sign
	}
	if s.Dead() {
		f.dead += sign
	}
	switch stranded, takes := s.Dead() && !s.InGrace, s.mayTakeOver(api.FailoverAny, false); {
	case stranded && sign > 0:
		f.stranded[s.Name] = true
	case stranded:
		delete(f.stranded, s.Name)
	case takes && sign > 0:
		heap.Push(&f.takers, s)
	case takes:
		heap.Remove(&f.takers, s.place)
	}
}

// Size is how many servers count: those that have held a lease, and are up or own something.
func (f *Fleet) Size() int { return f.size }

// Counts reports whether the server is one of those.
func (f *Fleet) Counts(name string) bool { return f.servers[name] != nil && f.servers[name].counts() }

// AnyDead reports whether one of them is dead.
func (f *Fleet) AnyDead() bool { return f.dead > 0 }

// AnyLive reports whether one of them is not.
func (f *Fleet) AnyLive() bool { return f.dead < f.size }

// AnySpared reports whether others are left out because a restore ended their leases.
func (f *Fleet) AnySpared() bool { return f.spared > 0 }

// Stranded returns, in natural order, the servers whose partitions failover should move.
func (f *Fleet) Stranded() []string {
	return slices.SortedFunc(maps.Keys(f.stranded), api.CompareNames)
}

// takers is a [heap.Interface].
type takers []*Server

func (t takers) Len() int           { return len(t) }
func (t takers) Less(i, j int) bool { return compareFullness(t[i], t[j]) < 0 }

func (t takers) Swap(i, j int) {
	t[i], t[j] = t[j], t[i]
	t[i].place, t[j].place = i, j
}

func (t *takers) Push(s any) {
	*t = append(*t, s.(*Server))
	(*t)[len(*t)-1].place = len(*t) - 1
}

func (t *takers) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}
