package wal

import (
	"bytes"
	"encoding/binary"
	"log/slog"
	"maps"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	etcdwal "go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"google.golang.org/protobuf/proto"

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

// checkpoint is a log's only segment as it once was.
type checkpoint struct {
	t            *testing.T
	dir, segment string
	old          []byte
}

func (f *fixture) checkpoint() checkpoint {
	im := readImage(f.t, f.dir)
	segment := im.segments()[0]
	return checkpoint{f.t, f.dir, segment, im[segment]}
}

func (c checkpoint) now() []byte { return readImage(c.t, c.dir)[c.segment] }

// sectorsSince counts the sectors that have been written to since.
func (c checkpoint) sectorsSince() int {
	return (usedBytes(c.now())-1)/sectorBytes - usedBytes(c.old)/sectorBytes + 1
}

// losing returns the log as it is now, but that some of those sectors kept their
// old contents. Bit 0 of lost stands for the first of them.
func (c checkpoint) losing(lost int) image {
	disk := c.now()
	old, first := slices.Concat(c.old, make([]byte, len(disk))), usedBytes(c.old)/sectorBytes
	for sector := first; sector*sectorBytes < len(disk); sector++ {
		if lost>>(sector-first)&1 == 1 {
			copy(disk[sector*sectorBytes:], old[sector*sectorBytes:][:sectorBytes])
		}
	}
	return image{c.segment: disk}
}

func useLargeSegments(t *testing.T) {
	etcdwal.SegmentSizeBytes = 16 * tinySegmentBytes
	t.Cleanup(func() { etcdwal.SegmentSizeBytes = tinySegmentBytes })
}

func TestLastWriteIsTrimmedWhicheverOfItsSectorsWereLost(t *testing.T) {
	useLargeSegments(t)
	for name, finish := range map[string]func(*fixture){
		"entries": func(f *fixture) { f.save(hardState(2, 3), entries(4, 5, 2, 700)) },
		"a vote":  func(f *fixture) { f.save(hardState(2, 3), nil) },
		"a cut":   func(f *fixture) { f.cut(2, 1) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.save(hardState(1, 0), entries(1, 3, 1, 20))
			f.cut(1, 1)
			synced := f.checkpoint()
			for range 30 { // commits wait for the next sync
				f.save(hardState(1, 3), nil)
			}
			finish(f)

			for lost := 1; lost < 1<<synced.sectorsSince(); lost++ {
				torn := synced.losing(lost)
				got, err := inspect(torn.write(t))
				if err != nil || len(got.Entries) == 0 || got.Entries[len(got.Entries)-1].GetIndex() < 3 {
					t.Fatalf("without sectors %b: got %s, %v", lost, describe(got), err)
				}
				if lost%7 == 1 {
					torn.expect(t, got)
				}
			}
		})
	}
}

func TestVeryFirstWriteIsTrimmedWithoutItsFirstSector(t *testing.T) {
	useLargeSegments(t)
	f := newFixture(t)
	empty := f.checkpoint()
	f.save(hardState(1, 0), entries(1, 3, 1, sectorBytes))
	empty.losing(1).expect(t, raftnode.Saved{})
}

func marshal(t *testing.T, message proto.Message) []byte {
	t.Helper()
	data, err := proto.Marshal(message)
	must(t, err)
	return data
}

func TestDataThatLooksLikeAStateIsNoProofOfASync(t *testing.T) {
	useLargeSegments(t)
	f := newFixture(t)
	f.save(hardState(1, 0), entries(1, 3, 1, 20))
	before, acknowledged := f.checkpoint(), f.want

	record := &walpb.Record{Type: new(etcdwal.StateType), Data: marshal(t, sealState(hardState(1, 0), stamp{1 << 60, 1 << 60}))}
	frame := append(binary.LittleEndian.AppendUint64(nil, uint64(proto.Size(record))), marshal(t, record)...)
	list := entries(4, 4, 1, sectorBytes)
	for range frameAlignment { // at every alignment
		list[0].Data = slices.Concat(list[0].Data, frame, make([]byte, 1+len(frame)%2))
	}
	f.save(nil, list)
	before.losing(1).expect(t, acknowledged)
}

func TestSectorLostFromEntriesThatARestartKeptIsRefused(t *testing.T) {
	useLargeSegments(t)
	f := newFixture(t)
	f.save(hardState(1, 0), entries(1, 3, 1, 20))
	before := f.checkpoint()
	f.save(nil, entries(4, 9, 1, sectorBytes))
	whole := before.now()
	before.dir = image{before.segment: whole[:usedBytes(whole)-sectorBytes/2]}.write(t)
	log, _, err := Open(before.dir, quiet)
	must(t, err)
	must(t, log.Close())
	expectRefusal(t, before.losing(1<<2))
}

func TestSectorLostFromTheVeryFirstWriteIsRefusedOnceThatWasSynced(t *testing.T) {
	useLargeSegments(t)
	f := newFixture(t)
	empty := f.checkpoint()
	f.save(hardState(1, 0), entries(1, 3, 1, sectorBytes))
	f.save(nil, entries(4, 4, 1, 20))
	expectRefusal(t, empty.losing(1))
}

func TestSectorLostFromASyncedWriteIsRefused(t *testing.T) {
	useLargeSegments(t)
	for name, sync := range map[string]func(*fixture){
		"entries":   func(f *fixture) { f.save(nil, entries(4, 4, 1, 3*sectorBytes)) },
		"a vote":    func(f *fixture) { f.save(hardState(2, 3), nil) },
		"a sync":    func(f *fixture) { must(f.t, f.log.Sync()) },
		"a cut":     func(f *fixture) { f.cut(1, 1) },
		"a restart": (*fixture).reopen,
	} {
		t.Run(name, func(t *testing.T) {
			for commits := 16; commits < 32; commits++ { // so that each record meets a sector's edge
				f := newFixture(t)
				f.save(hardState(1, 0), entries(1, 3, 1, 20))
				f.reopen()
				before := f.checkpoint()
				for range commits {
					f.save(hardState(1, 3), nil)
				}
				sync(f)
				synced := before.sectorsSince()
				f.save(nil, entries(f.last()+1, f.last()+1, 2, 2*sectorBytes))
				for sector := range synced {
					expectRefusal(t, before.losing(1<<sector))
				}
			}
		})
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
