package conn

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"time"

	"github.com/partmap/partmap/api"
)

const (
	// MaxRetryTime bounds a call. The cluster keeps an idempotency key for at
	// least twice as long, so a retry always finds the first result.
	MaxRetryTime = time.Minute
	// LastMoment is the end of a call's time, in which no retry starts. An attempt
	// that the deadline cuts off would turn "not applied" into "outcome unknown".
	LastMoment = 100 * time.Millisecond

	timePerMiB   = 2 * time.Second // what a large body adds to a node's time
	maxDoublings = 3               // how often a node's time doubles while all nodes are slow
	firstPause   = 10 * time.Millisecond
	maxPause     = 500 * time.Millisecond
)

// Send tries a request on one node after another until it has a final answer.
// It returns an Answer only if the request has no Decode.
func (n *Nodes) Send(ctx context.Context, req *Request) (*Answer, error) {
	deadline := n.Deadline(ctx, req.Wait)
	req.sendBy = time.Now().Add(n.retryTime + req.Wait)
	var gaveUp GaveUpError
	var away absences
	slow := 0
	for tries := 1; ; tries++ {
		node, wait := away.next(n)
		count := len(*n.urls.Load())
		if wait > 0 {
			n.Pause(ctx, min(wait, time.Until(deadline)))
		}
		if gaveUp.Why = n.Ended(ctx); gaveUp.Why != nil {
			return nil, &gaveUp
		}
		if left := min(time.Until(deadline), -n.Since(req.sendBy)); tries > 1 && left < LastMoment {
			n.Pause(ctx, left)
			gaveUp.Why = context.DeadlineExceeded
			return nil, &gaveUp
		}
		if req.Shared != nil && !req.Shared.BeforeAttempt(req) {
			gaveUp.Why = context.Canceled
			return nil, &gaveUp
		}
		if err := req.encodeBody(); err != nil {
			return nil, err
		}
		if req.Write && req.idempotencyKey == "" {
			req.idempotencyKey = rand.Text()
		}

		answer, failed := n.try(ctx, node, req, deadline, min(slow/count, maxDoublings))
		if failed == nil {
			n.preferLeader()
			n.follower.start(n)
			return answer, nil
		}
		gaveUp.Unresolved = gaveUp.Unresolved || failed.resent
		if failed.kind == refusedByCluster || failed.kind == refusedBeforeApply && !gaveUp.Unresolved {
			if gaveUp.Unresolved && req.DoneIf != nil && errors.Is(failed.err, req.DoneIf) {
				return nil, nil
			}
			return nil, failed.err
		}

		// A deadline counts against the node, or callers in a hurry would never leave a frozen one.
		if !errors.Is(context.Cause(ctx), context.Canceled) {
			n.moveOn(node)
		}
		away.add(node, failed.stayAway)
		if failed.slow {
			slow++
		}
		if gaveUp.Last == nil || ctx.Err() == nil {
			gaveUp.Last = n.blame(node, failed.err)
		}
		gaveUp.Unresolved = gaveUp.Unresolved || req.Write && failed.kind == unresolved
		if req.Shared != nil {
			req.Shared.AfterFailure(gaveUp)
		}
		if failed.kind == refusedByNode && !gaveUp.Unresolved && tries >= count {
			return nil, gaveUp.Last
		}
		if tries%count == 0 || failed.retryAfter > 0 {
			n.Pause(ctx, min(max(Backoff(tries/count), failed.retryAfter), time.Until(deadline)))
		}
	}
}

// try decides how long a node gets for a request, and makes the attempt.
func (n *Nodes) try(ctx context.Context, node string, req *Request, deadline time.Time, doublings int) (*Answer, *failure) {
	allowed := cmp.Or(req.NodeTimeout, n.nodeTimeout)
	if req.Plans {
		if failed := n.unready(ctx, node, req, deadline, doublings); failed != nil {
			return nil, failed
		}
		allowed = n.planTimeout()
	}
	allowed = (allowed + timePerMiB*time.Duration(len(req.encodedBody))>>20) << doublings
	// The node is told to give up before we do, so that it can say "not applied".
	left := time.Until(deadline)
	nodeTime := min(allowed, left-min(LastMoment, left/4), api.MaxTimeout)
	grace := min(allowed, n.nodeTimeout) / 3
	return n.attempt(ctx, node, req, nodeTime, min(allowed+grace+req.Wait, left))
}

// absences holds, for the endpoints that sent a call away, when it may come back.
type absences map[string]time.Time

func (a *absences) add(node string, d time.Duration) {
	if d <= 0 {
		return
	}
	if *a == nil {
		*a = absences{}
	}
	(*a)[node] = time.Now().Add(d)
}

// next returns the endpoint that may be asked soonest, preferring the current one
// and those after it, and how long to wait for it.
func (a absences) next(n *Nodes) (node string, wait time.Duration) {
	if a == nil {
		return *n.current.Load(), 0
	}
	for step, other := range n.inTurn() {
		if left := max(time.Until(a[other]), 0); step == 0 || left < wait {
			node, wait = other, left
		}
	}
	return node, wait
}

// Deadline returns when a call that starts now must give up, if it asks the node to wait that long.
func (n *Nodes) Deadline(ctx context.Context, wait time.Duration) time.Time {
	limit := time.Now().Add(n.retryTime + wait)
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(limit) {
		return deadline
	}
	return limit
}

// Backoff returns the pause after that many rounds of failures. It is random,
// so that clients do not all come back together.
func Backoff(rounds int) time.Duration {
	pause := min(firstPause<<min(rounds, 10), maxPause)
	return pause/2 + mathrand.N(pause/2)
}
