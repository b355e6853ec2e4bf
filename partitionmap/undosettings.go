package partitionmap

import (
	"cmp"
	"fmt"

	"github.com/partmap/partmap/api"
)

// The part of an undo that concerns a map's settings and its servers.

func (r *reversal) revertSettings(m *mapState) error {
	done, next := r.done.Map, m.Map
	if done == nil {
		return nil
	}
	if field := revert(&next, done.Before.Value, &done.After); field != "" {
		r.addConflict(api.FailedCondition{Of: "map", Partition: m.Name}, fmt.Sprintf("the setting %s has changed", field))
		return nil
	}
	if next.Policy = withPolicy(next.Policy, api.PolicySettings{}); next == m.Map {
		return nil
	}
	if !r.MayChangeSettings {
		return api.Errorf(api.Forbidden, "the undo would change the settings of map %s, which needs the role admin; use another token", m.Name)
	}
	// A map without failover is never settled, so nothing else would end its pause.
	next.FailoverPaused = next.FailoverPaused && next.Failover != api.FailoverOff
	r.settings = mapDiff(api.Some(new(m.Map)), next)
	return checkRangeLimits(next)
}

// revertServers also has the draft know them as they will be.
func (r *reversal) revertServers(a *applier, d *draft) error {
	for _, done := range r.done.Servers {
		if err := a.learn(d, done.Server); err != nil {
			return err
		}
		now := d.known[done.Server]
		next, changedSince := r.revertServer(done, now)
		switch {
		case changedSince != "":
			r.addConflict(api.FailedCondition{Of: "server", Partition: done.Server}, changedSince)
		case !now.Registered && next.Registered && d.target.servers >= api.MaxServers:
			return d.target.register(&now)
		case len(fieldDiffs(&now.ServerRecord, &next)) > 0:
			r.servers = append(r.servers, serverDiff(done.Server, api.Some(ifRegistered(now.ServerRecord)), ifRegistered(next)))
			now.ServerRecord = next
			d.known[done.Server] = now
		}
	}
	return nil
}

func (r *reversal) revertServer(done api.ServerDiff, now server) (next api.ServerRecord, changedSince string) {
	name, defaults := done.Server, unregistered(done.Server).ServerRecord
	next, before := now.ServerRecord, cmp.Or(done.Before.Value, &defaults)
	switch {
	case done.After == nil && now.Registered:
		return next, fmt.Sprintf("server %s has been registered again", name)
	case done.After == nil:
		// It comes back without its lease, and must not pass for a server that needs none.
		if next = *before; next.Live != nil {
			next.Live, next.Leaving = new(false), false
		}
		return next, ""
	case !now.Registered:
		return next, fmt.Sprintf("server %s has been deleted", name)
	}
	if field := revert(&next, before, done.After); field != "" {
		return next, fmt.Sprintf("the %s of server %s has changed", field, name)
	}
	if r.unused && now.Live == nil && len(fieldDiffs(&next, &defaults)) == 1 { // which is "registered"
		return defaults, ""
	}
	return next, ""
}

func ifRegistered(s api.ServerRecord) *api.ServerRecord {
	if !s.Registered {
		return nil
	}
	return &s
}

// publishSettings writes what an undo has made of servers and settings. The hold has kept its judgement true.
func (a *applier) publishSettings(d *draft, servers []api.ServerRecord, settings *api.Map) error {
	m := d.target
	for _, next := range servers {
		s, err := readServer(a.source, m.id, next.Name)
		if err != nil {
			return err
		}
		if s.Registered {
			m.servers--
		}
		if s.ServerRecord = next; s.Registered {
			m.servers++
		}
		change, err := a.changeServer(m, s)
		if err != nil {
			return err
		}
		d.servers = append(d.servers, change)
	}
	if d.settings = settings != nil; !d.settings {
		return nil
	}
	return a.setSettings(m, *settings)
}
