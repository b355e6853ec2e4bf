package partitionmap

import (
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/partmap/partmap/api"
)

// Commands, results and stored values share one encoding: varints, strings
// with their length first, and flags that say which optional fields follow. A
// new field takes the next flag, which an older decoder refuses. Equal values
// give equal bytes.

var errMalformed = errors.New("it is malformed, or was written by a newer partmap")

type encoder struct{ bytes []byte }

func (e *encoder) reset() *encoder {
	e.bytes = e.bytes[:0]
	return e
}

// makeRoom doubles a buffer that is nearly full. Append alone would grow a large
// one by a quarter, and leave four times its size as garbage.
func (e *encoder) makeRoom() {
	if cap(e.bytes)-len(e.bytes) < len(e.bytes)/16 {
		e.bytes = slices.Grow(e.bytes, len(e.bytes))
	}
}

func (e *encoder) uint(n uint64)           { e.bytes = binary.AppendUvarint(e.bytes, n) }
func (e *encoder) int(n int)               { e.uint(uint64(n)) }
func (e *encoder) revision(r api.Revision) { e.uint(uint64(r)) }
func (e *encoder) time(t time.Time)        { e.uint(uint64(t.UnixMicro())) }

func (e *encoder) duration(d api.Duration) { e.uint(uint64(d)) }
func (e *encoder) float(f float64)         { e.uint(bits.ReverseBytes64(math.Float64bits(f))) }

func (e *encoder) string(s string) {
	e.int(len(s))
	e.bytes = append(e.bytes, s...)
}

func (e *encoder) flags(flags ...bool) {
	var all uint64
	for i, set := range flags {
		if set {
			all |= 1 << i
		}
	}
	e.uint(all)
}

func (e *encoder) strings(list []string) {
	e.int(len(list))
	for _, s := range list {
		e.string(s)
	}
}

func encodeList[T any](e *encoder, list []T, encode func(T)) {
	e.int(len(list))
	for _, item := range list {
		encode(item)
	}
}

// decodeList never returns nil.
func decodeList[T any](d *decoder, decode func() T) []T {
	list := make([]T, d.count())
	for i := range list {
		list[i] = decode()
	}
	return list
}

func (e *encoder) meta(meta map[string]string) {
	e.int(len(meta))
	for _, key := range slices.Sorted(maps.Keys(meta)) {
		e.string(key)
		e.string(meta[key])
	}
}

// record leaves out the partition's name.
func (e *encoder) record(r *api.Record) {
	e.flags(len(r.Standbys) > 0, len(r.InSync) > 0, len(r.Meta) > 0, r.Handoff != nil)
	e.string(r.Owner)
	e.revision(r.Revision)
	e.revision(r.Revision - r.Epoch)
	if len(r.Standbys) > 0 {
		e.strings(r.Standbys)
	}
	if len(r.InSync) > 0 {
		e.strings(r.InSync)
	}
	if len(r.Meta) > 0 {
		e.meta(r.Meta)
	}
	if h := r.Handoff; h != nil {
		e.flags(h.Phase == api.Releasing)
		e.revision(h.ID)
		e.string(h.To)
	}
}

// decoder gives zero values once it has failed, so its caller checks once, at
// the end. The strings that it returns share one copy of the input.
type decoder struct {
	rest   string
	failed bool
}

func newDecoder(data []byte) decoder { return decoder{rest: string(data)} }

func (d *decoder) fail() { d.rest, d.failed = "", true }

// end returns an error unless all of the input, and no more, was decoded.
func (d *decoder) end() error {
	if d.failed || d.rest != "" {
		return errMalformed
	}
	return nil
}

func (d *decoder) uint() uint64 {
	n, size := binary.Uvarint([]byte(d.rest[:min(len(d.rest), binary.MaxVarintLen64)]))
	if size <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) int() int               { return int(d.uint()) }
func (d *decoder) revision() api.Revision { return api.Revision(d.uint()) }
func (d *decoder) time() time.Time        { return time.UnixMicro(int64(d.uint())).UTC() }

func (d *decoder) duration() api.Duration { return api.Duration(d.uint()) }

// float gives 0 for NaN, which does not even equal itself.
func (d *decoder) float() float64 {
	if f := math.Float64frombits(bits.ReverseBytes64(d.uint())); !math.IsNaN(f) {
		return f
	}
	return 0
}

// count reads the length of a list, which the remaining input bounds.
func (d *decoder) count() int {
	n := d.uint()
	if n > uint64(len(d.rest)) {
		d.fail()
		return 0
	}
	return int(n)
}

func (d *decoder) string() string {
	n := d.count()
	s := d.rest[:n]
	d.rest = d.rest[n:]
	return s
}

func (d *decoder) flags(flags ...*bool) {
	all := d.uint()
	if all>>len(flags) != 0 {
		d.fail()
	}
	for i, set := range flags {
		*set = all>>i&1 == 1
	}
}

func (d *decoder) strings() []string {
	n := d.count()
	if n == 0 {
		return nil
	}
	list := make([]string, n)
	for i := range list {
		list[i] = d.string()
	}
	return list
}

func (d *decoder) meta() map[string]string {
	n := d.count()
	if n == 0 {
		return nil
	}
	meta := map[string]string{}
	for range n {
		key := d.string()
		meta[key] = d.string()
	}
	return meta
}

func (d *decoder) record(partition string) *api.Record {
	var hasStandbys, hasInSync, hasMeta, hasHandoff bool
	d.flags(&hasStandbys, &hasInSync, &hasMeta, &hasHandoff)
	r := &api.Record{Partition: partition, Owner: d.string(), Revision: d.revision()}
	r.Epoch = r.Revision - d.revision()
	if hasStandbys {
		r.Standbys = d.strings()
	}
	if hasInSync {
		r.InSync = d.strings()
	}
	if hasMeta {
		r.Meta = d.meta()
	}
	if hasHandoff {
		var releasing bool
		d.flags(&releasing)
		r.Handoff = &api.Handoff{ID: d.revision(), To: d.string(), Phase: api.Preparing}
		if releasing {
			r.Handoff.Phase = api.Releasing
		}
	}
	return r
}

// storedRecord also returns the revision under which history has the record's
// last change. It is stored only by a restore, which leaves no history.
func (d *decoder) storedRecord(partition string) (r *api.Record, journaled api.Revision) {
	if r = d.record(partition); d.rest != "" {
		return r, d.revision()
	}
	return r, r.Revision
}
