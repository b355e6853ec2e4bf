package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/partmap/partmap/api"
)

const (
	defaultPort      = "7400"
	maxIdlePerNode   = 256
	idleTimeout      = 30 * time.Second
	leaderCheckFirst = 250 * time.Millisecond // a short-lived client never asks
	leaderCheckEvery = 3 * time.Second
)

// nodes is the cluster as a client sees it: the endpoints, and the one in use.
type nodes struct {
	urls      []string
	token     string
	retryTime time.Duration // for a call
	timeout   time.Duration // for a node
	transport *http.Transport

	current         atomic.Int64 // an index into urls
	nextLeaderCheck atomic.Pointer[time.Time]

	life    context.Context // ends at close
	end     context.CancelFunc
	mu      sync.RWMutex // orders spawn and close
	workers sync.WaitGroup
}

func newNodes(config Config) (*nodes, error) {
	if config.Timeout < 0 || config.NodeTimeout < 0 {
		return nil, api.Errorf(api.InvalidRequest, "a timeout is negative; leave it out for the default")
	}
	if strings.ContainsFunc(config.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, api.Errorf(api.InvalidRequest, "the token holds a space, a line break or another character that no token has; give the token alone")
	}
	n := &nodes{
		token:     config.Token,
		retryTime: min(cmp.Or(config.Timeout, maxRetryTime), maxRetryTime),
		timeout:   cmp.Or(config.NodeTimeout, DefaultNodeTimeout),
	}
	if len(config.Endpoints) == 0 {
		config.Endpoints = []string{DefaultEndpoint}
	}
	for _, endpoint := range config.Endpoints {
		base, err := baseURL(endpoint, config.TLS != nil)
		if err != nil {
			return nil, err
		}
		n.urls = append(n.urls, base)
	}
	n.transport = &http.Transport{
		DialContext:         (&net.Dialer{Timeout: maxRetryTime}).DialContext,
		TLSClientConfig:     config.TLS,
		TLSHandshakeTimeout: maxRetryTime,
		MaxIdleConnsPerHost: maxIdlePerNode,
		IdleConnTimeout:     idleTimeout,
		DisableCompression:  true,
		ReadBufferSize:      32 << 10,
		WriteBufferSize:     32 << 10,
	}
	n.nextLeaderCheck.Store(new(time.Now().Add(leaderCheckFirst)))
	n.life, n.end = context.WithCancel(context.Background())
	return n, nil
}

func baseURL(endpoint string, secure bool) (string, error) {
	full := strings.TrimSpace(endpoint)
	bare := !strings.Contains(full, "://")
	if bare && secure {
		full = "https://" + full
	} else if bare {
		full = "http://" + full
	}
	if strings.Contains(full, "@") {
		return "", api.Errorf(api.InvalidRequest, "an endpoint holds an @; leave out the user and password, and give a token instead")
	}
	u, err := url.Parse(full)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || u.RawQuery != "" {
		return "", api.Errorf(api.InvalidRequest, "%q is not an endpoint; write host:port, or an http or https URL", endpoint)
	}
	if bare && u.Port() == "" {
		u.Host = net.JoinHostPort(u.Hostname(), defaultPort)
	}
	return u.Scheme + "://" + u.Host + strings.TrimRight(u.EscapedPath(), "/"), nil
}

// spawn starts a goroutine that close waits for. It is false once closed.
func (n *nodes) spawn(work func()) bool {
	n.mu.RLock()
	defer n.mu.RUnlock()
	if n.life.Err() != nil {
		return false
	}
	n.workers.Go(work)
	return true
}

func (n *nodes) close() {
	n.mu.Lock()
	n.end()
	n.mu.Unlock()
	n.workers.Wait()
	n.transport.CloseIdleConnections()
}

// ended returns why a call under ctx must stop, or nil.
func (n *nodes) ended(ctx context.Context) error {
	if n.life.Err() != nil {
		return ErrClosed
	}
	return ctx.Err()
}

// pause waits for d, or until the call must stop.
func (n *nodes) pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	case <-n.life.Done():
	}
}

// moveOn leaves a node that failed. Many calls that fail together move one step.
func (n *nodes) moveOn(from int64) {
	n.current.CompareAndSwap(from, (from+1)%int64(len(n.urls)))
}

// preferLeader now and then looks for the leader in the background, since
// asking it saves a hop. Any node gives the same answers.
func (n *nodes) preferLeader() {
	due, now := n.nextLeaderCheck.Load(), time.Now()
	if len(n.urls) == 1 || now.Before(*due) || !n.nextLeaderCheck.CompareAndSwap(due, new(now.Add(leaderCheckEvery))) {
		return
	}
	n.spawn(func() {
		from := n.current.Load()
		for step := range int64(len(n.urls)) {
			if node := (from + step) % int64(len(n.urls)); n.leads(node) {
				n.current.CompareAndSwap(from, node)
				return
			}
		}
	})
}

func (n *nodes) leads(node int64) bool {
	var status api.Status
	req := request{method: http.MethodGet, path: "/v1/status", local: true, decode: decodeInto(&status)}
	_, failed := n.attempt(n.life, node, &req, 0, n.timeout)
	return failed == nil && status.Role == api.Leader
}

// blame names the node behind an error.
func (n *nodes) blame(node int64, err error) error {
	_, host, _ := strings.Cut(n.urls[node], "://")
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err // its text repeats the address
	}
	return fmt.Errorf("%s: %w", host, err)
}
