package raftnode

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"
)

// position is how far a state machine has applied the log. It is stored with
// the state, and travels with a snapshot.
type position struct {
	EntryID
	// installed says that the state came from a snapshot, so that the log may
	// not have been cut to match it yet.
	installed  bool
	membership Membership
	// encodedMembership saves encoding the membership for every write.
	encodedMembership []byte
}

const positionHeaderBytes = 8 + 8 + 1

func (p *position) setMembership(m Membership) {
	p.membership = m
	p.encodedMembership, _ = json.Marshal(m) // strings and numbers always encode
}

func (p position) encode() []byte {
	b := make([]byte, positionHeaderBytes, positionHeaderBytes+len(p.encodedMembership))
	binary.BigEndian.PutUint64(b, p.Index)
	binary.BigEndian.PutUint64(b[8:], p.Term)
	if p.installed {
		b[16] = 1
	}
	return append(b, p.encodedMembership...)
}

func decodePosition(b []byte) (position, error) {
	if len(b) < positionHeaderBytes {
		return position{}, errors.New("the applied position is missing or cut off")
	}
	p := position{
		EntryID:           EntryID{Index: binary.BigEndian.Uint64(b), Term: binary.BigEndian.Uint64(b[8:])},
		installed:         b[16] == 1,
		encodedMembership: b[positionHeaderBytes:],
	}
	if err := json.Unmarshal(p.encodedMembership, &p.membership); err != nil {
		return position{}, fmt.Errorf("decode membership: %w", err)
	}
	return p, p.membership.check()
}

// snapshot describes the state at p to Raft. The state itself travels apart.
func (p position) snapshot() *pb.Snapshot {
	return &pb.Snapshot{
		Data:     p.encode(),
		Metadata: &pb.SnapshotMetadata{Index: new(p.Index), Term: new(p.Term), ConfState: p.membership.confState()},
	}
}
