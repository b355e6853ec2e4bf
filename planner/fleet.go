package planner

import (
	"maps"
	"slices"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/placement"
)

// role is what a plan does with a server. Those before eligible are emptied,
// the most urgent first.
type role int

const (
	nobody role = iota // the holder of the unowned partitions
	dead
	draining
	unregistered
	eligible
	cordoned
)

type server struct {
	api.ServerRecord
	role role
	// capped says that it is eligible for a share and for standbys, but gains no partitions.
	capped bool
	// barred says that it counts as cordoned only for now.
	barred bool
	rank   int // in natural order, to break ties
	zone   int // a server without a zone is alone in one

	owner    bool // it has partitions before the plan
	incoming int  // running handoffs to it
	held     int  // partitions before the plan, with a running handoff or a rescue at its target
	anchored int  // of those, the ones that it cannot give away
	owned    int  // partitions after the moves made so far
	target   int  // what it should own
	listed   int  // standby copies after the changes made so far
	standing int  // standby copies that are meant to stay

	site   int32       // numbers its pool and zone together, from 1
	fill   int64       // the size of its copies, if it has a capacity: see ledger
	meant  int64       // the part of that which is meant to stay, while standbys are placed
	offers *tournament // of its pool
	leaf   int         // its node in that
}

type partition struct {
	*Partition
	owner    *server   // with a running handoff at its target
	from     *server   // its owner before the plan, if it moves
	standbys []*server // after the changes made so far, and never the owner
	// anchored says that no more is decided about the partition's owner.
	anchored bool
	// territory is where it may live. It is nil in a map without rules.
	territory *territory
	// next is the server that is to be a standby now, and the owner in a later round.
	next *server
}

// inSync reports whether a server is known to have the partition's data, as a standby.
func (p *partition) inSync(s *server) bool { return !s.Dead() && slices.Contains(p.InSync, s.Name) }

func (p *partition) copiesInSync(servers []*server) (n int) {
	for _, s := range servers {
		if p.inSync(s) {
			n++
		}
	}
	return n
}

// fleet is a state with its names resolved, and everything in natural order.
type fleet struct {
	request        api.PlanRequest
	want           int // standbys of each partition
	failover       api.Failover
	registeredOnly bool
	tracksCopies   bool
	// expectsSync says that owners list their standbys in in_sync, so that it is worth waiting for.
	expectsSync bool
	anyLeaving  bool
	measure
	// ledger is nil in a map without rules or pins.
	ledger *ledger

	byName     map[string]*server
	servers    []*server // nobody is the first
	eligible   []*server
	drained    *server // the only one that the plan takes from, or nil
	partitions []partition
	zones      int

	// movesPending says that some partition's next owner is a standby for now.
	movesPending          bool
	lowerBound, newCopies int
	left                  shortfall
}

// newFleet is also given the servers of an earlier round, since the request may name one that the round has emptied.
func newFleet(state State, request api.PlanRequest, earlier ...*server) (*fleet, error) {
	f := &fleet{
		request: request, want: state.Standbys, failover: state.Failover, registeredOnly: state.RegisteredOnly,
		byName: map[string]*server{"": {}}, partitions: make([]partition, len(state.Partitions)),
	}
	anyLease, anyInSync := false, state.EverInSync
	for _, record := range state.Servers {
		if record.Registered {
			f.anyLeaving = f.anyLeaving || record.Leaving
			record.State, record.Leaving = record.StateInForce(), false
			barred := state.Barred[record.Name] && placement.Sharing(record)
			if barred {
				record.State = api.Cordoned
			}
			f.byName[record.Name] = &server{ServerRecord: record, barred: barred}
			anyLease = anyLease || record.Live != nil
		}
	}
	anyRule, anyLoad := false, false
	for i := range state.Partitions {
		p := &state.Partitions[i]
		f.partitions[i] = f.resolve(p)
		f.sizes.Add(p.Size, +1)
		anyInSync, anyLoad = anyInSync || len(p.InSync) > 0, anyLoad || p.Load != nil
		anyRule = anyRule || len(p.Zones) > 0 || p.Apart != "" || p.Pool != "" || p.Pin != ""
	}
	for _, s := range earlier {
		f.server(s.Name)
	}
	slices.SortFunc(f.partitions, func(a, b partition) int { return api.CompareNames(a.Name, b.Name) })
	f.tracksCopies = placement.TracksCopies(f.failover, f.want, anyLease, anyInSync)
	f.expectsSync = anyInSync || f.failover == api.FailoverInSync

	if err := f.imagine(); err != nil {
		return nil, err
	}
	f.assignRoles()
	f.number()
	f.chooseMeasure(state, anyLoad)
	if anyRule || slices.ContainsFunc(f.servers, func(s *server) bool { return s.Capacity > 0 || s.Pool != "" }) {
		f.ledger = newLedger(f)
	}
	for i := range f.partitions {
		p := &f.partitions[i]
		// The search sees to resting partitions itself, since they still have to keep the rules.
		rests := p.Resting && !f.searches() && p.owner.role == eligible && f.home(p) == nil
		if p.HandoffTo != "" || f.drained != nil && p.owner != f.drained || rests {
			p.anchored = true
			p.owner.anchored++
		}
	}
	return f, nil
}

