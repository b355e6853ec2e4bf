package sim

import (
	"errors"
	"slices"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/partitionmap"
	"github.com/partmap/partmap/raftnode"
)

// scenario is a run whose every fault is scripted.
type scenario struct {
	*run
	t *testing.T
}

func newScenario(t *testing.T, seed uint64, size int) *scenario {
	t.Helper()
	s := &scenario{t: t, run: newRun(Config{
		Seed: seed, Size: size, SnapshotEvery: 10, MaxSyncDelay: time.Millisecond,
		Network: Network{MinDelay: 100 * time.Microsecond, MaxDelay: 300 * time.Microsecond},
	})}
	t.Cleanup(func() {
		s.checkStates()
		s.Close()
		if s.Err() != nil {
			t.Errorf("seed %d: %v", seed, s.Err())
		}
	})
	s.await("a leader", 5*electionTimeout, func() bool { return s.Leader() != nil })
	s.RunFor(electionTimeout)
	return s
}

func (s *scenario) await(what string, limit time.Duration, condition func() bool) {
	s.t.Helper()
	if !s.RunUntil(limit, condition) {
		s.t.Fatalf("seed %d: waited %v in vain for %s (%v)", s.Seed, limit, what, s.Err())
	}
}

func (s *scenario) followers() []*Node {
	return slices.DeleteFunc(s.runningNodes(), func(n *Node) bool { return n == s.Leader() })
}

// begin sends a proposal, and returns a function that waits for its outcome.
func (s *scenario) begin(n *Node, proposal *raftnode.Proposal) func() error {
	var outcome error
	done := false
	n.Propose(proposal, 5*electionTimeout, func(_ []byte, err error) { outcome, done = err, true })
	return func() error {
		s.await("an answer", time.Minute, func() bool { return done })
		return outcome
	}
}

func move(owner string) *raftnode.Proposal {
	return raftnode.NewProposal(partitionmap.Command{Operation: partitionmap.Write{Map: api.DefaultMap, Change: api.Move("p0", owner)}}.Encode())
}

func (s *scenario) must(n *Node, proposal *raftnode.Proposal) {
	s.t.Helper()
	if err := s.begin(n, proposal)(); err != nil {
		s.t.Fatalf("seed %d: a proposal at %s failed: %v", s.Seed, n, err)
	}
}

// outrun commits enough for the log to be cut past any node that is away.
func (s *scenario) outrun() {
	for i := range 40 {
		s.must(s.Leader(), move(api.SlotName(i)))
		s.RunFor(electionTimeout / 20)
	}
}

// owner reads p0 linearizably, and gives "" if the node cannot.
func (s *scenario) owner(n *Node) (owner string) {
	done := false
	n.Barrier(5*electionTimeout, func(ok bool) {
		if done = true; ok {
			record, _, err := storeOf(n).Get(api.DefaultMap, "p0")
			s.check(err)
			owner = string(slotOf(record).owner)
		}
	})
	s.await("a read", time.Minute, func() bool { return done })
	return owner
}

func (s *scenario) wantOwner(n *Node, want string) {
	s.t.Helper()
	if got := s.owner(n); got != want {
		s.t.Errorf("seed %d: %s says that %q owns p0, want %q", s.Seed, n, got, want)
	}
}

func (s *scenario) wantSameLeader(before raftnode.Status) {
	s.t.Helper()
	if now := s.Leader().Status(); now.ID != before.ID || now.Term != before.Term {
		s.t.Errorf("seed %d: %s led term %d, and now %s leads term %d", s.Seed, Name(before.ID), before.Term, Name(now.ID), now.Term)
	}
}

func TestSoleVoterReadsItsLastWriteAfterPowerLoss(t *testing.T) {
	s := newScenario(t, 1, 1)
	a := s.Nodes[0]
	s.must(a, move("s4"))
	s.MaxTaskDelay = electionTimeout / 2
	a.PowerOff()
	a.Start()
	s.wantOwner(a, "s4")
}

func TestFollowerSurvivesCrashAtEveryStepOfInstallingSnapshot(t *testing.T) {
	for step := 1; step <= 10; step++ {
		for seed := range uint64(2) {
			s := newScenario(t, seed, 3)
			lagging := s.followers()[0]
			lagging.PowerOff()
			s.outrun()
			snapshots := s.snapshotsReceived
			lagging.Start()
			lagging.CrashAtStep(step)
			for lagging.Up() {
				s.must(s.Leader(), move("s4"))
				s.RunFor(electionTimeout / 2)
			}
			lagging.Start()
			s.must(s.Leader(), move("s9"))
			s.wantOwner(lagging, "s9")
			if s.snapshotsReceived == snapshots {
				t.Fatal("the follower needed no snapshot")
			}
		}
	}
}

