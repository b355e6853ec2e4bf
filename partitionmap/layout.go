package partitionmap

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/partmap/partmap/api"
)

// The keys. NAME is api.AppendSortKey of a name, so keys are in natural order;
// MAP is the revision that created the map, so a recreated map shares nothing
// with the old one.
//
//	@                        the position: this node's own, and in no snapshot
//	g                        globals
//	h REVISION               a revision's header and its first changes
//	h REVISION NAME          its further changes, from that partition on
//	h REVISION 0xff NAME     what it made of a server
//	k HASH PART              a result kept for an idempotency key
//	l HASH                   a Lease, by the hash of its id
//	m NAME                   mapState
//	p MAP b SERVER 0x00 NAME nothing: the index by standby
//	p MAP c NAME             how many partitions a server owns, but for the ownerLag
//	p MAP d NAME             the revision that deleted a partition, while history has it
//	p MAP h ID NAME          nothing: the index by handoff
//	p MAP o OWNER 0x00 NAME  nothing: the index by owner, but for the ownerLag
//	p MAP r NAME             a record
//	p MAP s NAME             a registered server
//	p MAP t SERVER 0x00 NAME nothing: the index by a handoff's target
//	t ID                     a HandoffTimer
//	u NAME                   nothing: that map's failover is to be decided again
//	v ID                     a Verification
//	x NAME                   a lock that is held
const (
	positionKey = "@"
	globalsKey  = "g"
	endKey      = "\xff" // above every key, and every key's rest after a MAP

	historySpace      = 'h'
	idempotencySpace  = 'k'
	leaseSpace        = 'l'
	mapSpace          = 'm'
	partitionSpace    = 'p'
	timerSpace        = 't'
	unsettledSpace    = 'u'
	verificationSpace = 'v'
	lockSpace         = 'x'
)

// The sections of a map, after its MAP.
const (
	standbySection = 'b'
	countSection   = 'c'
	deletedSection = 'd'
	handoffSection = 'h'
	ownerSection   = 'o'
	recordSection  = 'r'
	serverSection  = 's'
	targetSection  = 't'
)

// sectionOf returns the section of a key of partitionSpace, or 0.
func sectionOf(key []byte) byte {
	if len(key) < 2 || len(key) < 3+int(key[1]) {
		return 0
	}
	return key[2+int(key[1])]
}

func namedKey(space byte, name string) []byte { return api.AppendSortKey([]byte{space}, name) }

func numberedKey(space byte, number uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{space}, number)
}

// appendOrdered appends a number in few bytes that sort as it does.
func appendOrdered(key []byte, n api.Revision) []byte {
	var full [8]byte
	binary.BigEndian.PutUint64(full[:], uint64(n))
	size := (bits.Len64(uint64(n)) + 7) / 8
	return append(append(key, byte(size)), full[8-size:]...)
}

func historyKey(key []byte, revision api.Revision) []byte {
	return binary.BigEndian.AppendUint64(append(key[:0], historySpace), uint64(revision))
}

const historyKeyBytes = 9

// revisionOf returns the revision of a history key, and 0 for any other.
func revisionOf(key []byte) api.Revision {
	if len(key) < historyKeyBytes || key[0] != historySpace {
		return 0
	}
	return api.Revision(binary.BigEndian.Uint64(key[1:]))
}

// serverChangesKey precedes a revision's changes to servers.
func serverChangesKey(revision api.Revision) []byte {
	return append(historyKey(nil, revision), endKey...)
}

func mapKey(key []byte, name string) []byte {
	return api.AppendSortKey(append(key[:0], mapSpace), name)
}

// mapID is the revision that created a map, and 0 for the default one. Its
// methods overwrite the buffer that they are given.
type mapID api.Revision

func (id mapID) prefix(key []byte) []byte {
	return appendOrdered(append(key[:0], partitionSpace), api.Revision(id))
}

func (id mapID) recordPrefix(key []byte) []byte { return append(id.prefix(key), recordSection) }

// indexPrefix precedes a server's partitions in the index by owner, standby or target.
func (id mapID) indexPrefix(key []byte, section byte, server string) []byte {
	return append(append(append(id.prefix(key), section), server...), 0)
}

func (id mapID) handoffPrefix(key []byte, handoff api.Revision) []byte {
	return appendOrdered(append(id.prefix(key), handoffSection), handoff)
}

func (id mapID) namedKey(key []byte, section byte, name string) []byte {
	return api.AppendSortKey(append(id.prefix(key), section), name)
}

func (id mapID) recordKey(key []byte, partition string) []byte {
	return api.AppendSortKey(id.recordPrefix(key), partition)
}

func (id mapID) deletedKey(key []byte, partition string) []byte {
	return id.namedKey(key, deletedSection, partition)
}

// nameOf returns the name with which a key ends.
func nameOf(key []byte) string { return string(key[bytes.LastIndexByte(key, 0)+1:]) }
