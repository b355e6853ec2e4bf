package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/partmap/partmap/api"
)

const unreachableText = "(unreachable)"

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the cluster's nodes, its leader, and how many failures it survives",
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
		if c.json {
			return c.printJSON(struct {
				Node    api.Status  `json:"node"`
				Cluster api.Cluster `json:"cluster"`
			}{node, cluster})
		}
		if err := c.printTable(memberTable(cluster)); err != nil {
			return err
		}
		summary := fmt.Sprintf("\nLeader: %s, in term %d. A majority is %d, and the cluster survives %s.\nSeen from %s, at revision %d.\n",
			cmp.Or(cluster.Leader, "none"), cluster.Term, cluster.Majority, counted(max(cluster.Tolerates, 0), "more failure"), node.Name, node.Revision)
		_, err = fmt.Fprint(c.stdout, printableLines(summary+warningLines(cluster.Warnings)))
		return err
	})
}

func memberTable(cluster api.Cluster) *table {
	t := newTable("NODE", "ROLE", "CLIENT", "PEER", "ZONE", "APPLIED", "LAG")
	for _, member := range cluster.Members {
		role := string(api.Follower)
		switch {
		case !member.Reachable && !member.Voter:
			role = string(api.Learner) + " " + unreachableText
		case !member.Reachable:
			role = unreachableText
		case member.Name == cluster.Leader:
			role = string(api.Leader)
		case !member.Voter:
			role = string(api.Learner)
		}
		t.add(member.Name, role, member.ClientAddress, member.PeerAddress, member.Zone, decimal(member.Applied), decimal(member.Lag))
	}
	return t
}
