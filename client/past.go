package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/partmap/partmap/api"
)

const diffPageSize = 10_000

// At answers a Get, a Locate, a Lookup or a list as of a moment in the past, or gives
// [ErrHistoryTrimmed]. [SaveRevision] tells which revision a time stood for.
func At(moment api.Moment) ReadOption {
	return func(o *readOptions) { o.query.Set("at", moment.String()) }
}

// AtRevision is [At] a revision.
func AtRevision(revision api.Revision) ReadOption { return At(api.Moment{Revision: revision}) }

// AtTime is [At] the last revision that was made by then, by the times that history shows.
func AtTime(then time.Time) ReadOption {
	// A zero time must not turn into revision 0, as it would in a Moment.
	return func(o *readOptions) { o.query.Set("at", then.UTC().Format(time.RFC3339Nano)) }
}

func setMoment(query url.Values, name string, moment api.Moment) {
	if moment.Revision != 0 || !moment.Time.IsZero() {
		query.Set(name, moment.String())
	}
}

// Diff returns the map's net change from one moment to a later one. A zero to means now.
func (c *Client) Diff(ctx context.Context, from, to api.Moment, options ...ReadOption) (whole api.Diff, _ error) {
	first := true
	for page, err := range c.DiffPages(ctx, from, to, options...) {
		switch {
		case err != nil:
			return api.Diff{}, err
		case first:
			whole, first = page, false
		default:
			whole.Changes = append(whole.Changes, page.Changes...)
		}
	}
	whole.Next = ""
	return whole, nil
}

// DiffPages is [Client.Diff] a page at a time, all between the revisions of the
// first, which alone has the servers and the settings. An error is the last element.
func (c *Client) DiffPages(ctx context.Context, from, to api.Moment, options ...ReadOption) iter.Seq2[api.Diff, error] {
	return func(yield func(api.Diff, error) bool) {
		req := readRequest("/diff", options)
		req.NodeTimeout = c.nodes.SlowTimeout()
		req.Query.Set("from", from.String())
		setMoment(req.Query, "to", to)
		req.Query.Set("limit", strconv.Itoa(diffPageSize))
		for {
			page, err := fetch[api.Diff](ctx, c, req)
			if !yield(page, err) || err != nil || page.Next == "" {
				return
			}
			req.Query.Set("from", formatRevision(page.From))
			req.Query.Set("to", formatRevision(page.To))
			req.Query.Set("after", page.Next)
			awaitRevision(req.Query, page.To)
		}
	}
}

// RevisionFilter narrows a map's revisions. The zero RevisionFilter keeps all that history has.
type RevisionFilter struct {
	// Since and Before, unless zero, keep the revisions strictly between them.
	Since, Before api.Moment
	// Actor is the name of a token.
	Actor string
}

// Revisions yields the map's revisions, newest first, those that changed servers
// and settings among them. It fetches pages as they are needed. An error is the last element.
func (c *Client) Revisions(ctx context.Context, filter RevisionFilter, options ...ReadOption) iter.Seq2[api.RevisionEntry, error] {
	return func(yield func(api.RevisionEntry, error) bool) {
		req := readRequest("/revisions", options)
		req.NodeTimeout = c.nodes.SlowTimeout()
		setMoment(req.Query, "since", filter.Since)
		setMoment(req.Query, "before", filter.Before)
		setText(req.Query, "actor", filter.Actor)
		// Most callers want only the newest few, so the first page is the cluster's short one.
		for {
			page, err := fetch[api.Revisions](ctx, c, req)
			if err != nil {
				yield(api.RevisionEntry{}, err)
				return
			}
			for _, entry := range page.Revisions {
				if !yield(entry, nil) {
					return
				}
			}
			if page.Next == 0 {
				return
			}
			setRevision(req.Query, "before", page.Next)
			req.Query.Set("limit", strconv.Itoa(historyPageSize))
			req.Revision = nil // later pages hold nothing newer than the first
		}
	}
}

// Undo takes changes back, in one new revision. If they have been changed again
// it gives [ErrConditionFailed], whose [api.Problem] lists the conflicts. With
// DryRun it is a read, whose result has the Diff. It needs level 2.
func (c *Client) Undo(ctx context.Context, request api.UndoRequest) (api.Undone, error) {
	if err := request.Check(); err != nil {
		return api.Undone{}, err
	}
	req := writeRequest(http.MethodPost, "/undo", request)
	req.NodeTimeout = c.nodes.SlowTimeout()
	if request.DryRun {
		// A node checks the token's role before it reads the body.
		req.Query.Set("dry_run", "true")
		req.Write = false
	}
	return fetch[api.Undone](ctx, c, req)
}
