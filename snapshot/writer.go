package snapshot

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
)

// Writer writes one stream. After an error it must not be used.
type Writer struct {
	out     io.Writer
	block   []byte // room for the length, then the pairs so far
	lastKey []byte
	crc     uint32
	written int64
}

// NewWriter returns a writer whose stream is whole only after [Writer.Finish].
func NewWriter(out io.Writer) *Writer {
	return &Writer{out: out, block: make([]byte, lengthBytes)}
}

// Add appends a pair. Keys must ascend, and not be empty.
func (w *Writer) Add(key, value []byte) error {
	if len(key) > MaxKeyBytes || len(value) > MaxValueBytes {
		return fmt.Errorf("write snapshot: a key of %d bytes with a value of %d is past the limits of %d and %d",
			len(key), len(value), MaxKeyBytes, MaxValueBytes)
	}
	if bytes.Compare(key, w.lastKey) <= 0 {
		return fmt.Errorf("write snapshot: key %q does not follow %q", key, w.lastKey)
	}
	w.lastKey = append(w.lastKey[:0], key...)
	w.block = append(binary.AppendUvarint(w.block, uint64(len(key))), key...)
	w.block = append(binary.AppendUvarint(w.block, uint64(len(value))), value...)
	if len(w.block) < blockBytes {
		return nil
	}
	return w.endBlock()
}

// Finish ends the stream.
func (w *Writer) Finish() error {
	if len(w.block) > lengthBytes {
		if err := w.endBlock(); err != nil {
			return err
		}
	}
	return w.endBlock()
}

// Written returns the number of bytes written so far.
func (w *Writer) Written() int64 { return w.written }

func (w *Writer) endBlock() error {
	if w.written == 0 {
		header := append([]byte(magic), version)
		w.crc = extendCRC(0, header)
		if err := w.write(header); err != nil {
			return err
		}
	}
	binary.BigEndian.PutUint32(w.block, uint32(len(w.block)-lengthBytes))
	w.crc = extendCRC(w.crc, w.block)
	block := binary.BigEndian.AppendUint32(w.block, w.crc)
	w.block = block[:lengthBytes]
	return w.write(block)
}

func (w *Writer) write(data []byte) error {
	n, err := w.out.Write(data)
	w.written += int64(n)
	if err != nil {
		return fmt.Errorf("write snapshot: %w", err)
	}
	return nil
}
