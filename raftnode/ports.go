package raftnode

import (
	"io"

	pb "go.etcd.io/raft/v3/raftpb"
)

// Log is the Raft log on disk. It is called from one goroutine, and any error
// stops the node.
type Log interface {
	// Save appends entries, each replacing any at or above its index, and then
	// state, unless that is nil. All is synced on return, except a state that
	// differs from the last only in its commit.
	Save(state *pb.HardState, entries []*pb.Entry) error
	// Sync makes all that was saved durable, the commit too.
	Sync() error
	// Cut makes base the start of the log, durably. Entries above it are kept
	// only if the log holds base itself, with the same term.
	Cut(base EntryID) error
}

// EntryID identifies a log entry, and so all entries before it.
type EntryID struct{ Index, Term uint64 }

// Saved is what a Log held when it was opened.
type Saved struct {
	Base    EntryID       // the last Cut, or zero
	State   *pb.HardState // the last one saved, or nil
	Entries []*pb.Entry   // from Base.Index+1, without gaps
}

// StateMachine is what the log is applied to. With its state it keeps a
// position, which is opaque to it, and a crash never parts the two. An error
// from Apply, Flush or Install stops the node.
//
// Apply, Snapshot and Install never overlap; Flush and Stage may run at any time.
type StateMachine interface {
	// Position returns the last position given to it, or nil if it is new.
	Position() ([]byte, error)
	// Apply runs the commands in order and returns a result for each. There
	// may be none. It need not be durable.
	Apply(commands [][]byte, position []byte) (results [][]byte, err error)
	// Flush makes all that was applied before the call durable.
	Flush() error
	// Snapshot captures the present state, without its position, at little cost.
	Snapshot() (Snapshot, error)
	// Stage reads and checks what another node's Snapshot wrote, and prepares
	// to install it at the given position. It changes no state.
	Stage(snapshot io.Reader, position []byte) (Staged, error)
}

// Snapshot is a state machine's state at one moment.
type Snapshot interface {
	io.WriterTo
	io.Closer
}

// Staged is a received snapshot. Close discards whatever is left of it.
type Staged interface {
	// Install replaces the state and position: durably, and all or nothing in a crash.
	Install() error
	io.Closer
}

// Transport carries messages to other members, and reports to an [Inbox]. No
// method blocks or calls the Inbox itself, and any goroutine may call them.
type Transport interface {
	// Send delivers m at most once.
	Send(m *pb.Message)
	// SendSnapshot delivers m with the snapshot, closes the snapshot, and
	// always leads to one call of SnapshotSent.
	SendSnapshot(m *pb.Message, snapshot Snapshot)
	// SetMembership says who the members are, at the start and on each change.
	SetMembership(Membership)
}

// Inbox is the side of a [Node] that a Transport reports to. Its methods may
// block while the node is busy, and return at once when it has stopped.
type Inbox interface {
	// Receive hands over a message whose sender the transport has verified.
	Receive(m *pb.Message)
	// Arriving reports that more of a large message has come from a peer, whose
	// heartbeats wait behind it.
	Arriving(ID)
	// ReceiveSnapshot reads the snapshot that came with m, to its end.
	ReceiveSnapshot(m *pb.Message, snapshot io.Reader) error
	// SnapshotSent reports the outcome of SendSnapshot.
	SnapshotSent(to ID, delivered bool)
	// Unreachable reports that messages to a peer were dropped.
	Unreachable(ID)
	// Dead reports that a peer's stream broke and its port then refused a
	// connection, which follows that stream's last Receive. Or it reports that
	// the peer has fallen silent, pings and all. Either may be a false alarm.
	Dead(ID)
	// Applied returns the index that this node has applied, for its peers' status.
	Applied() uint64
}
