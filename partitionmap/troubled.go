package partitionmap

import (
	"bytes"
	"cmp"
	"container/heap"
	"iter"
	"slices"
	"strings"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

// suspects say where to look for the partitions that have some trouble. They may name others too.
type suspects struct {
	// owners stand for their parts of the index by owner, and for what that lacks.
	owners   map[string]bool
	prefixes [][]byte // of other indexes
	names    []string
}

// suspectsOfServers returns those whose trouble comes from the state of a server, and so has no mark.
func (c *checkup) suspectsOfServers(trouble api.Trouble) suspects {
	id, s := c.m.state.id, suspects{owners: map[string]bool{}}
	switch trouble {
	case api.TroubleUnowned:
		s.prefixes = append(s.prefixes, id.IndexPrefix(nil, keys.OwnerSection, ""))
	case api.TroubleDeadOwner:
		for _, name := range c.dead {
			s.owners[name] = true
		}
	case api.TroubleShortOfCopies:
		for i := 0; i < len(c.dead) && c.m.state.Standbys > 0; i++ {
			s.prefixes = append(s.prefixes, id.IndexPrefix(nil, keys.StandbySection, c.dead[i]))
		}
	case api.TroubleRulesBroken:
		for name := range c.overfull {
			s.owners[name], s.prefixes = true, append(s.prefixes, id.IndexPrefix(nil, keys.StandbySection, name))
		}
		for crowded := range c.crowded {
			s.prefixes = append(s.prefixes, id.GroupPrefix(nil, crowded.server, crowded.group))
		}
	default:
	}
	return s
}

// candidates yields, in natural order, all records after a name that may have the trouble.
func (c *checkup) candidates(trouble api.Trouble, after string) iter.Seq2[api.Record, error] {
	id, s := c.m.state.id, c.suspectsOfServers(trouble)
	switch hasMarks := trouble == api.TroubleShortOfCopies || trouble == api.TroubleRulesBroken; {
	case hasMarks && !c.marked:
		return c.m.List(Filter{After: after})
	case trouble == api.TroubleShortOfCopies:
		s.prefixes = append(s.prefixes, id.Inspected(nil, keys.Short))
	case trouble == api.TroubleRulesBroken:
		s.prefixes = append(s.prefixes, id.Inspected(nil, keys.Misplaced))
	case trouble == api.TroubleHandoffs:
		if err := c.m.eachHandoff(func(_ api.Revision, partition string) { s.names = append(s.names, partition) }); err != nil {
			return failing(err)
		}
	}
	return c.m.suspected(s, after)
}

func failing(err error) iter.Seq2[api.Record, error] {
	return func(yield func(api.Record, error) bool) { yield(api.Record{}, err) }
}

// listTroubled is [MapView.List] for a filter with a trouble.
func (m *MapView) listTroubled(filter Filter) iter.Seq2[api.Record, error] {
	c, err := m.checkup()
	if filter.Trouble == api.TroubleRulesBroken {
		err = cmp.Or(err, c.readRules())
	}
	if err != nil {
		return failing(err)
	}
	return c.list(filter)
}

func (c *checkup) list(filter Filter) iter.Seq2[api.Record, error] {
	return func(yield func(api.Record, error) bool) {
		listed := 0
		for r, err := range c.candidates(filter.Trouble, filter.After) {
			if err == nil && (!c.has(filter.Trouble, &r) || !filter.passes(&r)) {
				continue
			}
			if listed++; !yield(r, err) || err != nil || listed == filter.Limit {
				return
			}
		}
	}
}

// passes judges a record by its owner and its name.
func (f *Filter) passes(r *api.Record) bool {
	return (!f.Owner.Set || string(f.Owner.Value) == r.Owner) && strings.HasPrefix(r.Partition, f.Prefix)
}

// suspected yields the suspects' records after a name, each once and in natural order.
func (m *MapView) suspected(s suspects, after string) iter.Seq2[api.Record, error] {
	return func(yield func(api.Record, error) bool) {
		q, err := m.queueSuspects(s, after)
		for err == nil && len(q.heads) > 0 {
			var found []api.Record
			err = m.view.useInTurn(func() (err error) {
				found, err = q.step()
				return err
			})
			for _, r := range found {
				if !yield(r, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(api.Record{}, err)
		}
	}
}

// suspectQueue merges parts of indexes, however many. A place is as in [indexMerge].
type suspectQueue struct {
	m     *MapView
	heads indexHeads
	last  []byte // the place that was passed last
}

// indexHead is the next place in the part of an index that has the prefix, or with none a lone name.
type indexHead struct{ place, prefix []byte }

// indexHeads is a heap, with the first place on top.
type indexHeads []indexHead

func (h indexHeads) Len() int           { return len(h) }
func (h indexHeads) Less(i, j int) bool { return bytes.Compare(h[i].place, h[j].place) < 0 }
func (h indexHeads) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *indexHeads) Push(head any)     { *h = append(*h, head.(indexHead)) }

func (h *indexHeads) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func (m *MapView) queueSuspects(s suspects, after string) (*suspectQueue, error) {
	q := &suspectQueue{m: m, last: api.AppendSortKey(nil, after)}
	if len(s.owners) > 0 {
		unindexed, err := m.unindexed()
		if err != nil {
			return nil, err
		}
		for _, t := range unindexed {
			if s.owners[t.To] {
				s.names = append(s.names, t.Partition)
			}
		}
	}
	for owner := range s.owners {
		s.prefixes = append(s.prefixes, m.state.id.IndexPrefix(nil, keys.OwnerSection, owner))
	}
	for _, name := range s.names {
		q.heads = append(q.heads, indexHead{place: api.AppendSortKey(nil, name)})
	}
	var err error
	for i := 0; i < len(s.prefixes) && err == nil; i++ {
		err = m.view.use(func() error {
			if head, found := q.next(s.prefixes[i]); found {
				q.heads = append(q.heads, head)
			}
			return nil
		})
	}
	heap.Init(&q.heads)
	return q, err
}

// next returns the first place after the last one, in one part of an index.
func (q *suspectQueue) next(prefix []byte) (head indexHead, found bool) {
	it := q.m.view.it
	it.SeekGE(slices.Concat(prefix, q.last, []byte{0}))
	place, found := bytes.CutPrefix(engine.ValidKey(it), prefix)
	return indexHead{bytes.Clone(place), prefix}, found
}

// step takes a few places, since most callers want only the first names.
func (q *suspectQueue) step() (found []api.Record, err error) {
	for taken := 0; taken < 2*api.MaxNamesShown && len(q.heads) > 0; taken++ {
		head := heap.Pop(&q.heads).(indexHead)
		if bytes.Compare(head.place, q.last) > 0 {
			q.last = head.place
			// The index by owner lags, and may name a partition that has been deleted.
			if r, err := q.m.get(keys.NameOf(head.place)); err != nil {
				return nil, err
			} else if r != nil {
				found = append(found, *r)
			}
		}
		if head.prefix == nil {
			continue
		}
		if next, more := q.next(head.prefix); more {
			heap.Push(&q.heads, next)
		} else if err := q.m.view.it.Error(); err != nil { // the next seek would clear it
			return nil, err
		}
	}
	return found, nil
}
