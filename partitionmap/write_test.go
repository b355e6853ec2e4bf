package partitionmap

import (
	"errors"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/go-json-experiment/json"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/placement"
)

func changes(t *testing.T, text string) (list []api.Change) {
	t.Helper()
	ok(t, json.Unmarshal([]byte("["+strings.ReplaceAll(text, "{", `{"partition":"p7",`)+"]"), &list))
	return list
}

func TestAtomicBatchLeavesOnlyItsOutcome(t *testing.T) {
	const start = `{"partition":"p7","owner":"s4","epoch":1,"revision":2,"standbys":["s5","s6"],"in_sync":["s5"]}`
	for _, c := range []struct {
		name, changes, want string
		code                api.Code
	}{
		{"same owner", `{"owner":"s4"}`, start, ""},
		{"promotion", `{"owner":"s6"}`, `{"partition":"p7","owner":"s6","epoch":3,"revision":3,"standbys":["s5"]}`, ""},
		{"move that sets in_sync", `{"owner":"s9","in_sync":["s6"]}`, `{"partition":"p7","owner":"s9","epoch":3,"revision":3,"standbys":["s5","s6"],"in_sync":["s6"]}`, ""},
		{"standby leaves", `{"standbys":["s6"]}`, `{"partition":"p7","owner":"s4","epoch":1,"revision":3,"standbys":["s6"]}`, ""},
		{"unassign", `{"owner":null,"standbys":[]}`, `{"partition":"p7","owner":null,"epoch":3,"revision":3}`, ""},
		{"there and back", `{"owner":"s9"},{"owner":"s4","if_owner":"s9"}`, `{"partition":"p7","owner":"s4","epoch":1,"revision":3,"standbys":["s5","s6"]}`, ""},
		{"deleted and put back", `{"delete":true},{"if_revision":0,"owner":"s4","standbys":["s5","s6"],"in_sync":["s5"]}`, start, ""},
		{"moved and deleted twice", `{"owner":"s9"},{"delete":true},{"delete":true}`, "null", ""},
		{"owner as standby", `{"standbys":["s4"]}`, start, api.Conflict},
		{"stranger in sync", `{"owner":"s9"},{"in_sync":["s7"]}`, start, api.Conflict},
		{"old epoch", `{"owner":"s9"},{"owner":"s8","if_epoch":1}`, start, api.ConditionFailed},
		{"bad name", `{"owner":"s 9"}`, start, api.InvalidRequest},
	} {
		t.Run(c.name, func(t *testing.T) {
			n := newNode(t)
			n.do(move("p7", "s4"))
			n.do(batch(changes(t, `{"standbys":["s5","s6"],"in_sync":["s5"]}`)...))
			result := n.do(batch(changes(t, c.changes)...))
			equal(t, code(result), c.code)
			got, err := json.Marshal(n.get("p7"))
			ok(t, err)
			equal(t, string(got), c.want)

			feed, err := n.view(api.DefaultMap).Changes(2)
			ok(t, err)
			if c.want == start {
				equal(t, feed, Feed{Through: 2})
				return
			}
			equal(t, *result.Batch, api.BatchResult{Revision: 3, Changed: 1})
			equal(t, feed.Events, []Event{{Revision: 3, Time: noon, Actor: "ann", Changes: []Transition{{
				PartitionChange:  api.PartitionChange{Partition: "p7", PreviousOwner: "s4", Record: n.get("p7")},
				PreviousStandbys: []string{"s5", "s6"}, Previous: 2,
			}}}})
			equal(t, feed.Events[0].Changes[0].Concerns("s5"), true)
			equal(t, feed.Events[0].Changes[0].Concerns("s1"), false)
		})
	}
}

func TestPartitionNamedTwiceInASeparateBatchIsRefused(t *testing.T) {
	result := newNode(t).do(separately(api.Move("p7", "s4"), remove("p7")))
	equal(t, code(result), api.InvalidRequest)
	equal(t, result.Revision, 0)
}

