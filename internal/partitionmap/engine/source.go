package engine

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

// Source is where values are read by key: the database, a pending batch, or an iterator.
type Source interface {
	// Value returns a copy of the key's value.
	Value(key []byte) (value string, found bool, err error)
}

// Lookups is a [Source] that looks each key up afresh.
type Lookups struct{ pebble.Reader }

// Value implements [Source].
func (s Lookups) Value(key []byte) (string, bool, error) {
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

// Seeks is a [Source] that goes on from the last key, which is faster for many keys in order.
type Seeks struct{ *pebble.Iterator }

// Value implements [Source].
func (s Seeks) Value(key []byte) (string, bool, error) {
	if !s.SeekPrefixGE(key) {
		return "", false, s.Error()
	}
	value, err := s.ValueAndErr()
	return string(value), err == nil, err
}

// Ascending is a [Source] for very many keys in order, whose iterator nobody moves
// meanwhile. A seek also shows which keys are absent up to the next, so those cost nothing.
type Ascending struct {
	It     *pebble.Iterator
	sought bool
}

// Value implements [Source].
func (s *Ascending) Value(key []byte) (string, bool, error) {
	if !s.sought || s.It.Valid() && bytes.Compare(s.It.Key(), key) < 0 {
		s.sought = true
		s.It.SeekGE(key)
	}
	if !bytes.Equal(ValidKey(s.It), key) {
		return "", false, s.It.Error()
	}
	value, err := s.It.ValueAndErr()
	return string(value), err == nil, err
}

// ValidKey returns nil past the last key, or after an error.
func ValidKey(it *pebble.Iterator) []byte {
	if !it.Valid() {
		return nil
	}
	return it.Key()
}

// EndValue is [codec.Coder.End] for what was stored under key.
func EndValue(c *codec.Coder, key []byte) error {
	if err := c.End(); err != nil {
		return fmt.Errorf("read the stored value of %q: %w", key, err)
	}
	return nil
}

// Decode returns what code reads from the value that was stored under key.
func Decode[T any](key []byte, value string, code func(*codec.Coder, *T)) (*T, error) {
	c, decoded := codec.NewReader(value), new(T)
	code(&c, decoded)
	return decoded, EndValue(&c, key)
}

// Read is [Decode] for a key's value, or nil if there is no such key.
func Read[T any](from Source, key []byte, code func(*codec.Coder, *T)) (*T, error) {
	value, found, err := from.Value(key)
	if !found || err != nil {
		return nil, err
	}
	return Decode(key, value, code)
}

// Visit takes a key, and must read all of its value.
type Visit func(key []byte, value *codec.Coder)

// Scan visits the keys with a prefix in order.
func Scan(it *pebble.Iterator, prefix []byte, visit Visit) error {
	var c codec.Coder
	for it.SeekGE(prefix); bytes.HasPrefix(ValidKey(it), prefix); it.Next() {
		value, err := it.ValueAndErr()
		if err != nil {
			return err
		}
		c = codec.NewReader(string(value))
		visit(it.Key(), &c)
		if err := EndValue(&c, it.Key()); err != nil {
			return err
		}
	}
	return it.Error()
}

// ScanReader is [Scan] with an iterator of its own.
func ScanReader(from pebble.Reader, prefix []byte, visit Visit) error {
	// The bound spares a walk over deleted keys beyond the prefix.
	it, err := from.NewIter(&pebble.IterOptions{UpperBound: keys.PrefixEnd(prefix)})
	if err != nil {
		return err
	}
	return errors.Join(Scan(it, prefix, visit), it.Close())
}
