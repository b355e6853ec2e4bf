package playground

import (
	"slices"
	"sync"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/partmap/partmap/raftnode"
)

// tailEntries is how much of the end of a log is kept, to be shown.
const tailEntries = 16

type entry struct {
	Index uint64 `json:"index"`
	Term  uint64 `json:"term"`
}

// logs holds the end of each node's log, which no API shows: a write that never commits is only there.
type logs struct {
	mu    sync.Mutex
	tails map[string][]entry
}

// Log returns the node's log, watched.
func (p *Playground) Log(node string, log raftnode.Log, saved raftnode.Saved) raftnode.Log {
	p.logs.reset(node)
	p.logs.save(node, saved.Entries)
	return watchedLog{log, node, &p.logs}
}

func (l *logs) reset(node string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tails == nil {
		l.tails = map[string][]entry{}
	}
	l.tails[node] = nil
}

func (l *logs) save(node string, entries []*pb.Entry) {
	if len(entries) == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	tail := slices.DeleteFunc(l.tails[node], func(e entry) bool { return e.Index >= entries[0].GetIndex() })
	for _, e := range entries[max(0, len(entries)-tailEntries):] {
		tail = append(tail, entry{e.GetIndex(), e.GetTerm()})
	}
	l.tails[node] = tail[max(0, len(tail)-tailEntries):]
}

func (l *logs) tail(node string) []entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.tails[node])
}

type watchedLog struct {
	raftnode.Log
	node string
	logs *logs
}

func (w watchedLog) Save(state *pb.HardState, entries []*pb.Entry) error {
	if err := w.Log.Save(state, entries); err != nil {
		return err
	}
	w.logs.save(w.node, entries)
	return nil
}

// Cut forgets a tail that a snapshot has replaced. One that is only shortened still holds the base.
func (w watchedLog) Cut(base raftnode.EntryID) error {
	tail := w.logs.tail(w.node)
	if len(tail) > 0 && base.Index >= tail[0].Index && !slices.Contains(tail, entry(base)) {
		w.logs.reset(w.node)
	}
	return w.Log.Cut(base)
}
