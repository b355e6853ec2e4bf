package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/partmap/partmap/raftnode"
)

// maxInbound bounds the accepted connections. More wait in the listener's backlog.
const maxInbound = 512

// accept is the only place that takes a connection.
func (t *Transport) accept(listener net.Listener) {
	slots := make(chan struct{}, maxInbound)
	for {
		select {
		case slots <- struct{}{}:
		case <-t.ctx.Done():
			return
		}
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			t.stop(fmt.Errorf("accept peers: %w", err)) // does nothing if Run closed it
			return
		} else if err != nil {
			<-slots
			t.warn("cannot accept a peer connection", "error", err)
			sleep(t.ctx, t.heartbeat)
			continue
		}
		t.tasks.Go(func() {
			defer func() { <-slots }()
			l := newLink(t.ctx, conn)
			defer l.close(nil)
			// Connections that only break are routine: probes, spare dials, restarts.
			err := t.serve(l)
			t.warnOfKey(l, err)
			if errors.Is(err, errProtocol) {
				t.warn("closed a connection that broke the peer protocol", "remote", conn.RemoteAddr().String(), "error", err)
			}
		})
	}
}

func (t *Transport) serve(l *link) (err error) {
	if err := l.conn.SetDeadline(time.Now().Add(t.helloTimeout)); err != nil {
		return err
	}
	if err := t.config.Key.secure(l, tls.Server); err != nil {
		return err
	}
	if l.remote, err = readHello(l.conn); err != nil {
		return err
	}
	if l.remote.Stream == streamSurvey || t.heard != nil {
		return t.answerSurvey(l)
	}
	p, refused := t.admit(l.remote)
	answer := t.hello(l.remote.ID, l.remote.Stream)
	answer.Refusal = refused
	if refused != "" {
		t.warn("refused a peer: "+refused.Error(), "peer", l.remote.Name, "remote", l.conn.RemoteAddr().String())
	}
	if err := writeHello(l.conn, answer); err != nil || refused != "" {
		return err
	}
	defer context.AfterFunc(p.ctx, func() { l.close(nil) })()
	if l.remote.Stream == streamSnapshot {
		return t.receiveSnapshot(p, l)
	}
	return t.receiveStream(p, l)
}

func (t *Transport) receiveStream(p *peer, l *link) error {
	if err := l.startFrames(t.silence); err != nil {
		return err
	}
	if kind, _, err := l.frames.next(); err != nil {
		return err
	} else if kind != framePing {
		return errProtocol
	}
	p.adopt(l)
	t.tasks.Go(func() { t.pingBack(l) })

	p.receiving.Lock()
	defer p.receiving.Unlock()
	err := t.receiveMessages(p, l)
	closedHere := !l.open()
	l.close(err)
	if !closedHere && t.isDead(p, l) {
		t.inbox.Dead(p.id)
	}
	return err
}

// adopt makes l the stream from the peer, and hurries the stream to it.
func (p *peer) adopt(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.in != nil {
		p.in.close(nil)
	}
	p.in = l
	if p.out != nil && p.out.remote.Boot != l.remote.Boot {
		p.out.close(nil) // it leads to a process that is gone
	}
	signal(p.alive)
}

func (t *Transport) receiveMessages(p *peer, l *link) error {
	var reportAt time.Time
	l.frames.midway = func() {
		p.heard.Store(true)
		if now := time.Now(); now.After(reportAt) {
			reportAt = now.Add(t.heartbeat)
			t.inbox.Arriving(p.id)
		}
	}
	for l.open() {
		kind, payload, err := l.frames.next()
		if err != nil {
			return err
		}
		p.heard.Store(true)
		if kind == frameNote && t.config.ReceiveNote != nil {
			t.config.ReceiveNote(payload)
		}
		if kind == framePing || kind == frameNote {
			continue
		}
		m, err := decodeMessage(kind, payload)
		switch {
		case err != nil:
			return err
		case m.GetType() == pb.MsgSnap:
			return fmt.Errorf("%w: a snapshot outside its own connection", errProtocol)
		case t.isFrom(p, m):
			t.inbox.Receive(m)
		case !isRelayed(m):
			return fmt.Errorf("%w: member %d sent a message from %d to %d", errProtocol, p.id, m.GetFrom(), m.GetTo())
		}
	}
	return nil
}

func (t *Transport) isFrom(p *peer, m *pb.Message) bool {
	return raftnode.ID(m.GetFrom()) == p.id && raftnode.ID(m.GetTo()) == t.config.Self.ID
}

// isRelayed reports whether a Raft follower passes such a message on to its
// leader under another node's name. It is dropped, but is no fault of the stream.
func isRelayed(m *pb.Message) bool {
	return m.GetType() == pb.MsgProp || m.GetType() == pb.MsgReadIndex || m.GetType() == pb.MsgTransferLeader
}
