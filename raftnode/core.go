package raftnode

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// Worker runs a Core's slow tasks in order, away from the goroutine that
// drives it. A task that fails stops the node.
type Worker interface {
	Submit(task func() error)
	// Wait returns once all that was submitted has run.
	Wait() error
}

// Core is one node's share of the consensus. Its driver sets the time, feeds
// it whatever has arrived, and calls [Core.Process]; then again, at once if
// [Core.HasWork], and otherwise by [Core.Deadline].
//
// Unless a method says otherwise, only one goroutine may call it.
type Core struct {
	Config
	raft    *raft.RawNode
	storage *storage
	rand    *rand.Rand
	applier Worker
	flusher Worker

	now      time.Duration
	nextBeat time.Duration
	heardAt  map[ID]time.Duration
	appended map[ID]sentAppend
	// failure is an error that Process has yet to return.
	failure error

	// Raft's view, as of the last call of observe.
	term, vote, commit uint64
	leader             ID
	state              raft.StateType

	// position is that of the last entry handed to the applier, and applied
	// that of the last one it finished.
	position     position
	applied      watermark
	backlogBytes atomic.Int64
	// stall is since when the applier has been at that index, with more waiting.
	stall struct {
		index uint64
		since time.Duration
	}

	election  electionTimer
	proposer  proposer
	admission admission
	transfers transferRequests
	notices   notices
	reader    reader
	cutter    cutter
	incoming  *incomingSnapshot
	sendingTo map[ID]bool // those to whom a snapshot is under way
	upkeep    memberUpkeep
}

// NewCore recovers a node from what its log and state machine hold. Its time
// starts at zero, and random decides all that it leaves to chance.
func NewCore(config Config, random *rand.Rand, applier, flusher Worker) (*Core, error) {
	c := &Core{
		Config: config, rand: random, applier: applier, flusher: flusher,
		heardAt: map[ID]time.Duration{}, appended: map[ID]sentAppend{}, sendingTo: map[ID]bool{},
	}
	if c.ElectionJitter == 0 {
		c.ElectionJitter = c.ElectionTimeout / 3
	}
	encoded, err := c.Machine.Position()
	if err != nil {
		return nil, err
	}
	if c.position, err = decodePosition(encoded); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if c.storage, err = recoverStorage(c.Log, c.Saved, &c.position); err != nil {
		return nil, err
	}
	c.Saved = Saved{} // or the entries would never be freed
	c.raft, err = raft.NewRawNode(&raft.Config{
		ID:                        uint64(c.ID),
		Storage:                   c.storage,
		Applied:                   c.position.Index,
		HeartbeatTick:             1,
		ElectionTick:              beatsPerTimeout,
		PreVote:                   true,
		CheckQuorum:               true,
		StepDownOnRemoval:         true,
		MaxSizePerMsg:             maxMessageBytes,
		MaxCommittedSizePerReady:  math.MaxUint64, // so that a commit and its entries come together
		MaxInflightMsgs:           maxInflightMessages,
		MaxInflightBytes:          maxInflightBytes,
		MaxUncommittedEntriesSize: maxUncommittedBytes,
		Logger:                    newRaftLogger(c.Logger),
	})
	if err != nil {
		return nil, err
	}
	c.proposer.nonce = random.Uint64()
	c.applied.advance(c.position.Index)
	c.cutter.restart(c.position.Index)
	c.Transport.SetMembership(c.position.membership)
	c.observe()
	c.restartElectionTimer()
	c.skipWaitIfAlone()
	return c, nil
}

// SetTime tells the Core the time since it was made. Timers fire in Process,
// so that after a pause the messages that waited count first.
func (c *Core) SetTime(now time.Duration) { c.now = now }

// Deadline returns the time of the next timer.
func (c *Core) Deadline() time.Duration {
	if c.isLeader() {
		return min(c.nextBeat, c.nextAsk(), c.notices.deadline())
	}
	return min(c.nextBeat, c.nextAsk(), c.election.forgetAt, c.election.campaignAt)
}

// HasWork reports whether Process should be called again without waiting.
func (c *Core) HasWork() bool { return c.raft.HasReady() || c.canPropose() || c.now >= c.nextAsk() }

