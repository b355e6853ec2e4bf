package transport

import (
	"encoding/binary"
	"sync"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

// keepSending holds a stream to the peer open until the peer is forgotten.
func (t *Transport) keepSending(p *peer) {
	for {
		l := t.redial(p)
		if l == nil {
			return
		}
		p.mu.Lock()
		p.out = l
		p.mu.Unlock()
		pause := time.After(t.heartbeat) // so that streams which break at once do not spin

		var reader sync.WaitGroup
		reader.Go(func() { l.close(p.readPings(l)) })
		l.close(t.writeQueued(p, l))
		reader.Wait()
		if p.ctx.Err() != nil {
			return
		}
		signal(p.dropped) // what was in flight is not sent again

		select {
		case <-pause:
		case <-p.alive:
		case <-p.ctx.Done():
		}
	}
}

// readPings ends with the stream's silence. That also ends a blocked write,
// which has no deadline, since the peer may only be busy.
func (p *peer) readPings(l *link) error {
	for {
		kind, payload, err := l.frames.next()
		if err != nil {
			return err
		}
		if kind != framePing {
			return errProtocol
		}
		p.heard.Store(true)
		p.applied.Store(binary.BigEndian.Uint64(payload))
	}
}

// writeQueued sends all that is waiting in one write, unless that is large.
func (t *Transport) writeQueued(p *peer, l *link) error {
	ticker := time.NewTicker(t.heartbeat)
	defer ticker.Stop()
	var batch []*pb.Message
	// The first frame tells the peer which of the overlapping dials was chosen.
	buffer := appendPing(nil, t.applied.Load())
	flush := func() (err error) {
		if len(buffer) > 0 {
			_, err = l.conn.Write(buffer)
		}
		buffer = reuse(buffer)
		return err
	}
	for l.open() {
		batch = p.queue.take(batch)
		for i, m := range batch {
			batch[i] = nil
			var err error
			if buffer, err = appendMessage(buffer, m); err != nil {
				t.warn("cannot send a message", "peer", p.name, "error", err)
				signal(p.dropped)
			}
			if len(buffer) >= bufferBytes {
				if err := flush(); err != nil {
					return err
				}
			}
		}
		if err := flush(); err != nil {
			return err
		}
		select {
		case <-p.queue.ready:
		case note := <-p.notes: // one at a time, so that messages go in between
			buffer = append(appendHeader(buffer, frameNote, len(note)), note...)
		case <-ticker.C:
			buffer = appendPing(buffer, t.applied.Load())
		case <-l.ctx.Done():
		}
	}
	return nil
}
