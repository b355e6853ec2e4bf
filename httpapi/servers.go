package httpapi

import (
	"net/http"
	"slices"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/catalog"
)

func (c *call) listServers() error {
	trouble := c.healthParam(api.Trouble.CheckOfServers)
	read, err := c.read()
	if err != nil {
		return err
	}
	servers, asOf, err := c.catalog.Servers(c.r.Context(), read)
	list := api.ServerList{Revision: asOf.Value, Servers: servers, Warnings: catalog.ServerWarnings(servers)}
	if trouble == api.TroubleDeadServers {
		list.Servers = slices.DeleteFunc(servers, func(s api.Server) bool { return !s.Dead() })
	}
	return reply(c, http.StatusOK, list, asOf, err)
}

func (c *call) getServer() error {
	name := c.pathName("server", "")
	read, err := c.read()
	if err != nil {
		return err
	}
	server, asOf, err := c.catalog.Server(c.r.Context(), read, name)
	return reply(c, http.StatusOK, server, asOf, err)
}

func (c *call) putServer() error {
	name := c.pathName("server", "")
	settings := optional[api.ServerSettings](c, `{"address":"10.0.0.4:9000","zone":"z1","weight":2}`)
	match, ifRegistered := c.header("If-Match")
	if ifRegistered && match != "*" || c.r.Header["If-None-Match"] != nil {
		c.refuse("a server has no ETag; its one condition is If-Match: *, for one that must be registered already")
	}
	write, err := c.writeWithReason()
	if err != nil {
		return err
	}
	if ifRegistered {
		server, asOf, err := c.catalog.UpdateServer(c.r.Context(), write, name, settings)
		return reply(c, http.StatusOK, server, asOf, err)
	}
	server, created, asOf, err := c.catalog.PutServer(c.r.Context(), write, name, settings)
	return reply(c, statusOfPut(created), server, asOf, err)
}

func (c *call) deleteServer() error {
	name := c.pathName("server", "")
	write, err := c.writeWithReason()
	if err != nil {
		return err
	}
	return c.replyEmpty(c.catalog.DeleteServer(c.r.Context(), write, name))
}
