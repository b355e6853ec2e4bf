package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/cli/mapfile"
	"github.com/partmap/partmap/internal/cli/output"
)

// dryRun has the cluster say what a file would do to the map as it is now, or why it would be refused.
func dryRun(ctx context.Context, c connection, batches []mapfile.File) error {
	var differences []api.RecordDiff
	var warnings []api.Warning
	for _, batch := range batches {
		batch.DryRun = true
		result, err := c.Apply(ctx, batch.Batch)
		if problem, ok := errors.AsType[*api.Problem](err); ok && len(problem.Conflicts) > 0 {
			first := problem.Conflicts[0]
			return reworded(err, "line %d: a condition does not hold: %s %s; bring the file up to date",
				batch.Lines[first.Index], first.Partition, describeRecord(first.Current))
		} else if err != nil {
			return placeProblem(c.explainOldNodes(ctx, "--dry-run", err), batch)
		}
		differences = append(differences, result.Diff...)
		for _, warning := range result.Warnings {
			if !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
	}
	return c.printDifferences(differences, warnings)
}

// tryChange is dryRun for the one change of a command line.
func (c connection) tryChange(ctx context.Context, batch api.Batch) error {
	batch.DryRun = true
	result, err := c.Apply(ctx, batch)
	if problem, ok := errors.AsType[*api.Problem](err); ok && len(problem.Conflicts) > 0 {
		return reworded(err, "a condition does not hold: %s %s", problem.Conflicts[0].Partition, describeRecord(problem.Conflicts[0].Current))
	} else if err != nil {
		return c.explainOldNodes(ctx, "--dry-run", err)
	}
	return c.printDifferences(result.Diff, result.Warnings)
}

// splitByPartition cuts a large file so that each partition's changes share a
// batch, since no batch of a dry run sees what an earlier one would have done.
func splitByPartition(file mapfile.File) (batches []mapfile.File, err error) {
	order := make([]int, len(file.Changes))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return api.CompareNames(file.Changes[a].Partition, file.Changes[b].Partition) })
	rest := file
	rest.Changes, rest.Lines = make([]api.Change, len(order)), make([]int, len(order))
	for i, at := range order {
		rest.Changes[i], rest.Lines[i] = file.Changes[at], file.Lines[at]
	}
	for len(rest.Changes) > 0 {
		n := countThatFit(rest.Changes)
		for n > 0 && n < len(rest.Changes) && rest.Changes[n].Partition == rest.Changes[n-1].Partition {
			n--
		}
		if n == 0 {
			return nil, usageErrorf("the changes to %s alone fill more than a batch, so no dry run can try them; keep fewer of them", rest.Changes[0].Partition)
		}
		var batch mapfile.File
		batch, rest = rest.Cut(n)
		batches = append(batches, batch)
	}
	return batches, nil
}

// otherFields describes the fields besides the owner that differ.
func otherFields(before, after api.Record) (fields []string) {
	if !slices.Equal(before.Standbys, after.Standbys) {
		fields = append(fields, "standbys="+strings.Join(after.Standbys, ","))
	}
	if !slices.Equal(before.InSync, after.InSync) {
		fields = append(fields, "in_sync="+strings.Join(after.InSync, ","))
	}
	if !maps.Equal(before.Meta, after.Meta) {
		var pairs []string
		for _, key := range slices.Sorted(maps.Keys(after.Meta)) {
			pairs = append(pairs, key+"="+strconv.Quote(after.Meta[key]))
		}
		fields = append(fields, "meta={"+strings.Join(pairs, " ")+"}")
	}
	return append(fields, changedRules(before, after)...)
}

func (c connection) printDifferences(differences []api.RecordDiff, warnings []api.Warning) error {
	defer c.Remark("%s would change. Nothing was changed.", output.Counted(len(differences), "partition"))
	if c.JSON {
		return c.PrintJSON(struct {
			Changes  []api.RecordDiff `json:"changes"`
			Warnings []api.Warning    `json:"warnings,omitempty"`
		}{differences, warnings})
	}
	defer c.remarkOnWarnings(warnings)
	if len(differences) == 0 {
		return nil
	}
	t := output.NewTable("PARTITION", "FROM", "TO", "ALSO")
	for _, d := range differences {
		before, from := api.Record{}, "(new)"
		if d.Before != nil {
			before, from = *d.Before, mapfile.OwnerText(d.Before.Owner)
		}
		var also []string
		if d.After != nil {
			also = otherFields(before, *d.After)
		}
		t.Add(d.Partition, from, newOwnerText(d.After), strings.Join(also, " "))
	}
	return c.PrintTable(t)
}

func describeRecord(r *api.Record) string {
	if r == nil {
		return "does not exist"
	}
	return fmt.Sprintf("has owner %s, epoch %d and revision %d", mapfile.OwnerText(r.Owner), r.Epoch, r.Revision)
}
