package raftnode

import (
	"sync"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

// bytesPerTimeout is how much a sound disk saves in an election timeout, at the least.
const bytesPerTimeout = 4 << 20

// beatingLog keeps a leader's heartbeats going while its loop saves large
// entries, for as long as that may take. A disk that hangs, or is slow with
// small entries, still costs it the lead.
type beatingLog struct {
	Log
	node *Node
}

func (l beatingLog) Save(state *pb.HardState, entries []*pb.Entry) error {
	size := 0
	for _, entry := range entries {
		size += len(entry.GetData())
	}
	if c := l.node.core; size >= maxBundleBytes && c.isLeader() {
		saved := make(chan struct{})
		var beating sync.WaitGroup
		beating.Go(func() { c.beatUntil(saved, size*beatsPerTimeout/bytesPerTimeout) })
		defer beating.Wait()
		defer close(saved)
	}
	return l.Log.Save(state, entries)
}

// beatUntil runs while the Core stands still. Its heartbeats commit nothing and
// confirm no read: they only put off an election.
func (c *Core) beatUntil(done <-chan struct{}, mostBeats int) {
	ticker := time.NewTicker(c.heartbeat())
	defer ticker.Stop()
	for range mostBeats {
		select {
		case <-done:
			return
		case <-ticker.C:
		}
		for _, member := range c.position.membership.Members {
			if member.ID != c.ID {
				c.Transport.Send(&pb.Message{Type: pb.MsgHeartbeat.Enum(), From: new(uint64(c.ID)), To: new(uint64(member.ID)), Term: new(c.term)})
			}
		}
	}
}
