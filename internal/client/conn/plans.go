package conn

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/partmap/partmap/api"
)

// planTimeout is a node's time for a plan. That of a large map takes long, and much
// memory, so asking another node early would only make that one start over.
func (n *Nodes) planTimeout() time.Duration { return max(n.nodeTimeout, n.retryTime*3/4) }

// unready returns a failure if the node is frozen or has no majority, either of which would cost
// a plan all of its time. Any other refusal, as from a gateway that passes on only the API, says nothing.
func (n *Nodes) unready(ctx context.Context, node string, req *Request, deadline time.Time, doublings int) *failure {
	if len(*n.urls.Load()) == 1 {
		return nil // there is no other to turn to
	}
	probe := Request{Method: http.MethodGet, Path: "/readyz", Decode: IgnoreBody}
	if req.Query.Has("consistency") { // a stale read needs no majority
		probe.Path, probe.Local = "/livez", true
	}
	_, failed := n.try(ctx, node, &probe, deadline, doublings)
	if failed != nil && (errors.Is(failed.err, errSilent) || errors.Is(failed.err, api.NoQuorum)) {
		return failed
	}
	return nil
}
