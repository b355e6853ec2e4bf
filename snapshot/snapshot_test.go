package snapshot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"testing/iotest"
)

type pair struct{ key, value string }

func pairs(count, valueBytes int) (list []pair) {
	for i := range count {
		list = append(list, pair{fmt.Sprintf("key%06d", i), string(bytes.Repeat([]byte{byte(i)}, valueBytes))})
	}
	return list
}

func write(t testing.TB, list []pair) []byte {
	t.Helper()
	var stream bytes.Buffer
	w := NewWriter(&stream)
	for _, p := range list {
		if err := w.Add([]byte(p.key), []byte(p.value)); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Finish(); err != nil || w.Written() != int64(stream.Len()) {
		t.Fatalf("wrote %d bytes, counted %d: %v", stream.Len(), w.Written(), err)
	}
	return stream.Bytes()
}

func read(in io.Reader) (list []pair, err error) {
	err = Read(in, func(key, value []byte) error {
		list = append(list, pair{string(key), string(value)})
		return nil
	})
	return list, err
}

func TestStreamGivesBackItsPairsAndNoMore(t *testing.T) {
	largest := pair{"z" + string(make([]byte, MaxKeyBytes-1)), string(make([]byte, MaxValueBytes))}
	for _, want := range [][]pair{nil, pairs(3, 0), pairs(5000, 100), append(pairs(1, blockBytes-20), largest)} {
		in := bytes.NewBuffer(append(write(t, want), "what follows"...))
		got, err := read(iotest.HalfReader(in))
		if err != nil || !slices.Equal(got, want) || in.String() != "what follows" {
			t.Errorf("read %d of %d pairs and left %d bytes: %v", len(got), len(want), in.Len(), err)
		}
	}
}

func TestEveryCutAndEveryFlippedBitIsNoticed(t *testing.T) {
	want := pairs(8, 5)
	stream := write(t, want)
	for i := range stream {
		if _, err := read(bytes.NewReader(stream[:i])); !errors.Is(err, ErrCutOff) {
			t.Errorf("cut at %d: %v", i, err)
		}
		for bit := range 8 {
			damaged := slices.Clone(stream)
			damaged[i] ^= 1 << bit
			if got, err := read(bytes.NewReader(damaged)); err == nil || got != nil && !slices.Equal(got, want) {
				t.Errorf("bit %d of byte %d: read %q, %v", bit, i, got, err)
			}
		}
	}
}

func TestFaultsAreNamed(t *testing.T) {
	stream := write(t, pairs(3, blockBytes))
	header := len(magic) + 1
	block := lengthBytes + int(binary.BigEndian.Uint32(stream[header:])) + crcBytes
	for name, c := range map[string]struct {
		stream []byte
		want   error
	}{
		"other file":  {[]byte("p7"), ErrForeign},
		"newer":       {[]byte(magic + "\x02"), ErrVersion},
		"huge length": {[]byte(magic + "\x01\xff\xff\xff\xff"), ErrDamaged},
		"lost block":  {slices.Concat(stream[:header+block], stream[header+2*block:]), ErrDamaged},
	} {
		if _, err := read(bytes.NewReader(c.stream)); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestWriterRefusesWhatCouldNotBeRead(t *testing.T) {
	w := NewWriter(io.Discard)
	if err := w.Add([]byte("b"), nil); err != nil {
		t.Fatal(err)
	}
	if w.Add([]byte("b"), nil) == nil || w.Add([]byte("c"), make([]byte, MaxValueBytes+1)) == nil {
		t.Error("a repeated key or an oversized value was taken")
	}
}

// FuzzRead also seals its input into a block, to get past the checksum.
func FuzzRead(f *testing.F) {
	f.Add(write(f, pairs(3, 4)))
	f.Add([]byte("\x01a\x01x\x01b\x00"))
	f.Add([]byte("\x01b\x00\x01a\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var sealed bytes.Buffer
		w := NewWriter(&sealed)
		w.block = append(w.block, data...)
		if err := w.Finish(); err != nil {
			t.Fatal(err)
		}
		for _, stream := range [][]byte{data, sealed.Bytes()} {
			if list, err := read(bytes.NewReader(stream)); err == nil {
				write(t, list)
			}
		}
	})
}
