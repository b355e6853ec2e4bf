package wal

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	etcdwal "go.etcd.io/etcd/server/v3/storage/wal"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"

	"github.com/partmap/partmap/raftnode"
)

const tinySegmentBytes = 1024

var quiet = slog.New(slog.DiscardHandler)

func TestMain(m *testing.M) {
	setSegmentSize()
	etcdwal.SegmentSizeBytes = tinySegmentBytes
	goleak.VerifyTestMain(m)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func hardState(term, commit uint64) *pb.HardState {
	return &pb.HardState{Term: &term, Vote: new(uint64(1)), Commit: &commit}
}

// entries end in zeros, as a torn write does.
func entries(first, last, term uint64, size int) (list []*pb.Entry) {
	for index := first; index <= last; index++ {
		data := append(bytes.Repeat([]byte{byte(index) | 1}, size), 0, 0)
		list = append(list, &pb.Entry{Index: new(index), Term: &term, Data: data})
	}
	return list
}

func describe(s raftnode.Saved) string {
	text := fmt.Sprintf("base %v, state {%v}, entries", s.Base, s.State)
	for _, entry := range s.Entries {
		text += fmt.Sprintf(" %d/%d", entry.GetIndex(), entry.GetTerm())
	}
	return text
}

func same(a, b raftnode.Saved) bool {
	return a.Base == b.Base && proto.Equal(a.State, b.State) &&
		slices.EqualFunc(a.Entries, b.Entries, func(x, y *pb.Entry) bool { return proto.Equal(x, y) })
}

// fixture is a log, beside a model of what it should hold.
type fixture struct {
	t    *testing.T
	dir  string
	log  *Log
	want raftnode.Saved
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, dir: filepath.Join(t.TempDir(), "wal")}
	var err error
	f.log, err = Create(f.dir, quiet)
	must(t, err)
	t.Cleanup(func() { f.log.Close() })
	return f
}

func (f *fixture) last() uint64 { return f.want.Base.Index + uint64(len(f.want.Entries)) }

func (f *fixture) save(state *pb.HardState, list []*pb.Entry) {
	f.t.Helper()
	must(f.t, f.log.Save(state, list))
	if state != nil {
		f.want.State = state
	}
	if len(list) > 0 {
		f.want.Entries = slices.Concat(f.want.Entries[:list[0].GetIndex()-f.want.Base.Index-1], list)
	}
}

func (f *fixture) cut(index, term uint64) {
	f.t.Helper()
	base := raftnode.EntryID{Index: index, Term: term}
	must(f.t, f.log.Cut(base))
	if i := slices.IndexFunc(f.want.Entries, func(e *pb.Entry) bool { return e.GetIndex() == index && e.GetTerm() == term }); i >= 0 {
		f.want.Entries = f.want.Entries[i+1:]
	} else if base != f.want.Base {
		f.want.Entries = nil
	}
	f.want.Base = base
}

func (f *fixture) reopen() {
	f.t.Helper()
	must(f.t, f.log.Close())
	log, got, err := Open(f.dir, quiet)
	must(f.t, err)
	f.log = log
	if !same(got, f.want) {
		f.t.Fatalf("got  %s\nwant %s", describe(got), describe(f.want))
	}
}

// image is a directory's files: of an open log, what a kill would leave.
type image map[string][]byte

func readImage(t *testing.T, dir string) image {
	t.Helper()
	files, err := os.ReadDir(dir)
	must(t, err)
	im := image{}
	for _, file := range files {
		im[file.Name()], err = os.ReadFile(filepath.Join(dir, file.Name()))
		must(t, err)
	}
	return im
}

