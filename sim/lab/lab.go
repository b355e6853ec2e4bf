// Package lab measures elections: the real Raft core, in the simulator, in
// ticks. The same seed gives the same report. It is not promised to other Go programs.
package lab

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/partmap/partmap/raftnode"
	"github.com/partmap/partmap/sim"
)

const tick = time.Millisecond

// The setting of the experiments, in ticks or in runs.
const (
	nodes           = 5
	timeout         = 150
	heartbeat       = timeout / 10
	randomJitter    = 50
	nearFixedJitter = 5
	minDelay        = 2
	maxDelay        = 6

	coldStarts   = 2000
	seedsPerDown = 200
	seedsPerSize = 20
	// patience is how many timeouts a cluster with nodes down gets to elect a
	// leader. Near-fixed timeouts can need many more.
	patience, fullPatience = 10, 200
)

// Report is the outcome of all the experiments.
type Report struct {
	Seed uint64 `json:"seed"`
	// Failover is a leader that falls silent, and Killed one whose peers see its process end.
	Failover
	Killed Failover `json:"killed"`

	Fixed      ColdStarts `json:"fixed"`
	Randomized ColdStarts `json:"randomized"`

	// ElectedByDown counts the runs that elected a leader, with 0 to 5 nodes down.
	ElectedByDown []int `json:"elected_by_down"`
	// Majority and Tolerates are by the size of the cluster.
	Majority  map[int]int `json:"majority"`
	Tolerates map[int]int `json:"tolerates"`
}

// Failover is how a cluster replaced its leader.
type Failover struct {
	OldLeader string `json:"old_leader"`
	OldTerm   uint64 `json:"old_term"`
	Winner    string `json:"winner"`
	Term      uint64 `json:"term"`
	// Votes counts all that were cast for the winner, its own included.
	Votes    int `json:"votes"`
	GapTicks int `json:"leader_gap_ticks"`
}

// ColdStarts sums up clusters whose nodes all started at once. A round is one
// expiry of the election timers: a run took as many as its busiest node saw.
type ColdStarts struct {
	// SplitRate is the share of rounds that elected nobody.
	SplitRate   float64 `json:"split_rate"`
	MeanRounds  float64 `json:"mean_rounds"`
	WorstRounds int     `json:"worst_rounds"`
	// RunsByRounds counts the runs that took one round, two rounds, and so on.
	RunsByRounds []int `json:"runs_by_rounds"`
}

// lab hands each run its own seed, and keeps the first failure.
type lab struct {
	seeds *rand.Rand
	err   error
}

// Run runs the experiments.
func Run(seed uint64) (Report, error) {
	l := &lab{seeds: rand.New(rand.NewPCG(seed, 0))}
	report := Report{
		Seed:       seed,
		Failover:   l.failover((*sim.Node).PowerOff),
		Killed:     l.failover((*sim.Node).Kill),
		Fixed:      l.coldStarts(nearFixedJitter),
		Randomized: l.coldStarts(randomJitter),
		Majority:   map[int]int{},
		Tolerates:  map[int]int{},
	}
	for down := range nodes + 1 {
		report.ElectedByDown = append(report.ElectedByDown, l.elected(nodes, down, seedsPerDown))
	}
	for size := 3; size <= 7; size++ {
		down := 0
		for l.elected(size, down+1, seedsPerSize) == seedsPerSize {
			down++
		}
		report.Majority[size], report.Tolerates[size] = size-down, down
	}
	return report, l.err
}

// start makes a cluster, and starts all but some nodes, picked at random.
func (l *lab) start(size, down int, jitter time.Duration) *sim.World {
	w := sim.New(sim.Config{
		Seed: l.seeds.Uint64(), Size: size, SnapshotEvery: 1000,
		ElectionTimeout: timeout * tick, ElectionJitter: jitter * tick,
		Network: sim.Network{MinDelay: minDelay * tick, MaxDelay: maxDelay * tick},
	})
	for _, i := range w.Rand.Perm(size)[down:] {
		w.Nodes[i].Start()
	}
	return w
}

func (l *lab) elects(w *sim.World, timeouts time.Duration) bool {
	elected := w.RunUntil(timeouts*timeout*tick, func() bool { return w.Leader() != nil })
	l.err = errors.Join(l.err, w.Err())
	return elected
}

func (l *lab) mustElect(w *sim.World) bool {
	if !l.elects(w, fullPatience) {
		l.err = errors.Join(l.err, fmt.Errorf("a majority elected nobody in %d timeouts", fullPatience))
	}
	return l.err == nil
}

func (l *lab) failover(stop func(*sim.Node)) Failover {
	w := l.start(nodes, 0, randomJitter)
	if !l.mustElect(w) {
		return Failover{}
	}
	w.RunFor(w.Between(timeout*tick, 2*timeout*tick))

	type candidacy struct{ id, term uint64 }
	votes := map[candidacy]int{}
	w.OnSend(func(m *pb.Message) {
		if m.GetType() == pb.MsgVoteResp && !m.GetReject() {
			votes[candidacy{m.GetTo(), m.GetTerm()}]++
		}
	})
	old, diedAt := w.Leader(), w.Now()
	result := Failover{OldLeader: old.String(), OldTerm: old.Status().Term}
	stop(old)
	if !l.mustElect(w) {
		return result
	}
	winner := w.Leader()
	result.Winner, result.Term = winner.String(), winner.Status().Term
	result.GapTicks = int((w.Now() - diedAt).Round(tick) / tick)
	w.RunFor(maxDelay * tick) // for the votes that it did not need
	result.Votes = 1 + votes[candidacy{uint64(winner.ID), result.Term}]
	return result
}

func (l *lab) coldStarts(jitter time.Duration) (result ColdStarts) {
	total := 0
	for range coldStarts {
		w := l.start(nodes, 0, jitter)
		// Each expiry sends a pre-vote to each of the other nodes.
		preVotes, rounds := map[raftnode.ID]int{}, 0
		w.OnSend(func(m *pb.Message) {
			if from := raftnode.ID(m.GetFrom()); m.GetType() == pb.MsgPreVote {
				preVotes[from]++
				rounds = max(rounds, preVotes[from]/(nodes-1))
			}
		})
		if !l.mustElect(w) {
			return result
		}
		for len(result.RunsByRounds) < rounds {
			result.RunsByRounds = append(result.RunsByRounds, 0)
		}
		result.RunsByRounds[rounds-1]++
		total += rounds
	}
	result.SplitRate = float64(total-coldStarts) / float64(total)
	result.MeanRounds = float64(total) / coldStarts
	result.WorstRounds = len(result.RunsByRounds)
	return result
}

// elected counts the runs in which a cluster with some nodes down elects a leader.
func (l *lab) elected(size, down, runs int) (count int) {
	for range runs {
		if l.elects(l.start(size, down, randomJitter), patience) {
			count++
		}
	}
	return count
}
