package api

// MapSettings is the body that creates or changes a map. Fields left out are kept.
type MapSettings struct {
	// Partitions creates p0 to p<N-1>, unowned, and fixes that set.
	Partitions Optional[int] `json:"partitions,omitzero"`
	// Hash turns keys into partitions. Left out, it is XXHash.
	Hash Hash `json:"hash,omitzero"`
}

// Check returns a problem if a setting is out of range.
func (s MapSettings) Check() error {
	switch n := s.Partitions.Value; {
	case s.Partitions.Set && n < 1:
		return Errorf(InvalidRequest, "partitions is %d; give 1 to %d, or leave it out", n, MaxPartitions)
	case n > MaxPartitions:
		return Errorf(TooLarge, "partitions is %d, and the limit is %d in a map; use several maps", n, MaxPartitions)
	case s.Hash == "":
		return nil
	default:
		return s.Hash.Check(n)
	}
}

// Map describes one map.
type Map struct {
	Name string `json:"map"`
	// Partitions is the size of a fixed set, and 0 if any name may be written.
	Partitions int  `json:"partitions,omitzero"`
	Hash       Hash `json:"hash"`
	// Count is how many partitions the map holds.
	Count int `json:"count"`
	// Revision is that of the last change to the map or anything in it.
	Revision Revision `json:"revision"`
}

// MapList is the answer to listing maps, in natural order.
type MapList struct {
	Revision Revision `json:"revision"`
	Maps     []Map    `json:"maps"`
}