func TestDeposedLeaderNeverAnswersWithOldOwner(t *testing.T) {
	s := newScenario(t, 1, 3)
	old := s.Leader()
	s.must(old, move("s4"))
	old.Barrier(time.Minute, func(bool) {})
	s.RunFor(s.Network.MinDelay) // the peers' replies will wait for it
	old.Pause(4 * electionTimeout)
	s.await("a successor", 3*electionTimeout, func() bool { return s.Leader() != old })
	s.must(s.Leader(), move("s9"))
	s.Isolate(old)
	s.wantOwner(old, "")
	s.Heal()
	s.wantOwner(old, "s9")
}

func TestMinorityWriteIsUnknownThenRefusedAndNeverApplies(t *testing.T) {
	s := newScenario(t, 1, 5)
	old := s.Leader()
	s.must(old, move("s4"))
	s.Isolate(old, s.followers()[0])
	if err := s.begin(old, move("lost"))(); !errors.Is(err, raftnode.ErrOutcomeUnknown) {
		t.Errorf("a write that reached the old leader's log: %v", err)
	}
	if err := s.begin(old, move("refused"))(); !errors.Is(err, raftnode.ErrNoQuorum) {
		t.Errorf("a write without a leader: %v", err)
	}
	s.Heal()
	s.RunFor(3 * electionTimeout)
	s.wantOwner(old, "s4")
}

func TestDroppedProposalIsSentAgainWithinItsTerm(t *testing.T) {
	s := newScenario(t, 1, 3)
	before, follower := s.Leader().Status(), s.followers()[0]
	s.Cut(follower, s.Leader())
	outcome := s.begin(follower, move("s4"))
	s.RunFor(electionTimeout / 2)
	s.Heal()
	if err := outcome(); err != nil {
		t.Fatal(err)
	}
	s.wantSameLeader(before)
}

func TestWriteHiddenInSnapshotIsUnknownAndNotRepeated(t *testing.T) {
	s := newScenario(t, 1, 3)
	follower := s.followers()[0]
	s.Cut(s.Leader(), follower)
	outcome := s.begin(follower, move("early"))
	s.outrun()
	s.must(s.Leader(), move("late"))
	s.Heal()
	if err := outcome(); !errors.Is(err, raftnode.ErrOutcomeUnknown) {
		t.Errorf("got %v, want an unknown outcome", err)
	}
	s.wantOwner(follower, "late")
}

func TestReturningFollowerDoesNotUnseatLeader(t *testing.T) {
	s := newScenario(t, 1, 3)
	before := s.Leader().Status()
	s.Isolate(s.followers()[0])
	s.RunFor(20 * electionTimeout)
	s.Heal()
	s.RunFor(3 * electionTimeout)
	s.wantSameLeader(before)
}

func TestBrokenLinkAndRestartDoNotUnseatLeader(t *testing.T) {
	for seed := range uint64(10) {
		s := newScenario(t, seed, 3)
		leader, before := s.Leader(), s.Leader().Status()
		cutOff, restarted := s.followers()[0], s.followers()[1]
		s.Cut(leader, cutOff)
		cutOff.Suspect(leader, 0)
		restarted.PowerOff()
		restarted.Start()
		s.RunFor(5 * electionTimeout)
		s.wantSameLeader(before)
	}
}

func TestWritesInFlightOutliveKilledLeaderWithoutWaitingForTimeout(t *testing.T) {
	for seed := range uint64(20) {
		s := newScenario(t, seed, 3+2*int(seed%2))
		var outcomes []func() error
		for _, follower := range s.followers() {
			outcomes = append(outcomes, s.begin(follower, move(follower.String())))
		}
		s.RunFor(s.Between(0, 2*time.Millisecond))
		killedAt := s.Now()
		s.Leader().Kill()
		for _, outcome := range append(outcomes, s.begin(s.runningNodes()[0], move("s9"))) {
			if err := outcome(); err != nil {
				t.Errorf("seed %d: %v", seed, err)
			}
		}
		if gap := s.Now() - killedAt; gap > electionTimeout/5 {
			t.Errorf("seed %d: failover took %v of virtual time", seed, gap)
		}
	}
}

