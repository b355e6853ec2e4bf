package cli

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/client"
	"github.com/partmap/partmap/internal/cli/output"
)

func newServerCommand() *cobra.Command {
	return newGroup("server", "List, register, cordon and remove the servers that own partitions",
		newServerListCommand(), newServerSetCommand(),
		newServerStateCommand("cordon", "Give a server nothing new, and let it keep what it has", api.Cordoned),
		newServerStateCommand("uncordon", "Make a cordoned or draining server active again", api.Active),
		newServerRemoveCommand())
}

func newServerListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the servers", Example: "  partmap server list\n  partmap server list --health dead_servers", Args: cobra.NoArgs}
	health := healthFlag(cmd, "PARTMAP_SERVER_HEALTH", api.Trouble.CheckOfServers, api.TroubleDeadServers)
	consistency := staleFlag(cmd)
	return withClient(cmd, api.DefaultTimeout, func(c connection, _ []string) error {
		list, err := c.Servers(cmd.Context(), append(consistency(), client.WithTrouble(health.trouble))...)
		if err != nil {
			return health.explain(cmd.Context(), c, err)
		}
		if c.JSON {
			return c.PrintJSON(list)
		}
		m, err := c.GetMap(cmd.Context(), c.mapName, consistency()...)
		if err != nil {
			return err
		}
		defer c.remarkIfPaused(m)
		defer c.remarkOnWarnings(list.Warnings)
		return c.PrintTable(serverTable(list.Servers, !c.runsFirstRelease(cmd.Context())))
	})
}

func newServerSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "set SERVER",
		Aliases: []string{"add"},
		Short:   "Register a server, or change the settings that are given",
		Example: "  partmap server add s4 --address 10.0.1.4:8080 --zone east\n  partmap server set s4 --weight 2",
		Args:    cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	address := flags.String("address", "", "the `ADDRESS` that routers give out; \"\" removes it")
	zone := flags.String("zone", "", "the `ZONE`, over which a partition's copies are spread; \"\" removes it")
	weight := flags.Float64("weight", 1, "its share of the partitions, as a `NUMBER` relative to the others'")
	capacity := flags.String("capacity", "", "the most that the sizes of its copies may add up to, as a whole `NUMBER`; \"\" removes it")
	pool := flags.String("pool", "", "the `POOL` whose partitions it takes; \"\" removes it")
	return withReason(cmd, api.DefaultTimeout, func(c connection, args []string) (err error) {
		ctx, name := cmd.Context(), args[0]
		settings := api.ServerSettings{
			Address: given(flags, "address", *address), Zone: given(flags, "zone", *zone), Weight: given(flags, "weight", *weight), Pool: given(flags, "pool", *pool),
		}
		if settings.Capacity, err = givenSize(flags, "capacity", *capacity); err != nil {
			return err
		}
		if err := cmp.Or(api.CheckName("server", name), settings.Check()); err != nil {
			return err
		}
		// This read serves only the remark, so whatever else is wrong is left for the write to say.
		_, err = c.GetServer(ctx, name)
		if errors.Is(err, client.ErrUnavailable) {
			return err
		}
		unknown := errors.Is(err, api.NotFound)
		server, err := c.putServer(ctx, name, settings)
		if err == nil && unknown {
			defer c.remarkOnNewServer(ctx, name, cmd.CalledAs() == "add")
		}
		return c.printServer(server, err)
	})
}

func (c connection) putServer(ctx context.Context, name string, settings api.ServerSettings) (api.Server, error) {
	server, err := c.PutServer(ctx, name, settings)
	if settings.Capacity.Set || settings.Pool.Set {
		err = c.explainOldNodes(ctx, "a server's capacity or pool", err)
	}
	return server, err
}

func newServerStateCommand(name, short string, state api.ServerState) *cobra.Command {
	cmd := &cobra.Command{Use: name + " SERVER", Short: short, Example: "  partmap server " + name + " s4", Args: cobra.ExactArgs(1)}
	return withReason(cmd, api.DefaultTimeout, func(c connection, args []string) error {
		// A misspelt name must not become a new server, which the next plan would fill.
		server, err := c.GetServer(cmd.Context(), args[0])
		if err != nil {
			return c.suggestServer(cmd.Context(), args[0], err)
		}
		if !server.Registered {
			return api.Errorf(api.NotFound, "%s is not registered, so it has no state; \"partmap server add\" registers it, and should for every owner", server.Name)
		}
		return c.printServer(c.PutServer(cmd.Context(), args[0], api.ServerSettings{State: state}))
	})
}

func newServerRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "remove SERVER",
		Short:   "Forget a server that owns nothing",
		Example: "  partmap drain s4\n  partmap server remove s4",
		Args:    cobra.ExactArgs(1),
	}
	return withReason(cmd, api.DefaultTimeout, func(c connection, args []string) error {
		if err := c.DeleteServer(cmd.Context(), args[0]); err != nil {
			return c.suggestServer(cmd.Context(), args[0], err)
		}
		return c.Result(deletion{Deleted: args[0]}, "server %s removed", args[0])
	})
}

// given returns a flag's value as a field that is left out unless the flag was set.
func given[T any](flags *pflag.FlagSet, name string, value T) api.Optional[T] {
	if flags.Changed(name) {
		return api.Some(value)
	}
	return api.Optional[T]{}
}

func (c connection) printServer(server api.Server, err error) error {
	switch {
	case err != nil:
		return err
	case c.JSON:
		return c.PrintJSON(server)
	default:
		return c.PrintTable(serverTable([]api.Server{server}, false))
	}
}

// serverTable shows standbys only if they were counted, which neither a write nor the first release does.
func serverTable(servers []api.Server, withStandbys bool) *output.Table {
	header := []string{"SERVER", "STATE", "LIVE", "PARTITIONS", "WEIGHT", "ZONE", "ADDRESS"}
	if withStandbys {
		header = append(header, "STANDBYS")
	}
	t := newSparseTable(header...).optional("CAPACITY", "POOL")
	for _, s := range servers {
		state, live := string(s.State), ""
		if !s.Registered {
			state = "unregistered"
		}
		if s.Leaving {
			state += " (leaving)"
		}
		if s.Live != nil {
			live = output.YesOrNo(*s.Live)
		}
		row := []string{s.Name, state, live, output.Decimal(s.Partitions), strconv.FormatFloat(s.Weight, 'f', -1, 64), s.Zone, s.Address}
		if withStandbys {
			row = append(row, output.Decimal(s.Standbys))
		}
		t.add(append(row, unlessZero(s.Capacity), s.Pool)...)
	}
	return t.table()
}
