package raftnode

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// bundle is what one log entry holds: the commands that a node proposed
// together, or one change of membership. Without either it is a fence.
type bundle struct {
	// nonce stands for one run of the proposer, and sequence rises with each
	// bundle that it sends.
	nonce, sequence uint64
	commands        [][]byte
	change          *MemberChange
}

// A bundle is encoded as its kind, the nonce and the sequence, and then each
// command behind its length, or the change as JSON.
const (
	commandsKind byte = 1
	changeKind   byte = 2

	bundleHeaderBytes = 1 + 8 + 8
)

// entry wraps the bundle for Raft, tagged with the only term it may be appended in.
func (b bundle) entry(term uint64) *pb.Entry {
	size := bundleHeaderBytes
	for _, command := range b.commands {
		size += binary.MaxVarintLen32 + len(command)
	}
	data := append(make([]byte, 0, size), commandsKind)
	data = binary.BigEndian.AppendUint64(data, b.nonce)
	data = binary.BigEndian.AppendUint64(data, b.sequence)
	for _, command := range b.commands {
		data = append(binary.AppendUvarint(data, uint64(len(command))), command...)
	}
	if b.change == nil {
		return &pb.Entry{Term: new(term), Data: data}
	}
	change, _ := json.Marshal(b.change) // strings and numbers always encode
	data[0] = changeKind
	data = append(data, change...)
	if b.change.Op == Announce {
		return &pb.Entry{Term: new(term), Data: data}
	}
	// Raft must know of the other changes, to let only one be pending.
	data, _ = proto.Marshal(&pb.ConfChange{Context: data})
	return &pb.Entry{Term: new(term), Type: pb.EntryConfChange.Enum(), Data: data}
}

func isConfChange(entry *pb.Entry) bool { return entry.GetType() != pb.EntryNormal }

// decodeBundle reads an entry that has data. The commands share its bytes.
func decodeBundle(entry *pb.Entry) (bundle, error) {
	data := entry.GetData()
	if isConfChange(entry) {
		var wrapper pb.ConfChange
		if err := proto.Unmarshal(data, &wrapper); err != nil || entry.GetType() != pb.EntryConfChange {
			return bundle{}, errors.New("malformed change of membership")
		}
		data = wrapper.GetContext()
	}
	if len(data) < bundleHeaderBytes {
		return bundle{}, errors.New("the entry is cut off")
	}
	b := bundle{nonce: binary.BigEndian.Uint64(data[1:]), sequence: binary.BigEndian.Uint64(data[9:])}
	switch kind, rest := data[0], data[bundleHeaderBytes:]; kind {
	case commandsKind:
		for len(rest) > 0 {
			size, n := binary.Uvarint(rest)
			if n <= 0 || size > uint64(len(rest)-n) {
				return bundle{}, errors.New("a command is cut off")
			}
			b.commands = append(b.commands, rest[n:n+int(size)])
			rest = rest[n+int(size):]
		}
	case changeKind:
		b.change = new(MemberChange)
		if err := json.Unmarshal(rest, b.change); err != nil {
			return bundle{}, fmt.Errorf("decode change of membership: %w", err)
		}
	default:
		return bundle{}, fmt.Errorf("the entry is of kind %d, which only a newer partmap knows; upgrade this node", kind)
	}
	if isConfChange(entry) != (b.change != nil && b.change.Op != Announce) {
		return bundle{}, errors.New("the entry's type does not fit its content")
	}
	return b, nil
}
