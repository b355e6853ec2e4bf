package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	patience     = time.Minute // bounds each wait that has no bound of its own
	probeTimeout = 2 * time.Second
	probeEvery   = 10 * time.Millisecond
)

// system is what differs between partmap and etcd.
type system interface {
	fmt.Stringer
	command(n *node, founders []*node) []string
	// probe fails unless the node serves a linearizable read.
	probe(ctx context.Context, n *node) (standing, error)
	connect(n *node, kind clientKind) (store, error)
	// fill gives every partition its first owner.
	fill(ctx context.Context, n *node, keys *keyspace) error
}

type standing struct {
	leads bool
	term  uint64
}

// layout is the shape of a cluster.
type layout struct {
	nodes int
	// zones, if given, has one for each node. Peers then talk through proxies,
	// which add roundTrip between zones.
	zones     []string
	roundTrip time.Duration
}

type cluster struct {
	system system
	nodes  []*node
	held   []io.Closer // ports and proxies
}

// withCluster runs work on a new, empty cluster, and leaves nothing of it behind.
func withCluster(s settings, sys system, shape layout, work func(*cluster) error) (err error) {
	dir, err := os.MkdirTemp(s.dir, "partmap-bench-")
	if err != nil {
		return err
	}
	c := &cluster{system: sys}
	defer func() { err = errors.Join(err, c.close(), os.RemoveAll(dir)) }()
	if err := c.lay(dir, shape); err != nil {
		return err
	}
	for _, n := range c.nodes {
		n.command = sys.command(n, c.nodes)
		if err := n.start(); err != nil {
			return err
		}
	}
	return work(c)
}

func (c *cluster) lay(dir string, shape layout) error {
	zones := map[string]string{}
	for i := range shape.nodes {
		name := string(rune('A' + i))
		if _, err := c.addNode(dir, name); err != nil {
			return err
		}
		if shape.zones != nil {
			zones[name] = shape.zones[i]
		}
	}
	for i, zone := range shape.zones {
		n := c.nodes[i]
		p, err := startProxy(n.peer, func(sender string) time.Duration {
			if zones[sender] == zone {
				return 0
			}
			return shape.roundTrip / 2
		})
		if err != nil {
			return err
		}
		n.zone, n.advertised, c.held = zone, p.listener.Addr().String(), append(c.held, p)
	}
	return nil
}

// addNode gives a node its place, and does not start it.
func (c *cluster) addNode(dir, name string) (*node, error) {
	client, clientErr := c.freeAddress()
	peer, peerErr := c.freeAddress()
	n := &node{name: name, dir: filepath.Join(dir, name), client: client, peer: peer, advertised: peer}
	c.nodes = append(c.nodes, n)
	return n, errors.Join(clientErr, peerErr)
}

// freeAddress picks below the ports that the system hands out, so that no
// connection takes one while its node is down. Holding the same port in UDP
// keeps other runs, and the project's tests, from picking it.
func (c *cluster) freeAddress() (string, error) {
	for range 100 {
		address := fmt.Sprint("127.0.0.1:", 12_000+rand.N(18_000))
		claim, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		c.held = append(c.held, claim)
		if listener, err := net.Listen("tcp", address); err == nil {
			return address, listener.Close()
		}
	}
	return "", errors.New("found no free port on loopback")
}

func (c *cluster) close() (err error) {
	for _, n := range c.nodes {
		err = errors.Join(err, n.crash())
		n.kill()
	}
	for _, held := range c.held {
		held.Close()
	}
	return err
}

func (c *cluster) others(n *node) []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(other *node) bool { return other == n })
}

// ready waits until a node serves a linearizable read.
func (c *cluster) ready(ctx context.Context, n *node) (standing, error) {
	for deadline := time.Now().Add(patience); ; {
		attempt, cancel := context.WithTimeout(ctx, probeTimeout)
		now, err := c.system.probe(attempt, n)
		cancel()
		if err == nil {
			return now, nil
		}
		if time.Now().After(deadline) || n.crash() != nil || sleep(ctx, probeEvery) != nil {
			return standing{}, fmt.Errorf("node %s of %v is not ready: %w", n.name, c.system, err)
		}
	}
}

// revive starts a node that has exited, and waits until it is ready.
func (c *cluster) revive(ctx context.Context, n *node) error {
	if err := n.start(); err != nil {
		return err
	}
	_, err := c.ready(ctx, n)
	return err
}

// settle waits until all the nodes are ready in one term, and one of them leads.
func (c *cluster) settle(ctx context.Context) (leader *node, term uint64, err error) {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		leader = nil
		terms := map[uint64]bool{}
		for _, n := range c.nodes {
			now, err := c.ready(ctx, n)
			if err != nil {
				return nil, 0, err
			}
			term, terms[now.term] = now.term, true
			if now.leads {
				leader = n
			}
		}
		if leader != nil && len(terms) == 1 {
			return leader, term, nil
		}
	}
	return nil, 0, fmt.Errorf("%v kept no leader within %v", c.system, patience)
}

// fill waits for the cluster, creates the partitions, and returns the leader.
func (c *cluster) fill(ctx context.Context, keys *keyspace) (*node, error) {
	leader, _, err := c.settle(ctx)
	if err != nil {
		return nil, err
	}
	return leader, c.system.fill(ctx, leader, keys)
}

// usage returns the CPU time of all the nodes, and the memory of the largest.
func (c *cluster) usage() (cpuSeconds float64, resident uint64, err error) {
	for _, n := range c.nodes {
		seconds, bytes, err := n.usage()
		if err != nil {
			return 0, 0, err
		}
		cpuSeconds, resident = cpuSeconds+seconds, max(resident, bytes)
	}
	return cpuSeconds, resident, nil
}

// capMemory runs work, and returns the most memory that a node held meanwhile.
// A node past the cap cuts it short. A control group would need root.
func (c *cluster) capMemory(ctx context.Context, capMiB int, work func(context.Context) error) (peak uint64, err error) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan error)
	go func() {
		err := work(ctx)
		cancel()
		done <- err
	}()
	for {
		_, resident, err := c.usage()
		if peak = max(peak, resident); mebibytes(peak) > float64(capMiB) {
			err = fmt.Errorf("a node holds %.0f MiB, past the -memory-cap of %d", mebibytes(peak), capMiB)
		}
		if err != nil {
			cancel()
			return peak, errors.Join(err, <-done)
		}
		if sleep(ctx, 100*time.Millisecond) != nil {
			return peak, <-done
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
