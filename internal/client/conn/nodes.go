// Package conn is the Go client's connection to a cluster. It owns the list of
// nodes and the choice among them, the retries that make a write apply at most
// once, the event stream of a watch, and the goroutines that end when the client
// is closed. It does not know what a request means. [Nodes] is safe for concurrent use.
package conn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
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
	leaderCheckFirst = 250 * time.Millisecond // so that a short-lived client never looks for the leader
	leaderCheckEvery = 3 * time.Second
	slowTimeout      = 10 * time.Second
)

// Config is the client's Config, which documents the fields, with Endpoints and NodeTimeout filled in.
type Config struct {
	Endpoints     []string
	Timeout       time.Duration
	NodeTimeout   time.Duration
	Token         string
	TLS           *tls.Config
	FollowMembers bool
}

// Nodes is the cluster as a client sees it: the endpoints, and the one in use.
type Nodes struct {
	// WallClock is time.Now, unless a test replaces it before the first call.
	WallClock func() time.Time

	endpoints   []string // as URLs
	token       string
	retryTime   time.Duration // how long a call keeps trying
	nodeTimeout time.Duration // how long one node gets to answer
	transport   *http.Transport

	// urls has the endpoints, and any members that have been learnt. The one in use is current.
	urls            atomic.Pointer[[]string]
	current         atomic.Pointer[string]
	follower        *follower // nil unless members are followed
	nextLeaderCheck atomic.Pointer[time.Time]

	life    context.Context // ends at Close
	end     context.CancelFunc
	mu      sync.RWMutex // keeps Go from starting a goroutine that Close would miss
	workers sync.WaitGroup
}

// New checks the config. It connects to nothing until the first request.
func New(config Config) (*Nodes, error) {
	if config.Timeout < 0 || config.NodeTimeout < 0 {
		return nil, api.Errorf(api.InvalidRequest, "a timeout is negative; leave it out for the default")
	}
	if strings.ContainsFunc(config.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, api.Errorf(api.InvalidRequest, "the token holds a space, a line break or another character that no token has; give the token alone")
	}
	n := &Nodes{
		WallClock:   time.Now,
		token:       config.Token,
		retryTime:   min(cmp.Or(config.Timeout, MaxRetryTime), MaxRetryTime),
		nodeTimeout: config.NodeTimeout,
	}
	for _, endpoint := range config.Endpoints {
		base, err := baseURL(endpoint, config.TLS != nil)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(n.endpoints, base) {
			n.endpoints = append(n.endpoints, base)
		}
	}
	n.urls.Store(&n.endpoints)
	n.current.Store(&n.endpoints[0])
	if config.FollowMembers {
		n.follower = &follower{failed: make(chan struct{}, 1)}
	}
	n.transport = &http.Transport{
		DialContext:         (&net.Dialer{Timeout: MaxRetryTime}).DialContext,
		TLSClientConfig:     config.TLS,
		TLSHandshakeTimeout: MaxRetryTime,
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

// Go starts a goroutine that Close waits for. After Close it starts none, and returns false.
func (n *Nodes) Go(work func()) bool {
	n.mu.RLock()
	defer n.mu.RUnlock()
	if n.life.Err() != nil {
		return false
	}
	n.workers.Go(work)
	return true
}

// Context returns a context that ends at Close.
func (n *Nodes) Context() context.Context { return n.life }

// Close ends every call, and waits for the goroutines that Go started.
func (n *Nodes) Close() {
	n.mu.Lock()
	n.end()
	n.mu.Unlock()
	n.workers.Wait()
	n.transport.CloseIdleConnections()
}

// Ended returns why a call under ctx must stop, or nil.
func (n *Nodes) Ended(ctx context.Context) error {
	if n.life.Err() != nil {
		return ErrClosed
	}
	return ctx.Err()
}

// Since asks both clocks and takes the longer answer: the monotonic clock stops
// while the machine is suspended, and the wall clock can be set back.
func (n *Nodes) Since(then time.Time) time.Duration {
	return max(time.Since(then), n.WallClock().Sub(then.Round(0)))
}

// Pause waits for d, or until the call must stop.
func (n *Nodes) Pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	case <-n.life.Done():
	}
}

// inTurn returns all nodes, starting with the one in use.
func (n *Nodes) inTurn() []string {
	urls := *n.urls.Load()
	at := max(slices.Index(urls, *n.current.Load()), 0)
	return slices.Concat(urls[at:], urls[:at])
}

// turnTo puts a node in use, unless another call has already left the one that it replaces.
func (n *Nodes) turnTo(from, to string) {
	if current := n.current.Load(); *current == from {
		n.current.CompareAndSwap(current, &to)
	}
}

// moveOn leaves a node that failed. Many calls that fail together move one step.
func (n *Nodes) moveOn(from string) {
	urls := *n.urls.Load()
	n.turnTo(from, urls[(slices.Index(urls, from)+1)%len(urls)])
	n.follower.noteFailure()
}

// preferLeader now and then looks for the leader in the background, since
// asking it saves a hop. Any node gives the same answers.
func (n *Nodes) preferLeader() {
	due, now := n.nextLeaderCheck.Load(), time.Now()
	if len(*n.urls.Load()) == 1 || now.Before(*due) || !n.nextLeaderCheck.CompareAndSwap(due, new(now.Add(leaderCheckEvery))) {
		return
	}
	n.Go(func() {
		from, urls := *n.current.Load(), n.inTurn()
		if at := slices.IndexFunc(urls, n.leads); at >= 0 {
			n.turnTo(from, urls[at])
		}
	})
}

func (n *Nodes) leads(node string) bool {
	var status api.Status
	req := Request{Method: http.MethodGet, Path: "/v1/status", Local: true, Decode: DecodeInto(&status)}
	_, failed := n.attempt(n.life, node, &req, 0, n.nodeTimeout)
	return failed == nil && status.Role == api.Leader
}

// blame puts the node's address before an error.
func (n *Nodes) blame(node string, err error) error {
	_, host, _ := strings.Cut(node, "://")
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err // its text repeats the address
	}
	return fmt.Errorf("%s: %w", host, err)
}

// NodeTimeout returns how long a node gets to answer a small request.
func (n *Nodes) NodeTimeout() time.Duration { return n.nodeTimeout }

// SlowTimeout returns the NodeTimeout for a request that is slow even when all is
// well, because it takes an election or a pass over a whole map.
func (n *Nodes) SlowTimeout() time.Duration {
	return max(n.nodeTimeout, min(slowTimeout, n.retryTime/2))
}
