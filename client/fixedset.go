package client

import (
	"strconv"
	"strings"

	"github.com/partmap/partmap/api"
)

// fixedSet finds a key's partition by its slot, with no search. It is the zero
// value for a map that has no fixed set.
type fixedSet struct {
	count  int
	hash   api.Hash
	grants array[grantBlock]
	// names has each slot's name at a multiple of width, so that one can be
	// returned without being made or read.
	names string
	width int
}

// blockSize keeps short the list of pages, which each revision copies.
const blockSize = 16

type grantBlock [blockSize]grant

func newFixedSet(count int, hash api.Hash) fixedSet {
	f := fixedSet{count: count, hash: hash, width: len(api.SlotName(count))}
	names := make([]byte, count*f.width)
	for slot := range count {
		copy(names[slot*f.width:], api.SlotName(slot))
	}
	f.names, f.grants = string(names), newArray[grantBlock](uint32(count/blockSize+1))
	return f
}

func (f *fixedSet) locate(key string) (partition string, g grant) {
	slot := uint32(f.hash.Slot(key, f.count))
	return f.name(int(slot)), f.grants.at(slot / blockSize)[slot%blockSize]
}

func (f *fixedSet) name(slot int) string {
	length := len("p0")
	for limit := 10; slot >= limit; limit *= 10 {
		length++
	}
	return f.names[slot*f.width:][:length]
}

// with returns a copy that has the grants of those rows that are in the set.
func (f fixedSet) with(changes []row) fixedSet {
	if f.count == 0 {
		return f
	}
	blocks := map[uint32]grantBlock{}
	for _, r := range changes {
		slot, err := strconv.Atoi(strings.TrimPrefix(r.name, "p"))
		if err != nil || slot < 0 || slot >= f.count || f.name(slot) != r.name {
			continue
		}
		n := uint32(slot / blockSize)
		block, touched := blocks[n]
		if !touched {
			block = *f.grants.at(n)
		}
		block[slot%blockSize] = r.grant()
		blocks[n] = block
	}
	f.grants = f.grants.with(blocks)
	return f
}
