package client

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/client/conn"
)

// Maps lists the cluster's maps in natural order.
func (c *Client) Maps(ctx context.Context, options ...ReadOption) (api.MapList, error) {
	return fetchFromCluster[api.MapList](ctx, c, readRequest("/v1/maps", options))
}

// GetMap describes the named map, or gives [ErrMapNotFound].
func (c *Client) GetMap(ctx context.Context, name string, options ...ReadOption) (api.Map, error) {
	return fetch[api.Map](ctx, c.Map(name), readRequest("", options))
}

// PutMap creates the named map, or changes its settings.
func (c *Client) PutMap(ctx context.Context, name string, settings api.MapSettings) (api.Map, error) {
	if err := settings.Check(); err != nil {
		return api.Map{}, err
	}
	var m api.Map
	err := c.Map(name).changeSettings(ctx, writeRequest(http.MethodPut, "", settings), conn.DecodeInto(&m))
	return m, err
}

// DeleteMap deletes the named map. Without force, one that has partitions gives [ErrConflict].
func (c *Client) DeleteMap(ctx context.Context, name string, force bool) error {
	req := conn.Request{Method: http.MethodDelete, Write: true, Decode: conn.IgnoreBody}
	if force {
		req.Query = url.Values{"force": {"true"}}
	}
	_, err := c.Map(name).open(ctx, req)
	return err
}

// Status describes the node that answers, with or without a majority. To ask
// a particular node, make a client with that endpoint alone.
func (c *Client) Status(ctx context.Context) (api.Status, error) {
	return fetchFromCluster[api.Status](ctx, c, conn.Request{Method: http.MethodGet, Path: "/v1/status", Local: true})
}

// Cluster describes the members as the node that answers sees them, with or without a majority.
func (c *Client) Cluster(ctx context.Context) (api.Cluster, error) {
	return fetchFromCluster[api.Cluster](ctx, c, conn.Request{Method: http.MethodGet, Path: "/v1/cluster", Local: true})
}

// Checkup says what is wrong with the cluster and its maps, but for the findings to ignore. It
// prefers a node that reaches a majority, and if there is none, returns what another one sees.
func (c *Client) Checkup(ctx context.Context, ignore ...api.FindingCode) (api.Checkup, error) {
	req := conn.Request{Method: http.MethodGet, Path: "/v1/cluster/health"}
	if len(ignore) > 0 {
		codes := make([]string, len(ignore))
		for i, code := range ignore {
			codes[i] = string(code)
		}
		req.Query = url.Values{"ignore": {strings.Join(codes, ",")}}
	}
	found, err := fetchFromCluster[api.Checkup](ctx, c, req)
	if err == nil && !found.HasMajority && c.Ready(ctx) == nil { // which has moved on to such a node
		return fetchFromCluster[api.Checkup](ctx, c, req)
	}
	return found, err
}

// Live waits until a node is running.
func (c *Client) Live(ctx context.Context) error {
	_, err := c.nodes.Send(ctx, &conn.Request{Method: http.MethodGet, Path: "/livez", Local: true, Decode: conn.IgnoreBody})
	return err
}

// Ready waits until a node can serve a linearizable read.
func (c *Client) Ready(ctx context.Context) error {
	_, err := c.nodes.Send(ctx, &conn.Request{Method: http.MethodGet, Path: "/readyz", Decode: conn.IgnoreBody})
	return err
}

func fetchFromCluster[T any](ctx context.Context, c *Client, req conn.Request) (T, error) {
	var result T
	req.Decode = conn.DecodeInto(&result)
	_, err := c.nodes.Send(ctx, &req)
	return result, err
}
