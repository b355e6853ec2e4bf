package catalog

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/placement"
	"github.com/partmap/partmap/partitionmap"
)

// PutServer registers a server, or changes its settings.
func (c *Catalog) PutServer(ctx context.Context, write Write, name string, settings api.ServerSettings) (server *api.Server, created bool, asOf AsOf, err error) {
	result, asOf, err := c.write(ctx, write, partitionmap.PutServer{Map: write.Map, Server: name, Settings: settings, Reason: write.Reason})
	return result.Server, result.Created, asOf, err
}

// UpdateServer changes the settings of a server only if it is registered.
func (c *Catalog) UpdateServer(ctx context.Context, write Write, name string, settings api.ServerSettings) (*api.Server, AsOf, error) {
	result, asOf, err := c.write(ctx, write, partitionmap.PutServer{Map: write.Map, Server: name, Settings: settings, Reason: write.Reason, IfRegistered: true})
	return result.Server, asOf, err
}

// DeleteServer forgets a server that owns nothing.
func (c *Catalog) DeleteServer(ctx context.Context, write Write, name string) (AsOf, error) {
	_, asOf, err := c.write(ctx, write, partitionmap.DeleteServer{Map: write.Map, Server: name, Reason: write.Reason})
	return asOf, err
}

// Server describes one server, which is registered or owns something.
func (c *Catalog) Server(ctx context.Context, read Read, name string) (server api.Server, asOf AsOf, err error) {
	asOf, err = c.readMap(ctx, read, func(m *partitionmap.MapView, _ api.Revision) error {
		server, err = m.Server(name)
		return err
	})
	return server, asOf, err
}

// Servers describes them all, in natural order.
func (c *Catalog) Servers(ctx context.Context, read Read) (servers []api.Server, asOf AsOf, err error) {
	asOf, err = c.readMap(ctx, read, func(m *partitionmap.MapView, _ api.Revision) error {
		servers, err = m.Servers()
		return err
	})
	return servers, asOf, err
}

// GrantLease gives a server its lease, unless another process holds it.
func (c *Catalog) GrantLease(ctx context.Context, write Write, server string, request api.LeaseRequest) (*api.Lease, AsOf, error) {
	result, asOf, err := c.write(ctx, write, partitionmap.GrantLease{Map: write.Map, Server: server, ID: rand.Text(), Request: request})
	return c.withLevel(result.Lease), asOf, err
}

// RenewLease starts the TTL of a server's lease, or a lock's, anew.
func (c *Catalog) RenewLease(ctx context.Context, write Write, id string) (*api.Lease, AsOf, error) {
	write.IdempotencyKey = "" // a remembered answer would renew nothing
	result, asOf, err := c.writeDespiteLowSpace(ctx, write, partitionmap.Renew{ID: id})
	return c.withLevel(result.Lease), asOf, err
}

// EndLease gives up a server's lease, or a lock.
func (c *Catalog) EndLease(ctx context.Context, write Write, id string) (AsOf, error) {
	_, asOf, err := c.writeDespiteLowSpace(ctx, write, partitionmap.EndLease{ID: id})
	return asOf, err
}

// withLevel tells a holder which fields it may send. The first level's answers stay as they were.
func (c *Catalog) withLevel(lease *api.Lease) *api.Lease {
	if inForce := c.replica.Store.Level(); lease != nil && inForce > level.First {
		lease.Level = int(inForce)
	}
	return lease
}

// ServerWarnings returns what is amiss in a map's list of servers.
func ServerWarnings(servers []api.Server) (warnings []api.Warning) {
	var dead api.Tally
	holdings := make([]placement.Holding, len(servers))
	for i, s := range servers {
		holdings[i] = placement.Holding{Server: s.ServerRecord, Owned: s.Partitions, Standbys: s.Standbys}
		if s.Dead() && s.Partitions > 0 {
			dead.Add(s.Name)
		}
	}
	if dead.Count > 0 {
		warnings = append(warnings, api.Warning{Code: api.DeadOwners, Message: fmt.Sprintf(
			"nobody serves the partitions of servers whose leases have ended: %v; start them, or drain them", dead)})
	}
	return append(warnings, placement.UnevenCopies(holdings)...)
}
