package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/cli/output"
	"github.com/partmap/partmap/internal/level"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the cluster's nodes, its leader, how many failures it survives, and what is amiss in its maps",
		Example: "  partmap status --endpoints 127.0.0.1:7400,127.0.0.1:7410",
		Args:    cobra.NoArgs,
	}
	return withClient(cmd, api.DefaultTimeout, func(c connection, _ []string) error {
		node, err := c.Status(cmd.Context())
		if err != nil {
			return err
		}
		cluster, err := c.Cluster(cmd.Context())
		if err != nil {
			return err
		}
		maps := c.glanceAtMaps(cmd.Context())
		if c.JSON {
			return c.PrintJSON(struct {
				Node    api.Status  `json:"node"`
				Cluster api.Cluster `json:"cluster"`
				Maps    mapsHealth  `json:"maps"`
			}{node, cluster, maps})
		}
		if err := c.PrintTable(memberTable(cluster)); err != nil {
			return err
		}
		summary := fmt.Sprintf("\nLeader: %s, in term %d. A majority is %d, and the cluster survives %s.\nSeen from %s, at revision %d.\nLevel: %d.\n",
			cmp.Or(cluster.Leader, "none"), cluster.Term, cluster.Majority, output.Counted(max(cluster.Tolerates, 0), "more failure"), node.Name, node.Revision,
			max(cluster.Level, int(level.First)))
		_, err = fmt.Fprint(c.Stdout, output.PrintableLines(summary+warningLines(cluster.Warnings)+maps.text(cluster.Leader != "")))
		return err
	})
}

func memberTable(cluster api.Cluster) *output.Table {
	t := output.NewTable("NODE", "ROLE", "CLIENT", "PEER", "ZONE", "APPLIED", "LAG", "VERSION")
	for _, member := range cluster.Members {
		role := string(api.Follower)
		switch {
		case !member.Reachable && !member.Voter:
			role = string(api.Learner) + " " + output.Unreachable
		case !member.Reachable:
			role = output.Unreachable
		case member.Name == cluster.Leader:
			role = string(api.Leader)
		case !member.Voter:
			role = string(api.Learner)
		}
		t.Add(member.Name, role, member.ClientAddress, member.PeerAddress, member.Zone, output.Decimal(member.Applied), output.Decimal(member.Lag), member.Version)
	}
	return t
}
