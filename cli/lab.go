package cli

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/balancelab"
	"github.com/partmap/partmap/sim/lab"
)

func newLabCommand() *cobra.Command {
	var seed uint64
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "lab",
		Short:   "Measure elections, or balancing, on a simulated cluster",
		Long:    "Lab runs partmap's own Raft core on a simulated network, and reports how long a\ncluster is without a leader, why timeouts are random, and how many nodes may fail.",
		Example: "  partmap lab\n  partmap lab --seed 7 --json",
		Args:    noUnknownCommand,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := lab.Run(seed)
			if err != nil {
				return err
			}
			return printReport(cmd.OutOrStdout(), report, asJSON)
		},
	}
	cmd.Flags().Uint64Var(&seed, "seed", 1, "decides all that is left to chance")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.AddCommand(newLabBalanceCommand())
	return cmd
}

func newLabBalanceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "balance --trace FILE|-",
		Short: "Replay your own keys, to see what balancing by load would gain",
		Long: "Replay a file of keys, one for each request and line, on partmap's own planner and autopilot with a virtual clock.\n" +
			"It draws the busiest server's load over time, beside plain hashing and balance by count. It needs no cluster.",
		Example: "  partmap lab balance --trace keys.gz\n  cut -d' ' -f7 access.log | partmap lab balance --trace - --servers 20 --rate 5000",
		Args:    cobra.NoArgs,
	}
	var settings balancelab.Settings
	window := durationFlag{api.Duration(api.DefaultLoadWindow)}
	flags := cmd.Flags()
	trace := flags.String("trace", "", "the `FILE` of keys, plain or in gzip; - is standard input")
	flags.IntVar(&settings.Servers, "servers", 8, "how many servers share the load")
	flags.IntVar(&settings.Partitions, "partitions", 256, "how many partitions the keys are hashed to")
	flags.IntVar(&settings.Rate, "rate", 100, "replay `N` requests a second")
	flags.Var(&window, "load-window", "the time over which load is smoothed, and measured")
	flags.Float64Var(&settings.Tolerance, "tolerance", api.DefaultTolerance, "nothing moves until a server is this `FRACTION` above its share")
	flags.IntVar(&settings.MovesPerMinute, "moves-per-minute", api.DefaultMovesPerMinute, "the autopilot makes at most `N` moves a minute")
	asJSON := flags.Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *trace == "" {
			return usageErrorf("give --trace FILE, with one key a line, or --trace - for standard input")
		}
		settings.LoadWindow = window.Duration
		if err := settings.Check(); err != nil {
			return usageError{err}
		}
		report, err := readInput(cmd, *trace, func(r io.Reader) (balancelab.Report, error) { return balancelab.Run(cmd.Context(), settings, r) })
		if err != nil {
			return err
		}
		return printReport(cmd.OutOrStdout(), report, *asJSON)
	}
	return cmd
}

func printReport(w io.Writer, report fmt.Stringer, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(w).Encode(report)
	}
	_, err := fmt.Fprint(w, report)
	return err
}
