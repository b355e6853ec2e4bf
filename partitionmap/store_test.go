package partitionmap

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/partmap/partmap/api"
)

var noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

// node is a store on its own file system, whose methods fail the test on any error.
type node struct {
	*Store
	t testing.TB
}

func open(t testing.TB, fs vfs.FS) node {
	t.Helper()
	s, err := Open("map", Options{FS: fs, Small: true, Fatal: func(err error) { t.Error(err) }})
	ok(t, err)
	t.Cleanup(func() { ok(t, s.Close()) })
	return node{s, t}
}

func newNode(t testing.TB) node { return open(t, vfs.NewMem()) }

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("\n got %+v\nwant %+v", got, want)
	}
}

func (n node) run(c Command) Result {
	n.t.Helper()
	results, err := n.Apply([][]byte{c.Encode()}, []byte("here"))
	ok(n.t, err)
	result, err := DecodeResult(results[0])
	ok(n.t, err)
	return result
}

func (n node) do(op Operation) Result {
	n.t.Helper()
	return n.run(Command{Time: noon, Actor: "ann", Operation: op})
}

func (n node) get(partition string) *api.Record {
	n.t.Helper()
	record, _, err := n.Get(api.DefaultMap, partition)
	ok(n.t, err)
	return record
}

func (n node) view(name string) *MapView {
	n.t.Helper()
	v, err := n.View()
	ok(n.t, err)
	m, err := v.Map(name)
	ok(n.t, err)
	return m
}

func (n node) stream() []byte {
	n.t.Helper()
	snap, err := n.Snapshot()
	ok(n.t, err)
	var stream bytes.Buffer
	_, err = snap.WriteTo(&stream)
	ok(n.t, errors.Join(err, snap.Close()))
	return stream.Bytes()
}

func (n node) install(stream, position []byte) {
	n.t.Helper()
	staged, err := n.Stage(bytes.NewReader(stream), position)
	ok(n.t, err)
	ok(n.t, errors.Join(staged.Install(), staged.Close()))
}

func (n node) position() string {
	n.t.Helper()
	position, err := n.Position()
	ok(n.t, err)
	return string(position)
}

func list(t testing.TB, m *MapView, filter Filter) (records []api.Record) {
	t.Helper()
	for record, err := range m.List(filter) {
		ok(t, err)
		records = append(records, record)
	}
	return records
}

func write(c api.Change) Write { return Write{Map: api.DefaultMap, Change: c} }

func move(partition, owner string) Write { return write(api.Move(partition, owner)) }

func remove(partition string) api.Change { return api.Change{Partition: partition, Delete: true} }

func batch(changes ...api.Change) WriteBatch {
	return WriteBatch{Map: api.DefaultMap, Batch: api.Batch{Changes: changes}}
}

func separately(changes ...api.Change) WriteBatch {
	op := batch(changes...)
	op.Batch.Atomic = new(false)
	return op
}

func moveAll(count int, owner string) WriteBatch {
	changes := make([]api.Change, count)
	for i := range changes {
		changes[i] = api.Move(api.SlotName(i), owner)
	}
	return batch(changes...)
}

func code(r Result) api.Code {
	if r.Problem == nil {
		return ""
	}
	return r.Problem.Code
}

func TestOnlyAStoreThatExistsOpensWithMustExist(t *testing.T) {
	options := Options{FS: vfs.NewMem(), MustExist: true}
	if _, err := Open("map", options); !errors.Is(err, ErrMissing) {
		t.Fatal(err)
	}
	n := open(t, options.FS)
	position, err := n.Position()
	ok(t, errors.Join(err, n.Close()))
	equal(t, position, nil)
	s, err := Open("map", options)
	ok(t, err)
	ok(t, s.Close())
}

func TestUnknownCommandStopsApplyAndChangesNothing(t *testing.T) {
	good := Command{Operation: move("p7", "s4")}.Encode()
	n := newNode(t)
	before := n.stream()
	for _, bad := range [][]byte{nil, append([]byte{2}, good[1:]...), good[:len(good)-1], append(slices.Clone(good), 0), {1, 0, 0, 0, 99}} {
		if _, err := n.Apply([][]byte{good, bad}, []byte("later")); err == nil {
			t.Errorf("%q was applied", bad)
		}
	}
	equal(t, n.stream(), before)
	equal(t, n.position(), "")
}

