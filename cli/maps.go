package cli

import (
	"github.com/spf13/cobra"

	"github.com/partmap/partmap/api"
)

func newMapCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "map list|create|show|delete",
		Short: "List, create, show and delete maps",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usageErrorf("map needs a command: list, create, show or delete")
		},
	}
	cmd.AddCommand(newMapListCommand(), newMapCreateCommand(), newMapShowCommand(), newMapDeleteCommand())
	return cmd
}

func newMapListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the maps", Example: "  partmap map list", Args: cobra.NoArgs}
	consistency := staleFlag(cmd)
	return withClient(cmd, api.DefaultTimeout, func(c connection, _ []string) error {
		list, err := c.Maps(cmd.Context(), consistency()...)
		if err != nil {
			return err
		}
		if c.json {
			return c.printJSON(list)
		}
		return c.printTable(mapTable(list.Maps...))
	})
}

func newMapCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "create NAME",
		Short:   "Create a map, or set up an empty one",
		Example: "  partmap map create orders --partitions 256 --hash kafka-murmur2",
		Args:    cobra.ExactArgs(1),
	}
	partitions := cmd.Flags().Int("partitions", 0, "create p0 to p<`N`-1>, and allow no others")
	hash := cmd.Flags().String("hash", "", "the `HASH` from keys to partitions: xxhash (the default), kafka-murmur2, kafka-crc32 or redis-crc16")
	hashes := []string{string(api.XXHash), string(api.KafkaMurmur2), string(api.KafkaCRC32), string(api.RedisCRC16)}
	_ = cmd.RegisterFlagCompletionFunc("hash", cobra.FixedCompletions(hashes, cobra.ShellCompDirectiveNoFileComp))
	return withClient(cmd, api.MaxTimeout, func(c connection, args []string) error {
		settings := api.MapSettings{Hash: api.Hash(*hash)}
		if cmd.Flags().Changed("partitions") {
			settings.Partitions = api.Some(*partitions)
		}
		return c.printMap(c.PutMap(cmd.Context(), args[0], settings))
	})
}

func newMapShowCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show [NAME]", Short: "Describe a map", Example: "  partmap map show orders", Args: cobra.MaximumNArgs(1)}
	consistency := staleFlag(cmd)
	return withClient(cmd, api.DefaultTimeout, func(c connection, args []string) error {
		name := c.mapName
		if len(args) > 0 {
			name = args[0]
		}
		return c.printMap(c.GetMap(cmd.Context(), name, consistency()...))
	})
}

func newMapDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME", Short: "Delete a map", Example: "  partmap map delete orders --force", Args: cobra.ExactArgs(1)}
	force := cmd.Flags().Bool("force", false, "delete it even if it has partitions")
	return withClient(cmd, api.MaxTimeout, func(c connection, args []string) error {
		if m, err := c.GetMap(cmd.Context(), args[0]); err != nil {
			return err
		} else if m.Count > 0 && !*force && m.Name != api.DefaultMap {
			return api.Errorf(api.Conflict, "map %s has %s; --force deletes them with it", m.Name, counted(m.Count, "partition"))
		}
		if err := c.DeleteMap(cmd.Context(), args[0], *force); err != nil {
			return err
		}
		return c.result(deletion{Deleted: args[0]}, "map %s deleted", args[0])
	})
}

func (o output) printMap(m api.Map, err error) error {
	switch {
	case err != nil:
		return err
	case o.json:
		return o.printJSON(m)
	default:
		return o.printTable(mapTable(m))
	}
}

func mapTable(maps ...api.Map) *table {
	t := newTable("MAP", "PARTITIONS", "FIXED", "HASH", "REVISION")
	for _, m := range maps {
		fixed := "no"
		if m.Partitions > 0 {
			fixed = "yes"
		}
		t.add(m.Name, decimal(m.Count), fixed, string(m.Hash), decimal(m.Revision))
	}
	return t
}
