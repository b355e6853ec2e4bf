package client

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/client/conn"
)

// Servers lists the map's registered servers and its other owners, in natural order.
func (c *Client) Servers(ctx context.Context, options ...ReadOption) (api.ServerList, error) {
	return fetch[api.ServerList](ctx, c, readRequest("/servers", options))
}

// GetServer describes one server, or gives [ErrNotFound].
func (c *Client) GetServer(ctx context.Context, name string, options ...ReadOption) (api.Server, error) {
	if err := api.CheckName("server", name); err != nil {
		return api.Server{}, err
	}
	return fetch[api.Server](ctx, c, readRequest("/servers/"+name, options))
}

// PutServer registers a server, or changes the settings that are given.
func (c *Client) PutServer(ctx context.Context, name string, settings api.ServerSettings) (api.Server, error) {
	if err := cmp.Or(api.CheckName("server", name), settings.Check()); err != nil {
		return api.Server{}, err
	}
	var server api.Server
	err := c.changeSettings(ctx, writeRequest(http.MethodPut, "/servers/"+name, settings), conn.DecodeInto(&server))
	return server, err
}

// DeleteServer forgets a server. One that owns anything gives [ErrConflict].
func (c *Client) DeleteServer(ctx context.Context, name string) error {
	if err := api.CheckName("server", name); err != nil {
		return err
	}
	return c.changeSettings(ctx, conn.Request{Method: http.MethodDelete, Path: "/servers/" + name, Write: true}, conn.IgnoreBody)
}

// Plan returns the changes that would balance the map, and makes none.
func (c *Client) Plan(ctx context.Context, what api.PlanRequest) (api.Plan, error) {
	if err := what.Check(); err != nil {
		return api.Plan{}, err
	}
	req := conn.Request{Method: http.MethodPost, Path: "/plan", Body: what, Plans: true}
	return fetch[api.Plan](ctx, c, req)
}

// Rebalance makes a plan, applies all of it or none, and returns it.
func (c *Client) Rebalance(ctx context.Context, how api.RebalanceRequest) (api.Plan, error) {
	return c.applyPlan(ctx, "/rebalance", how)
}

// Drain marks a server as draining, and applies those changes of a plan that take
// something from it. While the plan has RoundsLeft, the server is still needed.
func (c *Client) Drain(ctx context.Context, server string, how api.RebalanceRequest) (api.Plan, error) {
	if err := api.CheckName("server", server); err != nil {
		return api.Plan{}, err
	}
	return c.applyPlan(ctx, "/servers/"+server+"/drain", how)
}

func (c *Client) applyPlan(ctx context.Context, path string, how api.RebalanceRequest) (api.Plan, error) {
	if err := how.Check(); err != nil {
		return api.Plan{}, err
	}
	req := writeRequest(http.MethodPost, path, how)
	req.Plans = true
	return fetch[api.Plan](ctx, c, req)
}

// StartHandoff begins a planned move, which is aborted unless it is over within
// the timeout; 0 means [api.DefaultHandoffTimeout]. The record shows its id.
func (c *Client) StartHandoff(ctx context.Context, partition, to string, timeout time.Duration, options ...WriteOption) (api.Record, error) {
	o := applyOptions(options)
	request := api.HandoffRequest{To: to, Timeout: api.Duration(timeout), Lock: o.lock, Reason: o.reason, IfOwnerLive: o.ifOwnerLive, Force: o.force}
	return c.handoff(ctx, http.MethodPost, partition, "", request, o)
}

// CancelHandoff leaves a partition with its owner.
func (c *Client) CancelHandoff(ctx context.Context, partition string, options ...WriteOption) (api.Record, error) {
	o := applyOptions(options)
	return c.handoff(ctx, http.MethodDelete, partition, "", api.HandoffCancel{Lock: o.lock, Reason: o.reason}, o)
}

// HandoffReady is the target's word that it can take over. A step of an old
// handoff, or out of turn, gives [ErrConflict]. A [Server] takes both steps by itself.
func (c *Client) HandoffReady(ctx context.Context, partition string, id api.Revision) (api.Record, error) {
	return c.handoff(ctx, http.MethodPost, partition, "/ready", api.HandoffStep{ID: id}, writeOptions{})
}

// HandoffReleased is the owner's word that it has stopped serving.
func (c *Client) HandoffReleased(ctx context.Context, partition string, id api.Revision) (api.Record, error) {
	return c.handoff(ctx, http.MethodPost, partition, "/released", api.HandoffStep{ID: id}, writeOptions{})
}

func (c *Client) handoff(ctx context.Context, method, partition, step string, body interface{ Check() error }, o writeOptions) (api.Record, error) {
	req, err := conditionalRequest(method, partition, "/handoff"+step, body, o)
	if err != nil {
		return api.Record{}, err
	}
	return fetch[api.Record](ctx, c, req)
}

// conditionalRequest returns a write to one of a partition's routes that takes the conditions of a PUT.
func conditionalRequest(method, partition, route string, body interface{ Check() error }, o writeOptions) (conn.Request, error) {
	req := writeRequest(method, "/partitions/"+partition+route, body)
	req.Header = http.Header{}
	if o.IfOwner.Set {
		req.Query.Set("if_owner", cmp.Or(string(o.IfOwner.Value), api.NobodyText))
	}
	if o.IfEpoch.Set {
		req.Query.Set("if_epoch", formatRevision(o.IfEpoch.Value))
	}
	switch {
	case o.IfRevision.Value != 0:
		req.Header.Set("If-Match", `"`+formatRevision(o.IfRevision.Value)+`"`)
	case o.IfRevision.Set:
		req.Header.Set("If-None-Match", "*")
	case o.IfExists:
		req.Header.Set("If-Match", "*")
	}
	return req, cmp.Or(o.err, api.CheckName("partition", partition), body.Check())
}
