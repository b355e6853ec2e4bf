package wal

import (
	"bytes"
	"log/slog"
	"maps"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/partmap/partmap/raftnode"
)

func usedBytes(segment []byte) int {
	return (len(bytes.TrimRight(segment, "\x00")) + frameAlignment - 1) / frameAlignment * frameAlignment
}

func TestTornTailIsTrimmedAtEveryLength(t *testing.T) {
	f := newFixture(t)
	f.save(hardState(1, 0), entries(1, 3, 1, 20))
	acknowledged := f.want
	name := readImage(t, f.dir).segments()[0]
	start := usedBytes(readImage(t, f.dir)[name])
	f.save(hardState(2, 3), entries(4, 5, 2, 130))
	whole := readImage(t, f.dir)[name]

	for end := start; end < len(bytes.TrimRight(whole, "\x00")); end++ {
		for _, torn := range [][]byte{whole[:end], slices.Concat(whole[:end], make([]byte, len(whole)-end))} {
			dir := image{name: torn}.write(t)
			got, err := inspect(dir)
			if err != nil {
				t.Fatalf("torn at %d of %d bytes: %v", end, len(torn), err)
			}
			// Whole entries of the unfinished write may stay.
			want := raftnode.Saved{State: acknowledged.State, Entries: f.want.Entries[:max(3, len(got.Entries))]}
			if !same(got, want) {
				t.Fatalf("torn at %d: got %s", end, describe(got))
			}
			if end%23 == 0 {
				image{name: torn}.expect(t, want)
			}
		}
	}

	dir := image{name: whole[:start+30]}.write(t)
	for _, wantLines := range []int{1, 0} {
		var output strings.Builder
		log, _, err := Open(dir, slog.New(slog.NewTextHandler(&output, nil)))
		must(t, err)
		must(t, log.Close())
		if got := strings.Count(output.String(), "trimmed"); got != wantLines {
			t.Errorf("logged %q, want %d lines", output.String(), wantLines)
		}
	}
}

// inspect is Open without its writing, and so without its syncs.
func inspect(dir string) (raftnode.Saved, error) {
	segments, err := findSegments(dir)
	if err != nil {
		return raftnode.Saved{}, err
	}
	found, err := replaySegments(segments)
	if err != nil {
		return raftnode.Saved{}, err
	}
	return found.Saved, nil
}

func TestKillDuringPurgeLeavesTheNewLog(t *testing.T) {
	for name, base := range map[string]raftnode.EntryID{"routine": {Index: 9, Term: 1}, "snapshot": {Index: 9, Term: 2}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			for index := uint64(1); index <= 12; index++ {
				f.save(hardState(2, 0), entries(index, index, 1, 500))
			}
			before := readImage(t, f.dir)
			f.cut(base.Index, base.Term)
			after := readImage(t, f.dir)
			purged := slices.DeleteFunc(before.segments(), func(name string) bool { return after[name] != nil })
			if len(purged) < 2 {
				t.Fatalf("purged only %v", purged)
			}
			for _, name := range slices.Backward(purged) {
				after[name] = before[name]
				after.expect(t, f.want)
			}
		})
	}
}

func TestKillWhileStartingASegmentLosesNothing(t *testing.T) {
	f := newFixture(t)
	f.save(hardState(1, 0), entries(1, 1, 1, tinySegmentBytes))
	before := readImage(t, f.dir)
	f.save(nil, entries(2, 2, 1, 1))
	after := readImage(t, f.dir)
	names := after.segments()
	if len(before.segments()) != 1 || len(names) != 2 {
		t.Fatalf("segments went from %v to %v", before.segments(), names)
	}

	unflagged := maps.Clone(before)
	unflagged[names[0]], unflagged[names[1]] = after[names[0]], after[names[1]]
	unflagged.expect(t, f.want)

	unnamed := maps.Clone(before)
	unnamed[names[0]], unnamed["0.tmp"] = after[names[0]], bytes.Repeat([]byte{1}, tinySegmentBytes)
	unnamed.expect(t, f.want)
}

// limitFileSize makes writes fail part of the way, as on a full disk.
func limitFileSize(t *testing.T, size uint64) (lift func()) {
	var old syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
	signal.Ignore(syscall.SIGXFSZ)
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: old.Max}))
	return func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old)) }
}

func TestFailedWriteIsFinalAndTheLogReopens(t *testing.T) {
	const limit = 8 << 20 // binds the whole process, so it is above any file of the test runner's
	f := newFixture(t)
	f.save(hardState(1, 0), entries(1, 3, 1, 20))
	lift := limitFileSize(t, limit)
	err := f.log.Save(hardState(2, 0), entries(4, 4, 2, limit))
	lift()
	if err == nil || !strings.Contains(err.Error(), filepath.Base(f.dir)) {
		t.Fatalf("got %v, want an error that names the log", err)
	}
	if f.log.Save(nil, entries(4, 4, 2, 1)) == nil || f.log.Sync() == nil || f.log.Cut(raftnode.EntryID{Index: 1, Term: 1}) == nil {
		t.Fatal("the log went on after a failed write")
	}
	f.reopen()
	f.save(hardState(2, 0), entries(4, 5, 2, 20))
	f.reopen()
}
