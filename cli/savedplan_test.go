package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/cli/planfile"
)

// planStage has the servers s1 to s3, with no leases. s1 owns p0 to p3, each of size 5.
type planStage struct {
	stage
	dir string
}

func newPlanStage(t *testing.T) planStage {
	t.Parallel()
	s := planStage{newStage(t, onNode(t)), t.TempDir()}
	for _, server := range []string{"s1", "s2", "s3"} {
		s.run(exitDone, "", "server add "+server)
	}
	for i := range 4 {
		_, err := s.Update(t.Context(), api.SlotName(i), api.Update{Owner: api.Some(api.Owner("s1")), Size: api.Some(new(int64(5)))})
		must(t, err)
	}
	return s
}

// command saves moves such as "p0:s1>s2", and returns the arguments that carry them out.
// A script runs in the stage's directory, after its step has been noted there.
func (s planStage) command(moves, script string, flags ...string) []string {
	var plan api.Plan
	for word := range strings.FieldsSeq(moves) {
		partition, servers, _ := strings.Cut(word, ":")
		from, to, _ := strings.Cut(servers, ">")
		plan.Moves = append(plan.Moves, api.PlannedMove{Partition: partition, From: api.Owner(from), To: to, Size: 5})
	}
	text, err := planfile.Encode("m", plan)
	must(s.t, err)
	path := filepath.Join(s.dir, "plan.json")
	must(s.t, os.WriteFile(path, text, 0o600))
	if script != "" {
		flags = append(flags, "--exec", fmt.Sprintf(`cd '%s'; echo $PARTMAP_STEP >>$PARTMAP_PARTITION; %s`, s.dir, script))
	}
	return append([]string{"rebalance", "--map", "m", "--plan", path}, flags...)
}

func (s planStage) carry(status int, phrase, moves, script string, flags ...string) {
	s.t.Helper()
	wantRun(s.t, s.endpoint, status, phrase, s.command(moves, script, flags...)...)
}

// inBackground returns what waits for the command's status and output.
func (s planStage) inBackground(ctx context.Context, args []string) (want func(status int, phrase string)) {
	var out strings.Builder
	ended := make(chan int, 1)
	go func() { ended <- Run(ctx, append(args, "--endpoints", s.endpoint), nil, &out, &out) }()
	return func(status int, phrase string) {
		s.t.Helper()
		if got := <-ended; got != status || !strings.Contains(out.String(), phrase) {
			s.t.Fatalf("got status %d, want %d and %q:\n%s", got, status, phrase, &out)
		}
	}
}

func (s planStage) steps(partition string) string {
	noted, _ := os.ReadFile(filepath.Join(s.dir, partition))
	return strings.Join(strings.Fields(string(noted)), " ")
}

func (s planStage) wantSteps(partition, want string) {
	s.t.Helper()
	if got := s.steps(partition); got != want {
		s.t.Errorf("%s had the steps %q, want %q", partition, got, want)
	}
}

func (s planStage) awaitSteps(partition, want string) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); s.steps(partition) != want; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("%s has had the steps %q, want %q", partition, s.steps(partition), want)
		}
	}
}

func TestAnEditedPlansBadMovesAreNamedAndTheOthersGoOn(t *testing.T) {
	for name, script := range map[string]string{"at once": "", "by script": "true"} {
		t.Run(name, func(t *testing.T) {
			s := newPlanStage(t)
			s.run(exitDone, "", "server set s3 --capacity 5")
			const moves = "p0:s1>s22 p1:s1>s3 p2:s1>s3 p3:s1>s/2 p9:s1>s2"
			s.carry(exitFailed, "p0 failed: p0 cannot go to s22, which is not a registered server", moves, script)
			s.wantOwner("s3", "p1")
			s.wantOwner("s1", "p0", "p2", "p3")
			s.carry(exitFailed, "0 partitions moved, and 1 had been already\npartmap: 4 partitions failed", moves, script)
			s.carry(exitFailed, "s3 holds 5 of its capacity", moves, script, "--json")
			s.wantSteps("p0", "")
			s.wantSteps("p2", "")
		})
	}
}

