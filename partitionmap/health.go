package partitionmap

import (
	"bytes"
	"cmp"
	"errors"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/keys"
	"github.com/partmap/partmap/internal/placement"
)

// checkup is the one judge of what is amiss with a partition. It reads the map's
// servers, and then only those records that an index gives it reason to doubt.
type checkup struct {
	m       *MapView
	servers map[string]api.ServerRecord
	owned   map[string]int
	dead    []string // in natural order
	// overfull servers are past their capacity, and a crowded claim is that of several partitions.
	overfull map[string]bool
	crowded  map[claim]bool
	// marked says that the marks of inspect.go are complete.
	marked bool
}

func (m *MapView) checkup() (*checkup, error) {
	registered, err := m.Registered()
	c := &checkup{m: m, servers: make(map[string]api.ServerRecord, len(registered)), overfull: map[string]bool{}, crowded: map[claim]bool{}}
	c.marked = !m.state.mayHaveMarks() || m.view.globals.level >= level.Health && !m.state.inspection.underWay
	for _, s := range registered {
		if c.servers[s.Name] = s; s.Dead() {
			c.dead = append(c.dead, s.Name)
		}
	}
	owned, failure := m.counts("")
	c.owned = owned
	return c, cmp.Or(err, failure)
}

// readRules finds the servers that break a rule.
func (c *checkup) readRules() error {
	m, section := c.m, append(c.m.state.id.Prefix(nil), keys.CrowdedSection)
	err := m.view.scan(section, func(key []byte, _ *codec.Coder) {
		server, group, _ := bytes.Cut(key[len(section):], []byte{0})
		c.crowded[claim{server: string(server), group: string(group)}] = true
	})
	if err != nil || !m.state.everLimited {
		return err
	}
	standbys := map[string]int{}
	if c.marked {
		err = m.view.scan(m.state.id.Inspected(nil, keys.StandbyCounts), countInto(standbys))
	} else {
		standbys, err = m.standbyCounts("")
	}
	sizes := m.state.usage().sizes
	for name, s := range c.servers {
		if s.Capacity == 0 || err != nil {
			continue
		}
		err = m.view.use(func() error {
			sized, err := readTally(m.view.source(), claim{server: name}.key(m.state.id))
			if sizes.Total(placement.Sizes{Sum: sized.size, Sized: sized.count, Count: c.owned[name] + standbys[name]}) > s.Capacity {
				c.overfull[name] = true
			}
			return err
		})
	}
	return err
}

func (c *checkup) server(name string) api.ServerRecord { return c.servers[name] }

func (c *checkup) has(trouble api.Trouble, r *api.Record) bool {
	switch trouble {
	case api.TroubleUnowned:
		return r.Owner == ""
	case api.TroubleDeadOwner:
		return c.servers[r.Owner].Dead()
	case api.TroubleShortOfCopies:
		living := 0
		for _, standby := range copiesOf(&c.m.state.Map, r) {
			if !c.servers[standby].Dead() {
				living++
			}
		}
		return r.Owner != "" && living < c.m.state.Standbys
	case api.TroubleRulesBroken:
		broken := isMisplaced(r, c.server) || c.crowded[claim{server: r.Owner, group: r.Apart}]
		eachCopy(r, func(server string, incoming bool) { broken = broken || !incoming && c.overfull[server] })
		return broken
	default:
		return r.Handoff != nil
	}
}

// Health gives the map's figures, and leaves it to the caller to put them into words. Now is this node's time.
func (m *MapView) Health(now time.Time) (api.Health, error) {
	h := api.Health{Map: m.state.Name, Revision: m.Revision(), FailoverPaused: m.state.FailoverPaused}
	c, err := m.checkup()
	if err = cmp.Or(err, c.readRules()); err != nil {
		return h, err
	}
	h.DeadServers = api.TallyOf(c.dead)
	for trouble, tally := range map[api.Trouble]*api.Tally{
		api.TroubleUnowned: &h.Unowned, api.TroubleDeadOwner: &h.DeadOwner, api.TroubleShortOfCopies: &h.ShortOfCopies, api.TroubleRulesBroken: &h.RulesBroken,
	} {
		if *tally, err = c.tally(trouble); err != nil {
			return h, err
		}
	}
	h.Handoffs, err = m.tallyHandoffs(now)
	return h, err
}

// Health is [MapView.Health] for every map, in natural order, but for those that are being published.
func (v *View) Health(now time.Time) (all []api.Health, err error) {
	maps, err := v.Maps()
	for i := 0; i < len(maps) && err == nil; i++ {
		var m *MapView
		if m, err = v.Map(maps[i].Name); errors.Is(err, ErrPublishing) {
			err = nil
		} else if err == nil {
			var h api.Health
			h, err = m.Health(now)
			all = append(all, h)
		}
	}
	return all, err
}

func (c *checkup) tally(trouble api.Trouble) (tally api.Tally, err error) {
	if tally.Count, err = c.count(trouble); tally.Count == 0 || err != nil {
		return tally, err
	}
	// Knowing how many to expect spares a search for one more.
	for r, err := range c.list(Filter{Trouble: trouble, Limit: min(tally.Count, api.MaxNamesShown)}) {
		if err != nil {
			return tally, err
		}
		tally.Names = append(tally.Names, r.Partition)
	}
	return tally, nil
}

func (c *checkup) count(trouble api.Trouble) (count int, err error) {
	state := c.m.state
	switch trouble {
	case api.TroubleUnowned:
		count = state.Count
		for _, owned := range c.owned {
			count -= owned
		}
		return count, nil
	case api.TroubleDeadOwner:
		for _, name := range c.dead {
			count += c.owned[name]
		}
		return count, nil
	case api.TroubleShortOfCopies:
		return c.countBesidesMarks(trouble, state.inspection.short, func(r *api.Record) bool { return listsTooFew(&state.Map, r) })
	default:
		return c.countBesidesMarks(trouble, state.inspection.misplaced, func(r *api.Record) bool { return isMisplaced(r, c.server) })
	}
}

// countBesidesMarks adds to the number of marks the partitions that are in trouble without one.
func (c *checkup) countBesidesMarks(trouble api.Trouble, marks int, isMarked func(*api.Record) bool) (count int, err error) {
	records := c.m.List(Filter{})
	if c.marked {
		records, count = c.m.suspected(c.suspectsOfServers(trouble), ""), marks
	}
	for r, err := range records {
		if err != nil {
			return 0, err
		}
		if c.has(trouble, &r) && (!c.marked || !isMarked(&r)) {
			count++
		}
	}
	return count, nil
}
