package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/partmap/partmap/api"
)

const (
	maxValueBytes   = 2 * api.MaxMapBytes // one answer, or one event of a watch
	maxProblemBytes = 8 << 20             // room for api.MaxConflicts full records
	maxRetryAfter   = 5 * time.Second
)

var errSilent = errors.New("the node did not answer in time")

// request is one call of the HTTP API, to be sent to any node.
type request struct {
	method, path string
	query        url.Values
	header       http.Header
	body         []byte
	write        bool
	key          string // the idempotency key of a write; send makes it
	local        bool   // the route waits for no majority, and takes no timeout

	// patience, if set, replaces the client's NodeTimeout.
	patience time.Duration
	// hold is how long the node may wait for something besides a majority.
	hold time.Duration
	// doneIf is the refusal that, after an unresolved attempt, shows that it applied.
	doneIf error
	// secret is a part of the path that no error may repeat.
	secret string

	// decode reads a whole answer. Without it, the caller gets the open stream.
	decode   func(io.Reader) error
	revision *api.Revision // receives the answer's revision
	shared   *flight       // the calls that travel in this request
}

func decodeInto[T any](result *T) func(io.Reader) error {
	return func(body io.Reader) error {
		var fresh T // an attempt that broke off must leave nothing behind
		err := json.UnmarshalRead(io.LimitReader(body, maxValueBytes), &fresh)
		if err == nil {
			*result = fresh
		}
		return err
	}
}

func ignoreBody(io.Reader) error { return nil }

// failure is an attempt that gave no result.
type failure struct {
	kind       failureKind
	err        error
	slow       bool // more time might have helped
	resent     bool // this is the fate of a write's later copy, and an earlier one is unresolved
	retryAfter time.Duration
}

type failureKind int

const (
	notApplied       failureKind = iota // and worth another try
	unresolved                          // a write may have applied, or may yet
	refusedByNode                       // says nothing of earlier attempts, or of other nodes
	refusedUnseen                       // as any node would, before the state saw it: says nothing of earlier attempts
	refusedByCluster                    // the final answer to every attempt under this key
)

// attempt sends a request to one node, once. The node has nodeTime to find a
// majority, and counts as frozen after being silent for patience.
func (n *nodes) attempt(ctx context.Context, node int64, req *request, nodeTime, patience time.Duration) (*answer, *failure) {
	ctx, cancel := context.WithCancelCause(ctx)
	a := &answer{node: node, ctx: ctx, cancel: cancel, patience: patience, drained: time.Now()}
	a.detach = context.AfterFunc(n.life, func() { cancel(ErrClosed) })
	a.watchdog = time.AfterFunc(patience, func() { cancel(errSilent) })

	// When a reused connection breaks, net/http itself repeats a request that has
	// a key, on another. Each connection may have carried a copy.
	var connections atomic.Int32
	if req.write {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connections.Add(1) }})
	}
	response, err := n.roundTrip(ctx, node, req, nodeTime) //nolint:bodyclose // the answer owns the body
	if err == nil {
		a.body = response.Body
		if response.StatusCode/100 != 2 {
			defer a.close()
			failed := refusal(response, a, req.secret)
			failed.resent = connections.Load() > 1
			return nil, failed
		}
		if req.revision != nil {
			revision, _ := strconv.ParseUint(response.Header.Get(api.RevisionHeader), 10, 64)
			*req.revision = api.Revision(revision)
		}
		if req.decode == nil {
			a.watchdog.Stop()
			return a, nil
		}
		err = req.decode(a)
	}
	defer a.close()
	if err == nil {
		return nil, nil
	}
	failed := &failure{kind: notApplied, err: a.explain(err)}
	failed.slow = errors.Is(failed.err, errSilent)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, plain := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case connections.Load() > 0:
		failed.kind = unresolved
	case untrusted, plain:
		failed.kind = refusedByNode
	}
	return nil, failed
}

