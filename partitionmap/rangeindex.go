package partitionmap

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/partitionmap/engine"
)

// indexRange follows the creation or the deletion of a range. A range's parents come
// before it in natural order, so they have left the index by the time that it takes their place.
func (a *applier) indexRange(m *mapState, stored, next *api.Record) {
	switch {
	case stored == nil && next.Start != nil:
		a.set(m.id.Range(nil, *next.Start), []byte(next.Partition))
	case next == nil && stored.Start != nil:
		a.delete(m.id.Range(nil, *stored.Start))
	}
}

func (m *MapView) rangeHolding(position string) (*api.Record, error) {
	it := m.view.it
	it.SeekLT(append(m.state.id.Range(nil, position), 0))
	if !bytes.HasPrefix(engine.ValidKey(it), m.state.id.Range(nil, "")) {
		return nil, cmp.Or(it.Error(), fmt.Errorf("the ranges of map %s leave a gap", m.state.Name))
	}
	name, err := it.ValueAndErr()
	if err != nil {
		return nil, err
	}
	record, err := m.getIndexed(string(name))
	return &record, err
}

// listRanges is [MapView.List] for a filter with a span.
func listRanges(in finder, settings *api.Map, filter Filter) iter.Seq2[api.Record, error] {
	return func(yield func(api.Record, error) bool) {
		if settings.Kind() != api.Ranged {
			yield(api.Record{}, api.Errorf(api.Conflict, "map %s has no ranges, so it cannot be listed by key; leave out from and to", settings.Name))
			return
		}
		l := &lister{m: in.mapView(), filter: filter, from: append([]byte{}, filter.Span.Start...)}
		if end := filter.Span.End; end == "" || filter.Span.Start < end {
			l.walk(func() error { return l.stepRanges(in) })(yield)
		}
	}
}

// stepRanges takes the lister's from as a position.
func (l *lister) stepRanges(in finder) error {
	l.found = l.found[:0]
	for size := 0; size < stepBytes && l.from != nil; {
		r, err := in.rangeHolding(string(l.from))
		if err != nil {
			return err
		}
		if l.filter.passes(r) {
			l.found, l.listed = append(l.found, *r), l.listed+1
		}
		size += max(recordBytes(r), stepBytes/stepKeys)
		if l.from = []byte(r.End); r.End == "" || !l.filter.Span.Holds(r.End) || l.filter.Limit > 0 && l.listed == l.filter.Limit {
			l.from = nil
		}
	}
	return nil
}