func TestASavedPlanIsMadeWithItsStandbysThoughAPartitionIsAdded(t *testing.T) {
	for _, how := range []string{"", " --exec true"} {
		t.Run("with"+how, func(t *testing.T) {
			s := newPlanStage(t)
			path := filepath.Join(s.dir, "plan.json")
			s.run(exitDone, "", "map set m --standbys 1")
			s.run(exitDone, "makes just its moves", "plan --out "+path)
			s.run(exitDone, "", "set p4 s2")
			wantRun(t, s.endpoint, exitUsage, "a plan for map m, not default", "rebalance", "--plan", path)
			s.run(exitUsage, "--exec needs too", "rebalance --exec true")
			s.run(exitUsage, "without their data", "rebalance --exec= --plan "+path)
			s.run(exitDone, "2 partitions moved; new standbys for 4 partitions", "rebalance --plan "+path+how)
			s.run(exitDone, "0 partitions moved, and 2 had been already\n", "rebalance --plan "+path+how)
		})
	}
}

func TestASavedPlanNeedsTheSecondLevel(t *testing.T) {
	t.Parallel()
	s := planStage{newStage(t, onFirstLevel(t)), t.TempDir()}
	s.carry(exitFailed, "--plan needs level 2", "p0:s1>s2", "")
}

func TestServersWithLeasesTakeASavedPlansStepsThemselves(t *testing.T) {
	s := newPlanStage(t)
	s.serve("s1", nil)
	s.serve("s2", nil)
	s.carry(exitFailed, "s1 takes leases", "p0:s1>s2", "true")
	s.carry(exitDone, "size 10 of 10", "p0:s1>s2 p1:s1>s2", "", "--handoff")
	s.wantOwner("s2", "p0", "p1")
	s.carry(exitFailed, "its handoff to s3 was aborted", "p2:s1>s3", "", "--handoff", "--handoff-timeout", "100ms")
}

func TestAScriptThatFailsAbortsOnlyItsMove(t *testing.T) {
	s := newPlanStage(t)
	s.run(exitDone, "", "set p4 (nobody)")
	s.carry(exitFailed, "p1 failed: the step release ended with exit status 7", "p0:s1>s2 p1:s1>s2 p2:s1>s2 p3:s1>s3 p4:>s3",
		`case $PARTMAP_PARTITION.$PARTMAP_STEP in p0.prepare|p1.release|p2.done) exit 7;; p3.*) [ $PARTMAP_MAP$PARTMAP_FROM$PARTMAP_TO = ms1s3 ];; esac`)
	s.wantSteps("p0", "prepare abort")
	s.wantSteps("p1", "prepare release abort")
	s.wantSteps("p2", "prepare release done")
	s.wantSteps("p4", "prepare")
	s.wantOwner("s1", "p0", "p1")
	s.wantOwner("s2", "p2")
	s.wantOwner("s3", "p3", "p4")
	s.carry(exitFailed, "it is at s2, but the step done ended with exit status 1", "p2:s1>s2", "false")
	s.wantSteps("p2", "prepare release done done")
}

func TestAScriptThatHangsIsStopped(t *testing.T) {
	s := newPlanStage(t)
	s.carry(exitFailed, "out of time (--handoff-timeout is 1s), and the step abort took over 1s", "p0:s1>s2", "sleep 600", "--handoff-timeout", "1s")
	s.wantOwner("s1", "p0")
}

func TestAMoveWaitsForTheRoomThatAnotherMakes(t *testing.T) {
	s := newPlanStage(t)
	s.run(exitDone, "", "server set s2 --capacity 5")
	s.run(exitDone, "", "set p1 s2")
	s.carry(exitDone, "2 partitions moved", "p0:s1>s2 p1:s2>s3", "true")
	s.wantSteps("p0", "prepare release done")
}