func TestFailedConditionShowsTheStoredRecord(t *testing.T) {
	n := newNode(t)
	stored := n.do(move("p7", "s9")).Change.Record
	stale := changes(t, `{"owner":"s1","if_owner":"s4"}`)[0]
	problem := n.do(write(stale)).Problem
	equal(t, problem.Current, api.Some(stored))
	equal(t, problem.Detail, "p7 was not changed: you expected owner s4, but s9 has owned it since revision 1; read it again before you retry")

	many := batch(api.Move("p7", "s2"))
	for range 150 {
		many.Batch.Changes = append(many.Batch.Changes, stale)
	}
	problem = n.do(many).Problem
	equal(t, [2]int{problem.ConflictCount, len(problem.Conflicts)}, [2]int{150, 100})
	equal(t, problem.Conflicts[0], api.FailedCondition{Index: 1, Partition: "p7", Current: stored})

	stale.Partition = "p8"
	equal(t, n.do(write(stale)).Problem.Current, api.Some[*api.Record](nil))
}

func TestFixedMapKeepsItsSetAndLocatesKeys(t *testing.T) {
	n := newNode(t)
	redis := PutMap{Map: "m", Settings: api.MapSettings{Partitions: api.Some(api.RedisSlots), Hash: api.RedisCRC16}}
	equal(t, n.do(redis), Result{Revision: 1, Created: true, Map: &api.Map{Name: "m", Partitions: 16384, Hash: api.RedisCRC16, Failover: api.FailoverOff, Count: 16384, Revision: 1}})
	for _, c := range []struct {
		op   Operation
		want api.Code
	}{
		{redis, ""},
		{Write{Map: "m", Change: api.Move("p16384", "s1")}, api.UnknownPartition},
		{Write{Map: "m", Change: api.Move("p01", "s1")}, api.UnknownPartition},
		{Write{Map: "m", Change: remove("p1")}, api.Conflict},
		{Write{Map: "n", Change: remove("p1")}, api.MapNotFound},
		{PutMap{Map: "m", Settings: api.MapSettings{Hash: api.XXHash}}, api.Conflict},
		{DeleteMap{Map: "m"}, api.Conflict},
		{DeleteMap{Map: api.DefaultMap, Force: true}, api.Conflict},
	} {
		result := n.do(c.op)
		equal(t, code(result), c.want)
		equal(t, result.Revision, 1)
	}
	records, err := n.view("m").Lookup(api.Lookup{Keys: []string{"foo", "bar"}})
	ok(t, err)
	equal(t, records, []*api.Record{{Partition: "p12182", Epoch: 1, Revision: 1}, {Partition: "p5061", Epoch: 1, Revision: 1}})
	_, err = n.view(api.DefaultMap).Locate("foo")
	equal(t, errors.Is(err, api.Conflict), true)

	n.do(DeleteMap{Map: "m", Force: true})
	n.do(PutMap{Map: "m", Settings: api.MapSettings{Hash: api.RedisCRC16}})
	equal(t, code(n.do(PutMap{Map: "m", Settings: api.MapSettings{Partitions: api.Some(8)}})), api.InvalidRequest)
	_, err = n.view("m").Changes(1)
	equal(t, err, ErrCursorBeforeMap)
}

func TestFullMapRefusesGrowthOnly(t *testing.T) {
	for nearlyFull, inForce := range map[usage]level.Level{
		{sizes: placement.Sizes{Count: api.MaxPartitions - 1}}:    level.First,
		{sizes: placement.Sizes{Count: api.MaxMapPartitions - 1}}: level.Newest,
		{bytes: api.MaxMapBytes - 30}:                             level.First,
	} {
		n := newNode(t)
		n.must(Upgrade{To: inForce})
		a := newApplier(n.Store, n.current.Load())
		m, err := a.openMap(api.DefaultMap)
		ok(t, err)
		m.Count, m.bytes, m.dirty = nearlyFull.sizes.Count, nearlyFull.bytes, true
		a.finish()
		ok(t, a.batch.Commit(pebble.NoSync))
		a.close()

		equal(t, code(n.do(moveAll(2, "s1"))), api.TooLarge)
		results := n.do(separately(api.Move("p1", "s1"), api.Move("p2", "s1"))).Batch.Results
		equal(t, [2]int{results[0].Status, results[1].Status}, [2]int{201, 413})
		equal(t, code(n.do(batch(api.Move("p2", "s1"), remove("p1")))), "")
		equal(t, code(n.do(move("p2", "s2"))), "")
	}
}
