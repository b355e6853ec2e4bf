package partitionmap

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

// Filter picks the partitions of a list.
type Filter struct {
	// Owner set to [api.Nobody] picks the unassigned.
	Owner  api.Optional[api.Owner]
	Prefix string
	// After need not exist.
	After string
	// Span, unless nil, picks the ranges that overlap it, in key order and not in natural order. After is then unused.
	Span *api.Span
	// Trouble, unless empty, picks those that have it now. It does not go with Span, nor with the past.
	Trouble api.Trouble
	// Limit is 0 for all. Ask for one more to learn whether a page is the last.
	Limit int
}

// List yields records in natural order. An error is the last thing yielded.
func (m *MapView) List(filter Filter) iter.Seq2[api.Record, error] {
	if filter.Span != nil {
		return listRanges(m, &m.state.Map, filter)
	}
	if filter.Trouble != "" {
		return m.listTroubled(filter)
	}
	return func(yield func(api.Record, error) bool) {
		recent, err := m.recentMoves(string(filter.Owner.Value))
		if err != nil {
			yield(api.Record{}, err)
			return
		}
		l := newLister(m, keys.RecordSection, filter, recent)
		m.withGained(l.walk(l.step), recent, filter, yield)
	}
}

// lister walks a map's records, or one owner's part of the index.
//
// Names with a prefix are not neighbours in natural order: p2 lies between p1
// and p10. But those whose number has a given length are, so the lister hops
// from one such run to the next.
type lister struct {
	m       *MapView
	section byte // of records, or of deletions
	filter  Filter
	stem    []byte // every wanted key starts with it
	digits  string // the prefix's last number, without leading zeros
	from    []byte // the next key to look at, or nil at the end
	recent  recentMoves
	listed  int
	found   []api.Record // by the last step
}

// walk yields what each step finds, until one reaches the end.
func (l *lister) walk(step func() error) iter.Seq2[api.Record, error] {
	return func(yield func(api.Record, error) bool) {
		// The first step does not wait its turn, so a short list never stands behind long ones.
		for use := l.m.view.use; l.from != nil; use = l.m.view.useInTurn {
			if err := use(step); err != nil {
				yield(api.Record{}, err)
				return
			}
			for _, record := range l.found {
				if !yield(record, nil) {
					return
				}
			}
		}
	}
}

func newLister(m *MapView, section byte, filter Filter, recent recentMoves) *lister {
	space := append(m.state.id.Prefix(nil), section)
	if filter.Owner.Set {
		space = m.state.id.IndexPrefix(nil, keys.OwnerSection, string(filter.Owner.Value))
	}
	head := strings.TrimRight(filter.Prefix, "0123456789")
	stem := api.AppendSortKey(slices.Clone(space), head)
	stem = stem[:len(stem)-len(head)-1]
	if head != filter.Prefix {
		stem = append(stem, '0') // a number follows: its length, then its digits
	}
	l := &lister{m: m, section: section, filter: filter, recent: recent, stem: stem, digits: strings.TrimLeft(filter.Prefix[len(head):], "0"), from: slices.Clone(stem)}
	if after := append(api.AppendSortKey(space, filter.After), 0); filter.After != "" && bytes.Compare(after, stem) > 0 {
		l.from = after
	}
	return l
}

// nextRun returns where the next run starts, or nil if the key is in one.
func (l *lister) nextRun(key []byte) []byte {
	if l.digits == "" {
		return nil
	}
	length, number := key[len(l.stem)], key[len(l.stem)+1:]
	if bytes.HasPrefix(number, []byte(l.digits)) {
		return nil
	}
	if string(number) > l.digits {
		length++
	}
	return append(append(slices.Clone(l.stem), length), l.digits...)
}

func (l *lister) step() error {
	it := l.m.view.it
	l.found = l.found[:0]
	var indexed []string
	it.SeekGE(l.from)
	for seen, size := 0, 0; ; seen++ {
		key := engine.ValidKey(it)
		if !bytes.HasPrefix(key, l.stem) || l.filter.Limit > 0 && l.listed == l.filter.Limit {
			l.from = nil
			break
		}
		if seen == stepKeys || size >= stepBytes {
			l.from = append(l.from[:0], key...)
			break
		}
		if run := l.nextRun(key); run != nil {
			it.SeekGE(run)
			continue
		}
		switch name := keys.NameOf(key); {
		case !strings.HasPrefix(name, l.filter.Prefix): // it differs in leading zeros
		case l.recent.lost(name):
		case l.filter.Owner.Set:
			indexed = append(indexed, name)
			l.listed++
		default:
			value, err := it.ValueAndErr()
			if err != nil {
				return err
			}
			l.found = append(l.found, api.Record{Partition: name})
			if err := l.decode(&l.found[len(l.found)-1], key, string(value)); err != nil {
				return err
			}
			l.listed++
			size += len(value)
		}
		it.Next()
	}
	// The next seek would clear an error, and the list would seem complete.
	if err := it.Error(); err != nil {
		return err
	}
	return l.fetch(indexed)
}

func (l *lister) decode(into *api.Record, key []byte, value string) error {
	if l.section == keys.RecordSection {
		return decodeRecordInto(into, key, value)
	}
	deleted, err := engine.Decode(key, value, (*codec.Coder).Revision)
	into.Revision = *deleted
	return err
}

func (l *lister) fetch(partitions []string) error {
	for _, partition := range partitions {
		record, err := l.m.getIndexed(partition)
		if err != nil {
			return err
		}
		l.found = append(l.found, record)
	}
	return nil
}

func (m *MapView) getIndexed(partition string) (api.Record, error) {
	record, err := m.get(partition)
	if record == nil || err != nil {
		return api.Record{}, cmp.Or(err, fmt.Errorf("an index names %s, which map %s does not hold", partition, m.state.Name))
	}
	return *record, nil
}

// Involving yields, in natural order, the records that a server owns, stands by
// for or is being handed. It does not walk the whole map. An error comes last.
func (m *MapView) Involving(server string) iter.Seq2[api.Record, error] {
	return func(yield func(api.Record, error) bool) {
		recent, err := m.recentMoves(server)
		if err != nil {
			yield(api.Record{}, err)
			return
		}
		l := newLister(m, keys.RecordSection, Filter{}, recent)
		m.withGained(l.walk(func() error { return l.stepInvolving(server) }), recent, Filter{}, yield)
	}
}

// stepInvolving takes a step's worth from each index: the first of them all are among those.
func (l *lister) stepInvolving(server string) error {
	it := l.m.view.it
	var names []string
	for _, section := range []byte{keys.StandbySection, keys.OwnerSection, keys.TargetSection} {
		prefix, limit := l.m.state.id.IndexPrefix(nil, section, server), len(names)+stepKeys
		it.SeekGE(append(api.AppendSortKey(slices.Clone(prefix), l.filter.After), 0))
		for ; bytes.HasPrefix(engine.ValidKey(it), prefix) && len(names) < limit; it.Next() {
			if name := keys.NameOf(it.Key()); section != keys.OwnerSection || !l.recent.lost(name) {
				names = append(names, name)
			}
		}
		if err := it.Error(); err != nil {
			return err
		}
	}
	slices.SortFunc(names, api.CompareNames)
	names = slices.Compact(names)
	if len(names) >= stepKeys {
		names, l.filter.After = names[:stepKeys], names[stepKeys-1]
	} else {
		l.from = nil
	}
	l.found = l.found[:0]
	return l.fetch(names)
}
