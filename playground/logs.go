package playground

import (
	"regexp"
	"slices"
	"sync"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/partmap/partmap/raftnode"
)

// maxLoggedWrites is how many of each log's newest writes are kept, to be shown.
const maxLoggedWrites = 16

// The page's writes are known by their reason, which a log entry holds as it is.
// That tells them from the cluster's own housekeeping, which would only distract.
func reasonFor(owner string) string { return "playground write (" + owner + ")" }

var reasonInEntry = regexp.MustCompile(`playground write \(([!-(*-~]{1,128})\)`)

type loggedWrite struct {
	Index uint64 `json:"index"`
	Term  uint64 `json:"term"`
	Owner string `json:"owner"`
}

// logs holds the page's writes as each node has logged them. No API shows that,
// and a write that never commits is nowhere else.
type logs struct {
	mu     sync.Mutex
	byNode map[string][]loggedWrite
}

// Log returns the node's log, watched.
func (p *Playground) Log(node string, log raftnode.Log, saved raftnode.Saved) raftnode.Log {
	p.logs.update(node, func(loggedWrite) bool { return true }, saved.Entries)
	return watchedLog{log, node, &p.logs}
}

func (l *logs) update(node string, gone func(loggedWrite) bool, added []*pb.Entry) {
	var found []loggedWrite
	for _, entry := range added {
		for _, match := range reasonInEntry.FindAllSubmatch(entry.GetData(), maxLoggedWrites) {
			found = append(found, loggedWrite{entry.GetIndex(), entry.GetTerm(), string(match[1])})
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	writes := append(slices.DeleteFunc(l.byNode[node], gone), found...)
	l.byNode[node] = writes[max(0, len(writes)-maxLoggedWrites):]
}

func (l *logs) of(node string) []loggedWrite {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.byNode[node])
}

// holdSince reports whether any log has that write in an entry of that term, or of a later one.
func (l *logs) holdSince(owner string, term uint64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, writes := range l.byNode {
		if slices.ContainsFunc(writes, func(write loggedWrite) bool { return write.Owner == owner && write.Term >= term }) {
			return true
		}
	}
	return false
}

type watchedLog struct {
	raftnode.Log
	node string
	logs *logs
}

func (w watchedLog) Save(state *pb.HardState, entries []*pb.Entry) error {
	err := w.Log.Save(state, entries)
	if err == nil && len(entries) > 0 {
		w.logs.update(w.node, func(write loggedWrite) bool { return write.Index >= entries[0].GetIndex() }, entries)
	}
	return err
}

func (w watchedLog) Cut(base raftnode.EntryID) error {
	w.logs.update(w.node, func(write loggedWrite) bool { return write.Index <= base.Index || write.Term < base.Term }, nil)
	return w.Log.Cut(base)
}
