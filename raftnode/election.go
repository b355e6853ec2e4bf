package raftnode

import (
	"math"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"
)

const never = time.Duration(math.MaxInt64)

// electionTimer decides when a node stops believing in its leader, and when it
// stands for election. It cannot affect safety, only how soon there is a leader.
type electionTimer struct {
	// forgetAt is when the node starts granting pre-votes to others.
	forgetAt   time.Duration
	campaignAt time.Duration
	// backoff is the delay between campaigns while the leader is known to be
	// dead, and zero otherwise.
	backoff time.Duration
	// gaveWay means that the node has dropped its campaign for another's.
	gaveWay bool
	// suspect is the leader that was reported dead in suspectTerm, and may yet prove alive.
	suspect     ID
	suspectTerm uint64
}

func (c *Core) restartElectionTimer() {
	c.election = electionTimer{
		forgetAt:   c.now + c.ElectionTimeout,
		campaignAt: c.now + c.ElectionTimeout + c.upTo(c.ElectionJitter),
	}
}

func (c *Core) upTo(limit time.Duration) time.Duration {
	return time.Duration(c.rand.Int64N(int64(limit) + 1))
}

// skipWaitIfAlone spares a sole voter the wait for a leader that cannot exist.
func (c *Core) skipWaitIfAlone() {
	if slices.Equal(c.position.membership.Voters(), []ID{c.ID}) {
		c.election.campaignAt, c.election.backoff = c.now, c.firstBackoff()
	}
}

func (c *Core) firstBackoff() time.Duration { return c.ElectionTimeout / 50 }

func (c *Core) runElectionTimer() {
	if c.isLeader() {
		return
	}
	if c.now >= c.election.forgetAt {
		c.forgetLeader()
	}
	if c.now < c.election.campaignAt {
		return
	}
	c.election.gaveWay = false
	if backoff := c.election.backoff; backoff > 0 && backoff < c.ElectionTimeout {
		c.election.campaignAt = c.now + backoff + c.upTo(backoff/2)
		c.election.backoff *= 2
	} else {
		c.restartElectionTimer()
	}
	// A voter that has yet to get its first state has nothing to lead with.
	if c.position.membership.isVoter(c.ID) && c.position.Index > 0 {
		_ = c.raft.Campaign() // never fails
		c.observe()
	}
}

func (c *Core) forgetLeader() {
	c.election.forgetAt = never
	_ = c.raft.ForgetLeader() // never fails
	c.observe()
}

// delayElectionAfterVote gives the candidate time to win. Even in a hurry that
// must cover a few syncs, or slow disks would never finish an election.
func (c *Core) delayElectionAfterVote() {
	if c.election.backoff == 0 {
		c.restartElectionTimer()
		return
	}
	delay := max(c.election.backoff, c.heartbeat())
	c.election.campaignAt = c.now + delay + c.upTo(delay/2)
}

// giveWay follows a pre-vote granted in a hurry. Where a round trip is longer
// than a turn, several nodes stand at once, and all but the lowest id must
// withdraw or they split the vote.
func (c *Core) giveWay(candidate ID) {
	if c.election.backoff == 0 || c.state == raft.StatePreCandidate && c.ID < candidate {
		return
	}
	c.election.gaveWay = true
	c.election.campaignAt = max(c.election.campaignAt, c.now+c.heartbeat())
}

// justStarted reports whether the node is too young to know that there is no
// leader. If it granted pre-votes now, one restart and one broken link would
// unseat a healthy leader.
func (c *Core) justStarted() bool { return c.leader == 0 && c.now < 3*c.heartbeat() }

// Dead reports that a peer's process seems to have ended, or frozen. If it led, the
// others campaign at once, in turn by id so that they do not split the vote.
func (c *Core) Dead(peer ID) {
	delete(c.heardAt, peer)
	if peer != c.leader {
		return
	}
	c.forgetLeader()
	c.election.suspect, c.election.suspectTerm = peer, c.term
	c.election.backoff = c.firstBackoff()
	c.election.campaignAt = c.now + c.ElectionTimeout/500
	for _, voter := range c.position.membership.Voters() {
		if voter < c.ID && voter != peer {
			c.election.campaignAt += c.firstBackoff()
		}
	}
}

// Successor returns the live voter that could take over soonest from this
// leader, or 0 if there is none or this node does not lead.
func (c *Core) Successor() ID {
	var best ID
	var bestMatch uint64
	c.visitFollowers(func(id ID, progress tracker.Progress) {
		if !progress.IsLearner && progress.Match > bestMatch {
			best, bestMatch = id, progress.Match
		}
	})
	return best
}

// visitFollowers visits, by id, the members that are following this leader now.
func (c *Core) visitFollowers(visit func(ID, tracker.Progress)) {
	if !c.isLeader() {
		return
	}
	c.raft.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
		if c.heardLately(ID(id)) {
			visit(ID(id), progress)
		}
	})
}
