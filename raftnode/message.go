package raftnode

import (
	"errors"

	pb "go.etcd.io/raft/v3/raftpb"
)

// maxCounter is above any real term or index, and far from overflowing.
const maxCounter = 1 << 62

// message begins one of our own making, in the present term.
func (c *Core) message(kind pb.MessageType, from, to ID) *pb.Message {
	return &pb.Message{Type: kind.Enum(), From: new(uint64(from)), To: new(uint64(to)), Term: new(c.term)}
}

// checkMessage refuses what no sound peer sends. Raft panics on much of it.
func (c *Core) checkMessage(m *pb.Message) error {
	from, kind := ID(m.GetFrom()), m.GetType()
	isRequest := kind == pb.MsgProp || kind == pb.MsgReadIndex
	switch {
	case ID(m.GetTo()) != c.ID || from == c.ID || from > maxCounter || c.position.membership.Removed(from):
		return errors.New("it is not from a member to this node")
	case max(m.GetTerm(), m.GetIndex(), m.GetCommit()) > maxCounter:
		return errors.New("a counter is out of range")
	case isRequest != (m.GetTerm() == 0):
		return errors.New("its term does not fit its type")
	}
	sound := true
	switch kind {
	case pb.MsgProp, pb.MsgReadIndex, pb.MsgReadIndexResp:
		sound = len(m.GetEntries()) == 1
	case pb.MsgApp:
		sound = entriesFollow(m)
	case pb.MsgAppResp:
		sound = m.GetReject() || m.GetTerm() != c.term || m.GetIndex() <= c.storage.lastIndex()
	case pb.MsgHeartbeat, pb.MsgHeartbeatResp:
		sound = len(m.GetContext()) == 0 || len(m.GetContext()) == 8
	case pb.MsgSnap:
		sound = c.incoming != nil && m.GetSnapshot().GetMetadata().GetIndex() == c.incoming.position.Index
	case pb.MsgPreVote, pb.MsgPreVoteResp, pb.MsgVote, pb.MsgVoteResp, pb.MsgTimeoutNow, pb.MsgTransferLeader, msgFarewell:
	default:
		return errors.New("peers never send its type")
	}
	if !sound {
		return errors.New("its content does not fit its type")
	}
	return nil
}

// entriesFollow reports whether an append's entries continue its log position.
func entriesFollow(m *pb.Message) bool {
	index, term := m.GetIndex(), m.GetLogTerm()
	for _, entry := range m.GetEntries() {
		if entry.GetIndex() != index+1 || entry.GetTerm() < max(term, 1) {
			return false
		}
		index, term = entry.GetIndex(), entry.GetTerm()
	}
	return term <= m.GetTerm()
}

func isFromLeader(m *pb.Message) bool {
	kind := m.GetType()
	return kind == pb.MsgApp || kind == pb.MsgHeartbeat || kind == pb.MsgSnap
}

// vouchesForLog reports whether a message is a promise about what is on our disk.
func vouchesForLog(m *pb.Message) bool {
	kind := m.GetType()
	return kind == pb.MsgAppResp || kind == pb.MsgVoteResp || kind == pb.MsgPreVoteResp
}
