package wal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/partmap/partmap/raftnode"
)

// sample has several segments, all needed, with its marker in the last.
func sample(t *testing.T) (image, raftnode.Saved) {
	f := newFixture(t)
	for index := uint64(1); len(f.log.segments.names) < 4; index++ {
		f.save(hardState(1, index-1), entries(index, index, 1, 200))
	}
	f.cut(1, 1)
	f.save(hardState(2, 2), entries(f.last()+1, f.last()+2, 2, 3))
	must(t, f.log.Close())
	return readImage(t, f.dir), f.want
}

func expectRefusal(t *testing.T, im image) {
	t.Helper()
	dir := im.write(t)
	log, saved, err := Open(dir, quiet)
	if err == nil {
		log.Close()
		t.Fatalf("opened, with %s", describe(saved))
	}
	if !errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v, want ErrDamaged", err)
	}
	if !maps.EqualFunc(readImage(t, dir), im, bytes.Equal) {
		t.Fatal("the files were changed")
	}
}

func TestNoFlippedBitChangesWhatIsRead(t *testing.T) {
	im, want := sample(t)
	dir := im.write(t)
	name := im.segments()[3]
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0)
	must(t, err)
	defer file.Close()
	set := func(offset int, value byte) {
		_, err := file.WriteAt([]byte{value}, int64(offset))
		must(t, err)
	}
	for offset, value := range im[name][:usedBytes(im[name])] {
		for bit := range 8 {
			set(offset, value^1<<bit)
			// Some bits, such as padding, mean nothing.
			if got, err := inspect(dir); !errors.Is(err, ErrDamaged) && !same(got, want) {
				t.Fatalf("bit %d of byte %d: got %s, %v", bit, offset, describe(got), err)
			}
		}
		set(offset, value)
	}
}

func recordOffsets(segment []byte) (offsets []int) {
	for offset := 0; offset < usedBytes(segment); {
		offsets = append(offsets, offset)
		length := int(binary.LittleEndian.Uint64(segment[offset:]) & lengthMask)
		offset += lengthBytes + (length+frameAlignment-1)/frameAlignment*frameAlignment
	}
	return offsets
}

func TestDamagedLengthIsNotATornTail(t *testing.T) {
	im, _ := sample(t)
	for _, name := range im.segments()[2:] {
		segment := im[name]
		for _, offset := range recordOffsets(segment) {
			for _, length := range []uint64{0, 600, 1 << 40} {
				broken := maps.Clone(im)
				broken[name] = slices.Clone(segment)
				binary.LittleEndian.PutUint64(broken[name][offset:], length)
				expectRefusal(t, broken)
			}
		}
	}
}

func TestMissingOrShortSegmentIsRefused(t *testing.T) {
	im, want := sample(t)
	im.expect(t, want)
	for i, name := range im.segments() {
		broken := maps.Clone(im)
		delete(broken, name)
		expectRefusal(t, broken)
		broken[name] = []byte{}
		expectRefusal(t, broken)
		if i < 3 {
			offsets := recordOffsets(im[name])
			lastRecord := len(im[name]) - offsets[len(offsets)-1]
			for _, lost := range []int{lastRecord, 100} {
				broken[name] = im[name][:len(im[name])-lost]
				expectRefusal(t, broken)
			}
		}
	}
	expectRefusal(t, image{})
	if _, _, err := Open(filepath.Join(t.TempDir(), "absent"), quiet); !errors.Is(err, ErrDamaged) {
		t.Errorf("a missing directory: %v", err)
	}
}

func TestLossOfEveryKeptEntryIsRefused(t *testing.T) {
	f := newFixture(t)
	f.save(hardState(1, 0), entries(1, 5, 1, tinySegmentBytes))
	f.cut(2, 1)
	must(t, f.log.Close())
	im := readImage(t, f.dir)
	delete(im, im.segments()[0])
	if len(im.segments()) == 0 {
		t.Fatal("the marker shares the entries' segment")
	}
	expectRefusal(t, im)
}
