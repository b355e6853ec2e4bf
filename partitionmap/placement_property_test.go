package partitionmap

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/journal"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

var someServers = []string{"s1", "s10", "s2", "s3", "s4"}

// placement returns an operation that is likely to do something in the node's present state.
func (d dice) placement(n node) Operation {
	name, server, partition := d.pick(someMaps), d.pick(someServers), d.pick(somePartitions[:5])
	record, _, _ := n.Get(name, partition) // a missing map is as good a case
	if n.Level() > level.First && d.oneIn(8) {
		return d.laterPlacement(n, name)
	}
	if n.Level() > level.First && d.oneIn(6) {
		return d.ruling(name, partition, server)
	}
	if n.Level() > level.First && d.oneIn(7) {
		return d.piloting(name, record, partition, server)
	}
	if n.Level() > level.First && d.oneIn(12) {
		return d.queueing(n, partition)
	}
	switch id := handoffOf(record).ID; d.IntN(24) {
	case 0:
		return PutServer{Map: name, Server: server, Settings: api.ServerSettings{State: api.ServerState(d.pick([]string{"active", "active", "cordoned"})), Weight: api.Some(1 + d.Float64())}}
	case 1:
		return DeleteServer{Map: name, Server: server}
	case 2, 3, 4, 5:
		return GrantLease{Map: name, Server: server, ID: name + server}
	case 6:
		return Renew{name + server}
	case 7:
		return EndLease{d.pick([]string{name + server, server})}
	case 8:
		return n.expiry(name+server+" "+name+d.pick(someServers), name+d.pick(someServers)+" "+name+d.pick(someServers))
	case 9:
		return GrantLock{Name: partition, ID: server}
	case 10:
		return PutMap{Map: name, Settings: api.MapSettings{Failover: api.Failover(d.pick([]string{"off", "in_sync", "any"})), RegisteredOnly: api.Some(d.oneIn(6))}}
	case 11, 12, 13:
		return Write{Map: name, Change: replicated(partition, server, d.pick(someServers), d.pick(someServers)).Change}
	case 14, 15, 16:
		return StartHandoff{Map: name, Partition: partition, Request: api.HandoffRequest{To: server}}
	case 17, 18, 19:
		if handoffOf(record).Phase == api.Releasing {
			return HandoffReleased{Map: name, Partition: partition, ID: id}
		}
		return HandoffReady{Map: name, Partition: partition, ID: id}
	case 20:
		return []Operation{ExpireHandoff{id}, CancelHandoff{Map: name, Partition: partition}}[d.IntN(2)]
	case 21:
		return Rebalance{Map: name, Request: api.RebalanceRequest{Handoff: d.oneIn(2)}, Plan: plan(n.Revision(), partition, server, d.pick(somePartitions[:5]), d.pick(someServers))}
	case 22:
		return []Operation{Verify{}, Report{ID: d.Uint64N(4), Member: 1, Hash: server}}[d.IntN(2)]
	default:
		return Settle{}
	}
}

// laterPlacement returns one of the operations that level 2 brings.
func (d dice) laterPlacement(n node, name string) Operation {
	partition, leases := d.pick(somePartitions[:5]), n.Leases()
	switch roll := d.IntN(6); {
	case roll < 2 && len(leases) > 0:
		lease := leases[d.IntN(len(leases))] // or an alarm
		return []Operation{
			Expire{Map: lease.Map, Lapsed: []LeaseRef{lease.LeaseRef}},
			NoteAges{Leases: []LeaseAge{{lease.LeaseRef, time.Second}}, Handoffs: []HandoffAge{{handoffOf(n.get(partition)).ID, time.Second}}},
		}[roll]
	case roll < 4 && n.get(partition) != nil:
		op := n.planned(d.oneIn(2), partition, d.pick(someServers))
		op.Drain = d.pick([]string{"", "", "s4"})
		return op
	case roll < 5:
		return Write{Map: name, Change: vouch(partition, d.pick(someServers))}
	default:
		return PutMap{Map: name, Settings: api.MapSettings{HandoffOnly: api.Some(d.oneIn(4))}}
	}
}

