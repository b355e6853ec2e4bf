package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/partmap/partmap/api"
)

// progressEvery is how often a node confirms a stream that is current.
const progressEvery = time.Second

// WatchOptions say where a watch starts and what it keeps.
type WatchOptions struct {
	// Since is the Cursor of an earlier event, or a revision in decimal. If it
	// is empty, or the cluster cannot go on from it, a snapshot comes first.
	Since string
	// Owner keeps the partitions that a server owns, stands by for or is being
	// handed, and the change that takes one away.
	Owner string
	// Partitions keeps only those.
	Partitions []string
	// Interrupted, if set, is told why the watch is about to reconnect.
	Interrupted func(error)
}

// Event is one step of a watch. With neither Snapshot nor Change, it says that
// a majority confirmed that the watch was current when the event was sent.
type Event struct {
	Revision api.Revision
	// Cursor resumes a later watch after this event.
	Cursor string
	// Snapshot is the whole map, in one page. It replaces all that was known.
	Snapshot *api.SnapshotEvent
	// Change is one whole revision.
	Change *api.ChangeEvent

	notBefore time.Time // about the earliest that it can have arrived
}

// Watch yields the map's changes in order, with none missed or repeated. It
// reconnects to any node, for as long as it takes. It ends with an error only
// if ctx ends, the client closes, the map is deleted or the watch is refused.
func (c *Client) Watch(ctx context.Context, options WatchOptions) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		var whole *api.SnapshotEvent
		err := c.follow(ctx, options, func(event Event) bool {
			if page := event.Snapshot; page != nil {
				if page.Page == 1 {
					whole = page
				} else {
					whole.Partitions = append(whole.Partitions, page.Partitions...)
				}
				if !page.Last {
					return true
				}
				whole.Last = true
				event.Snapshot, whole = whole, nil
			}
			return yield(event, nil)
		})
		if err != nil {
			yield(Event{}, err)
		}
	}
}

// follow is Watch with a snapshot's pages one by one; an interrupted snapshot
// starts again at page 1. It returns nil once each returns false.
func (c *Client) follow(ctx context.Context, options WatchOptions, each func(Event) bool) error {
	cursor := options.Since
	for failures := 0; ; failures++ {
		req := readRequest("/watch", nil)
		req.header = http.Header{"Accept": {"text/event-stream"}}
		setText(req.query, "since", cursor)
		setText(req.query, "owner", options.Owner)
		req.query["partition"] = options.Partitions

		answer, err := c.open(ctx, req)
		if err != nil && !errors.Is(err, ErrUnavailable) {
			return err
		}
		if err == nil {
			answer.patience = progressEvery + c.nodes.timeout + c.nodes.timeout/3
			err = readEvents(answer, func(event Event) bool {
				if event.Cursor != "" {
					cursor, failures = event.Cursor, 0
				}
				return each(event)
			})
			if err == nil || errors.Is(err, ErrMapNotFound) {
				return err
			}
			err = c.nodes.blame(answer.node, err)
			if ctx.Err() == nil {
				c.nodes.moveOn(answer.node)
			}
		}
		if why := c.nodes.ended(ctx); why != nil {
			return why
		}
		if options.Interrupted != nil {
			options.Interrupted(err)
		}
		c.nodes.pause(ctx, backoff(failures))
	}
}

// readEvents passes on one stream's events, and returns why it ended.
func readEvents(answer *answer, each func(Event) bool) error {
	defer answer.close()
	stream := eventStream{lines: bufio.NewReaderSize(answer, 64<<10)}
	for pages := 0; answer.ctx.Err() == nil; {
		name, id, data, err := stream.next()
		if err != nil {
			return fmt.Errorf("the stream broke: %w", answer.explain(err))
		}
		event := Event{Cursor: id, notBefore: answer.drained}
		switch name {
		case api.EventSnapshot:
			page := new(api.SnapshotEvent)
			if err = json.Unmarshal(data, page); err == nil && page.Page != pages+1 {
				err = fmt.Errorf("page %d follows page %d", page.Page, pages)
			}
			if pages++; page.Last {
				pages = 0
			}
			event.Snapshot, event.Revision = page, page.Revision
		case api.EventChange:
			event.Change = new(api.ChangeEvent)
			err = json.Unmarshal(data, event.Change)
			event.Revision = event.Change.Revision
		case api.EventProgress:
			var progress api.ProgressEvent
			err = json.Unmarshal(data, &progress)
			event.Revision = progress.Revision
		case api.EventEnd:
			problem := new(api.Problem)
			if err = json.Unmarshal(data, problem); err == nil {
				return problem
			}
		default:
			continue // a later version's event
		}
		if err != nil {
			return fmt.Errorf("read a %s event: %w", name, err)
		}
		if !each(event) {
			return nil
		}
	}
	return context.Cause(answer.ctx)
}
