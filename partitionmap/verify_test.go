package partitionmap

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/partmap/partmap/api"
)

func encodeAll(ops ...Operation) (commands [][]byte) {
	for _, op := range ops {
		commands = append(commands, Command{Time: noon, Operation: op}.Encode())
	}
	return commands
}

func (n node) hashCapture() string {
	n.t.Helper()
	capture := n.TakeCapture()
	hash, err := capture.Hash(n.t.Context())
	ok(n.t, errors.Join(err, capture.Close()))
	return hash
}

func TestCaptureIsTheStateAtItsCommand(t *testing.T) {
	log := encodeAll(move("p1", "s1"), grant("s1"), handOff("p1", "s2"), PutMap{Map: "m"}, DeleteMap{Map: "m"}, Verify{}, move("p1", "s3"), Renew{"s1"})
	hashes := map[string]bool{}
	for size := 1; size <= len(log); size++ {
		n := newNode(t)
		n.commitBytes = 100 * size
		for commands := range slices.Chunk(log, size) {
			_, err := n.Apply(commands, []byte{byte(size)})
			ok(t, err)
		}
		n.install(newNode(t).stream(), []byte("later"))
		hashes[n.hashCapture()] = true
	}
	equal(t, len(hashes), 1)
}

func TestHashSeesAnyDifferenceButWording(t *testing.T) {
	hash := func(code api.Code, wording string, last Operation) string {
		n := newNode(t)
		refused := Rebalance{Map: api.DefaultMap, Refusal: api.Errorf(code, "%s", wording)}
		n.keyed("expired", refused)
		n.tick(61, 0)
		n.keyed("live", refused)
		n.must(grant("s1"), last, Verify{})
		return n.hashCapture()
	}
	base := hash(api.Conflict, "no", Settle{})
	equal(t, hash(api.Conflict, strings.Repeat("no, ", partBytes), Sweep{}), base)
	for _, other := range []string{hash(api.NotFound, "no", Settle{}), hash(api.Conflict, "no", Renew{"s1"}), hash(api.Conflict, "no", lock("a"))} {
		equal(t, other == base, false)
	}
}

func TestReportsAreKeptForTheLatestVerifications(t *testing.T) {
	n := newNode(t)
	for range 20 {
		n.must(Verify{})
	}
	equal(t, len(n.views), maxCaptures)
	equal(t, n.TakeCapture().ID, 20-maxCaptures+1)

	changed := n.Changed()
	n.must(Report{20, 2, "a"})
	equal(t, changed == n.Changed(), false)
	n.must(Report{20, 1, "b"}, Report{19, 1, "b"}, Report{19, 2, "a"}, Report{19, 1, "a"}, Report{1, 1, "gone"})
	kept, err := n.view(api.DefaultMap).view.Verifications()
	ok(t, err)
	equal(t, len(kept), keptVerifications)
	equal(t, kept[0], Verification{ID: 20, Time: noon, Reports: []Report{{20, 1, "b"}, {20, 2, "a"}}})
	equal(t, []bool{kept[0].Consistent(), kept[1].Consistent(), n.Revision() == 0}, []bool{false, true, true})
}

func TestCommandsCommittedAheadOfThePositionRunOnce(t *testing.T) {
	log := encodeAll(move("p1", "s1"), move("p1", "s2"), move("p1", "s3"), move("p1", "s4"))
	steady := newNode(t)
	want, err := steady.Apply(log, nil)
	ok(t, err)

	// A command that stops the node stands in for a crash after the third.
	fs := vfs.NewMem()
	n := open(t, fs)
	n.commitBytes = 1
	_, err = n.Apply(nil, []byte("before"))
	ok(t, err)
	_, err = n.Apply(append(log[:3:3], []byte("?")), []byte("after"))
	equal(t, err != nil, true)
	ok(t, errors.Join(n.Flush(), n.Close()))
	n = open(t, fs)
	equal(t, []string{n.position(), n.show("p1")}, []string{"before", "s3"})

	follower := newNode(t)
	follower.install(n.stream(), []byte("before"))
	for _, n := range []node{n, follower} {
		equal(t, code(n.do(move("p1", "s1"))), api.OutcomeUnknown)
		got, err := n.Apply(log[1:], []byte("after"))
		ok(t, err)
		equal(t, got[2], want[3])
		equal(t, n.stream(), steady.stream())
	}
}