// piloting returns a setting of the autopilot, a step of it, or a server's leave.
func (d dice) piloting(name string, r *api.Record, partition, server string) Operation {
	order := Order{Partition: partition, To: server, Found: Premise{Owner: ownerOf(r), Standbys: standbysOf(r)}}
	switch d.IntN(7) {
	case 0, 1:
		settings := api.PolicySettings{Autopilot: api.Some(!d.oneIn(5)), Grace: api.Some(api.Duration(d.IntN(2))), MovesPerMinute: api.Some(1 + d.IntN(3))}
		return PutMap{Map: name, Settings: api.MapSettings{PolicySettings: settings}}
	case 2:
		return Leave{Map: name, Server: server}
	case 3:
		order.To, order.Standbys = "", []string{server}
	}
	return Steer{Map: name, Orders: []Order{order}}
}

// ruling sets or clears a size or a rule, of a partition or a server.
func (d dice) ruling(name, partition, server string) Operation {
	amount := api.Some([]*int64{nil, new(int64(1)), new(int64(2)), new(int64(4))}[d.IntN(4)])
	group := api.Some(d.pick([]string{"", "", "a"}))
	switch change := (api.Change{Partition: partition}); d.IntN(7) {
	case 0:
		return PutServer{Map: name, Server: server, Settings: api.ServerSettings{Capacity: amount, Zone: group}}
	case 1:
		return PutServer{Map: name, Server: server, Settings: api.ServerSettings{Pool: group}}
	case 2:
		change.Zones, change.Pool = api.Some(strings.Fields(d.pick([]string{"", "a"}))), group
		return Write{Map: name, Change: change}
	default:
		change.Size, change.Apart = amount, api.Some(d.pick([]string{"", "g", "g"}))
		return Write{Map: name, Change: change}
	}
}

// checkBookkeeping works out the indexes, counts and timers from the records, servers and locks.
func checkBookkeeping(t *testing.T, n node) {
	t.Helper()
	v, err := n.View()
	ok(t, err)
	defer func() { ok(t, v.Close()) }()
	want, got, handoffs := map[string]string{}, map[string]string{}, map[api.Revision]int{}
	locks, err := v.Locks()
	ok(t, err)
	equal(t, len(locks), v.globals.locks)
	checkQueues(t, n, v)
	checkPilots(t, n, v)
	leases := len(locks)
	for _, lease := range n.Leases() {
		if lease.Alarm != 0 {
			leases++
		}
	}
	infos, err := v.Maps()
	ok(t, err)
	for _, info := range infos {
		m, err := v.Map(info.Name)
		ok(t, err)
		id, counts, used := m.state.id, map[string]int{}, usage{}
		servers, err := m.Registered()
		ok(t, err)
		equal(t, len(servers), m.state.servers)
		// The index by owner shows the state before the lag.
		lagging, involved := map[string]bool{}, map[string][]string{}
		ok(t, v.globals.unindexed.Each(v.it, func(moved journal.Transfer) {
			if moved.MapID == id && !lagging[moved.Partition] {
				if lagging[moved.Partition] = true; moved.From != "" {
					want[string(api.AppendSortKey(id.IndexPrefix(nil, keys.OwnerSection, moved.From), moved.Partition))] = ""
				}
			}
		}))
		for _, r := range list(t, m, Filter{}) {
			index := func(prefix []byte) { want[string(api.AppendSortKey(prefix, r.Partition))] = "" }
			if r.Start != nil {
				want[string(id.Range(nil, *r.Start))] = r.Partition
			}
			if r.Owner == "" || !lagging[r.Partition] {
				index(id.IndexPrefix(nil, keys.OwnerSection, r.Owner))
			}
			for _, s := range servers {
				if r.Owner == s.Name || slices.Contains(r.Standbys, s.Name) || handoffOf(&r).To == s.Name {
					involved[s.Name] = append(involved[s.Name], r.Partition)
				}
			}
			for _, standby := range r.Standbys {
				index(id.IndexPrefix(nil, keys.StandbySection, standby))
			}
			if r.Apart != "" && r.Owner != "" {
				index(id.GroupPrefix(nil, r.Owner, r.Apart))
			}
			if h := r.Handoff; h != nil {
				index(id.IndexPrefix(nil, keys.TargetSection, h.To))
				index(id.HandoffPrefix(nil, h.ID))
				handoffs[h.ID]++
				equal(t, h.To == r.Owner || slices.ContainsFunc(servers, func(s api.ServerRecord) bool { return s.Name == h.To && s.Dead() }), false)
			}
			if used = used.replacing(nil, &r); r.Owner != "" {
				counts[r.Owner]++
			}
		}
		equal(t, m.state.usage(), used)
		for c, sum := range claimsOf(list(t, m, Filter{})) {
			var value codec.Coder
			codeTally(&value, &sum)
			want[string(c.key(id))] = string(value.Bytes())
			if c.group != "" && !c.incoming && sum.count > 1 {
				want[string(c.crowdedKey(id))] = ""
			}
		}
		checkHealth(t, m)
		checkFleet(t, n, m)
		counted, err := m.counts("")
		ok(t, err)
		equal(t, counted, counts)
		for _, s := range servers {
			equal(t, involving(t, m, s.Name), involved[s.Name])
			leased := slices.ContainsFunc(n.Leases(), func(l Lease) bool { return l.Map == info.Name && l.Server == s.Name })
			if equal(t, leased, s.Live != nil && *s.Live); leased {
				leases++
			}
		}
	}
	ok(t, v.eachPair("p", "q", func(key, value []byte) error {
		if section := keys.SectionOf(key); !slices.Contains([]byte{keys.RecordSection, keys.ServerSection, keys.DeletedSection, keys.CountSection, keys.ChargeSection, keys.HomeSection, keys.InspectedSection, keys.MilestoneSection, keys.ReplacedSection}, section) {
			got[string(key)] = string(value)
		}
		return nil
	}))
	equal(t, got, want)
	stored, err := readTimers(n.db)
	ok(t, err)
	equal(t, []int{len(n.Leases()), len(stored.leases), len(n.Handoffs()), len(stored.handoffs)}, []int{leases, leases, len(handoffs), len(handoffs)})
	for _, lease := range n.Leases() {
		equal(t, &lease, stored.leases[lease.Key])
	}
	for _, timer := range n.Handoffs() {
		equal(t, timer.running, handoffs[timer.ID])
	}
}

