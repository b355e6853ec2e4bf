package api

import "cmp"

// Failover says what becomes of the partitions of a server whose lease has ended.
type Failover string

// The kinds of failover.
const (
	FailoverOff    Failover = "off"     // nothing moves
	FailoverInSync Failover = "in_sync" // a live in-sync standby takes over, if there is one
	FailoverAny    Failover = "any"     // or else the least loaded live, active server does
)

// MapSettings is the body that creates or changes a map. Fields left out are kept.
type MapSettings struct {
	// Partitions creates p0 to p<N-1>, unowned, and fixes that set. With XXHashRanges it is how many ranges to start with.
	Partitions Optional[int] `json:"partitions,omitzero"`
	// Hash turns keys into partitions. Left out, it is XXHash.
	Hash Hash `json:"hash,omitzero"`
	// Standbys is how many standbys a plan gives each partition.
	Standbys Optional[int] `json:"standbys,omitzero"`
	// Failover is FailoverOff in a new map.
	Failover Failover `json:"failover,omitzero"`
	// RegisteredOnly refuses a new owner or standby that is no registered server.
	RegisteredOnly Optional[bool] `json:"registered_only,omitzero"`
	// HandoffOnly refuses a write that would take a partition from an owner whose lease is alive. It needs level 2.
	HandoffOnly Optional[bool] `json:"handoff_only,omitzero"`
	PolicySettings
}

// Check returns a problem if a setting is out of range.
func (s MapSettings) Check() error {
	switch n := s.Partitions.Value; {
	case s.Partitions.Set && n < 1:
		return Errorf(InvalidRequest, "partitions is %d; give 1 to %d, or leave it out", n, MaxMapPartitions)
	case n > MaxMapPartitions:
		return Errorf(TooLarge, "partitions is %d, and the limit is %d in a map; use several maps", n, MaxMapPartitions)
	case s.Standbys.Value < 0 || s.Standbys.Value > MaxStandbys:
		return Errorf(InvalidRequest, "standbys is %d; give 0 to %d", s.Standbys.Value, MaxStandbys)
	case s.Failover != "" && s.Failover != FailoverOff && s.Failover != FailoverInSync && s.Failover != FailoverAny:
		return Errorf(InvalidRequest, "%+.40q is not a kind of failover; give off, in_sync or any", s.Failover)
	case s.Hash == "":
		return s.check()
	default:
		return cmp.Or(s.Hash.Check(n), s.check())
	}
}

// Map describes one map.
type Map struct {
	Name string `json:"map"`
	// Partitions is the size of a fixed set, and 0 in a map of another [Kind].
	Partitions     int      `json:"partitions,omitzero"`
	Hash           Hash     `json:"hash"`
	Standbys       int      `json:"standbys,omitzero"`
	Failover       Failover `json:"failover,omitzero"`
	RegisteredOnly bool     `json:"registered_only,omitzero"`
	HandoffOnly    bool     `json:"handoff_only,omitzero"`
	Policy
	// FailoverPaused is true while too many servers are down for anything to move by itself.
	FailoverPaused bool `json:"failover_paused,omitzero"`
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
