package partitionmap

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

// mostIndexesMerged is how many parts of indexes a job follows at once. With more
// it is as quick to read every record.
const mostIndexesMerged = 64

// scanPiece visits a map's records after the job's place, for as long as the
// piece has room. Visit reports whether it made a change of them. Unless only is
// nil, it has prefixes of indexes, and what none of those lists may be passed over.
func (a *applier) scanPiece(m *mapState, only [][]byte, j *job, visit func(partition string, key, value []byte) (bool, error)) (done bool, err error) {
	prefix := m.id.RecordPrefix(nil)
	it, err := a.batch.NewIter(&pebble.IterOptions{LowerBound: prefix, UpperBound: keys.PrefixEnd(prefix)})
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, it.Close()) }()
	first, next := func() bool { return it.SeekGE(append(m.id.Record(nil, j.after), 0)) }, it.Next
	if only != nil && len(only) <= min(mostIndexesMerged, a.pieceSize()) {
		listed := indexMerge{prefixes: only, heads: slices.Repeat([][]byte{{}}, len(only))}
		if listed.it, err = a.batch.NewIter(nil); err != nil {
			return false, err
		}
		defer func() { err = errors.Join(err, listed.err, listed.it.Close()) }()
		next = func() bool {
			place := listed.after(api.AppendSortKey(nil, j.after))
			return place != nil && it.SeekGE(slices.Concat(prefix, place))
		}
		first = next
	}
	scanned, changed, size := 0, 0, 0
	for found := first(); found; found = next() {
		if changed == a.pieceSize() || scanned == scansPerChange*a.pieceSize() || size >= pieceBytes {
			return false, nil
		}
		value, err := it.ValueAndErr()
		if err != nil {
			return false, err
		}
		j.after = keys.NameOf(it.Key())
		if counts, err := visit(j.after, it.Key(), value); err != nil {
			return false, err
		} else if counts {
			changed++
		}
		scanned, size = scanned+1, size+len(value)
	}
	return true, nil
}

// indexMerge goes through several parts of indexes as if they were one. A place
// is the sort key of a partition, with which the keys of all indexes end.
type indexMerge struct {
	it       *pebble.Iterator
	prefixes [][]byte
	heads    [][]byte // the place that each has reached, or nil past its end
	err      error
}

// after returns the next place that any of them has, or nil.
func (w *indexMerge) after(place []byte) (next []byte) {
	for i, prefix := range w.prefixes {
		if w.heads[i] != nil && bytes.Compare(w.heads[i], place) <= 0 {
			w.it.SeekGE(slices.Concat(prefix, place, []byte{0}))
			w.heads[i], w.err = nil, cmp.Or(w.err, w.it.Error())
			if head, found := bytes.CutPrefix(engine.ValidKey(w.it), prefix); found {
				w.heads[i] = bytes.Clone(head)
			}
		}
		if head := w.heads[i]; head != nil && (next == nil || bytes.Compare(head, next) < 0) {
			next = head
		}
	}
	return next
}
