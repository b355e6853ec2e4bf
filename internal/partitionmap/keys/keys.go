// Package keys is the layout of the replicated state: which key holds what. It
// is part of the stored format, and knows nothing of the values. A function that
// takes a key overwrites it, so that callers can reuse one buffer.
//
// NAME is api.AppendSortKey of a name, so keys are in natural order;
// MAP is the revision that created the map, so a recreated map shares nothing
// with the old one.
//
//	@                        the position: this node's own, and in no snapshot
//	g                        globals
//	h REVISION               a revision's header and its first changes
//	h REVISION NAME          its further changes, from that partition on
//	h REVISION 0xff NAME     what it made of a server
//	j NAME                   the job that writes that map's open revision
//	k HASH PART              a result kept for an idempotency key
//	l HASH                   a Lease, by the hash of its id
//	m NAME                   a map's settings and size
//	n NAME                   nothing: that map's autopilot is on
//	p MAP a SERVER 0x00 GROUP 0x00 NAME  nothing: the index by owner and group
//	p MAP b SERVER 0x00 NAME nothing: the index by standby
//	p MAP c NAME             how many partitions a server owns (*)
//	p MAP d NAME             the revision that deleted a partition, while history has it
//	p MAP e NAME             what one revision has charged to the autopilot's budget
//	p MAP f SERVER 0x00 GROUP  what partitions claim of a server: a group's place, or with no GROUP room
//	p MAP g SERVER 0x00 GROUP  nothing: that server owns several of the group
//	p MAP h ID NAME          nothing: the index by handoff
//	p MAP i SERVER 0x00 GROUP  the same claims, of handoffs to it
//	p MAP k START            the name of the range that starts there
//	p MAP l NAME             the servers that a partition had to leave
//	p MAP o OWNER 0x00 NAME  nothing: the index by owner (*)
//	p MAP q KIND NAME        what inspection has found: see [MapID.Inspected]
//	p MAP r NAME             a record
//	p MAP s NAME             a registered server
//	p MAP t SERVER 0x00 NAME nothing: the index by a handoff's target
//	p MAP v NAME 0x00 REVISION  nothing: a milestone, which is one of a partition's changes in history
//	p MAP w NAME 0x00 REVISION  what that revision replaced of a server, or with no NAME of the settings
//	p MAP z 0x01 NUMBER      a piece of a large write that is yet to be published
//	p MAP z 0xff NUMBER      a part of that write's answer
//	r MAP NAME               a router that is listed
//	t ID                     a HandoffTimer
//	u NAME                   that map's failover is to be decided again; how far that has got
//	v ID                     a Verification
//	w NAME                   the queue of those who wait for a lock
//	x NAME                   a lock that is held
//
// (*) These are written in bulk, and so lack the newest revisions of history.
package keys

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/partmap/partmap/api"
)

// The keys that stand alone, and the first byte of each other kind.
const (
	Position = "@"
	Globals  = "g"
	End      = "\xff" // above every key, and every key's rest after a MAP

	HistorySpace      = 'h'
	JobSpace          = 'j'
	IdempotencySpace  = 'k'
	LeaseSpace        = 'l'
	MapSpace          = 'm'
	PilotSpace        = 'n'
	PartitionSpace    = 'p'
	RouterSpace       = 'r'
	TimerSpace        = 't'
	UnsettledSpace    = 'u'
	VerificationSpace = 'v'
	QueueSpace        = 'w'
	LockSpace         = 'x'
)

// The sections of a map, after its MAP.
const (
	GroupSection     = 'a'
	StandbySection   = 'b'
	CountSection     = 'c'
	DeletedSection   = 'd'
	ChargeSection    = 'e'
	ClaimSection     = 'f'
	CrowdedSection   = 'g'
	HandoffSection   = 'h'
	IncomingSection  = 'i'
	RangeSection     = 'k'
	HomeSection      = 'l'
	OwnerSection     = 'o'
	InspectedSection = 'q'
	RecordSection    = 'r'
	ServerSection    = 's'
	TargetSection    = 't'
	MilestoneSection = 'v'
	ReplacedSection  = 'w'
	StagedSection    = 'z'
)

// SectionOf returns the section of a key of PartitionSpace, or 0.
func SectionOf(key []byte) byte {
	if len(key) < 2 || len(key) < 3+int(key[1]) {
		return 0
	}
	return key[2+int(key[1])]
}

// Named is the key of a name in one of the spaces.
func Named(space byte, name string) []byte { return api.AppendSortKey([]byte{space}, name) }

// Numbered is the key of a number in one of the spaces.
func Numbered(space byte, number uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{space}, number)
}

// appendOrdered appends a number in few bytes that sort as it does.
func appendOrdered(key []byte, n api.Revision) []byte {
	var full [8]byte
	binary.BigEndian.PutUint64(full[:], uint64(n))
	size := (bits.Len64(uint64(n)) + 7) / 8
	return append(append(key, byte(size)), full[8-size:]...)
}

