package wal

import (
	"bytes"
	"errors"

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
	maxSegmentHeaderBytes = 160       // a checksum, the format's name and a state

	// A new name needs a new format of the data directory, which is checked first.
	formatName = "partmap 1"

	// seal is an extra protobuf field, number 15, at the end of each state and
	// marker, and so of each write. A finished write therefore never ends in a
	// zero, as a torn one does. It also tells a state from an entry, where the
	// checksum does not cover a record's type.
	seal = "\x78\x7f"
	// lastTag starts a marker's extra field, number 14.
	lastTag = "\x70"
	// numberTag and syncedTag start a state's extra fields, numbers 12 and 13.
	numberTag, syncedTag = "\x60", "\x68"
)

var errMalformed = errors.New("malformed record")

// frameBytes is the most that a record takes on disk.
func frameBytes(dataBytes int) int64 {
	const typeChecksumAndTag = 2 + 6 + 1
	size := lengthBytes + typeChecksumAndTag + protowire.SizeBytes(dataBytes)
	return int64((size + frameAlignment - 1) / frameAlignment * frameAlignment)
}

// stamp is in each state, to tell a write that was never synced from one that
// was damaged later.
type stamp struct {
	number uint64 // counts the writes, each of which ends in a state or a marker
	synced uint64 // the last write that was durable before this one began
}

// A log's first state takes a random number above firstNumbers, so that no
// user's data can be made to pass for one of its states.
const firstNumbers = 1 << 55

// counting is false until the log has a state.
func (s stamp) counting() bool { return s.number >= firstNumbers }

func sealState(state *pb.HardState, s stamp) *pb.HardState {
	if state == nil {
		return nil
	}
	sealed := proto.CloneOf(state)
	extra := appendField(appendField(nil, numberTag, s.number), syncedTag, s.synced)
	sealed.ProtoReflect().SetUnknown(append(extra, seal...))
	return sealed
}

func decodeState(data []byte) (*pb.HardState, stamp, error) {
	state := &pb.HardState{}
	if proto.Unmarshal(data, state) != nil {
		return nil, stamp{}, errMalformed
	}
	number, extra := cutField(state.ProtoReflect().GetUnknown(), numberTag)
	synced, extra := cutField(extra, syncedTag)
	if string(extra) != seal {
		return nil, stamp{}, errMalformed
	}
	state.ProtoReflect().SetUnknown(nil)
	return state, stamp{number, synced}, nil
}

func appendField(extra []byte, tag string, value uint64) []byte {
	return protowire.AppendVarint(append(extra, tag...), value)
}

// cutField leaves no rest unless extra starts with that field.
func cutField(extra []byte, tag string) (value uint64, rest []byte) {
	extra, tagged := bytes.CutPrefix(extra, []byte(tag))
	value, size := protowire.ConsumeVarint(extra)
	if !tagged || size < 0 {
		return 0, nil
	}
	return value, extra[size:]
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
	record.ProtoReflect().SetUnknown(append(appendField(nil, lastTag, m.last), seal...))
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
	if m.last, extra = cutField(extra, lastTag); string(extra) != seal {
		return marker{}, errMalformed
	}
	return m, nil
}
