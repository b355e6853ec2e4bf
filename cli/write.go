package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/cli/mapfile"
)

func newSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set PARTITION [SERVER]",
		Short: "Give a partition to a server, or set its size and rules",
		Long:  "Give a partition to a server, or to \"" + api.NobodyText + "\". Fields that are not named are kept.",
		Example: "  partmap set p7 s4\n  partmap set p7 s9 --dry-run\n  partmap set p7 s9 --if-owner s4 --reason \"empty rack 3\"\n" +
			"  partmap set p7 --standbys s5,s6 --meta range=a-f\n  partmap set p7 --size 120 --zones eu-1,eu-2 --pin \"\"",
		Args: cobra.RangeArgs(1, 2),
	}
	flags := cmd.Flags()
	standbys := flags.StringSlice("standbys", nil, "replace the standbys with `SERVER,…`; \"\" leaves none")
	meta := flags.StringArray("meta", nil, "replace the meta with `KEY=VALUE`, which may be repeated; \"\" leaves none")
	rules, terms := ruleFlags(cmd), addWriteTerms(cmd)
	onlyTry := flags.Bool("dry-run", false, "show what would change, warn of a server that is unlikely to serve, and change nothing")
	_ = flags.SetAnnotation("dry-run", ownVariable, []string{"PARTMAP_SET_DRY_RUN"}) // scripts that set the usual one expect this command to write
	return withWait(cmd, api.DefaultTimeout, func(c connection, args []string) error {
		update, err := rules()
		if err != nil {
			return err
		}
		switch {
		case len(args) == 1:
		case args[1] == api.NobodyText:
			update.Owner = api.Some(api.Nobody)
		default:
			if err := api.CheckName("server", args[1]); err != nil {
				return err
			}
			update.Owner = api.Some(api.Owner(args[1]))
		}
		if flags.Changed("standbys") {
			update.Standbys = api.Some(*standbys)
		}
		if update.Meta.Set = flags.Changed("meta"); update.Meta.Set {
			if update.Meta.Value, err = parseMeta(*meta); err != nil {
				return err
			}
		}
		if !update.Owner.Set && !update.Standbys.Set && !update.Meta.Set && !mapfile.SetsRules(update) {
			return usageErrorf("there is nothing to set; name a server after the partition, or give --standbys, --meta, --size or a rule")
		}
		if *onlyTry {
			batch, err := terms.batch(args[0], update)
			if err != nil {
				return err
			}
			return c.tryChange(cmd.Context(), batch)
		}
		record, err := c.Update(cmd.Context(), args[0], update, terms.options()...)
		if mapfile.SetsRules(update) {
			err = c.explainOldNodes(cmd.Context(), "a size or a rule", err)
		}
		if err != nil {
			return c.explainForce(cmd, err)
		}
		done := fmt.Sprintf("%s -> %s (epoch %d, revision %d) %s", record.Partition, mapfile.OwnerText(record.Owner), record.Epoch, record.Revision, rulesText(&record))
		return c.Result(record, "%s", strings.TrimSpace(done))
	})
}

func parseMeta(pairs []string) (map[string]string, error) {
	meta := map[string]string{}
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if found {
			meta[key] = value
		} else if pair != "" {
			return nil, usageErrorf("--meta %q has no =; write KEY=VALUE", pair)
		}
	}
	return meta, nil
}

func newDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete PARTITION",
		Short:   "Remove a partition from the map",
		Example: "  partmap delete p7 --if-owner s4",
		Args:    cobra.ExactArgs(1),
	}
	options := writeFlags(cmd)
	return withClient(cmd, api.DefaultTimeout, func(c connection, args []string) error {
		if err := c.Delete(cmd.Context(), args[0], options()...); err != nil {
			return c.explainForce(cmd, err)
		}
		return c.Result(deletion{Deleted: args[0]}, "%s deleted", args[0])
	})
}

// deletion is the JSON result of deleting something.
type deletion struct {
	Deleted string `json:"deleted"`
}

func forceFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("force", false, "break a rule, or take a partition from a live owner though the map is handoff-only, at the risk of two owners")
}

// explainForce is for the error of a write that has that flag.
func (c connection) explainForce(cmd *cobra.Command, err error) error {
	if force, _ := cmd.Flags().GetBool("force"); force {
		return c.explainOldNodes(cmd.Context(), "--force", err)
	}
	return err
}
