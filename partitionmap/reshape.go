package partitionmap

import (
	"cmp"
	"maps"
	"slices"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/partitionmap/codec"
)

// A split or a merge deletes ranges and creates others in one revision, on the same
// owner. So the keys stay tiled, no key changes hands, and each key's epoch rises.

// Reshape is a [Split] or a [Merge]. Both give [Result.Ranges].
type Reshape interface {
	Operation
	// draft judges it and writes nothing, so a dry run calls it too.
	draft(*applier) (draft, error)
}

// Split replaces a range by two.
type Split struct {
	Map, Partition string
	Conditions     api.Conditions
	Request        api.SplitRequest
}

// Merge replaces two neighbours by one. The conditions are on Partition.
type Merge struct {
	Map, Partition string
	Conditions     api.Conditions
	Request        api.MergeRequest
}

func (op Split) code(c *codec.Coder) Operation {
	c.String(&op.Map, &op.Request.At.Value)
	c.Flags(&op.Request.At.Set)
	c.Conditions(&op.Partition, &op.Conditions)
	c.Reshape(&op.Request.Reshape)
	return op
}

func (op Merge) code(c *codec.Coder) Operation {
	c.String(&op.Map, &op.Request.With)
	c.Conditions(&op.Partition, &op.Conditions)
	c.Reshape(&op.Request.Reshape)
	return op
}

func (op Split) apply(a *applier) (Result, error) { return a.reshape(op, op.Request.Reason) }
func (op Merge) apply(a *applier) (Result, error) { return a.reshape(op, op.Request.Reason) }

func (a *applier) reshape(op Reshape, reason string) (Result, error) {
	d, err := op.draft(a)
	if err != nil {
		return Result{}, err
	}
	_, err = a.commit(&d, reason)
	return Result{Ranges: d.created()}, err
}

func (d *draft) created() (records []api.Record) {
	for _, s := range d.slots {
		if s.stored == nil {
			records = append(records, *s.next)
		}
	}
	return records
}

func (op Split) draft(a *applier) (draft, error) {
	if err := op.Request.Check(); err != nil {
		return draft{}, err
	}
	m, parent, err := a.openRange(op.Map, op.Partition, op.Conditions, op.Request.Reshape)
	if err != nil {
		return draft{}, err
	}
	at, err := op.bound(m, parent)
	if err != nil {
		return draft{}, err
	}
	lower, upper := *parent, *parent
	lower.End, upper.Start = at, &at
	if parent.Size != nil {
		lower.Size, upper.Size = new(*parent.Size-*parent.Size/2), new(*parent.Size/2)
	}
	return a.succeed(m, []*api.Record{parent}, &lower, &upper)
}

// bound returns where the upper half starts.
func (op Split) bound(m *mapState, parent *api.Record) (string, error) {
	at, span := op.Request.At.Value, parent.Span()
	if !op.Request.At.Set {
		if m.Hash != api.XXHashRanges {
			return "", api.Errorf(api.InvalidRequest, `the split has no "at"; give the key at which the second half is to start`)
		}
		var half uint64
		if at, half = span.HashMiddle(); half == 0 {
			return "", outOfTurn(parent, "%s holds a single hash, and cannot be split", parent.Partition)
		}
	}
	switch err := m.Hash.CheckBound(at); {
	case err != nil:
		return "", err
	case at == span.Start || at == span.End || m.Hash == api.XXHashRanges && span.Start == "" && at == "0000000000000000":
		return "", outOfTurn(parent, "%+.60q is at the edge of %s, so one half would be empty; give a key inside it", at, parent.Partition)
	case !span.Holds(at):
		return "", outOfTurn(parent, "%+.60q is outside %s; split the range that holds that key, which locate finds", at, parent.Partition)
	default:
		return at, nil
	}
}

