package partitionmap

import (
	"cmp"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/partitionmap/keys"
	"github.com/partmap/partmap/internal/placement"
)

// fleets has, in memory, the servers and their stored counts for each map in which failover
// has been decided. Only Apply uses it, and tells it of all that it writes of those, so it
// always says what reading them anew would.
type fleets map[keys.MapID]*placement.Fleet

func (f fleets) put(id keys.MapID, s server) {
	if fleet := f[id]; fleet != nil {
		fleet.Put(s.forFailover())
	}
}

func (f fleets) gain(id keys.MapID, name string, partitions int) {
	if fleet := f[id]; fleet != nil {
		fleet.Gain(name, partitions)
	}
}

func (s server) forFailover() placement.Server {
	return placement.Server{ServerRecord: s.ServerRecord, Silent: s.silent, InGrace: s.inGrace, Doubtful: s.timeouts > 0, Spared: s.spared}
}

// fleet takes how many partitions each server has gained in the revision being made.
// What it returns is good until the next call. Without failover it is empty.
func (a *applier) fleet(m *mapState, gained map[string]int) (f *placement.Fleet, err error) {
	if m.Failover == api.FailoverOff {
		return new(placement.Fleet), nil
	}
	if f = a.fleets[m.id]; f == nil {
		f, err = a.readFleet(m)
		a.fleets[m.id] = f
	}
	err = cmp.Or(err, a.indexOwners())
	f.Forget()
	for name, partitions := range gained {
		f.Suppose(name, partitions)
	}
	return f, err
}

func (a *applier) readFleet(m *mapState) (*placement.Fleet, error) {
	f := new(placement.Fleet)
	owned, err := a.ownedByAll(m)
	for name, partitions := range owned {
		f.Gain(name, partitions)
	}
	return f, cmp.Or(err, a.eachServerOf(m, func(s server) { f.Put(s.forFailover()) }))
}
