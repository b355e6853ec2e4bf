package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/client"
	"github.com/partmap/partmap/internal/checkup"
)

// doctorTimeout leaves time to pass over a frozen node, and for the next to miss its majority and then read every map.
const doctorTimeout = 2 * api.DefaultTimeout

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Find what is wrong with the cluster and its maps, and say what to do",
		Long: "Check every map's health, and the nodes' versions, lag, disks, zones, clocks and certificates, and the last\n" +
			"backup. Each finding has its remedy. It works without a majority.\n\n" +
			"It exits with 0 if there is no finding, with 4 if no node or no majority answers, and otherwise with 1.",
		Example: "  partmap doctor\n  partmap doctor --quiet --ignore no_spare   # for cron",
		Args:    cobra.NoArgs,
	}
	quiet := cmd.Flags().Bool("quiet", false, "print nothing if there is no finding")
	ignore := cmd.Flags().StringSlice("ignore", nil, "leave out the findings with these `CODES`, separated by commas")
	return withClient(cmd, doctorTimeout, func(c connection, _ []string) error {
		var scope checkup.Scope
		for _, code := range *ignore {
			scope.Ignore = append(scope.Ignore, api.FindingCode(code))
		}
		found, err := c.examine(cmd.Context(), scope)
		if err != nil || found.Healthy && *quiet {
			return err
		}
		if err := c.printCheckup(found); err != nil || found.Healthy {
			return err
		}
		verdict := statusError{errors.New(countFindings(found)), exitFailed}
		if !found.HasMajority {
			verdict.status = exitUnavailable
		}
		return verdict
	})
}

// examine asks the cluster. That no node answers is a finding too, but a node's refusal is an error.
func (c connection) examine(ctx context.Context, scope checkup.Scope) (api.Checkup, error) {
	found, err := c.Checkup(ctx, scope.Ignore...)
	if errors.Is(err, api.NotFound) {
		found, err = c.examineFirstRelease(ctx, scope)
	}
	if _, refused := errors.AsType[*api.Problem](err); err == nil || refused || ctx.Err() != nil || client.Overloaded(err) {
		return found, err
	}
	return api.Checkup{Findings: []api.Finding{{
		Code: api.FindingNoAnswer, Severity: api.SeverityCritical, Message: fmt.Sprintf("no node answers: %v", err),
		Remedy: "check --endpoints, and --ca-file for nodes with TLS; then see that the nodes run, since one that stopped says why in its log's last line",
	}}}, nil
}

// examineFirstRelease judges, by the cluster's own rules, what little such a node tells.
func (c connection) examineFirstRelease(ctx context.Context, scope checkup.Scope) (api.Checkup, error) {
	if err := scope.Check(); err != nil {
		return api.Checkup{}, err
	}
	hasMajority := c.Ready(ctx) == nil
	status, err := c.Status(ctx)
	if err != nil {
		return api.Checkup{}, err
	}
	cluster, err := c.Cluster(ctx)
	return checkup.JudgeFirstRelease(checkup.Facts{Node: status.Name, Cluster: cluster, HasMajority: hasMajority}, scope), err
}
