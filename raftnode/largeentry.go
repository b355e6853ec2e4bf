package raftnode

import (
	"sync"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

// A large entry can take longer than an election timeout to cross a link, or to
// reach a disk, and heartbeats and their answers wait behind it. Pulses stand in
// for them: bare heartbeats and answers, which commit nothing and confirm no read,
// and only put off an election.

// Arriving reports that more of a large message has come from a peer.
func (c *Core) Arriving(peer ID) {
	if c.isLeader() {
		c.Step(c.message(pb.MsgHeartbeatResp, peer, c.ID))
	} else if peer == c.leader || peer == c.election.suspect && c.term == c.election.suspectTerm {
		c.Step(c.message(pb.MsgHeartbeat, peer, c.ID))
	}
}

// bytesPerTimeout is how much a sound disk saves in an election timeout, at the least.
const bytesPerTimeout = 4 << 20

// pulsingLog sends pulses while the loop saves large entries, for as long as
// that may take. A disk that hangs, or is slow with small entries, still costs a
// leader the lead.
type pulsingLog struct {
	Log
	node *Node
}

func (l pulsingLog) Save(state *pb.HardState, entries []*pb.Entry) error {
	size := 0
	for _, entry := range entries {
		size += len(entry.GetData())
	}
	if c := l.node.core; size >= maxBundleBytes && c.leader != 0 {
		saved := make(chan struct{})
		var pulsing sync.WaitGroup
		pulsing.Go(func() { c.pulseUntil(saved, size*beatsPerTimeout/bytesPerTimeout) })
		defer pulsing.Wait()
		defer close(saved)
	}
	return l.Log.Save(state, entries)
}

// pulseUntil runs while the Core stands still.
func (c *Core) pulseUntil(done <-chan struct{}, mostBeats int) {
	ticker := time.NewTicker(c.heartbeat())
	defer ticker.Stop()
	for range mostBeats {
		select {
		case <-done:
			return
		case <-ticker.C:
		}
		if !c.isLeader() {
			c.Transport.Send(c.message(pb.MsgHeartbeatResp, c.ID, c.leader))
			continue
		}
		for _, member := range c.position.membership.Members {
			if member.ID != c.ID {
				c.Transport.Send(c.message(pb.MsgHeartbeat, c.ID, member.ID))
			}
		}
	}
}
