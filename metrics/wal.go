package metrics

import (
	"slices"
	"sync"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/partmap/partmap/raftnode"
)

// The recent syncs are the latest maxRecentSyncs within recentSyncAge.
const (
	maxRecentSyncs = 200
	recentSyncAge  = 15 * time.Minute
)

// Log returns a log whose syncs are timed.
func (r *Registry) Log(log raftnode.Log) raftnode.Log { return timedLog{log, r} }

type timedLog struct {
	raftnode.Log
	registry *Registry
}

func (l timedLog) Save(state *pb.HardState, entries []*pb.Entry) error {
	// A state alone is nearly always a new commit, which is not synced.
	if len(entries) > 0 {
		defer l.since(time.Now())
	}
	return l.Log.Save(state, entries)
}

func (l timedLog) Sync() error {
	defer l.since(time.Now())
	return l.Log.Sync()
}

func (l timedLog) since(began time.Time) {
	took := time.Since(began)
	l.registry.walSyncs.Observe(took.Seconds())
	l.registry.latestSyncs.add(timedSync{began, took})
}

// RecentSyncs returns the time within which nine in ten of the log's recent syncs ended, and how many there were.
func (r *Registry) RecentSyncs() (within time.Duration, count int) {
	var times []time.Duration
	for _, latest := range r.latestSyncs.all() {
		if time.Since(latest.began) < recentSyncAge {
			times = append(times, latest.took)
		}
	}
	if len(times) == 0 {
		return 0, 0
	}
	slices.Sort(times)
	return times[len(times)*9/10], len(times)
}

type timedSync struct {
	began time.Time
	took  time.Duration
}

type syncRing struct {
	mu    sync.Mutex
	syncs [maxRecentSyncs]timedSync
	next  int
}

func (r *syncRing) add(s timedSync) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.syncs[r.next], r.next = s, (r.next+1)%maxRecentSyncs
}

func (r *syncRing) all() [maxRecentSyncs]timedSync {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.syncs
}
