package httpapi

import (
	"net/http"
	"net/url"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/auth"
	"github.com/partmap/partmap/catalog"
	"github.com/partmap/partmap/internal/httpapi/limits"
)

// maxParameters is the most that net/url parses.
const maxParameters = 10_000

// call is one request and its answer.
type call struct {
	*server
	route *route
	w     http.ResponseWriter
	r     *http.Request
	token *auth.Token // nil where none is needed

	mapName   string
	partition string
	lock      string
	query     url.Values
	timeout   time.Duration
	// invalid is the first error in the parameters read so far. The methods read
	// and write return it, so that no invalid request reaches the catalog.
	invalid error

	ticket   limits.Ticket
	answered bool // the status has been sent
	resets   bool // see [call.resetOnClose]
	untimed  bool // it is meant to take long, so it is left out of the latency metrics
}

func (c *call) serve() error {
	if err := c.enter(); err != nil {
		leaveBodyUnread(c.w, c.r)
		return err
	}
	var err error
	if c.ticket, err = c.limiter.Admit(c.route.limitClass()); err != nil {
		return err
	}
	if !c.route.isUrgent() {
		if err := c.conns.hold(); err != nil {
			leaveBodyUnread(c.w, c.r)
			return err
		}
		defer c.conns.release()
	}
	if len(c.r.URL.RawQuery) > limits.LongQueryBytes {
		ticket, err := c.limiter.Admit(limits.LongQueries)
		if err != nil {
			return err
		}
		defer ticket.Release()
	}
	c.partition = c.pathName("partition", "")
	c.parseQuery()
	c.timeout = c.durationParam("timeout", api.DefaultTimeout, time.Nanosecond, api.MaxTimeout)
	c.refuseExtras()
	if c.invalid != nil {
		return c.invalid
	}
	return c.route.handle(c)
}

// enter decides whether the caller may ask this at all, before any of a body is read.
func (c *call) enter() error {
	if err := c.browsers.check(c.r); err != nil {
		return err
	}
	if err := c.authenticate(); err != nil {
		return err
	}
	c.mapName, c.lock = c.pathName("map", api.DefaultMap), c.pathName("lock", "")
	if c.invalid != nil {
		return c.invalid
	}
	return c.authorize()
}

// check keeps the first error.
func (c *call) check(err error) {
	if c.invalid == nil {
		c.invalid = err
	}
}

func (c *call) refuse(detail string, args ...any) {
	c.check(api.Errorf(api.InvalidRequest, detail, args...))
}

// refuseExtras refuses a write that carries what its route would ignore, since
// that may be meant as a condition.
func (c *call) refuseExtras() {
	route := c.route
	if route.method == http.MethodGet {
		return
	}
	if !route.is(takesBody) && c.r.ContentLength != 0 {
		if body, err := c.body(); err != nil || len(body) > 0 {
			c.refuse("this route takes no body; give %s in the query", route.paramList())
		}
	}
	for _, name := range [...]string{"If-Match", "If-None-Match", "If-Unmodified-Since"} {
		if c.r.Header[name] != nil && (!route.is(takesConditions) || name == "If-Unmodified-Since") {
			c.refuse("this route takes no %s header; /openapi.yaml lists the conditions that it does take", name)
		}
	}
}

// allowWait prepares for a wait that the caller has asked for. The catalog has its own limits on
// waiters. If they also counted as requests in flight, they could use up that limit and shut out all other work.
func (c *call) allowWait(wait time.Duration) error {
	if wait == 0 {
		return nil
	}
	c.ticket.Release()
	c.untimed = true
	if http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(wait+answerTimeout)) != nil {
		return errClientGone
	}
	return nil
}

// read returns how to read, or the first fault in the request so far.
func (c *call) read() (catalog.Read, error) {
	consistency, given := c.param("consistency")
	if given && consistency != "stale" && consistency != "linearizable" {
		c.refuse("consistency is %+.60q; give linearizable or stale", consistency)
	}
	least, at := c.revisionParam("min_revision").Value, c.momentParam("at", 0)
	return catalog.Read{Map: c.mapName, Stale: consistency == "stale", MinRevision: least, At: at, Timeout: c.timeout}, c.invalid
}

// writeWithReason is write for a request whose body has no place for one.
func (c *call) writeWithReason() (catalog.Write, error) {
	reason := c.reasonParam()
	write, err := c.write()
	write.Reason = reason
	return write, err
}

// write returns how to write, or the first fault in the request so far.
func (c *call) write() (catalog.Write, error) {
	key, given := c.header(api.IdempotencyKeyHeader)
	switch {
	case given && key == "":
		c.refuse("the %s header is empty; give a unique string, or leave it out", api.IdempotencyKeyHeader)
	case len(key) > api.MaxIdempotencyKeyBytes:
		c.check(api.Errorf(api.TooLarge, "the %s header has %d bytes, and the limit is %d; shorten it",
			api.IdempotencyKeyHeader, len(key), api.MaxIdempotencyKeyBytes))
	}
	return catalog.Write{Map: c.mapName, Actor: c.actor(), IdempotencyKey: key, Timeout: c.timeout}, c.invalid
}
