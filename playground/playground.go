// Package playground is the page on which "partmap dev" lets a visitor stop
// nodes, split the network, and send a request to a chosen node. It owns the
// split and a view of each node's log, and otherwise knows the nodes as any
// client does. It has a port of its own, so it outlives every node.
//
// It is safe for concurrent use, and is not promised to other Go programs.
package playground

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/partmap/partmap/config"
)

const (
	portOffset   = 2 // from A's client port, past its peer port
	stallTimeout = 10 * time.Second
)

// Cluster is the nodes to play with. Names and Addresses have one order.
type Cluster interface {
	Names() []string
	Addresses() []string
	StopNode(name string) error
	StartNode(name string) error
}

// Playground is made before its cluster, whose nodes dial and log through it.
type Playground struct {
	run      string // tells a page that stayed open that these are not the nodes it knew
	endpoint config.Endpoint
	listener net.Listener
	port     string
	network  network
	logs     logs

	cluster   Cluster
	switching sync.Mutex // held while a node stops or starts
	stopped   sync.Map   // by name, and readable meanwhile

	client  *http.Client
	server  *http.Server
	serving sync.WaitGroup
}

// Listen takes a port beside the first node's, or a free one if that is not to be had.
func Listen(first config.Endpoint) (*Playground, error) {
	address := first.Listen
	if address.Port != 0 {
		address.Port += portOffset
	}
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		listener, err = net.Listen("tcp", net.JoinHostPort(address.Host, "0"))
	}
	if err != nil {
		return nil, fmt.Errorf("%w; give --listen an address of this machine", err)
	}
	return &Playground{
		run:      rand.Text(),
		endpoint: first,
		listener: listener,
		port:     strconv.Itoa(listener.Addr().(*net.TCPAddr).Port),
		logs:     logs{byNode: map[string][]loggedWrite{}},
		client:   &http.Client{Transport: &http.Transport{}},
		server:   &http.Server{ReadTimeout: stallTimeout, WriteTimeout: 2 * nodePatience},
	}, nil
}

// Start serves the page, until Close. It may be called once.
func (p *Playground) Start(cluster Cluster) {
	p.cluster = cluster
	p.server.Handler = p.routes()
	p.serving.Go(func() { _ = p.server.Serve(p.listener) }) // it ends only with the listener
}

// Close ends the page, and leaves the nodes as they are.
func (p *Playground) Close() {
	_ = p.server.Close()
	_ = p.listener.Close() // in case it never started
	p.serving.Wait()
	p.client.CloseIdleConnections()
}

// URL is where the page is.
func (p *Playground) URL() string { return p.urlAt(p.endpoint.Advertise.Host) }

// Redirect sends a browser from a node's /playground to the page.
func (p *Playground) Redirect(w http.ResponseWriter, r *http.Request) {
	http.Redirect(w, r, p.urlAt((&url.URL{Host: r.Host}).Hostname()), http.StatusFound)
}

func (p *Playground) urlAt(host string) string { return "http://" + net.JoinHostPort(host, p.port) }