// checkPilots requires that each wait has its alarm and each alarm its wait, and that homes belong to records.
func checkPilots(t *testing.T, n node, v *View) {
	t.Helper()
	want, got := map[LeaseKey]bool{}, map[LeaseKey]bool{}
	expect := func(waits bool, key LeaseKey) {
		if waits {
			want[key] = true
		}
	}
	var on []string
	infos, err := v.Maps()
	ok(t, err)
	for _, info := range infos {
		if info.Autopilot {
			on = append(on, info.Name)
		}
		m, err := v.Map(info.Name)
		ok(t, err)
		helm, err := m.Helm()
		ok(t, err)
		expect(helm.Gathering, gatherAlarm.key(info.Name))
		for _, s := range helm.Servers {
			expect(s.InGrace, graceAlarm.keyFor(info.Name, s.Name))
			expect(s.BackedOff, backoffAlarm.keyFor(info.Name, s.Name))
			equal(t, s.Dead() && (s.Leaving || s.BackedOff) || s.InGrace && !s.Dead(), false)
		}
		charges, err := m.Charges()
		ok(t, err)
		equal(t, len(charges), m.state.charged)
		ok(t, v.scan(append(m.state.id.Prefix(nil), keys.ChargeSection), func(key []byte, c *codec.Coder) {
			codeCharges(c, new([]Charge))
			expect(true, budgetAlarm.keyFor(info.Name, keys.NameOf(key)))
		}))
		homes, err := m.Homes()
		ok(t, err)
		for partition, servers := range homes {
			r, err := m.Get(partition)
			ok(t, err)
			equal(t, r == nil || slices.Contains(servers, r.Owner), false)
		}
	}
	for _, lease := range n.Leases() {
		if lease.Alarm >= graceAlarm {
			got[lease.Key] = true
		}
	}
	equal(t, got, want)
	listed, err := v.Piloted()
	ok(t, err)
	equal(t, listed, on)
}