// History is the first key of a revision.
func History(key []byte, revision api.Revision) []byte {
	return binary.BigEndian.AppendUint64(append(key[:0], HistorySpace), uint64(revision))
}

// HistoryBytes is the length of a [History] key.
const HistoryBytes = 9

// RevisionOf returns the revision of a history key, and 0 for any other.
func RevisionOf(key []byte) api.Revision {
	if len(key) < HistoryBytes || key[0] != HistorySpace {
		return 0
	}
	return api.Revision(binary.BigEndian.Uint64(key[1:]))
}

// ServerChanges precedes a revision's changes to servers.
func ServerChanges(revision api.Revision) []byte {
	return append(History(nil, revision), End...)
}

// Map is the key of a map's settings.
func Map(key []byte, name string) []byte {
	return api.AppendSortKey(append(key[:0], MapSpace), name)
}

// MapID is the revision that created a map, and 0 for the default one.
type MapID api.Revision

// Prefix precedes all keys of the map.
func (id MapID) Prefix(key []byte) []byte {
	return appendOrdered(append(key[:0], PartitionSpace), api.Revision(id))
}

// RecordPrefix precedes the map's records.
func (id MapID) RecordPrefix(key []byte) []byte { return append(id.Prefix(key), RecordSection) }

// IndexPrefix precedes a server's partitions in the index by owner, standby or target.
func (id MapID) IndexPrefix(key []byte, section byte, server string) []byte {
	return append(append(append(id.Prefix(key), section), server...), 0)
}

// HandoffPrefix precedes the partitions of one handoff.
func (id MapID) HandoffPrefix(key []byte, handoff api.Revision) []byte {
	return appendOrdered(append(id.Prefix(key), HandoffSection), handoff)
}

// HandoffOf returns the handoff of a key in the index by handoff.
func HandoffOf(key []byte) (id api.Revision) {
	number := key[3+int(key[1]):]
	for _, b := range number[1 : 1+number[0]] {
		id = id<<8 | api.Revision(b)
	}
	return id
}

// GroupPrefix precedes the partitions of one group that a server owns.
func (id MapID) GroupPrefix(key []byte, server, group string) []byte {
	return append(append(id.IndexPrefix(key, GroupSection, server), group...), 0)
}

// The kinds of what inspection finds.
const (
	StandbyCounts = 'c' // by server: how many partitions it stands by for
	Misplaced     = 'm' // by partition, with no value: a copy is in the wrong pool or zone
	Short         = 's' // by partition, with no value: it lists too few standbys
)

// Inspected precedes the names of one of those kinds.
func (id MapID) Inspected(key []byte, kind byte) []byte {
	return append(id.Prefix(key), InspectedSection, kind)
}

// Named is the key of a name in a section.
func (id MapID) Named(key []byte, section byte, name string) []byte {
	return api.AppendSortKey(append(id.Prefix(key), section), name)
}

// Record is the key of a partition's record.
func (id MapID) Record(key []byte, partition string) []byte {
	return api.AppendSortKey(id.RecordPrefix(key), partition)
}

// Range is the key of a position in the index of ranges.
func (id MapID) Range(key []byte, position string) []byte {
	return append(append(id.Prefix(key), RangeSection), position...)
}

// Dated is the key of a name at a revision in a section, in which a name's revisions are in order.
func (id MapID) Dated(key []byte, section byte, name string, revision api.Revision) []byte {
	return binary.BigEndian.AppendUint64(id.IndexPrefix(key, section, name), uint64(revision))
}

// SplitDated returns all of a [MapID.Dated] key before its revision, and that.
func SplitDated(key []byte) ([]byte, api.Revision) {
	at := len(key) - 8
	return key[:at], api.Revision(binary.BigEndian.Uint64(key[at:]))
}

// Routers precedes the map's routers.
func (id MapID) Routers() []byte { return appendOrdered([]byte{RouterSpace}, api.Revision(id)) }

// Router is the key of one of them.
func (id MapID) Router(name string) []byte { return api.AppendSortKey(id.Routers(), name) }

// StagedPieces precedes the pieces of a large write.
func (id MapID) StagedPieces() []byte { return append(id.Prefix(nil), StagedSection, 1) }

// StagedAnswer precedes the parts of a large write's answer.
func (id MapID) StagedAnswer() []byte {
	return append(append(id.Prefix(nil), StagedSection), End...)
}

// Deleted is the key of the revision that deleted a partition.
func (id MapID) Deleted(key []byte, partition string) []byte {
	return id.Named(key, DeletedSection, partition)
}

// NameOf returns the name with which a key ends.
func NameOf(key []byte) string { return string(key[bytes.LastIndexByte(key, 0)+1:]) }

// PrefixEnd returns the first key after all that have the prefix.
func PrefixEnd(prefix []byte) []byte {
	end := bytes.Clone(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}
