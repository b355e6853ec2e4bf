package partitionmap

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/partmap/partmap/api"
)

// chosen takes moves such as "p0:s1>s2".
func (n node) chosen(words string) Rebalance {
	moves := []api.PlannedMove{}
	for word := range strings.FieldsSeq(words) {
		partition, servers, _ := strings.Cut(word, ":")
		from, to, _ := strings.Cut(servers, ">")
		moves = append(moves, api.PlannedMove{Partition: partition, From: api.Owner(from), To: to})
	}
	return n.surveyed(api.RebalanceRequest{Moves: &moves})
}

func (n node) surveyed(request api.RebalanceRequest) Rebalance {
	survey, err := n.view(api.DefaultMap).Survey(request)
	ok(n.t, err)
	return Rebalance{Map: api.DefaultMap, Request: request, Survey: survey}
}

func (n node) owners() (text string) {
	n.finishJobs()
	for _, r := range list(n.t, n.view(api.DefaultMap), Filter{}) {
		text += r.Owner + " "
	}
	return text
}

// wantConflicts takes words such as "p0:rule_broken", and expects nothing to change.
func (n node) wantConflicts(op Rebalance, want string) {
	n.t.Helper()
	before, got := n.Revision(), []string{}
	result := n.submit("", op)
	equal(n.t, code(result), api.ConditionFailed)
	for _, c := range result.Problem.Conflicts {
		if got = append(got, fmt.Sprint(c.Partition, ":", c.Code)); !strings.Contains(c.Detail, c.Partition) || strings.Contains(c.Detail, "force") {
			n.t.Errorf("the conflict of %s says %q", c.Partition, c.Detail)
		}
	}
	equal(n.t, strings.Join(got, " "), want)
	equal(n.t, n.Revision(), before)
}

// smallAndInPieces gives s1 p0 to p2, and s2 p3, each of size 5. s2 has room for one more.
func smallAndInPieces(t *testing.T, test func(*testing.T, node)) {
	for _, piece := range []int{100, 1} {
		t.Run(fmt.Sprint("pieces of ", piece), func(t *testing.T) {
			n := inPieces(t, piece)
			n.must(capacity("s1", 15), capacity("s2", 10), capacity("s3", 100))
			n.must(write(sized("p0", "s1", 5)), write(sized("p1", "s1", 5)), write(sized("p2", "s1", 5)), write(sized("p3", "s2", 5)))
			test(t, n)
		})
	}
}

func TestChosenMovesOutliveOtherChangesAndAreMadeOnce(t *testing.T) {
	smallAndInPieces(t, func(t *testing.T, n node) {
		op := n.chosen("p0:s1>s3 p1:s1>s3 p3:s2>s1")
		equal(t, n.NewBulk(op, "h") != nil, strings.HasSuffix(t.Name(), "_1"))
		n.must(write(sized("p4", "s3", 1)), move("p0", "s3"))
		equal(t, n.submit("", op).Plan.Moves, (*op.Request.Moves)[1:])
		equal(t, n.owners(), "s3 s3 s1 s1 s3 ")
		before := n.Revision()
		equal(t, len(n.submit("", op).Plan.Moves), 0)
		equal(t, n.Revision(), before)
	})
}

func TestEachChosenMoveThatCannotBeMadeIsNamedAndNothingMoves(t *testing.T) {
	smallAndInPieces(t, func(_ *testing.T, n node) {
		n.must(putServer("s4", api.ServerSettings{State: api.Cordoned}))
		n.wantConflicts(n.chosen("p0:s1>s3 p1:s2>s3 p2:s1>s33 p3:s2>s4 p9:s1>s3"), "p1:condition_failed p2:unknown_server p3:conflict p9:not_found")
		n.wantConflicts(n.chosen("p2:s1>s2 p0:s1>s2 p1:s1>s2"), "p0:rule_broken p1:rule_broken")
		n.must(handOff("p0", "s3"))
		n.wantConflicts(n.chosen("p0:s2>s3 p1:s1>s3"), "p0:condition_failed")
	})
}

