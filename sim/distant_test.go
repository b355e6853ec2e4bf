package sim

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/partmap/partmap/raftnode"
)

// farCluster has three nodes, with a round trip of 100 ms.
func farCluster(t *testing.T) (w *World, leader *Node, followers []*Node) {
	w = New(Config{Seed: 1, Size: 3, ElectionTimeout: time.Second, SnapshotEvery: 10_000, Network: Network{MinDelay: 50 * time.Millisecond, MaxDelay: 50 * time.Millisecond}})
	t.Cleanup(w.Close)
	for _, n := range w.Nodes {
		n.Start()
	}
	w.RunFor(5 * time.Second)
	leader = w.Leader()
	for _, n := range w.Nodes {
		if n != leader {
			followers = append(followers, n)
		}
	}
	return w, leader, followers
}

func everyInterval(w *World, interval time.Duration, call func()) {
	w.After(interval, func() {
		call()
		everyInterval(w, interval, call)
	})
}

// appendCounter counts the traced appends that have entries.
type appendCounter struct {
	prefix []byte
	count  int
}

func (c *appendCounter) Write(line []byte) (int, error) {
	if bytes.Contains(line, c.prefix) && bytes.Contains(line, []byte("Entries:")) {
		c.count++
	}
	return len(line), nil
}

func TestReadsDoNotMultiplyTheProbeOfAFollowerThatReturns(t *testing.T) {
	w, leader, followers := farCluster(t)
	away := followers[0]
	away.PowerOff()
	leader.Propose(raftnode.NewProposal(make([]byte, 512<<10)), time.Second, func([]byte, error) {})
	w.RunFor(time.Second)
	leader.input(func() { leader.core.Unreachable(away.ID) })
	everyInterval(w, time.Millisecond, func() {
		leader.Barrier(time.Second, func(bool) {})
		followers[1].Barrier(time.Second, func(bool) {})
	})
	w.RunFor(time.Second)
	appends := &appendCounter{prefix: fmt.Appendf(nil, "%x->%x MsgApp ", uint64(leader.ID), uint64(away.ID))}
	w.Trace = appends
	away.Start()
	w.RunFor(2 * time.Second)
	if w.Err() != nil || appends.count == 0 || appends.count > 8 {
		t.Errorf("the missing entry was sent %d times, not 1 to 8; the world's error is %v", appends.count, w.Err())
	}
}

func TestTwoFalseAlarmsApartDoNotUnseatALeaderWhoseLargeEntryIsArriving(t *testing.T) {
	for _, alarms := range []int{0, 2} {
		w, leader, followers := farCluster(t)
		term := leader.Status().Term
		for i, n := range followers {
			// All that the leader sends waits behind the entry, whose progress the transport reports.
			w.Cut(leader, n)
			everyInterval(w, 100*time.Millisecond, func() { n.input(func() { n.core.Arriving(leader.ID) }) })
			if i < alarms {
				n.Suspect(leader, time.Duration(1+3*i)*time.Second)
			}
		}
		w.RunFor(8 * time.Second)
		if now := followers[0].Status().Term; now != term || w.Err() != nil {
			t.Errorf("with %d false alarms, the term went from %d to %d; the world's error is %v", alarms, term, now, w.Err())
		}
	}
}