func TestReadsAcrossRegionsTakeOneRoundTripThoughOthersAreUnderWay(t *testing.T) {
	const roundTrip = electionTimeout / 20
	s := newScenario(t, 1, 3)
	s.Network.MinDelay, s.Network.MaxDelay = roundTrip/2, roundTrip/2
	var waits []time.Duration
	for range 40 {
		began := s.Now()
		s.Leader().Barrier(electionTimeout, func(bool) { waits = append(waits, s.Now()-began) })
		s.RunFor(roundTrip / 30)
	}
	s.await("the reads", electionTimeout, func() bool { return len(waits) == 40 })
	if least, most := slices.Min(waits), slices.Max(waits); least < roundTrip || most > roundTrip*5/4 {
		t.Errorf("reads took from %v to %v, with a round trip of %v", least, most, roundTrip)
	}
}

func TestConcurrentWritesShareOneAppend(t *testing.T) {
	s := newScenario(t, 1, 3)
	appends := 0
	s.OnSend(func(m *pb.Message) { appends += min(len(m.GetEntries()), 1) })
	var last func() error
	for i := range 100 {
		last = s.begin(s.Leader(), move(api.SlotName(i)))
	}
	if err := last(); err != nil || appends != 2 {
		t.Errorf("100 writes took %d appends to two followers, with error %v", appends, err)
	}
}

func (s *scenario) change(n *Node, op raftnode.MemberOp, member raftnode.Member) {
	s.t.Helper()
	s.must(n, raftnode.NewMemberProposal(raftnode.MemberChange{Op: op, Member: member, IfVersion: n.Status().Membership.Version}))
}

func TestMemberThatNeverStartsCostsNothing(t *testing.T) {
	s := newScenario(t, 1, 1)
	a := s.Nodes[0]
	s.change(a, raftnode.AddLearner, raftnode.Member{Name: "B"})
	s.RunFor(10 * electionTimeout)
	s.must(a, move("s4"))
	s.change(a, raftnode.Remove, raftnode.Member{ID: 2})
	if members := a.Status().Membership.Members; len(members) != 1 {
		t.Errorf("members: %+v", members)
	}
}

func TestLearnerCatchesUpThoughSnapshotIsSlowerThanCuts(t *testing.T) {
	s := newScenario(t, 1, 3)
	s.change(s.Leader(), raftnode.AddLearner, raftnode.Member{Name: "D"})
	s.SnapshotDelay = 4 * electionTimeout
	s.Join(s.Leader().Status().Membership)
	for range 4 {
		s.outrun()
	}
	if role := s.Nodes[3].Status().Role; role != raftnode.Follower || s.snapshotsReceived != 1 {
		t.Errorf("D is a %s after %d snapshots", role, s.snapshotsReceived)
	}
}

func TestLeaderThatIsElectedAgainWaitsForItsSnapshotUnderWay(t *testing.T) {
	s := newScenario(t, 1, 3)
	leader, other, lagging := s.Leader(), s.followers()[0], s.followers()[1]
	lagging.PowerOff()
	s.outrun()
	s.SnapshotDelay = 8 * electionTimeout
	lagging.Start()
	for _, next := range []*Node{other, leader} {
		s.RunFor(electionTimeout)
		s.Leader().TransferLeader(next.ID)
		s.await("the next leader", electionTimeout, func() bool { return s.Leader() == next })
	}
	s.outrun()
	s.RunFor(3 * s.SnapshotDelay)
	s.must(s.Leader(), move("s9"))
	s.wantOwner(lagging, "s9")
}

func TestLeaderOfTwoCanRemoveItself(t *testing.T) {
	s := newScenario(t, 1, 2)
	leaver, survivor := s.Leader(), s.followers()[0]
	s.change(leaver, raftnode.Remove, raftnode.Member{ID: leaver.ID})
	s.await("it to leave", electionTimeout, leaver.Retired)
	s.must(survivor, move("s4"))
}

