// Package snapshot is the stream that carries a whole state, as keys in
// ascending order with their values. It takes constant memory, marks its own
// end, and hands out nothing that it has not checked. The same pairs always
// give the same bytes.
//
// A stream is a header, blocks, and an empty block:
//
//	header  "partmap\x00", version (1 byte)
//	block   length (4 bytes), pairs, CRC-32C (4 bytes)
//	pair    key length (uvarint), key, value length (uvarint), value
//
// Each CRC covers all of the stream before it but the earlier CRCs, so a lost
// or repeated block is noticed too. Fixed-size numbers are big-endian.
//
// A backup is a stream in a file of its own, with a header and a checksum.
//
// The package does not know what keys mean. A Writer belongs to one
// goroutine. It is not promised to other Go programs.
package snapshot

import (
	"errors"
	"hash/crc32"
)

// The largest key and value that a stream holds.
const (
	MaxKeyBytes   = 4 << 10
	MaxValueBytes = 1 << 20
)

const (
	magic   = "partmap\x00"
	version = 1

	// A block ends with the pair that takes it to blockBytes.
	blockBytes    = 64 << 10
	maxBlockBytes = blockBytes + MaxKeyBytes + MaxValueBytes + 16
	lengthBytes   = 4
	crcBytes      = 4
)

// Why a stream or a backup cannot be read.
var (
	ErrForeign = errors.New("this is not a partmap snapshot")
	ErrVersion = errors.New("the snapshot has an unknown format")
	ErrCutOff  = errors.New("the snapshot is cut off")
	ErrDamaged = errors.New("the snapshot is damaged")
)

func extendCRC(crc uint32, data []byte) uint32 {
	return crc32.Update(crc, crc32.MakeTable(crc32.Castagnoli), data)
}
