// Package api holds what partmap's server and its clients must agree on: the
// JSON types, the error codes, the limits, names and their order, and the key
// hashes. It keeps working, as it is, in every later release.
package api

import "time"

// Revision counts the cluster's changes. An epoch is a revision too: the one
// at which an owner was granted its partition.
type Revision uint64

// MaxRevision is the highest revision, which a JavaScript number still holds exactly.
const MaxRevision Revision = 1<<53 - 1

// DefaultMap is the map that always exists.
const DefaultMap = "default"

// Headers that partmap adds to HTTP.
const (
	RevisionHeader       = "Partmap-Revision"
	IdempotencyKeyHeader = "Idempotency-Key"
)

// Limits, past which a request is refused.
const (
	MaxNameBytes           = 128
	MaxBodyBytes           = 32 << 20
	MaxBatch               = 100_000 // changes or lookups in one request
	MaxMapPartitions       = 10_000_000
	MaxPartitions          = 1_000_000 // in a map, while the cluster is at level 1
	MaxMapBytes            = 512 << 20
	MaxStandbys            = 16
	MaxMetaBytes           = 4 << 10
	MaxReasonBytes         = 1 << 10
	MaxKeyBytes            = 4 << 10
	MaxIdempotencyKeyBytes = 256
	MaxConflicts           = 100 // listed in one Problem
)

// How long a request waits for a majority.
const (
	DefaultTimeout = 5 * time.Second
	MaxTimeout     = time.Minute
)
