package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/client/conn"
)

const (
	// routersWait is how long one request waits. It is short, because the names that
	// a caller gets when it gives up are those of the last answer.
	routersWait = 5 * time.Second
	// lastAnswerTime is left before a deadline, for that answer to arrive.
	lastAnswerTime = 2 * conn.LastMoment
)

// ReportRouter says that the named router now routes by a revision. It must say so
// of revision 0 before it first reads the map. A [Router] with [ReportAs] does this by itself.
func (c *Client) ReportRouter(ctx context.Context, name string, report api.RouterReport) error {
	if err := cmp.Or(api.CheckName("router", name), report.Check()); err != nil {
		return err
	}
	_, err := c.open(ctx, conn.Request{Method: http.MethodPut, Path: "/routers/" + name, Body: report, Decode: conn.IgnoreBody})
	return err
}

// SignOffRouter takes a router off the list, if it is on it, so that nobody waits for it.
func (c *Client) SignOffRouter(ctx context.Context, name string) error {
	if err := api.CheckName("router", name); err != nil {
		return err
	}
	_, err := c.open(ctx, conn.Request{Method: http.MethodDelete, Path: "/routers/" + name, Decode: conn.IgnoreBody})
	return err
}

// Routers lists the routers that report on the map.
func (c *Client) Routers(ctx context.Context) (api.RouterList, error) {
	return fetch[api.RouterList](ctx, c, readRequest("/routers", nil))
}

// RoutersBehind is [Client.Routers], and also names those that lack a change of the map up to that revision.
func (c *Client) RoutersBehind(ctx context.Context, revision api.Revision) (api.RouterList, error) {
	return c.routersBehind(ctx, revision, 0)
}

func (c *Client) routersBehind(ctx context.Context, revision api.Revision, wait time.Duration) (api.RouterList, error) {
	req := readRequest("/routers", nil)
	req.Query.Set("revision", formatRevision(revision))
	if req.Wait = wait; wait > 0 {
		req.Query.Set("wait", wait.String())
	}
	return fetch[api.RouterList](ctx, c, req)
}

// AwaitRouters waits until every listed router has the map's changes up to a revision.
// If ctx ends first, it gives the last list that it saw, and [ErrRoutersBehind] with their
// names; or [ErrUnavailable], if the cluster never answered.
func (c *Client) AwaitRouters(ctx context.Context, revision api.Revision) (api.RouterList, error) {
	var last api.RouterList
	for wait := time.Duration(0); ; {
		list, err := c.routersBehind(ctx, revision, wait)
		switch {
		case err == nil && len(list.Behind) == 0:
			return list, nil
		case err == nil:
			last = list
		case !errors.Is(err, ErrUnavailable):
			return last, err
		}
		c.nodes.Pause(ctx, firstRetry)
		if why := c.nodes.Ended(ctx); why != nil && len(last.Behind) == 0 {
			return last, err
		} else if why != nil {
			return last, fmt.Errorf("%w revision %d: %s: %w", ErrRoutersBehind, revision, api.TallyOf(last.Behind), why)
		}
		if deadline, has := ctx.Deadline(); len(last.Behind) > 0 && has {
			wait = min(routersWait, max(time.Until(deadline)-lastAnswerTime, 0)).Truncate(time.Millisecond)
		} else if len(last.Behind) > 0 {
			wait = routersWait
		}
	}
}
