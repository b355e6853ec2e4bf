package transport

import (
	"bufio"
	"context"
	"net"
	"time"
)

// link is one connection. One goroutine may read it while another writes.
type link struct {
	socket net.Conn        // closed directly, since closing TLS writes, and may block
	conn   net.Conn        // the socket, or TLS over it
	ctx    context.Context // ends when the link is closed, with the reason as its cause
	cancel context.CancelCauseFunc
	remote hello
	frames frameReader
}

// newLink returns a link that closes when ctx ends.
func newLink(ctx context.Context, conn net.Conn) *link {
	l := &link{socket: conn, conn: conn}
	l.ctx, l.cancel = context.WithCancelCause(ctx)
	context.AfterFunc(l.ctx, func() { _ = conn.Close() })
	return l
}

func (l *link) close(cause error) {
	l.cancel(cause)
	_ = l.socket.Close()
}

func (l *link) open() bool { return l != nil && l.ctx.Err() == nil }

// startFrames ends the opening exchange, and its deadline.
func (l *link) startFrames(silence time.Duration) error {
	l.frames.source = bufio.NewReaderSize(patientReader{l.conn, silence}, bufferBytes)
	return l.conn.SetDeadline(time.Time{})
}

// patientReader gives up only on a read that brings nothing at all, so neither a
// slow link nor time spent between reads counts as silence.
type patientReader struct {
	conn    net.Conn
	silence time.Duration
}

func (r patientReader) Read(buffer []byte) (int, error) {
	if err := r.conn.SetReadDeadline(time.Now().Add(r.silence)); err != nil {
		return 0, err
	}
	return r.conn.Read(buffer)
}

// pingBack shows the dialling side that this one lives, however busy its Inbox.
func (t *Transport) pingBack(l *link) {
	var ping []byte
	for {
		ping = appendPing(ping[:0], t.applied.Load())
		// After a failure the link stays open: its reader may have messages left.
		if _, err := l.conn.Write(ping); err != nil || !sleep(l.ctx, t.heartbeat) {
			return
		}
	}
}