func TestChangedFiresForApplyAndInstallButNotForNothing(t *testing.T) {
	a, b := newNode(t), newNode(t)
	fires := func(n node, step func()) bool {
		changed := n.Changed()
		step()
		select {
		case <-changed:
			return true
		default:
			return false
		}
	}
	equal(t, fires(a, func() { a.do(move("p7", "s4")) }), true)
	equal(t, fires(a, func() { a.do(move("p7", "s4")) }), false)
	equal(t, fires(b, func() { b.install(a.stream(), []byte("there")) }), true)
	equal(t, b.Revision(), 1)
}

func TestStalledReaderKeepsItsRevisionAndDelaysNothing(t *testing.T) {
	n := newNode(t)
	empty := n.stream()
	n.do(moveAll(3*stepKeys, "s1"))
	ok(t, n.Flush())
	seen := 0
	for record, err := range n.view(api.DefaultMap).List(Filter{}) {
		switch seen++; seen {
		case 1:
			n.do(moveAll(3*stepKeys, "s2"))
			n.install(empty, []byte("there"))
		case 2 * stepKeys:
			ok(t, n.Close())
		case 2*stepKeys + 1:
			equal(t, err, ErrClosed)
			return
		}
		ok(t, err)
		equal(t, record.Owner, "s1")
	}
	t.Fatalf("the list ended after %d records, with no error", seen)
}

func TestReadsNeverMixTwoStates(t *testing.T) {
	n, other := newNode(t), newNode(t)
	n.do(move("p7", "s0"))
	other.do(move("p7", "s0"))
	stream := other.stream()
	done := make(chan struct{})
	var readers sync.WaitGroup
	defer readers.Wait()
	defer close(done)
	readers.Go(func() {
		for {
			record, revision, err := n.Get(api.DefaultMap, "p7")
			if err != nil || record == nil || record.Revision != revision {
				t.Errorf("read %+v at revision %d: %v", record, revision, err)
				return
			}
			select {
			case <-done:
				return
			default:
			}
		}
	})
	for i := range 2000 {
		n.do(move("p7", api.SlotName(i)))
		if i%100 == 0 {
			n.install(stream, []byte("there"))
		}
	}
}

func TestFailedBackgroundWriteIsReportedNotRetriedForever(t *testing.T) {
	full := errors.New("no space left")
	fs := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, ".sst") {
			return full
		}
		return nil
	}))
	fatal := make(chan error, 1)
	s, err := Open("map", Options{FS: fs, Small: true, Fatal: func(err error) { fatal <- err }})
	ok(t, err)
	flushErr := s.Flush()
	_, applyErr := s.Apply(nil, []byte("here"))
	for _, err := range []error{flushErr, applyErr, <-fatal} {
		if !errors.Is(err, full) {
			t.Errorf("got %v, want the cause", err)
		}
	}
	ok(t, s.Close())
}

func TestDamagedTableIsNeverServed(t *testing.T) {
	fs := vfs.NewMem()
	n := open(t, fs)
	n.do(moveAll(2000, "s1"))
	ok(t, errors.Join(n.Flush(), n.Close()))
	names, err := fs.List("map")
	ok(t, err)
	for _, name := range names {
		if strings.HasSuffix(name, ".sst") {
			file, err := fs.OpenReadWrite("map/"+name, vfs.WriteCategoryUnspecified)
			ok(t, err)
			info, err := file.Stat()
			ok(t, err)
			_, err = file.WriteAt([]byte("damage"), info.Size()/2)
			ok(t, errors.Join(err, file.Close()))
		}
	}
	fatal := make(chan error, 1)
	s, err := Open("map", Options{FS: fs, Small: true, Fatal: func(err error) { fatal <- err }})
	if err == nil {
		v, viewErr := s.View()
		ok(t, viewErr)
		_, err = v.WriteTo(io.Discard)
		_ = s.Close() // It repeats the error.
	}
	if err == nil {
		t.Fatal("the whole state was read")
	}
	if err := <-fatal; !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), ".sst") {
		t.Error(err)
	}
}