func (im image) write(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, data := range im {
		must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return dir
}

func (im image) segments() (names []string) {
	for name := range im {
		if filepath.Ext(name) == ".wal" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// expect opens the image, and checks that the log can go on from there.
func (im image) expect(t *testing.T, want raftnode.Saved) {
	t.Helper()
	dir := im.write(t)
	log, got, err := Open(dir, quiet)
	must(t, err)
	defer log.Close()
	if !same(got, want) {
		t.Fatalf("got  %s\nwant %s", describe(got), describe(want))
	}
	f := &fixture{t: t, dir: dir, log: log, want: want}
	f.reopen()
	f.save(nil, entries(f.last()+1, f.last()+2, 99, tinySegmentBytes))
	f.save(hardState(99, 0), entries(f.last()+1, f.last()+1, 99, 1))
	f.reopen()
	must(t, f.log.Close())
}

func TestLogAgreesWithAModel(t *testing.T) {
	seeds := uint64(20)
	if testing.Short() {
		seeds = 4
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			f := newFixture(t)
			term := uint64(1)
			for range 80 {
				base, held := f.want.Base, uint64(len(f.want.Entries))
				switch action := random.IntN(12); {
				case action < 4:
					f.save(nil, entries(f.last()+1, f.last()+1+random.Uint64N(6), term, random.IntN(300)))
				case action < 6:
					term++
					first := base.Index + 1 + random.Uint64N(held+1)
					f.save(hardState(term, base.Index), entries(first, first+random.Uint64N(3), term, random.IntN(300)))
				case action < 7:
					f.save(hardState(term, random.Uint64N(f.last()+1)), nil)
				case action < 9 && held > 0:
					entry := f.want.Entries[random.Uint64N(held)]
					f.cut(entry.GetIndex(), entry.GetTerm())
				case action < 9:
					f.cut(base.Index, base.Term)
				case action < 10:
					term++
					f.cut(base.Index+1+random.Uint64N(held+5), term)
				default:
					f.reopen()
				}
			}
			f.reopen()
		})
	}
}

func TestOverwrittenEntriesStayGone(t *testing.T) {
	t.Run("by a shorter run of entries", func(t *testing.T) {
		f := newFixture(t)
		f.save(hardState(1, 0), entries(1, 5, 1, 1))
		f.save(hardState(2, 4), entries(3, 4, 2, 1))
		f.cut(4, 2)
		readImage(t, f.dir).expect(t, raftnode.Saved{Base: raftnode.EntryID{Index: 4, Term: 2}, State: hardState(2, 4)})
	})
	t.Run("by a snapshot of an earlier term", func(t *testing.T) {
		f := newFixture(t)
		f.save(hardState(4, 0), entries(1, 5, 3, 1))
		f.cut(4, 2)
		readImage(t, f.dir).expect(t, raftnode.Saved{Base: raftnode.EntryID{Index: 4, Term: 2}, State: hardState(4, 0)})
	})
}

func TestCutAndSyncMakeTheCommitDurable(t *testing.T) {
	f := newFixture(t)
	f.cut(1, 1)
	readImage(t, f.dir).expect(t, f.want)
	f.save(hardState(1, 1), entries(2, 5, 1, 1))
	f.save(hardState(1, 3), nil)
	f.cut(4, 1)
	readImage(t, f.dir).expect(t, f.want)
	f.save(hardState(1, 5), nil)
	must(t, f.log.Sync())
	readImage(t, f.dir).expect(t, f.want)
}

func TestVoteOutlivesTheSegmentThatItWasSavedIn(t *testing.T) {
	f := newFixture(t)
	f.save(hardState(7, 0), nil)
	f.reopen()
	for index := uint64(1); index <= 10; index++ {
		f.save(nil, entries(index, index, 7, 600))
	}
	f.cut(10, 7)
	f.reopen()
	if f.log.segments.oldest == 0 {
		t.Fatal("the first segment was not purged")
	}
}

func TestDiskUseIsBounded(t *testing.T) {
	f := newFixture(t)
	for index := uint64(1); index <= 300; index++ {
		f.save(hardState(1, index), entries(index, index, 1, 200))
		if index%20 == 0 {
			f.cut(index-10, 1)
			// Ten entries fill under three segments, and straddle one more at each end.
			if count := len(readImage(t, f.dir).segments()); count > 5 {
				t.Fatalf("%d segments at index %d", count, index)
			}
		}
	}
	f.reopen()
}

func TestLargestEntrySurvives(t *testing.T) {
	f := newFixture(t)
	f.save(hardState(1, 0), entries(1, 1, 1, 40<<20))
	f.save(nil, entries(2, 2, 1, 1))
	f.reopen()
}

func TestMisuseChangesNothing(t *testing.T) {
	f := newFixture(t)
	f.save(hardState(1, 0), entries(1, 5, 1, 1))
	f.cut(3, 1)
	_, _, secondOpen := Open(f.dir, quiet)
	for name, err := range map[string]error{
		"a gap":             f.log.Save(hardState(2, 0), entries(7, 7, 1, 1)),
		"an entry at base":  f.log.Save(nil, entries(3, 3, 2, 1)),
		"a cut behind base": f.log.Cut(raftnode.EntryID{Index: 2, Term: 1}),
		"a second Open":     secondOpen,
	} {
		if err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	if _, err := Create(filepath.Dir(f.dir), quiet); !errors.Is(err, fs.ErrExist) {
		t.Errorf("Create over other files: %v", err)
	}
	f.reopen()
	must(t, f.log.Close())
	if f.log.Save(nil, entries(6, 6, 1, 1)) == nil {
		t.Error("a closed log took an entry")
	}
}
