package client

import "github.com/partmap/partmap/api"

// fixedSet finds a partition by its slot, with no search. It is the zero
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

func (f *fixedSet) grant(slot uint32) grant { return f.grants.at(slot / blockSize)[slot%blockSize] }

func (f *fixedSet) name(slot uint32) string {
	length := len("p0")
	for limit := uint32(10); slot >= limit; limit *= 10 {
		length++
	}
	return f.names[int(slot)*f.width:][:length]
}

// slot is the inverse of name. It is false for a name outside the set.
func (f *fixedSet) slot(name string) (slot uint32, ok bool) {
	if len(name) > f.width || len(name) < 2 || name[0] != 'p' || name[1] == '0' && len(name) > 2 {
		return 0, false
	}
	for i := 1; i < len(name); i++ {
		digit := name[i] - '0'
		if digit > 9 {
			return 0, false
		}
		slot = 10*slot + uint32(digit)
	}
	return slot, int(slot) < f.count
}

// with returns a copy that has the grants of those rows that are in the set.
func (f fixedSet) with(changes []row) fixedSet {
	blocks := map[uint32]grantBlock{}
	for _, r := range changes {
		slot, ok := f.slot(r.name)
		if !ok {
			continue
		}
		n := slot / blockSize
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
