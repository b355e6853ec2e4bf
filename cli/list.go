package cli

import (
	"iter"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/cli/mapfile"
	"github.com/partmap/partmap/client"
	"github.com/partmap/partmap/internal/cli/output"
)

func newListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List partitions and their owners, and mark dead owners and handoffs",
		Example: "  partmap list --owner s4\n  partmap list --health dead_owner",
		Args:    cobra.NoArgs,
	}
	var filter client.Filter
	cmd.Flags().StringVar(&filter.Owner, "owner", "", "only those that `SERVER` owns")
	cmd.Flags().BoolVar(&filter.Unassigned, "unassigned", false, "only those that nobody owns")
	cmd.Flags().StringVar(&filter.Prefix, "prefix", "", "only those whose names start with `TEXT`")
	var span api.Span
	cmd.Flags().StringVar(&span.Start, "from-key", "", "only the ranges with keys from `KEY` on")
	cmd.Flags().StringVar(&span.End, "to-key", "", "only the ranges with keys below `KEY`")
	cmd.MarkFlagsMutuallyExclusive("owner", "unassigned")
	health := healthFlag(cmd, "PARTMAP_LIST_HEALTH", api.Trouble.CheckOfPartitions,
		api.TroubleUnowned, api.TroubleDeadOwner, api.TroubleShortOfCopies, api.TroubleRulesBroken, api.TroubleHandoffs)
	read := pastReadFlags(cmd)
	return withClient(cmd, api.DefaultTimeout, func(c connection, _ []string) (err error) {
		ctx := cmd.Context()
		if err := checkOwnerFlag(cmd, filter.Owner); err != nil {
			return err
		}
		if span != (api.Span{}) {
			filter.Span = &span
		}
		if health.trouble == "" {
			filter, err = c.inKeyOrder(ctx, filter, read.consistency())
		} else if filter.Span != nil || read.at.Set {
			err = usageErrorf("--health is judged now, and listed by name; leave out --at, --from-key and --to-key")
		}
		if err != nil {
			return err
		}
		records := c.List(ctx, filter, append(read.options(), client.WithTrouble(health.trouble), client.SaveRevision(&read.revision))...)
		if c.JSON {
			err = mapfile.WriteJSON(c.Stdout, records, &read.revision)
		} else {
			err = c.printRecords(records, sync.OnceValue(func() map[string]bool {
				if read.at.Set {
					return nil // who is dead now says nothing of then
				}
				return c.deadServers(ctx, read.consistency())
			}))
		}
		return read.finish(ctx, c, health.explain(ctx, c, err))
	})
}

// printRecords keeps the first four columns as scripts know them. The others come after, and only where they are used.
func (c connection) printRecords(records iter.Seq2[api.Record, error], dead func() map[string]bool) error {
	t, rules := newSparseTable("PARTITION", "OWNER", "EPOCH", "STANDBYS").optional("KEYS"), mapfile.RuleColumns()
	for _, column := range rules {
		t.optional(strings.ToUpper(column.Name))
	}
	t.optional("HEALTH")
	for record, err := range records {
		if err != nil {
			return err
		}
		row := []string{record.Partition, mapfile.OwnerText(record.Owner), output.Decimal(record.Epoch), strings.Join(record.Standbys, ","), mapfile.SpanText(record)}
		for _, column := range rules {
			row = append(row, ruleText(column, record))
		}
		t.add(append(row, marks(record, dead()[record.Owner]))...)
	}
	return c.PrintTable(t.table())
}
