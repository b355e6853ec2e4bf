package client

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
	// maxRetryTime is half of the least time for which the cluster keeps an
	// idempotency key, so a retry always finds the first result.
	maxRetryTime = time.Minute
	// lastMoment is kept from the end of a call's time. An attempt begun in it,
	// or answered after it, would turn "not applied" into "unknown".
	lastMoment = 100 * time.Millisecond

	timePerMiB   = 2 * time.Second // what a large body adds to a node's time
	maxDoublings = 3               // of a node's time, when all nodes are slow
	firstPause   = 10 * time.Millisecond
	maxPause     = 500 * time.Millisecond
)

// send tries a request on one node after another until it has a final answer.
func (n *nodes) send(ctx context.Context, req *request) (*answer, error) {
	deadline := n.deadline(ctx, req.hold)
	var gaveUp gaveUpError
	slow := 0
	for tries := 1; ; tries++ {
		if gaveUp.why = n.ended(ctx); gaveUp.why != nil {
			return nil, &gaveUp
		}
		left := time.Until(deadline)
		if tries > 1 && left < lastMoment {
			n.pause(ctx, left)
			gaveUp.why = context.DeadlineExceeded
			return nil, &gaveUp
		}
		if req.shared != nil && !req.shared.depart(req) {
			gaveUp.why = context.Canceled
			return nil, &gaveUp
		}
		if req.write && req.key == "" {
			req.key = rand.Text()
		}

		// The node is told to give up before we do, so that it can say "not applied".
		patience := cmp.Or(req.patience, n.timeout) + timePerMiB*time.Duration(len(req.body))>>20
		patience <<= min(slow/len(n.urls), maxDoublings)
		nodeTime := min(patience, left-min(lastMoment, left/4), api.MaxTimeout)
		node := n.current.Load()
		grace := min(patience, n.timeout) / 3
		answer, failed := n.attempt(ctx, node, req, nodeTime, min(patience+grace+req.hold, left))
		if failed == nil {
			n.preferLeader()
			return answer, nil
		}
		gaveUp.unresolved = gaveUp.unresolved || failed.resent
		if failed.kind == refusedByCluster || failed.kind == refusedUnseen && !gaveUp.unresolved {
			if gaveUp.unresolved && req.doneIf != nil && errors.Is(failed.err, req.doneIf) {
				return nil, nil
			}
			return nil, failed.err
		}

		// A deadline counts against the node, or callers in a hurry would never leave a frozen one.
		if !errors.Is(context.Cause(ctx), context.Canceled) {
			n.moveOn(node)
		}
		if failed.slow {
			slow++
		}
		if gaveUp.last == nil || ctx.Err() == nil {
			gaveUp.last = n.blame(node, failed.err)
		}
		gaveUp.unresolved = gaveUp.unresolved || req.write && failed.kind == unresolved
		if req.shared != nil {
			req.shared.failed(gaveUp)
		}
		if failed.kind == refusedByNode && !gaveUp.unresolved && tries >= len(n.urls) {
			return nil, gaveUp.last
		}
		if tries%len(n.urls) == 0 || failed.retryAfter > 0 {
			n.pause(ctx, min(max(backoff(tries/len(n.urls)), failed.retryAfter), time.Until(deadline)))
		}
	}
}

// deadline returns when a call that starts now must give up.
func (n *nodes) deadline(ctx context.Context, hold time.Duration) time.Time {
	limit := time.Now().Add(n.retryTime + hold)
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(limit) {
		return deadline
	}
	return limit
}

// backoff returns the pause after that many rounds of failures. It is spread,
// so that clients do not all come back together.
func backoff(rounds int) time.Duration {
	pause := min(firstPause<<min(rounds, 10), maxPause)
	return pause/2 + mathrand.N(pause/2)
}