func TestChosenMovesGiveNothingToAServerThatWasRemovedMeanwhile(t *testing.T) {
	smallAndInPieces(t, func(t *testing.T, n node) {
		request := api.RebalanceRequest{Moves: &[]api.PlannedMove{}, StandbyChanges: &[]api.StandbyChange{
			{Partition: "p0", Standbys: []string{"s2"}}, {Partition: "p1", Standbys: []string{"s2"}},
		}}
		op := n.surveyed(request)
		n.must(move("p3", "s3"), DeleteServer{Map: api.DefaultMap, Server: "s2"})
		before := n.Revision()
		equal(t, n.submit("", op).Replan, true)
		equal(t, n.Revision(), before)
		n.wantConflicts(n.surveyed(request), "p0:unknown_server p1:unknown_server")
	})
}

func TestChosenMovesMaySwapBetweenFullServersButNotByHandoff(t *testing.T) {
	smallAndInPieces(t, func(t *testing.T, n node) {
		n.must(capacity("s2", 5))
		swap := n.chosen("p0:s1>s2 p3:s2>s1")
		swap.Request.Handoff = true
		n.wantConflicts(swap, "p0:rule_broken p3:rule_broken")
		swap.Request.Handoff = false
		n.submit("", swap)
		equal(t, n.owners(), "s2 s1 s1 s1 ")
	})
}

func TestAnyChosenMovesAreMadeOrRefusedWhole(t *testing.T) {
	made := 0
	for seed := range uint64(30) {
		n, d := inPieces(t, 2), dice{rand.New(rand.NewPCG(seed, 0))}
		n.must(move("p0", "s1"))
		for range 100 {
			n.submit("", d.placement(n))
			n.finishJobs()
			var words []string
			changes := []api.StandbyChange{}
			for _, i := range d.Perm(5)[:1+d.IntN(3)] {
				partition := somePartitions[i]
				if from := ownerOf(n.get(partition)); !d.oneIn(4) {
					words = append(words, partition+":"+d.pick([]string{from, from, from, "s1"})+">"+d.pick(someServers))
				}
				if d.oneIn(3) {
					changes = append(changes, api.StandbyChange{Partition: partition, Standbys: []string{d.pick(someServers)}[:d.IntN(2)]})
				}
			}
			op, before := n.chosen(strings.Join(words, " ")), n.Revision()
			op.Request.StandbyChanges, op.Request.Handoff, op.Drain = &changes, d.oneIn(2), d.pick([]string{"", "", "", "s4"})
			result := n.submit("", op)
			if n.finishJobs(); result.Problem != nil {
				equal(t, n.Revision(), before)
				continue
			}
			made += len(result.Plan.Moves)
			for _, move := range *op.Request.Moves {
				if r := n.get(move.Partition); r.Owner != move.To && handoffOf(r).To != move.To {
					t.Fatalf("seed %d: %+v left %+v", seed, move, r)
				}
			}
		}
		checkBookkeeping(t, n)
	}
	if made < 30 {
		t.Errorf("only %d moves were made", made)
	}
}

func TestChosenMovesKeepTheLastCopy(t *testing.T) {
	n := inPieces(t, 100)
	n.must(grant("s1"), grant("s2"), grant("s3"), replicated("p0", "s1", "s2"))
	n.wantConflicts(n.chosen("p0:s1>s3"), "p0:conflict")
	drop := n.chosen("")
	drop.Request.StandbyChanges = &[]api.StandbyChange{{Partition: "p0", Standbys: []string{"s3"}}}
	n.wantConflicts(drop, "p0:conflict")

	n.must(EndLease{ID: "s1"})
	elsewhere := n.chosen("p0:s1>s3")
	elsewhere.Request.Handoff, elsewhere.Request.AcceptLoss = true, true
	n.wantConflicts(elsewhere, "p0:conflict")
	n.must(n.chosen("p0:s1>s2"))
	equal(t, n.owners(), "s2 ")
}
