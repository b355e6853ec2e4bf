package partitionmap

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/snapshot"
)

func seedCommands() []Command {
	d := dice{rand.New(rand.NewPCG(1, 1))}
	standbys := api.Change{Partition: "p7", Update: api.Update{Standbys: api.Some([]string{"s5"}), InSync: api.Some([]string{"s5"})}}
	commands := []Command{{Operation: Tick{}}, {Operation: Sweep{}}, {Operation: write(standbys), IdempotencyKey: "a"}}
	for range 30 {
		commands = append(commands, Command{Time: noon, Actor: "ann", Operation: d.operation(3)})
	}
	fence := &api.Fence{Name: "r", Token: 7}
	for _, op := range []Operation{
		grant("s5"), grant("s6"), putServer("s6", api.ServerSettings{Weight: api.Some(0.5)}), failover(api.FailoverAny),
		lock("a"), Renew{ID: "a"}, Verify{}, Report{ID: 1, Member: 2, Hash: "ab"}, handOff("p7", "s6"),
		HandoffReady{Map: api.DefaultMap, Partition: "p7", ID: 8}, HandoffReleased{Map: api.DefaultMap, Partition: "p7", ID: 8},
		CancelHandoff{Map: api.DefaultMap, Partition: "p7", Request: api.HandoffCancel{Lock: fence}}, ExpireHandoff{ID: 8},
		Rebalance{Map: api.DefaultMap, Request: api.RebalanceRequest{Handoff: true}, Plan: plan(99, "p7", "s5")},
		Expire{Map: api.DefaultMap, Lapsed: []LeaseRef{{Key: keyOfLease("s5")}}, Silent: []LeaseRef{{Key: keyOfLease("s6")}}},
		Settle{}, EndLease{ID: "s6"}, DeleteServer{Map: api.DefaultMap, Server: "s5"},
		Upgrade{To: level.Newest}, again("s6"), PutMap{Map: api.DefaultMap, Settings: api.MapSettings{HandoffOnly: api.Some(true)}},
		write(api.Change{Partition: "p7", Update: standbys.Update, Guards: api.Guards{Force: true, Lease: "s6'", IfLiveSince: api.Some[api.Revision](3)}}),
		Rebalance{Map: api.DefaultMap, Drain: "s6", Plan: plan(99, "p7", "s5"), Premises: &Premises{Partitions: []Premise{{Standbys: []string{"s5"}}}, Takers: Takers{"s5"}}},
		NoteAges{Leases: []LeaseAge{{LeaseRef{Key: keyOfLease("s6'")}, 1}}, Handoffs: []HandoffAge{{8, 1}}},
		joining(1, 1), LeaveLockQueue{Name: "r", Ticket: joining(1, 1).Ticket, KeepPlace: true}, claiming(1),
		policy(api.PolicySettings{Autopilot: api.Some(true)}), leave("s6", "s6'"),
		PutMap{Map: "r", Settings: hashedBy(api.XXHashRanges, 2).Settings}, Split{Map: "r", Partition: "r20-0"},
		Merge{Map: "r", Partition: "r21-0", Request: api.MergeRequest{With: "r21-1"}}, grow(8),
		Steer{Map: api.DefaultMap, Term: 2, Orders: []Order{{Partition: "p7", To: "s6"}, {Partition: "p8", Standbys: []string{"s6"}}}},
	} {
		commands = append(commands, Command{Time: noon, Operation: op})
	}
	return commands
}

// FuzzCommand holds that whatever decodes also applies: no command may stop a node.
func FuzzCommand(f *testing.F) {
	for _, c := range seedCommands() {
		f.Add(c.Encode())
	}
	n := newNode(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := DecodeCommand(data)
		if err != nil {
			return
		}
		again, err := DecodeCommand(c.Encode())
		ok(t, err)
		equal(t, again, c)
		if op, grows := c.Operation.(Grow); grows && op.Request.Partitions >= 1000 {
			return
		}
		if op, creates := c.Operation.(PutMap); !creates || op.Settings.Partitions.Value < 1000 {
			node{n.Store, t}.run(c)
		}
	})
}

func FuzzResult(f *testing.F) {
	n := newNode(f)
	for _, c := range seedCommands() {
		f.Add(n.run(c).Encode())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if result, err := DecodeResult(data); err == nil {
			again, err := DecodeResult(result.Encode())
			ok(t, err)
			equal(t, again, result)
		}
	})
}

// FuzzStoredValue puts any value under each kind of key, and reads it every way.
// Errors are expected; a panic or an endless walk is not.
func FuzzStoredValue(f *testing.F) {
	n := newNode(f)
	for _, c := range slices.Delete(seedCommands(), 10, 33)[:19] {
		n.run(c)
	}
	var stored [][]byte
	ok(f, snapshot.Read(bytes.NewReader(n.stream()), func(key, value []byte) error {
		f.Add(uint8(len(stored)), bytes.Clone(value))
		stored = append(stored, bytes.Clone(key))
		return nil
	}))
	f.Fuzz(func(t *testing.T, which uint8, value []byte) {
		key := stored[int(which)%len(stored)]
		_, _ = decodePart(key, string(value))
		overlay := n.db.NewIndexedBatch()
		ok(t, overlay.Set(key, value, nil))
		it, err := overlay.NewIter(nil)
		ok(t, err)
		v := &View{records: n.db.NewCache(), store: n.Store, it: it}
		defer func() { ok(t, v.Close()) }()
		if v.globals, err = readGlobals(v.source()); err != nil {
			return
		}
		_, _ = v.Maps()
		_, _ = v.Locks()
		_, _ = v.LockState("r")
		_, _ = v.Verifications()
		_ = new(timerSet).add(key, value)
		m, err := v.Map(api.DefaultMap)
		if err != nil {
			return
		}
		_, _ = m.Changes(0)
		_, _ = m.Servers()
		for _, partition := range append([]string{"", "p7"}, somePartitions...) {
			_, _ = m.History(HistoryQuery{Partition: partition})
			for record, err := range m.List(Filter{Prefix: partition}) {
				equal(t, err != nil || strings.HasPrefix(record.Partition, partition), true)
			}
		}
	})
}
