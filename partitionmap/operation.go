package partitionmap

import (
	"time"

	"github.com/partmap/partmap/api"
)

// Command is one entry of the Raft log.
type Command struct {
	// Time is shown in history, to the microsecond, and never compared.
	Time  time.Time
	Actor string
	// IdempotencyKey, unless empty, makes a repeat by the same actor return the first result.
	IdempotencyKey string
	Operation      Operation
}

// Operation is what a command does: one of the types below, or of
// those for servers, leases, locks, handoffs and verification.
type Operation interface {
	encode(*encoder)
	// apply returns an *api.Problem, having changed nothing, to refuse the
	// command. Any other error stops the node.
	apply(*applier) (Result, error)
}

// Write is a lone PUT or DELETE of a partition. It gives [Result.Change].
type Write struct {
	Map    string
	Change api.Change
	Reason string
}

// WriteBatch is many changes to one map. It gives [Result.Batch].
type WriteBatch struct {
	Map   string
	Batch api.Batch
}

// PutMap creates a map or changes its settings. It gives [Result.Map] and [Result.Created].
type PutMap struct {
	Map      string
	Settings api.MapSettings
}

// DeleteMap deletes a map, which without Force must be empty.
type DeleteMap struct {
	Map   string
	Force bool
}

// TickInterval is the least time between applying one [Tick] and proposing the next.
const TickInterval = 10 * time.Second

// Tick ages idempotency keys. It does nothing unless After is the latest tick,
// so that ticks of two leaders cannot count the same time twice.
type Tick struct {
	After uint64
	// QuotaBytes bounds the results kept from now on; 0 means 1 GiB.
	QuotaBytes uint64
}

// Sweep deletes some of the idempotency keys that have expired.
type Sweep struct{}

// Trim deletes some of the oldest revisions from history, leaving at least Keep changes.
type Trim struct{ Keep uint64 }

// DefaultHistory is the usual [Trim.Keep].
const DefaultHistory = 1_000_000
