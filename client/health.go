package client

import (
	"context"

	"github.com/partmap/partmap/api"
)

// Health says what is amiss in the map.
func (c *Client) Health(ctx context.Context, options ...ReadOption) (api.Health, error) {
	return fetch[api.Health](ctx, c, readRequest("/health", options))
}

// WithTrouble narrows a list of partitions, or of servers, to those behind one figure of [Client.Health].
func WithTrouble(trouble api.Trouble) ReadOption {
	return func(o *readOptions) { setText(o.query, "health", string(trouble)) }
}

// Handoffs returns those that are running, oldest first. Thousands are read in pages, each at its own revision.
func (c *Client) Handoffs(ctx context.Context, options ...ReadOption) (all []api.RunningHandoff, err error) {
	req := readRequest("/handoffs", options)
	req.Query.Set("limit", "10000")
	for {
		page, err := fetch[api.HandoffList](ctx, c, req)
		if err != nil {
			return nil, err
		}
		if all = append(all, page.Handoffs...); page.Next == "" {
			return all, nil
		}
		req.Query.Set("after", page.Next)
	}
}
