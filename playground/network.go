package playground

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
)

// network is the links between the nodes, which a split divides into two sides.
type network struct {
	mu        sync.Mutex
	apart     []string // the nodes of one side
	rewirings int      // lets the page notice a heal and a split that both came between two looks
}

func (n *network) split(apart []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.apart = apart
	n.rewirings++
}

func (n *network) wiring() (apart []string, rewirings int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.apart, n.rewirings
}

func (n *network) divides(a, b string) bool {
	apart, _ := n.wiring()
	return slices.Contains(apart, a) != slices.Contains(apart, b)
}

// Dial connects one node to another. Across a split it hears nothing, as with a
// cut cable: a refusal would tell the node that its peer is dead.
func (p *Playground) Dial(ctx context.Context, from, to, address string) (net.Conn, error) {
	cut := func() bool { return p.network.divides(from, to) }
	if cut() {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &cable{Conn: conn, cut: cut}, nil
}

// cable drops what would cross a split, in both directions. Once it has, the
// stream has a hole, so it stays silent until its ends give up on it.
type cable struct {
	net.Conn
	cut    func() bool
	broken atomic.Bool
}

func (c *cable) drops() bool {
	if c.cut() {
		c.broken.Store(true)
	}
	return c.broken.Load()
}

func (c *cable) Write(data []byte) (int, error) {
	if c.drops() {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

func (c *cable) Read(buffer []byte) (int, error) {
	for {
		n, err := c.Conn.Read(buffer)
		if !c.drops() {
			return n, err
		} else if err != nil {
			return 0, err
		}
	}
}