// commitOwnRemoval has one of two nodes win an election with its own removal in its log.
// If it is to run ahead, it appends one more entry, which the other never gets.
func commitOwnRemoval(t *testing.T, runAhead bool) (s *scenario, survivor, leaver *Node) {
	t.Helper()
	s = newScenario(t, 1, 2)
	survivor, leaver = s.Leader(), s.followers()[0]
	s.Cut(leaver, survivor)
	s.begin(survivor, raftnode.NewMemberProposal(raftnode.MemberChange{Op: raftnode.Remove, Member: raftnode.Member{ID: leaver.ID}}))
	s.await("the leader to step down", 3*electionTimeout, func() bool { return s.Leader() == nil })
	survivor.PowerOff()
	s.Heal()
	survivor.Start()
	s.OnSend(func(m *pb.Message) {
		if runAhead && m.GetType() == pb.MsgAppResp && !m.GetReject() {
			runAhead = false
			s.Cut(leaver, survivor)
			s.begin(leaver, move("s3"))
		}
	})
	leaver.Suspect(survivor, 0)
	s.await("the leaver to commit its own removal", 3*electionTimeout, func() bool { return leaver.Status().Membership.Removed(leaver.ID) })
	return s, survivor, leaver
}

func TestRemovalThatOnlyItsSubjectSawCommittedReachesTheSurvivor(t *testing.T) {
	// With the longer log, the leaver can never vote for the survivor.
	s, survivor, leaver := commitOwnRemoval(t, true)
	s.RunFor(electionTimeout)
	leaver.PowerOff()
	if survivor.Status().Membership.Removed(leaver.ID) {
		t.Fatal("the survivor heard of the commit after all")
	}
	s.Heal()
	leaver.Start()
	s.must(survivor, move("s4"))
	s.await("the leaver to leave", 2*electionTimeout, leaver.Retired)
}

func TestLeaderThatCommitsItsOwnRemovalSaysSoBeforeItStepsDown(t *testing.T) {
	s, survivor, leaver := commitOwnRemoval(t, false)
	s.RunFor(electionTimeout / 10)
	leaver.PowerOff()
	s.must(survivor, move("s4"))
}

func TestDeposedLeaderDoesNotPromoteLearnerThatHasDied(t *testing.T) {
	s := newScenario(t, 1, 3)
	old := s.Leader()
	s.change(old, raftnode.AddLearner, raftnode.Member{Name: "D"})
	s.Join(old.Status().Membership)
	s.OnSend(func(m *pb.Message) {
		if slices.ContainsFunc(m.GetEntries(), func(e *pb.Entry) bool { return e.GetType() == pb.EntryConfChange }) && s.Nodes[3].Up() {
			s.Isolate(old)
			s.After(0, s.Nodes[3].PowerOff)
		}
	})
	s.await("a successor", 5*electionTimeout, func() bool { return s.Leader() != nil && s.Leader() != old })
	s.RunFor(5 * electionTimeout)
	s.Heal()
	s.RunFor(5 * electionTimeout)
	if voters := old.Status().Membership.Voters(); len(voters) != 3 {
		t.Errorf("the voters are %v", voters)
	}
}

func TestLeaderWhoseStateMachineHangsHandsOver(t *testing.T) {
	for commandBytes, limit := range map[int]time.Duration{10: 40 * electionTimeout, 30 << 20: 10 * electionTimeout} {
		if testing.Short() && commandBytes > 1<<20 {
			continue // it copies a few hundred megabytes
		}
		w := New(Config{Seed: 1, Size: 3, ElectionTimeout: electionTimeout, SnapshotEvery: 1000})
		for _, n := range w.Nodes {
			n.Start()
		}
		w.RunFor(3 * electionTimeout)
		stuck := w.Leader()
		stuck.applier.hung = true
		for range 5 {
			stuck.Propose(raftnode.NewProposal(make([]byte, commandBytes)), electionTimeout, func([]byte, error) {})
			w.RunFor(electionTimeout / 10)
		}
		if !w.RunUntil(limit, func() bool { return w.Leader() != nil && w.Leader() != stuck }) {
			t.Errorf("%s still leads, after commands of %d bytes (%v)", stuck, commandBytes, w.Err())
		}
	}
}

func TestNextAppendCarriesTheCommitAndTheLastOneIsNotLate(t *testing.T) {
	s := newScenario(t, 1, 3)
	s.MaxSyncDelay = 0
	notices := 0
	s.OnSend(func(m *pb.Message) {
		if m.GetType() == pb.MsgApp && len(m.GetEntries()) == 0 {
			notices++
		}
	})
	for i := range 20 {
		s.must(s.Leader(), move(api.SlotName(i)))
	}
	for _, follower := range s.followers() {
		s.await("the last commit", 2*time.Millisecond, func() bool { return follower.Status().Applied == s.Leader().Status().Applied })
	}
	if notices != 2 {
		t.Errorf("20 writes in a row took %d notices of a commit, want one for each follower", notices)
	}
}
