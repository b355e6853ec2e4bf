package transport

import (
	"sync"

	pb "go.etcd.io/raft/v3/raftpb"
)

const (
	maxQueuedMessages = 16384
	maxQueuedBytes    = 2 * maxFrameBytes
	// entryOverheadBytes is about what an entry takes in memory beside its data.
	entryOverheadBytes = 128
)

// queue holds the messages that wait for one peer.
type queue struct {
	ready chan struct{} // has a token after a push

	mu       sync.Mutex
	messages []*pb.Message
	bytes    int
}

func newQueue() *queue { return &queue{ready: make(chan struct{}, 1)} }

// push reports whether there was room.
func (q *queue) push(m *pb.Message) bool {
	size := len(m.GetContext())
	for _, entry := range m.GetEntries() {
		size += entryOverheadBytes + len(entry.GetData())
	}
	q.mu.Lock()
	room := len(q.messages) < maxQueuedMessages && q.bytes+size <= maxQueuedBytes
	if room {
		q.messages, q.bytes = append(q.messages, m), q.bytes+size
	}
	q.mu.Unlock()
	signal(q.ready)
	return room
}

// take empties the queue, which goes on in the memory of spare.
func (q *queue) take(spare []*pb.Message) []*pb.Message {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := q.messages
	q.messages, q.bytes = spare[:0], 0
	return taken
}
