package catalog

import (
	"context"
	"fmt"
	"slices"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/catalog/autopilot"
	"github.com/partmap/partmap/internal/placement"
	"github.com/partmap/partmap/partitionmap"
)

// Autopilot returns the status of a map's autopilot. Any node can work it out,
// since all have the state and the load that the leader goes by.
func (c *Catalog) Autopilot(ctx context.Context, read Read) (status api.Autopilot, asOf AsOf, err error) {
	asOf, err = c.readWholeMap(ctx, read, func(m *partitionmap.MapView) (err error) {
		status, err = autopilot.Status(m, c.readLoad)
		return err
	})
	return status, asOf, err
}

// Leave has a server count as draining until its lease ends.
func (c *Catalog) Leave(ctx context.Context, write Write, server string, request api.LeaveRequest) (*api.Departure, AsOf, error) {
	result, asOf, err := c.write(ctx, write, partitionmap.Leave{Map: write.Map, Server: server, Request: request})
	if err != nil {
		return nil, asOf, err
	}
	departure := &api.Departure{Server: *result.Server}
	_, err = c.readMap(ctx, Read{Map: write.Map, Stale: true, Timeout: write.Timeout}, func(m *partitionmap.MapView, _ api.Revision) error {
		helm, err := m.Helm()
		departure.WillMove, departure.Message = foretell(departure.Server, helm)
		return err
	})
	return departure, asOf, err
}

// foretell says whether it is worth a leaving server's while to wait.
func foretell(leaver api.Server, helm partitionmap.Helm) (willMove bool, message string) {
	canReceive := func(s placement.Standing) bool {
		s.Silent = false // that passes
		return s.Receptive() && s.Pool == leaver.Pool
	}
	switch {
	case leaver.Partitions == 0:
		return false, fmt.Sprintf("%s owns nothing, and may stop", leaver.Name)
	case !helm.Map.Autopilot:
		return false, fmt.Sprintf("the autopilot is off, so %s keeps its partitions until a plan or failover takes them", leaver.Name)
	case helm.Map.FailoverPaused || !slices.ContainsFunc(helm.Servers, canReceive):
		return false, fmt.Sprintf("no other server can take the partitions of %s now", leaver.Name)
	default:
		return true, fmt.Sprintf("the autopilot is handing over the partitions of %s; stop it once it owns none", leaver.Name)
	}
}
