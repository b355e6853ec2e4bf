package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/cli/mapfile"
	"github.com/partmap/partmap/internal/cli/output"
)

const (
	// maxBatchBytes leaves room in a request for its reason and conditions.
	maxBatchBytes  = api.MaxBodyBytes - 8*api.MaxReasonBytes
	conflictsShown = 10
)

func newApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply FILE|-",
		Short: "Make the changes in a file, all or none",
		Long: "Make the changes in a file, or in standard input, all or none. It may hold arrows (p7 -> s4),\n" +
			"CSV or TSV with the columns partition and owner, JSON, or JSON Lines. Partitions that it does not name are kept.\n" +
			"With --column, a table may have its own headers, and sizes and rules. One without owners moves nothing.",
		Example: "  partmap apply moves.csv --dry-run\n  echo 'p7 -> s4' | partmap apply -\n" +
			"  partmap apply tenants.csv --column partition=Tenant --column owner=Database --column size=GB\n" +
			"  redis-cli cluster nodes | partmap apply --from redis -",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: firstArgument(cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)),
	}
	onlyTry := cmd.Flags().Bool("dry-run", false, "show what would change, and change nothing")
	inBatches := cmd.Flags().Bool("in-batches", false, "allow a file that is too large for one batch; only each batch is all or none")
	split := cmd.Flags().Bool("split", false, "first split a range map wherever the file's ranges start; that step is not all or none")
	reason := cmd.Flags().String("reason", "", "the `TEXT` that history shows")
	fence, force, readChanges := fenceFlags(cmd), forceFlag(cmd), fileFlags(cmd)
	return withWait(cmd, api.MaxTimeout, func(c connection, args []string) error {
		file, err := readChanges(args[0])
		if err != nil {
			return err
		}
		if file.Lock != nil && fence() != nil && *file.Lock != *fence() {
			return usageErrorf("the file and --lock name different locks or tokens, and a batch has one; leave one out")
		}
		file.Reason, file.Lock = cmp.Or(*reason, file.Reason), cmp.Or(fence(), file.Lock)
		if err := cmp.Or(api.CheckReason(file.Reason), file.Lock.Check()); err != nil {
			return err
		}
		if file.ForceLine > 0 && !*force {
			return api.Errorf(api.Conflict, "nothing was changed: line %d has \"force\", which can give a partition two owners; add --force if you mean it, or take it out", file.ForceLine)
		}
		file.Force = *force
		for _, remark := range file.Remarks {
			c.Remark("%s", remark)
		}
		if file.Spans != nil {
			if file, err = c.fitToRanges(cmd.Context(), file, *split, *onlyTry); err != nil {
				return err
			}
		}
		if file.WithoutOwners {
			if err := c.remarkOnNewPartitions(cmd.Context(), file.Changes); err != nil {
				return err
			}
		}
		return applyFile(cmd.Context(), c, file, *inBatches, *onlyTry)
	})
}

func applyFile(ctx context.Context, c connection, file mapfile.File, inBatches, onlyTry bool) (err error) {
	batches := splitBatches(file)
	switch {
	case len(batches) > 1 && !inBatches:
		return usageErrorf("the file's %d changes do not fit in one batch, which holds %d changes and %d MiB; nothing was changed.\n"+
			"--in-batches applies them in %d steps, each all or none", len(file.Changes), api.MaxBatch, api.MaxBodyBytes>>20, len(batches))
	case len(batches) > 1 && file.IfUnchangedSince.Set:
		return usageErrorf("if_unchanged_since cannot hold across %d batches; take it out, or split the file", len(batches))
	case onlyTry:
		if len(batches) > 1 {
			if batches, err = splitByPartition(file); err != nil {
				return err
			}
		}
		return dryRun(ctx, c, batches)
	default:
		return applyBatches(ctx, c, batches, len(file.Changes))
	}
}

// remarkOnNewPartitions is for a table without owners, in which a name that the
// map lacks is more often a slip, or a row of totals, than a new partition.
func (c connection) remarkOnNewPartitions(ctx context.Context, changes []api.Change) error {
	const namesAtOnce = 10_000
	var absent []string
	for some := range slices.Chunk(changes, namesAtOnce) {
		var lookup api.Lookup
		for _, change := range some {
			lookup.Partitions = append(lookup.Partitions, change.Partition)
		}
		found, err := c.Lookup(ctx, lookup)
		if err != nil {
			return err
		}
		for i, record := range found.Results {
			if record == nil {
				absent = append(absent, some[i].Partition)
			}
		}
	}
	if len(absent) > 0 {
		c.Remark("Warning: the table has no owners, so what the map lacks is created unowned: %s.", mapfile.FirstFew(absent))
	}
	return nil
}

// splitBatches cuts a file into as few requests as hold it, and at least one.
func splitBatches(file mapfile.File) (batches []mapfile.File) {
	for len(batches) == 0 || len(file.Changes) > 0 {
		var batch mapfile.File
		batch, file = file.Cut(countThatFit(file.Changes))
		batches = append(batches, batch)
	}
	return batches
}

// countThatFit returns how many of the first changes one request holds.
func countThatFit(changes []api.Change) int {
	size := 0
	for i, change := range changes {
		encoded, _ := json.Marshal(change) // a checked change always encodes
		if i == api.MaxBatch || size+len(encoded) >= maxBatchBytes {
			return i
		}
		size += len(encoded) + 1
	}
	return len(changes)
}

func applyBatches(ctx context.Context, c connection, batches []mapfile.File, changes int) error {
	bar := c.NewBar(changes, "Applying")
	var total api.BatchResult
	for i, batch := range batches {
		result, err := c.Apply(ctx, batch.Batch)
		if err != nil {
			_ = bar.Clear() // a bar that cannot be drawn is no failure
			if batch.Force || slices.ContainsFunc(batch.Changes, func(change api.Change) bool { return change.Guards != api.Guards{} }) {
				err = c.explainOldNodes(ctx, "a write with force, lease or if_live_since", err)
			}
			if slices.ContainsFunc(batch.Changes, func(change api.Change) bool { return mapfile.SetsRules(change.Update) }) {
				err = c.explainOldNodes(ctx, "a size or a rule", err)
			}
			if err = placeProblem(err, batch); i > 0 {
				err = fmt.Errorf("%w\nThat was batch %d of %d; the changes before line %d were applied", err, i+1, len(batches), batch.Lines[0])
			}
			return err
		}
		total.Revision, total.Changed = result.Revision, total.Changed+result.Changed
		_ = bar.Add(len(batch.Changes))
	}
	return c.Result(total, "%s changed (revision %d)", output.Counted(total.Changed, "partition"), total.Revision)
}

// placeProblem adds the file's line numbers to the error of a refused batch.
func placeProblem(err error, file mapfile.File) error {
	problem, ok := errors.AsType[*api.Problem](err)
	if !ok {
		return err
	}
	if at := problem.Index; at.Set && at.Value < len(file.Lines) {
		return fmt.Errorf("line %d: %w", file.Lines[at.Value], err)
	}
	if len(problem.Conflicts) == 0 {
		return err
	}
	text := output.Counted(problem.ConflictCount, "condition") + " did not hold, so the batch changed nothing; bring the file up to date:"
	for _, conflict := range problem.Conflicts[:min(len(problem.Conflicts), conflictsShown)] {
		text += fmt.Sprintf("\n  line %d: %s %s", file.Lines[conflict.Index], conflict.Partition, describeRecord(conflict.Current))
	}
	return reworded(err, "%s", text)
}
