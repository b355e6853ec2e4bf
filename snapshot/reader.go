package snapshot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Read calls visit for each pair of one stream, and reads no byte past its end.
// The slices are valid during the call only. The pairs are the whole state only
// if Read returns nil; an error from visit is returned as it is.
func Read(in io.Reader, visit func(key, value []byte) error) error {
	r := reader{in: in}
	return r.stream(visit)
}

func (r *reader) stream(visit func(key, value []byte) error) error {
	if err := r.header(magic, version); err != nil {
		return err
	}
	var lastKey []byte
	for {
		pairs, err := r.block()
		if err != nil || len(pairs) == 0 {
			return err
		}
		for len(pairs) > 0 {
			key, rest, keyOK := cutField(pairs, MaxKeyBytes)
			value, rest, valueOK := cutField(rest, MaxValueBytes)
			if !keyOK || !valueOK || bytes.Compare(key, lastKey) <= 0 {
				return r.damaged("a pair is malformed or out of order")
			}
			lastKey, pairs = append(lastKey[:0], key...), rest
			if err := visit(key, value); err != nil {
				return err
			}
		}
	}
}

func cutField(data []byte, maxBytes int) (field, rest []byte, ok bool) {
	length, n := binary.Uvarint(data)
	if n <= 0 || length > uint64(min(maxBytes, len(data)-n)) {
		return nil, nil, false
	}
	end := n + int(length)
	return data[n:end:end], data[end:], true
}

type reader struct {
	in     io.Reader
	buffer []byte
	crc    uint32
	offset int64
}

func (r *reader) header(magic string, version byte) error {
	header, err := r.read(len(magic) + 1)
	switch start := min(len(header), len(magic)); {
	case string(header[:start]) != magic[:start]:
		return ErrForeign
	case err != nil:
		return err
	case header[len(magic)] != version:
		return fmt.Errorf("%w: it is version %d, and this partmap reads version %d; upgrade partmap",
			ErrVersion, header[len(magic)], version)
	}
	r.crc = extendCRC(0, header)
	return nil
}

func (r *reader) block() (pairs []byte, err error) {
	prefix, err := r.read(lengthBytes)
	if err != nil {
		return nil, err
	}
	r.crc = extendCRC(r.crc, prefix)
	length := binary.BigEndian.Uint32(prefix)
	if length > maxBlockBytes {
		return nil, r.damaged("a block has an impossible length")
	}
	return r.checked(int(length))
}

// checked returns the next length bytes, if the CRC after them matches.
func (r *reader) checked(length int) ([]byte, error) {
	block, err := r.read(length + crcBytes)
	if err != nil {
		return nil, err
	}
	r.crc = extendCRC(r.crc, block[:length])
	if r.crc != binary.BigEndian.Uint32(block[length:]) {
		return nil, r.damaged("a checksum does not match")
	}
	return block[:length], nil
}

// read returns the next size bytes or, with an error, as many as there were.
func (r *reader) read(size int) ([]byte, error) {
	r.buffer = slices.Grow(r.buffer[:0], size)[:size]
	n, err := io.ReadFull(r.in, r.buffer)
	r.offset += int64(n)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		err = fmt.Errorf("%w after %d bytes", ErrCutOff, r.offset)
	case err != nil:
		err = fmt.Errorf("read snapshot: %w", err)
	}
	return r.buffer[:n], err
}

func (r *reader) damaged(fault string) error {
	return fmt.Errorf("%w: %s before byte %d", ErrDamaged, fault, r.offset)
}
