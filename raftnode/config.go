// Package raftnode makes the nodes of a cluster agree on one sequence of
// commands, and applies it. It sees commands only as bytes, and reaches the
// disk and the network only through the interfaces in ports.go.
//
// [Core] holds all the logic and has no goroutine, clock or socket, so that a
// simulator can run it. [Node] drives a Core in real time, and may be called
// from any goroutine. The package is not promised to other Go programs.
package raftnode

import (
	"log/slog"
	"time"
)

// Config is what a node is made of.
type Config struct {
	ID ID
	// ClientAddress and Zone are announced to the other members.
	ClientAddress string
	Zone          string

	// ElectionTimeout is how long a leader may fail to lead before it is replaced,
	// unless it is reported [Core.Dead]. Every other interval is a fraction of it.
	ElectionTimeout time.Duration
	// ElectionJitter is the most that is added to ElectionTimeout at random.
	// Zero means a third of it.
	ElectionJitter time.Duration
	// SnapshotEvery is the number of entries between two cuts of the log.
	SnapshotEvery uint64

	Log       Log
	Saved     Saved
	Machine   StateMachine
	Transport Transport
	Logger    *slog.Logger
}

const (
	beatsPerTimeout = 10

	// A leader that applies nothing hands over after this many election
	// timeouts, which no sound command takes, or sooner if it must refuse writes.
	stallTimeouts           = 30
	backloggedStallTimeouts = 5

	// MaxCommandBytes is the size of the largest command.
	MaxCommandBytes = 40 << 20

	maxBundleBytes      = 1 << 20   // commands packed into one entry, unless one alone is larger
	maxBatchBytes       = 1 << 20   // entries applied in one call, likewise
	maxMessageBytes     = 1 << 20   // entries sent in one append, likewise
	maxInflightMessages = 512       // appends that a follower has not yet acknowledged
	maxInflightBytes    = 16 << 20  // and their size
	maxUncommittedBytes = 128 << 20 // at the leader
	maxPendingBytes     = 256 << 20 // this node's proposals whose fate is open
	maxBacklogBytes     = 128 << 20 // committed entries that wait for the state machine

	// Small commands, such as renewals, have room that large ones cannot take.
	smallCommandBytes = 1 << 10
	smallReserveBytes = 16 << 20

	maxUnflushedBytes = 32 << 20 // cuts the log before SnapshotEvery does
	maxTailEntries    = 5000     // kept after a cut, for slow followers
	maxTailBytes      = 16 << 20
	maxPinnedBytes    = 512 << 20 // kept for one that is getting a snapshot
)

func (c Config) heartbeat() time.Duration { return c.ElectionTimeout / beatsPerTimeout }

// retryAfter is how long a request to the leader may go unanswered before it is taken for lost.
func (c Config) retryAfter() time.Duration { return c.ElectionTimeout / 5 }

// readGap is how long reads gather while an earlier check with the majority is under way.
func (c Config) readGap() time.Duration { return min(3*time.Millisecond, c.heartbeat()) }
