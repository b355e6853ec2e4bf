package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/cli/mapfile"
	"github.com/partmap/partmap/client"
	"github.com/partmap/partmap/internal/cli/output"
)

func newHandoffCommand() *cobra.Command {
	return newGroup("handoff", "Start, list and cancel single handoffs", newHandoffStartCommand(), newHandoffListCommand(), newHandoffCancelCommand())
}

func newHandoffStartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "start PARTITION SERVER",
		Short:   "Have a partition's owner hand it over, once the server is ready",
		Long:    "Start a handoff, and return at once. The two servers take its steps.",
		Example: "  partmap handoff start p7 s9 --if-owner s4 --handoff-timeout 1h",
		Args:    cobra.ExactArgs(2),
	}
	timeout := cmd.Flags().Duration("handoff-timeout", api.DefaultHandoffTimeout, "how long it may take before it is aborted")
	options := writeFlags(cmd)
	cmd.Flags().Lookup("force").Usage = "start it though it breaks a rule"
	return withClient(cmd, api.DefaultTimeout, func(c connection, args []string) error {
		if err := checkHandoffTimeout(*timeout); err != nil {
			return err
		}
		record, err := c.StartHandoff(cmd.Context(), args[0], args[1], *timeout, options()...)
		if err != nil {
			return c.explainForce(cmd, err)
		}
		return c.Result(record, "%s is being handed from %s to %s (handoff %d)", record.Partition, mapfile.OwnerText(record.Owner), args[1], record.Revision)
	})
}

func newHandoffListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the handoffs under way, oldest first", Example: "  partmap handoff list", Args: cobra.NoArgs}
	consistency := staleFlag(cmd)
	return withClient(cmd, api.DefaultTimeout, func(c connection, _ []string) (err error) {
		var list api.HandoffList
		if list.Handoffs, err = c.Handoffs(cmd.Context(), append(consistency(), client.SaveRevision(&list.Revision))...); c.refusedByFirstRelease(cmd.Context(), err) {
			return fmt.Errorf("%w\n%q marks the handoffs on any release", needsNewNodes("a list of handoffs"), c.commandLine("list"))
		} else if err != nil {
			return err
		}
		if c.JSON {
			return c.PrintJSON(list)
		}
		t := output.NewTable("PARTITION", "FROM", "TO", "PHASE", "ID", "AGE", "TIMEOUT", "STUCK")
		for _, h := range list.Handoffs {
			t.Add(h.Partition, mapfile.OwnerText(string(h.Owner)), h.To, string(h.Phase), output.Decimal(h.ID),
				time.Duration(h.Age).Truncate(time.Second).String(), h.Timeout.String(), output.YesOrNo(h.Stuck))
		}
		return c.PrintTable(t)
	})
}

func newHandoffCancelCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "cancel PARTITION", Short: "Leave a partition with its owner", Example: "  partmap handoff cancel p7", Args: cobra.ExactArgs(1)}
	options := writeFlags(cmd)
	cmd.Flags().Lookup("force").Hidden = true // nothing stands in a cancellation's way
	return withClient(cmd, api.DefaultTimeout, func(c connection, args []string) error {
		record, err := c.CancelHandoff(cmd.Context(), args[0], options()...)
		if err != nil {
			return err
		}
		return c.Result(record, "%s stays with %s", record.Partition, mapfile.OwnerText(record.Owner))
	})
}
