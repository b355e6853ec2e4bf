package wal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	etcdwal "go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

const (
	// sectorBytes is the least that a disk writes whole. Until a sync returns, a
	// power cut may keep any of the new sectors and lose the others.
	sectorBytes = 512
	// maxStateBytes is above the length of any state's record.
	maxStateBytes = 128
)

// isTorn reports whether rest, which follows the last whole record at offset, is
// what a crash can leave of writes that were never synced.
func isTorn(rest []byte, offset int64, lastWhole stamp) bool {
	written := bytes.TrimRight(rest, "\x00")
	return endsEarly(rest) || lacksSector(written, offset) && !provesLaterSync(rest, lastWhole)
}

// endsEarly reports whether rest is the start of one record and nothing else. A
// record states its length twice, in the frame and before the data, so a damaged
// length does not pass.
func endsEarly(rest []byte) bool {
	written := bytes.TrimRight(rest, "\x00")
	if len(written) <= lengthBytes {
		return true
	}
	length := binary.LittleEndian.Uint64(written) & lengthMask
	body := written[lengthBytes:]
	if uint64(len(body)) >= length {
		// Only padding may be missing, where the file ends early.
		return uint64(len(body)) == length && len(rest)-len(written) < int(-length%frameAlignment)
	}
	var header int
	var dataBytes uint64
	for range 6 { // three tags, each with a number; the last is the data's length
		number, size := protowire.ConsumeVarint(body[header:])
		if size < 0 {
			return errors.Is(protowire.ParseError(size), io.ErrUnexpectedEOF)
		}
		header, dataBytes = header+size, number
	}
	return uint64(header)+dataBytes == length
}

// lacksSector reports whether the first record reaches into a sector that was left empty.
func lacksSector(written []byte, offset int64) bool {
	reach := lengthBytes + binary.LittleEndian.Uint64(written)&lengthMask
	for start, end := 0, int(sectorBytes-offset%sectorBytes); uint64(start) < reach && end < len(written); start, end = end, end+sectorBytes {
		if len(bytes.TrimLeft(written[start:end], "\x00")) == 0 {
			return true
		}
	}
	return false
}

// provesLaterSync reports whether a state in rest knew of a durable write after lastWhole.
// Past a gap, neither frames nor checksums can be followed, so it tries every offset.
func provesLaterSync(rest []byte, lastWhole stamp) bool {
	record, mostWrites := &walpb.Record{}, uint64(len(rest))
	for ; len(rest) > lengthBytes; rest = rest[frameAlignment:] {
		length, body := binary.LittleEndian.Uint64(rest)&lengthMask, rest[lengthBytes:]
		if length == 0 || length > uint64(min(len(body), maxStateBytes)) || proto.Unmarshal(body[:length], record) != nil || record.GetType() != etcdwal.StateType {
			continue
		}
		_, s, err := decodeState(record.GetData())
		if err == nil && s.synced > lastWhole.number && (s.synced-lastWhole.number <= mostWrites || !lastWhole.counting()) {
			return true
		}
	}
	return false
}
