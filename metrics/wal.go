package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/partmap/partmap/raftnode"
)

// Log returns a log whose syncs are timed.
func (r *Registry) Log(log raftnode.Log) raftnode.Log { return timedLog{log, r.walSyncs} }

type timedLog struct {
	raftnode.Log
	syncs prometheus.Histogram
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

func (l timedLog) since(began time.Time) { l.syncs.Observe(time.Since(began).Seconds()) }
