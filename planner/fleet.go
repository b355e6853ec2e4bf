package planner

import (
	"cmp"
	"maps"
	"slices"

	"github.com/partmap/partmap/api"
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
	rank int // in natural order, to break ties
	zone int // a server without a zone is alone in one

	held   int // partitions before the plan, with a running handoff at its target
	pinned int // of those, the running handoffs
	owned  int // partitions after the moves made so far
	target int // what it should own
	load   int // standby copies
}

type partition struct {
	*Partition
	owner *server // with a running handoff at its target
	from  *server // its owner before the plan, if it moves
}

func (p *partition) pinned() bool { return p.HandoffTo != "" }

// fleet is a state with its names resolved, and everything in natural order.
type fleet struct {
	byName     map[string]*server
	servers    []*server // nobody is the first
	eligible   []*server
	partitions []partition
	zones      int
}

func newFleet(state State, request api.PlanRequest) (*fleet, error) {
	f := &fleet{byName: map[string]*server{"": {}}, partitions: make([]partition, len(state.Partitions))}
	anyRegistered := false
	for _, record := range state.Servers {
		if record.Registered {
			f.byName[record.Name] = &server{ServerRecord: record, role: roleOf(record)}
			anyRegistered = true
		}
	}
	for i := range state.Partitions {
		f.partitions[i] = f.resolve(&state.Partitions[i])
	}
	slices.SortFunc(f.partitions, func(a, b partition) int { return api.CompareNames(a.Name, b.Name) })

	// With no server registered, the owners stand in, and mere standbys stay as they are.
	for _, s := range f.byName {
		if s.role == unregistered && !anyRegistered {
			s.role = cordoned
			if s.held > 0 {
				s.role = eligible
			}
		}
	}
	if err := f.imagine(request); err != nil {
		return nil, err
	}
	f.number()
	return f, nil
}

func roleOf(record api.ServerRecord) role {
	switch {
	case record.State == api.Cordoned:
		return cordoned
	case record.Dead():
		return dead
	case record.State == api.Draining:
		return draining
	default:
		return eligible
	}
}

// server returns the server of that name, which is unregistered if it is new.
func (f *fleet) server(name string) *server {
	s := f.byName[name]
	if s == nil {
		s = &server{ServerRecord: api.ServerRecord{Name: name, Weight: 1}, role: unregistered}
		f.byName[name] = s
	}
	return s
}

func (f *fleet) resolve(record *Partition) partition {
	p := partition{Partition: record, owner: f.server(record.Owner)}
	if p.pinned() {
		p.owner = f.server(record.HandoffTo)
		p.owner.pinned++
	}
	p.owner.held++
	p.owner.owned++
	for _, name := range record.Standbys {
		f.server(name)
	}
	return p
}

// imagine makes the what-if come true.
func (f *fleet) imagine(request api.PlanRequest) error {
	for _, name := range request.Remove {
		s := f.byName[name]
		if s == nil {
			return api.Errorf(api.UnknownServer, "remove names %s, which is not registered and holds nothing; check its spelling", name)
		}
		s.State, s.role = api.Draining, draining
	}
	for _, added := range request.Add {
		s := f.server(added.Name)
		s.Registered, s.Live, s.State = true, nil, cmp.Or(added.State, s.State)
		if added.Zone.Set {
			s.Zone = added.Zone.Value
		}
		if added.Weight.Set {
			s.Weight = added.Weight.Value
		}
		s.role = roleOf(s.ServerRecord)
	}
	return nil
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

// counts returns what each server owns now. It leaves out mere standbys.
func (f *fleet) counts() map[string]int {
	counts := make(map[string]int, len(f.servers))
	for _, s := range f.servers[1:] {
		if s.Registered || s.held > 0 {
			counts[s.Name] = s.owned
		}
	}
	return counts
}
