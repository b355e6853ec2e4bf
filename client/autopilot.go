package client

import (
	"cmp"
	"context"
	"net/http"
	"strconv"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/client/conn"
)

// Autopilot says what the map's autopilot is doing, and why it waits. [Client.PutMap] turns it on and off.
func (c *Client) Autopilot(ctx context.Context, options ...ReadOption) (api.Autopilot, error) {
	req := readRequest("/autopilot", options)
	req.Plans = true
	return fetch[api.Autopilot](ctx, c, req)
}

// Load returns the load of every server, and of so many of the hottest partitions.
func (c *Client) Load(ctx context.Context, partitions int, options ...ReadOption) (api.Load, error) {
	req := readRequest("/load", options)
	req.Query.Set("limit", strconv.Itoa(partitions))
	req.NodeTimeout = c.nodes.SlowTimeout()
	return fetch[api.Load](ctx, c, req)
}

// ReportLoad gives the rates of a server's partitions. A [Server] does this by itself.
func (c *Client) ReportLoad(ctx context.Context, server string, report api.LoadReport) error {
	if err := cmp.Or(api.CheckName("server", server), report.Check()); err != nil {
		return err
	}
	_, err := c.open(ctx, conn.Request{Method: http.MethodPut, Path: "/servers/" + server + "/load", Body: report, Decode: conn.IgnoreBody})
	return err
}

// Leave has a server count as draining until its present lease ends. The process
// that holds that lease calls [Server.Leave] instead.
func (c *Client) Leave(ctx context.Context, server string, request api.LeaveRequest) (api.Departure, error) {
	if err := cmp.Or(api.CheckName("server", server), request.Check()); err != nil {
		return api.Departure{}, err
	}
	return fetch[api.Departure](ctx, c, writeRequest(http.MethodPost, "/servers/"+server+"/leave", request))
}
