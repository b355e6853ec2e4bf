package transport

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/partmap/partmap/raftnode"
)

// A snapshot's connection carries its message, chunks and an end frame. Pings
// come back, and then frameAccepted; on any failure the connection just closes.

// SendSnapshot delivers m with the snapshot on a connection of their own, closes
// the snapshot, and always leads to one call of the Inbox's SnapshotSent.
func (t *Transport) SendSnapshot(m *pb.Message, snapshot raftnode.Snapshot) {
	to := raftnode.ID(m.GetTo())
	t.mu.Lock()
	p := t.peers[to]
	started := t.start(func() {
		err := errNoAddress
		if p != nil {
			err = t.sendSnapshot(p, m, snapshot)
		}
		if problem := errors.Join(err, snapshot.Close()); problem != nil && t.ctx.Err() == nil {
			t.warn("cannot send a snapshot", "peer_id", to, "error", problem)
		}
		t.inbox.SnapshotSent(to, err == nil)
	})
	t.mu.Unlock()
	if !started {
		_ = snapshot.Close() // now, as its store may be about to close
		go t.inbox.SnapshotSent(to, false)
	}
}

func (t *Transport) sendSnapshot(p *peer, m *pb.Message, snapshot raftnode.Snapshot) error {
	l, err := t.connect(p.ctx, p, streamSnapshot, t.snapshotIdle)
	if err != nil {
		return err
	}
	accepted := make(chan bool)
	go func() {
		err := awaitAcceptance(l)
		l.close(err)
		accepted <- err == nil
	}()
	if err := t.writeSnapshot(l, m, snapshot); err != nil {
		l.close(err)
	}
	if <-accepted {
		return nil
	}
	return context.Cause(l.ctx)
}

func (t *Transport) writeSnapshot(l *link, m *pb.Message, snapshot raftnode.Snapshot) error {
	opening, err := appendMessage(nil, m)
	if err != nil {
		return err
	}
	chunks := chunkWriter{l.conn, t.snapshotIdle}
	if err := chunks.send(opening); err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(chunks, bufferBytes)
	if _, err := snapshot.WriteTo(buffered); err != nil {
		return err
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	return chunks.send(appendHeader(nil, frameEnd, 0))
}

func awaitAcceptance(l *link) error {
	for {
		switch kind, _, err := l.frames.next(); {
		case err != nil:
			return fmt.Errorf("the peer did not accept it: %w", err)
		case kind == frameAccepted:
			return nil
		case kind != framePing:
			return errProtocol
		}
	}
}

func (t *Transport) receiveSnapshot(p *peer, l *link) error {
	if err := l.startFrames(t.snapshotIdle); err != nil {
		return err
	}
	kind, payload, err := l.frames.next()
	if err != nil {
		return err
	}
	m, err := decodeMessage(kind, payload)
	if err != nil {
		return err
	}
	if m.GetType() != pb.MsgSnap || !t.isFrom(p, m) {
		return fmt.Errorf("%w: member %d opened a snapshot with %s from %d to %d", errProtocol, p.id, m.GetType(), m.GetFrom(), m.GetTo())
	}
	if !t.receivingSnapshot.CompareAndSwap(false, true) {
		return nil // the leader tries again
	}
	t.tasks.Go(func() { t.pingBack(l) })
	chunks := &chunkReader{frames: &l.frames}
	if err = t.inbox.ReceiveSnapshot(m, chunks); err == nil {
		// Closing with bytes unread would reset the connection, and lose the answer.
		_, err = io.Copy(io.Discard, chunks)
	}
	t.receivingSnapshot.Store(false)
	if err != nil {
		if t.ctx.Err() == nil {
			t.warn("cannot receive a snapshot", "peer", p.name, "error", err)
		}
		return nil
	}
	return chunkWriter{l.conn, t.snapshotIdle}.send(appendHeader(nil, frameAccepted, 0))
}

type chunkWriter struct {
	conn net.Conn
	idle time.Duration
}

func (w chunkWriter) Write(data []byte) (written int, err error) {
	for chunk := range slices.Chunk(data, bufferBytes) {
		if err := w.send(appendHeader(nil, frameChunk, len(chunk)), chunk); err != nil {
			return written, err
		}
		written += len(chunk)
	}
	return written, nil
}

func (w chunkWriter) send(parts ...[]byte) error {
	if err := w.conn.SetWriteDeadline(time.Now().Add(w.idle)); err != nil {
		return err
	}
	_, err := (*net.Buffers)(&parts).WriteTo(w.conn)
	return err
}

// chunkReader gives io.EOF only at the end frame.
type chunkReader struct {
	frames *frameReader
	chunk  []byte
	err    error
}

func (r *chunkReader) Read(buffer []byte) (int, error) {
	for len(r.chunk) == 0 && r.err == nil {
		switch kind, payload, err := r.frames.next(); {
		case errors.Is(err, io.EOF):
			r.err = io.ErrUnexpectedEOF
		case err != nil:
			r.err = err
		case kind == frameChunk:
			r.chunk = payload
		case kind == frameEnd:
			r.err = io.EOF
		default:
			r.err = errProtocol
		}
	}
	n := copy(buffer, r.chunk)
	r.chunk = r.chunk[n:]
	return n, r.err
}
