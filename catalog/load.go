package catalog

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/catalog/planning"
	"github.com/partmap/partmap/internal/catalog/replica"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/load"
	"github.com/partmap/partmap/partitionmap"
)

const (
	// notePartitions is how many one note to the other nodes carries, so that none holds up a heartbeat.
	notePartitions = 128
	sweepInterval  = time.Minute
)

func (c *Catalog) uptime() time.Duration { return time.Since(c.started) }

func (c *Catalog) readLoad(id load.MapID) load.Reading { return c.load.Read(c.uptime(), id) }

// ReportLoad takes a server's load, of those partitions that it owns.
func (c *Catalog) ReportLoad(ctx context.Context, write Write, server string, report api.LoadReport) (AsOf, error) {
	if err := c.require(ctx, write.Timeout, level.LoadReports); err != nil {
		return AsOf{}, err
	}
	var owned load.Report
	asOf, err := c.readMap(ctx, Read{Map: write.Map, Timeout: write.Timeout}, func(m *partitionmap.MapView, _ api.Revision) (err error) {
		owned, err = ownedPart(m, server, report)
		return err
	})
	if err != nil {
		return asOf, err
	}
	c.load.Add(c.uptime(), owned)
	for partitions := range slices.Chunk(slices.Collect(maps.Keys(owned.Load)), notePartitions) {
		part := load.Report{Map: owned.Map, Window: owned.Window, Load: make(map[string]float64, len(partitions)), Middle: map[string]string{}}
		for _, partition := range partitions {
			part.Load[partition] = owned.Load[partition]
			if middle, given := owned.Middle[partition]; given {
				part.Middle[partition] = middle
			}
		}
		if err := c.broadcast(note{Load: &part}); err != nil {
			return asOf, err
		}
	}
	return asOf, nil
}

func (c *Catalog) require(ctx context.Context, timeout time.Duration, needs level.Level) error { //nolint:unparam // features are named, though one level has them all
	if err := c.finishFounding(ctx, timeout); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return c.replica.Require(ctx, needs)
}

func ownedPart(m *partitionmap.MapView, server string, report api.LoadReport) (load.Report, error) {
	owned := load.Report{Map: planning.IDOf(m), Window: m.Info().WithDefaults().LoadWindow, Load: map[string]float64{}, Middle: map[string]string{}}
	if s, err := m.ServerRecord(server); err != nil {
		return owned, err
	} else if s.Dead() {
		return owned, api.Errorf(api.Conflict, "the lease of %s has ended, so it serves nothing; take a new lease before you report", server)
	}
	for partition, rate := range report.Load {
		r, err := m.Get(partition)
		if err != nil {
			return owned, err
		} else if r == nil || r.Owner != server {
			continue
		}
		owned.Load[partition] = rate
		// A middle at which the range could not be split is ignored too.
		middle, given := report.Middle[partition]
		if given && r.Start != nil && (middle == "" || middle > *r.Start && r.Span().Holds(middle) && m.Info().Hash.CheckBound(middle) == nil) {
			owned.Middle[partition] = middle
		}
	}
	return owned, nil
}

func (c *Catalog) sweepLoad(ctx context.Context) {
	for replica.Pause(ctx, sweepInterval) {
		c.load.Sweep(c.uptime())
	}
}

// Load returns every server's load, and that of the hottest partitions, up to the limit.
func (c *Catalog) Load(ctx context.Context, read Read, limit int) (answer api.Load, asOf AsOf, err error) {
	asOf, err = c.readWholeMap(ctx, read, func(m *partitionmap.MapView) (err error) {
		answer, err = loadOf(m, c.readLoad(planning.IDOf(m)))
		return err
	})
	answer.Partitions = slices.Clone(answer.Partitions[:min(limit, len(answer.Partitions))])
	return answer, asOf, err
}

func loadOf(m *partitionmap.MapView, reading load.Reading) (api.Load, error) {
	answer := api.Load{Revision: m.Revision()}
	if len(reading.Load) == 0 {
		return answer, nil
	}
	state, err := planning.State(m, reading)
	if err != nil {
		return answer, err
	}
	sum, reported := 0.0, 0
	for _, p := range state.Partitions {
		if p.Load != nil {
			sum, reported = sum+*p.Load, reported+1
		}
	}
	if reported == 0 {
		return answer, nil
	}
	answer.Servers = map[string]float64{}
	for _, s := range state.Servers {
		answer.Servers[s.Name] = 0
	}
	for _, p := range state.Partitions {
		one := api.PartitionLoad{Partition: p.Name, Owner: api.Owner(p.Owner), Load: *cmp.Or(p.Load, new(sum/float64(reported))), Estimated: p.Load == nil}
		answer.Partitions = append(answer.Partitions, one)
		if p.Owner != "" {
			answer.Servers[p.Owner] += one.Load
		}
	}
	slices.SortStableFunc(answer.Partitions, func(x, y api.PartitionLoad) int { return cmp.Compare(y.Load, x.Load) })
	answer.Shares = planning.Shares(state.Servers, answer.Servers)
	return answer, nil
}
