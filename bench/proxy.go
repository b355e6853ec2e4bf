package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"sync"
	"time"
)

const (
	helloLengthBytes  = 4
	maxHelloBytes     = 4096
	chunkBytes        = 64 << 10
	maxChunksInFlight = 4096
)

// proxy stands before one node's peer port, and delays what passes each way.
// Like distance, it holds each byte back without holding up the next.
type proxy struct {
	listener net.Listener
	cancel   context.CancelFunc
	running  sync.WaitGroup
}

func startProxy(target string, oneWay func(sender string) time.Duration) (*proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &proxy{listener: listener, cancel: cancel}
	p.running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.relay(ctx, conn, target, oneWay) })
		}
	})
	return p, nil
}

func (p *proxy) Close() error {
	defer p.running.Wait()
	p.cancel()
	return p.listener.Close()
}

func (p *proxy) relay(ctx context.Context, in net.Conn, target string, oneWay func(string) time.Duration) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { in.Close() })

	// A connection opens with a length, and JSON that names its sender.
	var opening bytes.Buffer
	var hello struct{ Name string }
	recorded := io.TeeReader(io.LimitReader(in, helloLengthBytes+maxHelloBytes), &opening)
	if _, err := io.CopyN(io.Discard, recorded, helloLengthBytes); err != nil || json.NewDecoder(recorded).Decode(&hello) != nil {
		return
	}
	out, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { out.Close() })

	delay := oneWay(hello.Name)
	p.running.Go(func() { p.copyLate(in, out, delay, hangUp) })
	p.copyLate(out, io.MultiReader(&opening, in), delay, hangUp)
}

func (p *proxy) copyLate(to io.Writer, from io.Reader, delay time.Duration, hangUp func()) {
	defer hangUp()
	type chunk struct {
		bytes []byte
		due   time.Time
	}
	inFlight := make(chan chunk, maxChunksInFlight)
	p.running.Go(func() {
		defer close(inFlight)
		buffer := make([]byte, chunkBytes)
		for {
			n, err := from.Read(buffer)
			inFlight <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
			if err != nil {
				return
			}
		}
	})
	for c := range inFlight {
		time.Sleep(time.Until(c.due))
		if _, err := to.Write(c.bytes); err != nil {
			hangUp() // which ends the reader, and so this loop
		}
	}
}
