package partitionmap

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"github.com/cockroachdb/pebble/v2"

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
//	k HASH PART              a result kept for an idempotency key
//	m NAME                   mapState
//	p MAP d NAME             the revision that deleted a partition, while history has it
//	p MAP o OWNER 0x00 NAME  nothing: the index by owner
//	p MAP r NAME             a record
const (
	positionKey = "@"
	globalsKey  = "g"
	endKey      = "\xff" // above every key, and every key's rest after a MAP

	historySpace     = 'h'
	idempotencySpace = 'k'
	mapSpace         = 'm'
	partitionSpace   = 'p'
)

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

func mapKey(key []byte, name string) []byte {
	return api.AppendSortKey(append(key[:0], mapSpace), name)
}

// mapID is the revision that created a map, and 0 for the default one. Its
// methods overwrite the buffer that they are given.
type mapID api.Revision

func (id mapID) prefix(key []byte) []byte {
	return appendOrdered(append(key[:0], partitionSpace), api.Revision(id))
}

func (id mapID) recordPrefix(key []byte) []byte { return append(id.prefix(key), 'r') }

func (id mapID) ownerPrefix(key []byte, owner string) []byte {
	return append(append(append(id.prefix(key), 'o'), owner...), 0)
}

func (id mapID) recordKey(key []byte, partition string) []byte {
	return api.AppendSortKey(id.recordPrefix(key), partition)
}

func (id mapID) ownerKey(key []byte, owner, partition string) []byte {
	return api.AppendSortKey(id.ownerPrefix(key, owner), partition)
}

func (id mapID) deletedKey(key []byte, partition string) []byte {
	return api.AppendSortKey(append(id.prefix(key), 'd'), partition)
}

// nameOf returns the name with which a key ends.
func nameOf(key []byte) string { return string(key[bytes.LastIndexByte(key, 0)+1:]) }

// source is where values are read by key: the database, a pending batch, or a view.
type source interface {
	// value returns a copy of the key's value.
	value(key []byte) (value string, found bool, err error)
}

type pebbleSource struct{ pebble.Reader }

func (s pebbleSource) value(key []byte) (string, bool, error) {
	data, closer, err := s.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return "", false, nil
	}
	if err != nil {
		return "", false, err
	}
	value := string(data)
	return value, true, closer.Close()
}

// endValue is [decoder.end] for what was stored under key.
func (d *decoder) endValue(key []byte) error {
	if err := d.end(); err != nil {
		return fmt.Errorf("read the stored value of %q: %w", key, err)
	}
	return nil
}

// readRecord returns nil if there is no such record.
func readRecord(from source, key []byte, partition string) (*api.Record, error) {
	value, found, err := from.value(key)
	if !found {
		return nil, err
	}
	d := decoder{rest: value}
	record := d.record(partition)
	return record, errors.Join(err, d.endValue(key))
}

// readDeletion returns the revision under a deletedKey, or 0.
func readDeletion(from source, key []byte) (api.Revision, error) {
	value, found, err := from.value(key)
	if !found {
		return 0, err
	}
	d := decoder{rest: value}
	revision := d.revision()
	return revision, errors.Join(err, d.endValue(key))
}