func claimsOf(records []api.Record) map[claim]tally {
	claims := map[claim]tally{}
	for _, r := range records {
		eachClaim(&r, +1, func(c claim, change tally) { claims[c] = claims[c].plus(change) })
	}
	return claims
}

// watcher is what a client knows of the default map from its events alone.
type watcher struct {
	records map[string]api.Record
	servers map[string]api.ServerRecord
	paused  bool
}

// follow also holds each event to the rules of epochs and of who may take a partition from its owner.
func (w *watcher) follow(t *testing.T, op Operation, e Event) {
	for _, change := range e.Servers {
		if delete(w.servers, change.Server); change.Record != nil {
			w.servers[change.Server] = *change.Record
		}
	}
	if e.Map != nil {
		w.paused = e.Map.FailoverPaused
	}
	for _, change := range e.Changes {
		old, r := w.records[change.Partition], change.Record
		if delete(w.records, change.Partition); r == nil {
			continue
		}
		w.records[change.Partition] = *r
		equal(t, r.Epoch == e.Revision || r.Epoch == old.Epoch && r.Owner == old.Owner, true)
		equal(t, r.Epoch == e.Revision && r.Handoff != nil, false)
		handedOver := handoffOf(&old).To == r.Owner
		if _, putsMap := op.(PutMap); e.Reason == reasonFailover && !putsMap {
			op = Settle{} // which may follow any command
		}
		switch op.(type) {
		case Write, WriteBatch, Rebalance, PutMap:
		case HandoffReleased:
			equal(t, handedOver && old.Handoff.Phase == api.Releasing, true)
		default:
			if r.Owner != old.Owner {
				equal(t, old.Owner == "" || w.servers[old.Owner].Dead(), true)
				equal(t, handedOver || !w.paused && *w.servers[r.Owner].Live, true)
			}
		}
	}
}

// checkSettled requires that, from level 2 on, deciding failover again would change nothing.
func checkSettled(t *testing.T, n node, after Operation) {
	t.Helper()
	if n.Level() < level.FailoverFollowsState {
		return
	}
	_, renews := after.(Renew)
	_, upgrades := after.(Upgrade)
	ruledOut := slices.ContainsFunc(someMaps, func(name string) bool {
		m, err := readMap(engine.Lookups{Reader: n.db}, name)
		return err == nil && m.ruledOut
	})
	// These leave it to the leader.
	for (renews || upgrades || ruledOut) && n.Cleanup(DefaultHistory) == (Settle{}) {
		n.must(Settle{})
	}
	for _, name := range someMaps {
		a := newApplier(n.Store, n.current.Load())
		a.records, a.fleets = n.db.NewCache(), fleets{} // this is never committed
		if m, err := a.openMap(name); err == nil {
			ok(t, a.settle(m))
		}
		if a.close(); a.revision != n.Revision() {
			t.Fatalf("after %+v, a second pass changes map %s", after, name)
		}
	}
}

func TestPlacementKeepsItsRulesAndTellsWatchersEverything(t *testing.T) {
	forSeeds(t, 24, func(t *testing.T, d dice) {
		n, w := newNode(t), watcher{records: map[string]api.Record{}, servers: map[string]api.ServerRecord{}}
		upgradeAt := d.IntN(2) * d.IntN(800)
		for i := range 400 {
			op, cursor := d.placement(n), n.Revision()
			if d.oneIn(8) {
				op = d.operation(cursor)
			}
			if i == upgradeAt {
				op = Upgrade{To: level.Newest}
			}
			if _, trims := op.(Trim); trims {
				continue
			}
			equal(t, n.do(op).Revision-cursor <= 1, true)
			checkBookkeeping(t, n)
			checkSettled(t, n, op)

			m := n.view(api.DefaultMap)
			feed, err := m.Changes(cursor)
			ok(t, err)
			for _, event := range feed.Events {
				w.follow(t, op, event)
			}
			now := watcher{map[string]api.Record{}, map[string]api.ServerRecord{}, m.Info().FailoverPaused}
			for _, r := range list(t, m, Filter{}) {
				now.records[r.Partition] = r
			}
			registered, err := m.Registered()
			ok(t, errors.Join(err, m.view.Close()))
			for _, s := range registered {
				now.servers[s.Name] = s
			}
			equal(t, w, now)
		}
	})
}
