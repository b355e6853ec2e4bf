package wal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/partmap/partmap/raftnode"
)

// etcd frames a record as an 8-byte length, the protobuf fields type, checksum
// and data, and zeros up to a multiple of 8 bytes.
const (
	lengthBytes           = 8
	frameAlignment        = 8
	lengthMask            = 1<<56 - 1 // the top byte counts the padding
	maxSegmentHeaderBytes = 128       // a checksum, the format's name and a state

	formatName = "partmap 1"

	// seal is an extra protobuf field, number 15, at the end of each state and
	// marker, and so of each write. A finished write therefore never ends in a
	// zero, as a torn one does. It also tells a state from an entry, where the
	// checksum does not cover a record's type.
	seal = "\x78\x7f"
	// lastTag starts a marker's extra field, number 14.
	lastTag = "\x70"
)

var errMalformed = errors.New("malformed record")

// frameBytes is the most that a record takes on disk.
func frameBytes(dataBytes int) int64 {
	const typeChecksumAndTag = 2 + 6 + 1
	size := lengthBytes + typeChecksumAndTag + protowire.SizeBytes(dataBytes)
	return int64((size + frameAlignment - 1) / frameAlignment * frameAlignment)
}

func sealState(state *pb.HardState) *pb.HardState {
	sealed := proto.CloneOf(state)
	sealed.ProtoReflect().SetUnknown([]byte(seal))
	return sealed
}

func decodeState(data []byte) (*pb.HardState, error) {
	state := &pb.HardState{}
	if proto.Unmarshal(data, state) != nil || string(state.ProtoReflect().GetUnknown()) != seal {
		return nil, errMalformed
	}
	state.ProtoReflect().SetUnknown(nil)
	return state, nil
}

func decodeEntry(data []byte) (*pb.Entry, error) {
	entry := &pb.Entry{}
	if proto.Unmarshal(data, entry) != nil || bytes.HasSuffix(entry.ProtoReflect().GetUnknown(), []byte(seal)) {
		return nil, errMalformed
	}
	return entry, nil
}

// marker records a Cut. It names the last entry that was kept, so a replay can
// tell entries that were dropped from entries that are missing.
type marker struct {
	base raftnode.EntryID
	last uint64
}

func (m marker) encode() *walpb.Snapshot {
	record := &walpb.Snapshot{Index: &m.base.Index, Term: &m.base.Term, ConfState: &pb.ConfState{}}
	record.ProtoReflect().SetUnknown(append(protowire.AppendVarint([]byte(lastTag), m.last), seal...))
	return record
}

func decodeMarker(data []byte) (marker, error) {
	record := &walpb.Snapshot{}
	if proto.Unmarshal(data, record) != nil {
		return marker{}, errMalformed
	}
	m := marker{base: raftnode.EntryID{Index: record.GetIndex(), Term: record.GetTerm()}}
	extra := record.ProtoReflect().GetUnknown()
	if len(extra) == 0 && m == (marker{}) {
		return m, nil // etcd's own, at the start of a new log
	}
	extra, tagged := bytes.CutPrefix(extra, []byte(lastTag))
	last, size := protowire.ConsumeVarint(extra)
	if !tagged || size < 0 || string(extra[size:]) != seal {
		return marker{}, errMalformed
	}
	m.last = last
	return m, nil
}

// isTorn reports whether rest, which follows a segment's last whole record, is
// the start of one more record and nothing else. A record states its length
// twice, in the frame and before the data, so a damaged length does not pass.
func isTorn(rest []byte) bool {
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
