package httpapi

import (
	"sync/atomic"
	"time"

	"github.com/partmap/partmap/api"
)

// Bounds on what is in flight at one node. Bodies come in three sizes, and each
// size has room that the larger ones cannot take.
const (
	// Past a thousand or so, more requests add nothing but waiting.
	maxRequests         = 1280
	maxLeaseRequests    = 4096
	maxOperatorRequests = 256

	smallBodyBytes = 16 << 10 // these are bounded by maxRequests alone
	largeBodyBytes = 1 << 20

	maxBytesInFlight      = 3 * api.MaxBodyBytes
	maxLargeBytesInFlight = 2 * api.MaxBodyBytes
)

// load counts the requests in flight, and the bytes of their bodies.
type load struct {
	requests, leaseRequests, operatorRequests, bytes gauge
	batches                                          batchRoom
}

type gauge struct{ atomic.Int64 }

// take adds n, unless that would pass the limit.
func (g *gauge) take(n, limit int64) bool {
	for {
		now := g.Load()
		if now+n > limit {
			return false
		}
		if g.CompareAndSwap(now, now+n) {
			return true
		}
	}
}

// admit counts the request until it is released.
func (c *call) admit() error {
	count, limit := &c.load.requests, int64(maxRequests)
	switch {
	case c.route.is(uncounted):
		return nil
	case c.route.is(forLeases):
		count, limit = &c.load.leaseRequests, maxLeaseRequests
	case c.route.is(forOperators):
		count, limit = &c.load.operatorRequests, maxOperatorRequests
	}
	if !count.take(1, limit) {
		if count == &c.load.requests {
			c.load.batches.sawRefusal(time.Now())
		}
		return api.Errorf(api.Overloaded, "this node is serving its limit of %d such requests; try again shortly, or batch them", limit)
	}
	c.countedIn = count
	return nil
}

// reserve makes room for a body that has grown to size bytes.
func (c *call) reserve(size int64) error {
	limit := int64(maxBytesInFlight)
	switch {
	case size > api.MaxBodyBytes:
		return api.Errorf(api.TooLarge, "the body is over the limit of %d MiB; split the request", api.MaxBodyBytes>>20)
	case size <= max(smallBodyBytes, c.reserved):
		return nil
	case size > largeBodyBytes:
		limit = maxLargeBytesInFlight
	}
	if !c.load.bytes.take(size-c.reserved, limit) {
		return api.Errorf(api.Overloaded, "this node holds its limit of %d MiB of requests; try again shortly", limit>>20)
	}
	c.reserved = size
	return nil
}

// release gives back all that the request holds, and may be called again.
func (c *call) release() {
	if c.countedIn != nil {
		c.countedIn.Add(-1)
	}
	if c.reserved > 0 {
		c.load.bytes.Add(-c.reserved)
	}
	c.countedIn, c.reserved = nil, 0
}
