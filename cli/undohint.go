package cli

import (
	"context"
	"fmt"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/client"
)

// commandLine returns a command for the user to run on this map. The names of maps and contexts need no quotes.
func (c connection) commandLine(format string, args ...any) string {
	line := "partmap " + fmt.Sprintf(format, args...)
	if c.mapName != api.DefaultMap {
		line += " --map " + c.mapName
	}
	if c.context.Name != "" {
		line += " --context " + c.context.Name
	}
	return line
}

// remarkOnUndoingPlan is for a plan that was applied in one revision. The plan does not
// say which, but the cluster applies it only to partitions that are as it found them.
func (c connection) remarkOnUndoingPlan(ctx context.Context, plan api.Plan) {
	filter := client.HistoryFilter{Since: plan.Revision}
	switch {
	case len(plan.Moves) > 0:
		filter.Partition = plan.Moves[0].Partition
	case len(plan.StandbyChanges) > 0:
		filter.Partition = plan.StandbyChanges[0].Partition
	default:
		return
	}
	if keeps, _ := c.keepsThePast(ctx); !keeps {
		return
	}
	var applied api.Revision
	for entry, err := range c.History(ctx, filter) {
		if err != nil {
			return // the rebalance has succeeded all the same
		}
		applied = entry.Revision
	}
	if applied != 0 {
		c.Remark("%q takes this back.", c.commandLine("undo %d", applied))
	}
}

// remarkOnUndoingMoves is for a run that may have made many revisions.
func (c connection) remarkOnUndoingMoves(ctx context.Context, f *moveFlags, changed int) {
	if changed == 0 {
		return
	}
	how := ""
	if f.handoff {
		how = " --handoff"
	}
	// The way back matters most after an interruption.
	if keeps, _ := c.keepsThePast(context.WithoutCancel(ctx)); keeps {
		c.Remark("%q takes this back, with whatever else has been done to partitions since it began.", c.commandLine("undo --since %d%s", f.began, how))
	}
}