// Step takes a message from a peer. One that makes no sense is dropped.
func (c *Core) Step(m *pb.Message) {
	if err := c.checkMessage(m); err != nil {
		c.Logger.Debug("dropped a message", "from", m.GetFrom(), "type", m.GetType(), "reason", err)
		return
	}
	from := ID(m.GetFrom())
	if _, isMember := c.position.membership.Member(from); isMember {
		c.heardAt[from] = c.now
	}
	switch m.GetType() {
	case pb.MsgProp:
		c.sawProposalFrom(from)
		c.admit(m.GetEntries()[0])
		return
	case pb.MsgTransferLeader:
		if c.isLeader() {
			c.TransferLeader(ID(m.GetIndex()))
		}
		return
	case msgFarewell:
		c.hearFarewell(m)
		return
	case pb.MsgReadIndex:
		if !c.isLeader() || c.mustHoldReads() {
			return
		}
	case pb.MsgPreVote:
		if c.justStarted() {
			return
		}
	case pb.MsgPreVoteResp:
		if c.election.gaveWay && !m.GetReject() {
			return
		}
	case pb.MsgApp:
		if len(m.GetEntries()) > 0 && c.backlogged() {
			return // the leader sends it again
		}
	case pb.MsgHeartbeat:
		if m.GetTerm() >= c.term && m.GetCommit() > c.storage.lastIndex() {
			c.failure = fmt.Errorf("%w: it acknowledged entry %d, but its log ends at %d", ErrDamaged, m.GetCommit(), c.storage.lastIndex())
			return
		}
	}
	_ = c.raft.Step(m) // fails only for a reply from a former member
	c.observe()
	if isFromLeader(m) && from == c.leader && m.GetTerm() == c.term {
		c.restartElectionTimer()
	}
	c.transferIfReady(from)
}

// Unreachable reports that messages to a peer were dropped.
func (c *Core) Unreachable(peer ID) { c.raft.ReportUnreachable(uint64(peer)) }

// Process fires the timers that are due, and then saves, sends and applies
// all that has gathered since the last call: many writes, one sync. After an
// error the Core must not be used again.
func (c *Core) Process() error {
	defer c.discardIncoming()
	if c.now >= c.nextBeat {
		c.beat()
	}
	c.runElectionTimer()
	c.sendDueNotices()
	c.sendProposals()
	c.appendAdmitted()
	c.askReadIndex()
	if c.failure != nil || !c.raft.HasReady() {
		return c.failure
	}
	ready := c.raft.Ready()
	if err := c.handle(ready); err != nil {
		return err
	}
	c.raft.Advance(ready)
	c.observe()
	c.flushIfDue()
	return nil
}

// beat runs once in every heartbeat interval.
func (c *Core) beat() {
	c.nextBeat = c.now + c.heartbeat()
	if c.isLeader() {
		// Only a leader ticks: Raft's own election timer cannot be seeded.
		c.raft.Tick()
		c.observe()
	}
	c.yieldIfStuck()
	c.forgetAbandoned()
	c.fenceIfOverdue()
	c.tendMembership()
	if err := c.cutLog(); err != nil {
		c.failure = fmt.Errorf("cut the log: %w", err)
	}
}

// observe reacts to whatever the last call into Raft changed.
func (c *Core) observe() {
	status := c.raft.BasicStatus()
	wasLeader, oldLeader := c.isLeader(), c.leader
	newTerm := status.GetTerm() != c.term
	voted := status.GetVote() != raft.None && (newTerm || status.GetVote() != c.vote)
	c.term, c.vote, c.commit = status.GetTerm(), status.GetVote(), status.GetCommit()
	c.leader, c.state = ID(status.Lead), status.RaftState

	if voted {
		c.delayElectionAfterVote()
	}
	if wasLeader != c.isLeader() {
		c.restartElectionTimer()
		c.abandonPromotion()
		c.sendNotices() // they may tell of the removal that ended its lead
		c.admission, c.notices, c.transfers = admission{}, notices{}, transferRequests{}
	}
	if c.leader != oldLeader || newTerm && c.leader != 0 {
		c.reader.retryAt = 0
		if c.leader == 0 {
			c.Logger.Info("lost the leader", "leader", c.nameOf(oldLeader), "term", c.term)
		} else {
			c.Logger.Info("new leader", "leader", c.nameOf(c.leader), "term", c.term)
		}
	}
}

func (c *Core) isLeader() bool { return c.state == raft.StateLeader }

// heardLately reports whether a peer has answered one of the last few heartbeats.
func (c *Core) heardLately(peer ID) bool {
	at, heard := c.heardAt[peer]
	return heard && c.now-at <= 3*c.heartbeat()
}

func (c *Core) nameOf(id ID) string {
	if member, ok := c.position.membership.Member(id); ok {
		return member.Name
	}
	return fmt.Sprintf("#%d", id)
}
