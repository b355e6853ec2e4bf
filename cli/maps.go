package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/cli/output"
)

func newMapCommand() *cobra.Command {
	return newGroup("map", "List, create, change, show and delete maps, and keep their settings in files",
		newMapListCommand(), newMapCreateCommand(), newMapSetCommand(), newMapGrowCommand(), newMapShowCommand(), newMapExportCommand(), newMapApplyCommand(), newMapDeleteCommand())
}

func newMapListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the maps", Example: "  partmap map list", Args: cobra.NoArgs}
	consistency := staleFlag(cmd)
	return withClient(cmd, api.DefaultTimeout, func(c connection, _ []string) error {
		list, err := c.Maps(cmd.Context(), consistency()...)
		if err != nil {
			return err
		}
		if c.JSON {
			return c.PrintJSON(list)
		}
		return c.PrintTable(mapTable(list.Maps...))
	})
}

func newMapCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "create NAME",
		Short:   "Create a map, or set up an empty one",
		Example: "  partmap map create orders --partitions 256 --hash kafka-murmur2",
		Args:    cobra.ExactArgs(1),
	}
	partitions := cmd.Flags().Int("partitions", 0, "create p0 to p<`N`-1>, and allow no others; or start with N ranges of hashes")
	hash := cmd.Flags().String("hash", "", "the `HASH` from keys to partitions: xxhash (the default), kafka-murmur2, kafka-crc32 or redis-crc16; or ranges or xxhash-ranges, which split and merge")
	hashes := []string{string(api.XXHash), string(api.KafkaMurmur2), string(api.KafkaCRC32), string(api.RedisCRC16), string(api.Ranges), string(api.XXHashRanges)}
	_ = cmd.RegisterFlagCompletionFunc("hash", cobra.FixedCompletions(hashes, cobra.ShellCompDirectiveNoFileComp))
	placement := placementFlags(cmd)
	return withReason(cmd, api.MaxTimeout, func(c connection, args []string) error {
		settings := placement()
		settings.Partitions, settings.Hash = given(cmd.Flags(), "partitions", *partitions), api.Hash(*hash)
		return c.printMap(c.putMap(cmd.Context(), args[0], settings))
	})
}

func newMapSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "set NAME",
		Short:   "Change the settings that are given",
		Example: "  partmap map set orders --failover in_sync --standbys 1\n  partmap map set orders --registered-only=false",
		Args:    cobra.ExactArgs(1),
	}
	placement := placementFlags(cmd)
	var settings []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { settings = append(settings, flag.Name) })
	cmd.MarkFlagsOneRequired(settings...)
	return withReason(cmd, api.MaxTimeout, func(c connection, args []string) error {
		if _, err := c.GetMap(cmd.Context(), args[0]); err != nil {
			return err
		}
		return c.printMap(c.putMap(cmd.Context(), args[0], placement()))
	})
}

func (c connection) putMap(ctx context.Context, name string, settings api.MapSettings) (api.Map, error) {
	if err := settings.Check(); err != nil {
		return api.Map{}, err
	}
	m, err := c.PutMap(ctx, name, settings)
	if settings.HandoffOnly.Set {
		err = c.explainOldNodes(ctx, "--handoff-only", err)
	} else if settings.Hash.MakesRanges() {
		err = c.explainOldNodes(ctx, "a map of ranges", err)
	} else if settings.PolicySettings != (api.PolicySettings{}) {
		err = c.explainOldNodes(ctx, "a setting of balance, of the autopilot or of grace", err)
	}
	return m, err
}

// placementFlags adds the settings that can change at any time.
func placementFlags(cmd *cobra.Command) func() api.MapSettings {
	flags := cmd.Flags()
	standbys := flags.Int("standbys", 0, "plans give each partition `N` standbys")
	failover := flags.String("failover", "", "`WHO` takes over from a server whose lease ends: off (nobody, in a new map), in_sync or any")
	registeredOnly := flags.Bool("registered-only", false, "refuse an owner or standby that is no registered server")
	handoffOnly := flags.Bool("handoff-only", false, "take a partition from a live owner only by a handoff, or with --force")
	kinds := []string{string(api.FailoverOff), string(api.FailoverInSync), string(api.FailoverAny)}
	_ = cmd.RegisterFlagCompletionFunc("failover", cobra.FixedCompletions(kinds, cobra.ShellCompDirectiveNoFileComp))
	policy := policyFlags(cmd)
	return func() api.MapSettings {
		return api.MapSettings{
			Standbys: given(flags, "standbys", *standbys), Failover: api.Failover(*failover),
			RegisteredOnly: given(flags, "registered-only", *registeredOnly), HandoffOnly: given(flags, "handoff-only", *handoffOnly),
			PolicySettings: policy(),
		}
	}
}

func newMapShowCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show [NAME]", Short: "Describe a map, and what is amiss in it", Example: "  partmap map show orders", Args: cobra.MaximumNArgs(1)}
	consistency := staleFlag(cmd)
	return withClient(cmd, api.DefaultTimeout, func(c connection, args []string) error {
		name := c.mapName
		if len(args) > 0 {
			name = args[0]
		}
		m, err := c.GetMap(cmd.Context(), name, consistency()...)
		if err != nil {
			return err
		}
		return c.showMap(cmd.Context(), m, consistency())
	})
}

func newMapDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME", Short: "Delete a map", Example: "  partmap map delete orders --force", Args: cobra.ExactArgs(1)}
	force := cmd.Flags().Bool("force", false, "delete it even if it has partitions")
	return withClient(cmd, api.MaxTimeout, func(c connection, args []string) error {
		if m, err := c.GetMap(cmd.Context(), args[0]); err != nil {
			return err
		} else if m.Count > 0 && !*force && m.Name != api.DefaultMap {
			return api.Errorf(api.Conflict, "map %s has %s; --force deletes them with it", m.Name, output.Counted(m.Count, "partition"))
		}
		if err := c.DeleteMap(cmd.Context(), args[0], *force); err != nil {
			return err
		}
		return c.Result(deletion{Deleted: args[0]}, "map %s deleted", args[0])
	})
}

func (c connection) printMap(m api.Map, err error) error {
	switch {
	case err != nil:
		return err
	case c.JSON:
		return c.PrintJSON(m)
	default:
		defer c.remarkIfPaused(m)
		return c.printSettings(m)
	}
}

func (c connection) printSettings(m api.Map) error {
	return cmp.Or(c.PrintTable(mapTable(m)), c.printPolicy(m.Policy))
}

func (c connection) remarkIfPaused(m api.Map) {
	if m.FailoverPaused {
		c.Remark("Failover is paused: more than half of the servers are down. Bring them back, or run \"partmap rebalance\".")
	}
}

func mapTable(maps ...api.Map) *output.Table {
	t := newSparseTable("MAP", "PARTITIONS", "FIXED", "HASH", "STANDBYS", "FAILOVER", "OWNERS", "REVISION", "HANDOFF-ONLY").optional("BALANCE", "AUTOPILOT")
	for _, m := range maps {
		failover, owners, autopilot := string(m.Failover), "any", ""
		if m.FailoverPaused {
			failover += " (paused)"
		}
		if m.RegisteredOnly {
			owners = "registered"
		}
		if m.Autopilot {
			autopilot = "on"
		}
		t.add(m.Name, output.Decimal(m.Count), output.YesOrNo(m.Partitions > 0), string(m.Hash), output.Decimal(m.Standbys),
			failover, owners, output.Decimal(m.Revision), output.YesOrNo(m.HandoffOnly), string(m.Balance), autopilot)
	}
	return t.table()
}
