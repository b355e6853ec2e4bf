package partitionmap

import (
	"cmp"
	"errors"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/keys"
	"github.com/partmap/partmap/internal/placement"
)

// PutServer registers a server or changes it. It gives [Result.Server] and [Result.Created].
type PutServer struct {
	Map, Server string
	Settings    api.ServerSettings
	Reason      string
	// IfRegistered refuses to register it.
	IfRegistered bool
}

// DeleteServer removes a server that owns nothing. Its lease ends, handoffs to
// it are aborted, and it stands by for nothing more.
type DeleteServer struct{ Map, Server, Reason string }

// server is what is kept of a server.
type server struct {
	api.ServerRecord
	lease LeaseKey // while it is live
	// liveSince is the revision that granted that lease, or 0 if the first level did.
	liveSince api.Revision
	// silent is [Lease.Silent].
	silent bool
	// spared is set while a restore is what ended its lease: no reason for failover.
	spared bool
	// ranges says that its lease was asked for with them.
	ranges bool
	// inGrace and backedOff are as in [placement.Standing], and timeouts counts the backoffs in a row.
	inGrace, backedOff bool
	timeouts           int
}

func (s server) standing() placement.Standing {
	return placement.Standing{ServerRecord: s.ServerRecord, Silent: s.silent, InGrace: s.inGrace, BackedOff: s.backedOff, Ranges: s.ranges}
}

func (s server) live() bool { return s.Live != nil && *s.Live }

func unregistered(name string) server {
	return server{ServerRecord: api.ServerRecord{Name: name, Weight: 1, State: api.Active}}
}

func codeServer(c *codec.Coder, s *server) {
	c.Server(&s.ServerRecord)
	more := c.Flags(&s.silent, &s.spared)
	if s.live() {
		codeLeaseKey(c, &s.lease)
	}
	codec.AddedNumber(&more, level.OneLifeInSync, &s.liveSince)
	more.Flag(level.Policies, &s.inGrace)
	more.Flag(level.Autopilot, &s.backedOff)
	codec.AddedNumber(&more, level.Autopilot, &s.timeouts)
	more.Flag(level.Ranges, &s.ranges)
}

// eachServer turns a visit of each server into one of each of their keys.
func eachServer(visit func(server)) engine.Visit {
	return func(key []byte, c *codec.Coder) {
		s := server{ServerRecord: api.ServerRecord{Name: keys.NameOf(key)}}
		codeServer(c, &s)
		visit(s)
	}
}

func (a *applier) eachServerOf(m *mapState, visit func(server)) error {
	return engine.ScanReader(a.batch, append(m.id.Prefix(nil), keys.ServerSection), eachServer(visit))
}

// readServer gives the defaults for a server that is not registered.
func readServer(from engine.Source, id keys.MapID, name string) (server, error) {
	s, err := engine.Read(from, id.Named(nil, keys.ServerSection, name), codeServer)
	if s == nil {
		return unregistered(name), err
	}
	s.Name = name
	return *s, err
}

func (a *applier) writeServer(m *mapState, s server) {
	if !m.everAway && a.level >= level.Homes && placement.Away(s.ServerRecord) {
		m.everAway, m.dirty = true, true
	}
	a.key = m.id.Named(a.key, keys.ServerSection, s.Name)
	codeServer(a.scratch.Reset(), &s)
	a.set(a.key, a.scratch.Bytes())
	a.fleets.put(m.id, s)
}

func (a *applier) openServer(mapName, name string) (*mapState, server, error) {
	if err := api.CheckName("server", name); err != nil {
		return nil, server{}, err
	}
	m, err := a.openMap(mapName)
	if err != nil {
		return nil, server{}, err
	}
	s, err := readServer(a.source, m.id, name)
	return m, s, err
}

// register counts a server in, unless it is already. Nothing may be refused after it.
func (m *mapState) register(s *server) error {
	if s.Registered {
		return nil
	}
	if m.servers >= api.MaxServers {
		return api.Errorf(api.TooLarge, "map %s has %d servers, which is the limit; delete those that are gone for good", m.Name, m.servers)
	}
	m.servers++
	s.Registered = true
	return nil
}

func (op PutServer) code(c *codec.Coder) Operation {
	c.String(&op.Map, &op.Server)
	c.ServerSettings(&op.Settings)
	more := c.Tail()
	more.String(level.Past, &op.Reason)
	more.Flag(level.Health, &op.IfRegistered)
	return op
}

func (op PutServer) apply(a *applier) (Result, error) {
	if err := cmp.Or(op.Settings.Check(), api.CheckReason(op.Reason)); err != nil {
		return Result{}, err
	}
	m, stored, err := a.openServer(op.Map, op.Server)
	if err != nil {
		return Result{}, err
	}
	if op.IfRegistered && !stored.Registered {
		return Result{}, api.Errorf(api.ConditionFailed, "nothing was changed, because %s is not a registered server of map %s; it may have been removed, so list the servers again", op.Server, m.Name)
	}
	s, set := stored, op.Settings
	s.Address, s.Zone = valueOr(set.Address, s.Address), valueOr(set.Zone, s.Zone)
	s.Weight, s.State = valueOr(set.Weight, s.Weight), cmp.Or(set.State, s.State)
	if s.Pool = valueOr(set.Pool, s.Pool); set.Capacity.Set {
		s.Capacity = *cmp.Or(set.Capacity.Value, new(int64))
	}
	if err := m.register(&s); err != nil {
		return Result{}, err
	}
	e := a.newEdit(m)
	if s != stored {
		e.putServer(s)
	}
	if s.State != stored.State && s.live() {
		a.settleNext(m)
	}
	owned, err := a.owned(m, s.Name)
	return Result{Server: &api.Server{ServerRecord: s.ServerRecord, Partitions: owned}, Created: !stored.Registered}, errors.Join(err, e.commit(op.Reason))
}

func (op DeleteServer) code(c *codec.Coder) Operation {
	c.String(&op.Map, &op.Server)
	more := c.Tail()
	more.String(level.Past, &op.Reason)
	return op
}

func (op DeleteServer) apply(a *applier) (Result, error) {
	if err := api.CheckReason(op.Reason); err != nil {
		return Result{}, err
	}
	m, s, err := a.openServer(op.Map, op.Server)
	if err != nil {
		return Result{}, err
	}
	if owned, err := a.owned(m, s.Name); err != nil {
		return Result{}, err
	} else if owned > 0 {
		return Result{}, api.Errorf(api.Conflict, `%s still owns %d of the partitions of map %s; empty it first, with "partmap drain %[1]s"`, s.Name, owned, m.Name)
	}
	e := a.newEdit(m)
	e.cause.deleted = s.Name
	err = e.followIn(s.Name, keys.TargetSection, keys.StandbySection)
	switch {
	case err != nil:
		return Result{}, err
	case s.Registered:
		m.servers--
		a.dropWaits(m, &s)
		e.putServer(unregistered(s.Name))
	case len(e.slots) == 0 && !e.overflowed:
		return Result{}, noServer(m, s.Name)
	}
	if s.live() {
		a.deleteLease(s.lease)
		if err := e.failOver(); err != nil {
			return Result{}, err
		}
	}
	return Result{}, e.commit(cmp.Or(op.Reason, reasonServerDeleted))
}

func noServer(m *mapState, name string) error {
	return api.Errorf(api.NotFound, "map %s has no server %s; check the name and the map", m.Name, name)
}

func notRegistered(m *mapState, name string) *api.Problem {
	return api.Errorf(api.UnknownServer, "map %s takes only registered servers, and %s is not one; check the name, or register it first", m.Name, name)
}