func (op Merge) draft(a *applier) (draft, error) {
	if err := op.Request.Check(); err != nil {
		return draft{}, err
	}
	m, lower, err := a.openRange(op.Map, op.Partition, op.Conditions, op.Request.Reshape)
	if err != nil {
		return draft{}, err
	}
	_, upper, err := a.openRange(op.Map, op.Request.With, api.Conditions{}, op.Request.Reshape)
	if err != nil {
		return draft{}, err
	}
	if *upper.Start < *lower.Start {
		lower, upper = upper, lower
	}
	if why := WhyNotMerge(lower, upper); why != "" {
		return draft{}, api.Errorf(api.Conflict, "%s and %s cannot be merged: %s", op.Partition, op.Request.With, why)
	}
	whole := *lower
	whole.End, whole.Standbys, whole.InSync = upper.End, inBoth(lower.Standbys, upper.Standbys), inBoth(lower.InSync, upper.InSync)
	if sizes := m.usage().sizes; lower.Size != nil || upper.Size != nil {
		if whole.Size = new(sizes.Of(lower.Size) + sizes.Of(upper.Size)); *whole.Size > api.MaxSize {
			return draft{}, api.Errorf(api.TooLarge, "the sizes of %s and %s add up to over 10^15, which is the limit; give them in a larger unit", lower.Partition, upper.Partition)
		}
	}
	return a.succeed(m, []*api.Record{lower, upper}, &whole)
}

// WhyNotMerge says what is in the way of merging a range with a later one, with its remedy, or returns "".
func WhyNotMerge(lower, upper *api.Record) string {
	switch {
	case lower.End == "" || lower.End != *upper.Start:
		return "they are not neighbours; give the range that starts where the other ends"
	case !slices.Equal(slices.Sorted(slices.Values(lower.Zones)), slices.Sorted(slices.Values(upper.Zones))),
		lower.Apart != upper.Apart, lower.Pool != upper.Pool, lower.Pin != upper.Pin:
		return "their zones, group, pool or pin differ; make those the same first"
	case !maps.Equal(lower.Meta, upper.Meta):
		return "their meta differs; make it the same first"
	case lower.Owner != upper.Owner:
		return ownerName(lower) + " owns one, and " + ownerName(upper) + " the other; hand one over first"
	default:
		return ""
	}
}

// ShareACopy reports whether a merge would keep a standby in sync.
func ShareACopy(lower, upper *api.Record) bool { return len(inBoth(lower.InSync, upper.InSync)) > 0 }

func inBoth(servers, others []string) (both []string) {
	for _, server := range servers {
		if slices.Contains(others, server) {
			both = append(both, server)
		}
	}
	return both
}

// openRange returns a range that may be split or merged now.
func (a *applier) openRange(mapName, partition string, conditions api.Conditions, how api.Reshape) (*mapState, *api.Record, error) {
	if m, err := a.openMap(mapName); err == nil && m.Kind() != api.Ranged {
		return nil, nil, api.Errorf(api.Conflict, "map %s has no ranges to split or merge; use a map created with the hash ranges or xxhash-ranges, or grow a fixed set", m.Name)
	}
	m, r, err := a.openRecord(mapName, partition, conditions, how.Lock)
	if err != nil {
		return nil, nil, err
	}
	if r.Handoff != nil {
		return nil, nil, outOfTurn(r, "%s is being handed to %s; wait for that handoff to end, or cancel it", r.Partition, r.Handoff.To)
	}
	// A standby that knows nothing of ranges would drop its copy, and still count as in sync.
	for _, name := range append([]string{r.Owner}, r.Standbys...) {
		s, err := readServer(a.source, m.id, name)
		if err = cmp.Or(err, s.checkKnowsRanges(how)); err != nil {
			return nil, nil, err
		}
	}
	return m, r, nil
}

func (s server) checkKnowsRanges(how api.Reshape) error {
	if !s.live() || s.ranges || how.Force {
		return nil
	}
	return api.Errorf(api.Conflict, `the lease of %s was not asked for with "ranges", so it might serve a key under two names at once; restart it with ranges, or add force`, s.Name)
}

// succeed returns the draft in which children take their parents' place. Both are in key order.
func (a *applier) succeed(m *mapState, parents []*api.Record, children ...*api.Record) (draft, error) {
	d := draft{target: m, revision: a.revision + 1, usage: m.usage()}
	var names []string
	for _, parent := range parents {
		d.slots, names = append(d.slots, slot{parent.Partition, parent, nil}), append(names, parent.Partition)
	}
	slices.SortFunc(d.slots, func(x, y slot) int { return api.CompareNames(x.partition, y.partition) })
	for n, child := range children {
		child.Partition, child.Parents, child.Epoch, child.Revision = rangeName(d.revision, n), names, d.revision, d.revision
		d.slots = append(d.slots, slot{child.Partition, nil, child})
	}
	for _, s := range d.slots {
		d.usage = d.usage.replacing(s.stored, s.next)
	}
	if problem := d.usage.check(m.Name, d.level); problem != nil {
		return d, problem
	}
	return d, nil
}
