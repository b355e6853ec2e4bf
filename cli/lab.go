package cli

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/partmap/partmap/sim/lab"
)

func newLabCommand() *cobra.Command {
	var seed uint64
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "lab",
		Short:   "Measure elections on a simulated cluster",
		Long:    "Lab runs partmap's own Raft core on a simulated network, and reports how long a\ncluster is without a leader, why timeouts are random, and how many nodes may fail.",
		Example: "  partmap lab\n  partmap lab --seed 7 --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := lab.Run(seed)
			if err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(report)
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), report)
			return err
		},
	}
	cmd.Flags().Uint64Var(&seed, "seed", 1, "decides all that is left to chance")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
