package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/cli/output"
)

func newAutopilotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "autopilot [on|off]",
		Short: "Show what a map's autopilot is doing, or turn it on or off",
		Long: "With the autopilot on, the cluster places and balances the map by itself, by handoffs between servers that hold leases.\n" +
			"Turning it off is the pause: handoffs under way end as usual. \"partmap map set\" has its limits.",
		Example:   "  partmap autopilot on --map orders\n  partmap autopilot --map orders",
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		ValidArgs: []string{"on", "off", "status"},
	}
	withReason(cmd, api.MaxTimeout, func(c connection, args []string) error {
		ctx := cmd.Context()
		if len(args) == 1 && args[0] != "status" {
			// A misspelt name must not become a new map.
			_, err := c.GetMap(ctx, c.mapName)
			if err == nil {
				_, err = c.PutMap(ctx, c.mapName, api.MapSettings{PolicySettings: api.PolicySettings{Autopilot: api.Some(args[0] == "on")}})
			}
			if err != nil {
				return c.explainOldNodes(ctx, "the autopilot", err)
			}
		}
		status, err := c.Autopilot(ctx)
		if err != nil {
			return c.explainOldNodes(ctx, "the autopilot", err)
		}
		if c.JSON {
			return c.PrintJSON(status)
		}
		c.printAutopilot(status)
		return nil
	})
	cmd.ValidArgsFunction = nil // ValidArgs completes
	return cmd
}

func (c connection) printAutopilot(status api.Autopilot) {
	line := fmt.Sprintf("The autopilot of map %s is %s", c.mapName, status.State)
	if status.InFlight+status.MovesLeft > 0 {
		line += fmt.Sprintf(": %s under way, %s left", output.Counted(status.InFlight, "handoff"), output.Counted(status.MovesLeft, "move"))
	}
	fmt.Fprintln(c.Stdout, output.Printable(line+"."))
	for _, reason := range status.Reasons {
		fmt.Fprintln(c.Stdout, output.Printable(fmt.Sprintf("  %s: %s", reason.Code, reason.Message)))
	}
}