// searches reports whether the owners are chosen by the greedy search.
func (f *fleet) searches() bool { return f.ledger != nil || f.by != api.ByCount }

// home returns the first of a partition's homes that could gain it, or nil.
func (f *fleet) home(p *partition) *server {
	for _, name := range p.Homes {
		if s := f.byName[name]; s == p.owner {
			break
		} else if s != nil && s.receives() {
			return s
		}
	}
	return nil
}

// receives reports whether the server may gain partitions.
func (s *server) receives() bool { return s.role == eligible && !s.capped }

// obstacle asks the shared rule whether a server may take a partition that has
// yet to move. The user's rules are left to the ledger.
func (f *fleet) obstacle(p *partition, to *server) placement.Obstacle {
	m := placement.Move{
		Failover: f.failover, RegisteredOnly: f.registeredOnly, TracksCopies: f.tracksCopies,
		From: placement.OwnerUp, To: to.ServerRecord, InSync: p.inSync(to),
		ByHandoff: f.request.Handoff, AcceptLoss: f.request.AcceptLoss, RulesAside: true,
	}
	m.OtherCopy = slices.ContainsFunc(p.standbys, func(s *server) bool { return s != to && p.inSync(s) })
	switch {
	case p.Owner == "":
		m.From = placement.Unowned
	case p.owner.Dead():
		m.From = placement.OwnerDead
	}
	return m.Obstacle()
}

func (f *fleet) assignRoles() {
	anyRegistered := false
	for _, s := range f.byName {
		anyRegistered = anyRegistered || s.Registered
	}
	for name, s := range f.byName {
		if name != "" {
			s.role = f.roleOf(s)
			s.capped = s.role == eligible && !s.Registered && anyRegistered
		}
	}
}

// roleOf calls a server eligible if the shared rule would give it a partition that nobody owns.
func (f *fleet) roleOf(s *server) role {
	obstacle := placement.Move{RegisteredOnly: f.registeredOnly, From: placement.Unowned, To: s.ServerRecord, RulesAside: true}.Obstacle()
	switch {
	case obstacle == placement.None && (s.Registered || s.owner):
		return eligible
	case obstacle == placement.None, s.State == api.Cordoned:
		return cordoned // a name that is only a standby also keeps what it has
	case obstacle == placement.Dead:
		return dead
	case s.State == api.Draining:
		return draining
	default:
		return unregistered
	}
}

// anyReceiver reports whether there is a server that may gain partitions.
func (f *fleet) anyReceiver() bool { return slices.ContainsFunc(f.eligible, (*server).receives) }

// pools returns the eligible servers of each pool, in the order of their first ones.
func (f *fleet) pools() (pools [][]*server) {
	index := map[string]int{}
	for _, s := range f.eligible {
		if _, known := index[s.Pool]; !known {
			index[s.Pool], pools = len(pools), append(pools, nil)
		}
		pools[index[s.Pool]] = append(pools[index[s.Pool]], s)
	}
	return pools
}

// server returns the server of that name, which is unregistered if it is new.
func (f *fleet) server(name string) *server {
	s := f.byName[name]
	if s == nil {
		s = &server{ServerRecord: api.ServerRecord{Name: name, Weight: 1, State: api.Active}}
		f.byName[name] = s
	}
	return s
}

func (f *fleet) resolve(record *Partition) partition {
	p := partition{Partition: record, owner: f.server(record.Owner), standbys: make([]*server, 0, len(record.Standbys))}
	if record.HandoffTo != "" {
		p.owner = f.server(record.HandoffTo)
		p.owner.incoming++
	}
	p.owner.owner = true
	p.owner.held++
	p.owner.owned++
	for _, name := range record.Standbys {
		if s := f.server(name); s != p.owner {
			p.standbys = append(p.standbys, s)
			s.listed++
		}
	}
	return p
}

// number orders the servers, and numbers them and their zones.
func (f *fleet) number() {
	f.servers = slices.SortedFunc(maps.Values(f.byName), func(a, b *server) int { return api.CompareNames(a.Name, b.Name) })
	zones := map[string]int{}
	for rank, s := range f.servers {
		zone, known := zones[s.Zone]
		if !known || s.Zone == "" {
			zone = f.zones
			zones[s.Zone] = zone
			f.zones++
		}
		s.rank, s.zone = rank, zone
		if s.role == eligible {
			f.eligible = append(f.eligible, s)
		}
	}
}

// isCounted reports whether a plan says what the server owns. It leaves out mere standbys.
func (s *server) isCounted() bool { return s.Registered || s.owner || s.owned > 0 }

// counts returns what each server owns and stands by for now.
func (f *fleet) counts() (owned, standbys map[string]int) {
	owned, standbys = make(map[string]int, len(f.servers)), make(map[string]int, len(f.servers))
	for _, s := range f.servers[1:] {
		if s.isCounted() {
			owned[s.Name] = s.owned
		}
		standbys[s.Name] = s.listed
	}
	return owned, standbys
}
