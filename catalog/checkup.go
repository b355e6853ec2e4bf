package catalog

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/catalog/replica"
	"github.com/partmap/partmap/internal/checkup"
)

// CheckupScope is what a checkup is to cover.
type CheckupScope = checkup.Scope

// Checkup says what is wrong with the cluster and its maps. If no majority answers
// within half of the timeout, that is one more finding, and it goes by this node's copy.
func (c *Catalog) Checkup(ctx context.Context, timeout time.Duration, scope CheckupScope) (api.Checkup, AsOf, error) {
	confirmErr := c.Ready(ctx, timeout/2)
	if confirmErr != nil && !errors.Is(confirmErr, api.NoQuorum) {
		return api.Checkup{}, AsOf{}, confirmErr
	}
	maps, asOf, err := c.HealthOfAll(ctx, Read{Stale: true, Timeout: timeout / 2})
	if err != nil {
		return api.Checkup{}, asOf, err
	}
	now := time.Now()
	reports := c.reports.Reports(now)
	reports[c.config.Name] = c.ownReport()
	return checkup.Judge(checkup.Facts{
		Now: now, Node: c.config.Name, Cluster: c.Cluster(), HasMajority: confirmErr == nil, Reports: reports, Maps: maps, LastBackup: c.LastBackup(),
	}, scope), asOf, nil
}

// Vitals returns what this node measures of its machine.
func (c *Catalog) Vitals() api.Vitals { return c.config.Vitals() }

func (c *Catalog) ownReport() checkup.Report {
	var blocked []string
	for name, state := range c.pilots.States() {
		if state == api.AutopilotBlocked {
			blocked = append(blocked, name)
		}
	}
	slices.Sort(blocked)
	return checkup.Report{Node: c.config.Name, Vitals: c.Vitals(), Blocked: blocked[:min(len(blocked), checkup.MaxBlocked)], Sent: time.Now()}
}

// sendReports lets any node answer for all, also once it has no majority.
func (c *Catalog) sendReports(ctx context.Context) {
	for replica.Pause(ctx, checkup.ReportInterval) {
		c.replica.LogFailure(ctx, c.broadcast(note{Vitals: new(c.ownReport())}))
	}
}