func TestNoCopyIsRemovedThatMayBeTheOnlyOne(t *testing.T) {
	s := newPlanStage(t)
	// Its owner was written in the middle of a step, so neither copy is known to be whole.
	args := s.command("p0:s1>s2", "[ $PARTMAP_STEP = prepare ] || sleep 600")
	want := s.inBackground(t.Context(), args)
	s.awaitSteps("p0", "prepare release")
	s.run(exitDone, "", "set p0 s2")
	want(exitFailed, "p0 gets no step abort")
	s.carry(exitDone, "history shows no handoff from s1", "p0:s1>s2", "true")
	s.wantSteps("p0", "prepare release")

	// Its old owner has a use for the copy again.
	s.carry(exitDone, "", "p1:s1>s2", "true")
	s.run(exitDone, "p1 is being handed from s2 to s1", "handoff start p1 s1")
	s.carry(exitDone, "p1 gets no step done", "p1:s1>s2", "true")
	s.run(exitDone, "p1 stays with s2", "handoff cancel p1")
	s.run(exitDone, "", "set p1 --standbys s1")
	s.carry(exitDone, "p1 gets no step done", "p1:s1>s2", "true")
	s.wantSteps("p1", "prepare release done")

	// It is on its way from another server than the plan says.
	s.run(exitDone, "", "handoff start p2 s2")
	s.carry(exitFailed, "p2 was to leave s3", "p2:s3>s2", "true")
	s.wantSteps("p2", "")
}

func TestAnInterruptionFinishesAReleaseAndLeavesACopyToBeResumed(t *testing.T) {
	s := newPlanStage(t)
	const moves = "p0:s1>s2 p1:s1>s3 p2:s1>s2"
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	want := s.inBackground(ctx, s.command(moves, `case $PARTMAP_PARTITION.$PARTMAP_STEP in
		p0.prepare) trap 'touch stopped; exit' TERM; echo asleep >>p0; while sleep 0.01; do :; done;;
		p1.release) until [ -e stopped ]; do sleep 0.01; done;; esac`, "--in-flight", "2"))
	s.awaitSteps("p0", "prepare asleep")
	s.awaitSteps("p1", "prepare release")
	interrupt()
	want(exitFailed, "interrupted\n1 partition moved; run the same command")
	s.wantSteps("p1", "prepare release done")
	s.wantSteps("p2", "")
	s.run(exitDone, "p0         s1    s2  preparing", "handoff list")

	s.carry(exitDone, "2 partitions moved, and 1 had been already", moves, "true")
	s.wantSteps("p0", "prepare asleep prepare release done")
	s.run(exitDone, `"handoffs":[]`, "handoff list --json")
}

func TestAMoveThatWasBegunAndIsNowRefusedIsCleanedUp(t *testing.T) {
	s := newPlanStage(t)
	s.run(exitDone, "", "handoff start p0 s2")
	s.run(exitDone, "", "handoff cancel p0")
	s.run(exitDone, "", "server cordon s2")
	s.carry(exitFailed, "which is cordoned", "p0:s1>s2 p1:s1>s2", "true")
	s.wantSteps("p0", "abort")
	s.wantSteps("p1", "")
}

func TestAMapByLoadIsDrainedAndBalancedByMovesAndNotByIDs(t *testing.T) {
	s := newPlanStage(t)
	s.run(exitDone, "", "map set m --balance load")
	for _, server := range []string{"s1", "s2", "s3"} {
		s.serve(server, nil)
	}
	s.run(exitDone, "save one with --out FILE", "plan")
	s.stage = s.through(func(r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte("if_plan")) {
			t.Errorf("%s was sent %s", r.URL, body)
		}
	})
	s.run(exitDone, "2 partitions handed over", "rebalance --handoff")
	s.run(exitDone, "s1 is drained: 2 partitions moved", "drain s1 --handoff")
}
