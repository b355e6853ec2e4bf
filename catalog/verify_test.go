package catalog

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/catalog/members"
	"github.com/partmap/partmap/internal/catalog/replica"
	"github.com/partmap/partmap/internal/catalog/testkit"
	"github.com/partmap/partmap/snapshot"
)

func (n *rigNode) move(partition, owner string) {
	_, _, err := n.Change(n.rig.t.Context(), toDefault, api.Move(partition, owner), "")
	testkit.Check(err)
}

// verdict has "?" after a member that did not report, and "!" after one that differs.
func (n *rigNode) verdict() string {
	v := testkit.Value(n.Verify(n.rig.t.Context(), patience))
	text := fmt.Sprint(v.Consistent, v.Complete)
	for _, m := range v.Members {
		text += " " + m.Name + map[bool]string{false: "?"}[m.Reported] + map[bool]string{true: "!"}[m.Differs]
	}
	return text
}

// diverge changes one node's state behind the log's back.
func (n *rigNode) diverge() {
	synctest.Wait()
	testkit.Apply(n.replica.Store, testkit.MoveTo("intruder"))
}

func TestVerifyComparesOneMomentWhileWritesGoOn(t *testing.T) {
	onThreeNodes(t, func(t *testing.T, r *rig) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		r.running.Go(func() {
			for i := 0; replica.Pause(ctx, 7*time.Millisecond); i++ {
				_, _, _ = r.A.Change(ctx, toDefault, api.Move("p1", fmt.Sprint("s", i)), "")
			}
		})
		r.C.stallDisk(600 * time.Millisecond)
		equal(t, "verdict", r.B.verdict(), "true true A B C")
		r.C.cutOff.Store(true)
		equal(t, "verdict", r.B.verdict(), "true false A B C?")
		_, err := r.C.Verify(t.Context(), patience)
		refused(t, err, api.NoQuorum, "")
	})
}

func TestVerifyGivesNoVerdictWhileAReachableMemberIsSilent(t *testing.T) {
	onThreeNodes(t, func(t *testing.T, r *rig) {
		r.lead("A")
		r.C.stallDisk(5 * time.Second)
		for timeout, silent := range map[time.Duration]string{time.Millisecond: "C", 2 * time.Second: "from C in time"} {
			_, err := r.A.Verify(t.Context(), timeout)
			refused(t, err, api.NoQuorum, silent)
		}
		time.Sleep(5 * time.Second)
		equal(t, "verdict", r.A.verdict(), "true true A B C")

		// A difference stands, whatever the rest will say.
		r.B.diverge()
		r.C.stallDisk(5 * time.Second)
		equal(t, "consistent", testkit.Value(r.A.Verify(t.Context(), 2*time.Second)).Consistent, false)
		time.Sleep(5 * time.Second)
	})
}

func TestAMismatchShowsEverywhereUntilTheMemberIsGone(t *testing.T) {
	onThreeNodes(t, func(t *testing.T, r *rig) {
		shown := func(n *rigNode) string {
			synctest.Wait()
			return fmt.Sprint(n.Status().Mismatched, n.Stats().Mismatched, n.warns(api.StateMismatch))
		}
		r.C.diverge()
		equal(t, "verdict", r.A.verdict(), "false true A B C!")
		equal(t, "on another node", shown(r.B), "[C] 1 true")
		r.C.cutOff.Store(true)
		equal(t, "verdict", r.A.verdict(), "true false A B C?")
		equal(t, "while it is away", shown(r.B), "[C] 1 true")
		testkit.Check(r.A.remove("C"))
		equal(t, "once it is removed", shown(r.B), "[] 0 false")
	})
}

func TestTheLeaderVerifiesUnasked(t *testing.T) {
	if testing.Short() {
		t.Skip("runs through an hour of heartbeats")
	}
	onThreeNodes(t, func(t *testing.T, r *rig) {
		r.B.diverge()
		time.Sleep(members.VerifyInterval / 2)
		r.lead("C")
		time.Sleep(members.VerifyInterval/2 + time.Minute)
		view := testkit.Value(r.A.replica.Store.View())
		defer replica.CloseView(view)
		equal(t, "verifications", len(testkit.Value(view.Verifications())), 1)
		equal(t, "mismatched", fmt.Sprint(r.A.Status().Mismatched), "[B]")
	})
}

func TestOnlyAStaleBackupComesFromALoneSurvivor(t *testing.T) {
	onThreeNodes(t, func(t *testing.T, r *rig) {
		r.C.move("p1", "s1")
		r.C.cutOff.Store(true)
		var file bytes.Buffer
		toFile := func(api.Revision) io.Writer { return &file }
		_, err := r.C.Backup(t.Context(), ofDefault, toFile)
		refused(t, err, api.NoQuorum, "")
		testkit.Value(r.C.Backup(t.Context(), Read{Stale: true}, toFile))
		header := testkit.Value(snapshot.CheckBackup(&file))
		equal(t, "header", fmt.Sprint(header.ClusterID, " ", header.Revision), "c1 1")
	})
}

func TestEveryNodeKnowsOfTheLastWholeBackup(t *testing.T) {
	onThreeNodes(t, func(t *testing.T, r *rig) {
		testkit.Value(r.A.Upgrade(t.Context(), patience))
		r.A.move("p1", "s1")
		unread, broken := io.Pipe()
		testkit.Check(unread.Close())
		_, err := r.A.Backup(t.Context(), ofDefault, func(api.Revision) io.Writer { return broken })
		equal(t, "after a broken backup", err != nil && r.A.LastBackup().IsZero(), true)

		began := time.Now().Truncate(time.Microsecond)
		testkit.Value(r.A.Backup(t.Context(), ofDefault, func(api.Revision) io.Writer { return io.Discard }))
		testkit.Check(r.B.Ready(t.Context(), time.Second))
		equal(t, "known at another node", !r.B.LastBackup().Before(began), true)
		equal(t, "revision", r.B.Status().Revision, 1)
	})
}

func TestSlowBackupsAreFewAndDelayNoWrite(t *testing.T) {
	onThreeNodes(t, func(t *testing.T, r *rig) {
		backup := func(to io.Writer) error {
			_, err := r.A.Backup(t.Context(), ofDefault, func(api.Revision) io.Writer { return to })
			return err
		}
		var readers []io.Closer
		for range maxBackups {
			unread, pipe := io.Pipe()
			readers = append(readers, unread)
			r.running.Go(func() { _ = backup(pipe) })
		}
		synctest.Wait()
		err := backup(io.Discard)
		r.A.move("p1", "s1")
		for _, reader := range readers {
			testkit.Check(reader.Close())
		}
		refused(t, err, api.Overloaded, "2 backups")
		synctest.Wait()
		testkit.Check(backup(io.Discard))
	})
}