func (n *nodes) roundTrip(ctx context.Context, node int64, req *request, nodeTime time.Duration) (*http.Response, error) {
	target, separator := n.urls[node]+req.path, "?"
	if len(req.query) > 0 {
		target, separator = target+"?"+req.query.Encode(), "&"
	}
	if !req.local {
		target += separator + "timeout=" + strconv.FormatInt(max(nodeTime.Milliseconds(), 1), 10) + "ms"
	}
	out, err := http.NewRequestWithContext(ctx, req.method, target, bytes.NewReader(req.body))
	if err != nil {
		return nil, err
	}
	maps.Copy(out.Header, req.header)
	if req.body != nil {
		out.Header.Set("Content-Type", "application/json")
	}
	if req.key != "" {
		out.Header.Set(api.IdempotencyKeyHeader, req.key)
	}
	if n.token != "" {
		out.Header.Set("Authorization", "Bearer "+n.token)
	}
	return n.transport.RoundTrip(out) // an http.Client would put the URL, with any lease id, in its errors
}

// refusal reads an answer that is no success.
func refusal(response *http.Response, body io.Reader, secret string) *failure {
	problem := new(api.Problem)
	if json.UnmarshalRead(io.LimitReader(body, maxProblemBytes), problem) != nil || problem.Code == "" {
		// A proxy's 503 is not partmap's promise, and a node's answer may have been cut off.
		failed := &failure{kind: unresolved, err: fmt.Errorf("the answer, %s, is not partmap's; check the endpoint", response.Status)}
		if response.StatusCode < 500 && response.Header.Get("Content-Type") != "application/problem+json" {
			failed.kind = refusedByNode
		}
		return failed
	}
	if secret != "" {
		problem.Detail = strings.ReplaceAll(problem.Detail, secret, "…")
	}
	switch status := response.StatusCode; {
	case status == http.StatusTooManyRequests:
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
		return &failure{kind: notApplied, err: problem, retryAfter: min(time.Duration(seconds)*time.Second, maxRetryAfter)}
	case status == http.StatusServiceUnavailable:
		return &failure{kind: notApplied, err: problem}
	case status == http.StatusInsufficientStorage, status == http.StatusUnauthorized, status == http.StatusForbidden:
		return &failure{kind: refusedByNode, err: problem}
	case status >= 500:
		return &failure{kind: unresolved, err: problem, slow: status == http.StatusGatewayTimeout}
	case response.Header.Get(api.RevisionHeader) == "":
		return &failure{kind: refusedUnseen, err: problem}
	default:
		return &failure{kind: refusedByCluster, err: problem}
	}
}

// answer is the body of a response. Reading it fails if the node goes silent.
type answer struct {
	node     int64
	body     io.ReadCloser
	patience time.Duration
	watchdog *time.Timer
	ctx      context.Context
	cancel   context.CancelCauseFunc
	detach   func() bool
	// drained is when a read last had to wait. What is read later arrived after
	// that, however long it has lain in buffers since.
	drained time.Time
}

// noticeableWait is longer than a read takes if its bytes are there already.
const noticeableWait = time.Millisecond

// Read times only the wait for the node, so a slow caller is not taken for silence.
func (a *answer) Read(p []byte) (int, error) {
	a.watchdog.Reset(a.patience)
	defer a.watchdog.Stop()
	began := time.Now()
	n, err := a.body.Read(p)
	if now := time.Now(); now.Sub(began) > noticeableWait {
		a.drained = now
	}
	return n, err
}

// explain replaces the error of an interrupted read with what interrupted it.
func (a *answer) explain(err error) error {
	switch cause := context.Cause(a.ctx); {
	case cause == nil:
		return err
	case errors.Is(cause, context.DeadlineExceeded):
		return errSilent
	default:
		return cause
	}
}

func (a *answer) close() {
	if a.body != nil {
		a.body.Close()
	}
	a.watchdog.Stop()
	a.detach()
	a.cancel(nil)
}
