package metrics

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/catalog"
	"github.com/partmap/partmap/internal/level"
)

// Catalog is the part of a [catalog.Catalog] that a scrape reads.
type Catalog interface {
	Status() api.Status
	Cluster() api.Cluster
	Stats() catalog.Stats
	Maps(context.Context, catalog.Read) ([]api.Map, catalog.AsOf, error)
}

// Health is the part of a [catalog.Catalog] that tells how the maps and the machine are doing.
type Health interface {
	HealthOfAll(context.Context, catalog.Read) ([]api.Health, catalog.AsOf, error)
	LastBackup() time.Time
	Vitals() api.Vitals
}

// Sources is what a scrape reads. It never waits for a majority.
type Sources struct {
	Catalog  Catalog
	DataDir  string
	LowSpace func() bool
	// Health may be nil.
	Health Health
	// MaxMaps is how many maps get series of their own, or 0 for all.
	MaxMaps int
}

// Report adds the node's state to every scrape. Call it once.
func (r *Registry) Report(sources Sources) { r.registry.MustRegister(state(sources)) }

// state collects afresh at each scrape, so a member or a map that is gone leaves no series behind.
type state Sources

func (state) Describe(chan<- *prometheus.Desc) {}

func (s state) Collect(to chan<- prometheus.Metric) {
	all, status := series{to: to}, s.Catalog.Status()
	series{to, prometheus.Labels{"version": status.Version, "node": status.Name, "cluster_id": status.ClusterID}}.
		gauge("partmap_build_info", "Always 1; the labels identify the node.", 1)
	all.flag("partmap_has_leader", "1 while this node knows a leader.", status.Leader != "")
	all.flag("partmap_is_leader", "1 while this node leads.", status.Role == api.Leader)
	all.gauge("partmap_term", "The Raft term.", status.Term)
	all.gauge("partmap_commit_index", "The last log entry that this node knows to be committed.", status.Commit)
	all.gauge("partmap_applied_index", "The last log entry that this node has applied.", status.Applied)
	all.gauge("partmap_revision", "The revision of this node's copy.", uint64(status.Revision))
	all.gauge("partmap_data_bytes", "The size of the data directory.", dirBytes(s.DataDir))
	all.flag("partmap_disk_low", "1 while this node refuses writes for lack of disk space.", s.LowSpace())
	stats, cluster := s.Catalog.Stats(), s.Catalog.Cluster()
	collectStats(all, stats)
	collectCluster(all, cluster)
	s.collectMaps(all, stats.Autopilots)
	if s.Health == nil {
		return
	}
	collectVitals(all, s.Health.Vitals())
	// Below that level a 0 would claim that there has been no backup.
	if cluster.Level >= int(level.Health) {
		all.moment("partmap_last_backup_timestamp_seconds", "When any node last sent a whole backup, or 0 if none has.", s.Health.LastBackup())
	}
}

func collectVitals(all series, vitals api.Vitals) {
	all.gauge("partmap_disk_free_bytes", "Room left on the data directory's file system.", vitals.FreeBytes)
	all.moment("partmap_certificate_begin_timestamp_seconds", "When this node's certificate became valid, or 0 without TLS.", vitals.CertificateBegins)
	all.moment("partmap_certificate_end_timestamp_seconds", "When this node's certificate ends, or 0 without TLS.", vitals.CertificateEnds)
}

func collectStats(all series, stats catalog.Stats) {
	all.gauge("partmap_log_cut_index", "The last entry dropped from this node's log. A member that lacks it needs a snapshot.", stats.LogCut)
	all.gauge("partmap_watchers", "Watches open at this node.", uint64(stats.Watchers))
	all.gauge("partmap_lock_waiters", "Requests that wait for a lock at this node.", uint64(stats.LockWaiters))
	all.gauge("partmap_leases", "Leases of servers and of locks.", uint64(stats.Leases))
	all.flag("partmap_state_mismatch", "1 if the members' state differed when it was last compared.", stats.Mismatched > 0)
	all.counter("partmap_leader_changes_total", "Terms in which this node has seen a leader.", stats.LeaderChanges)
	all.counter("partmap_autopilot_orders_total", "Handoffs, changes of standbys, splits and merges that autopilots have ordered at this node.", stats.Orders)
	inState := map[api.AutopilotState]uint64{api.AutopilotSettled: 0, api.AutopilotMoving: 0, api.AutopilotWaiting: 0, api.AutopilotBlocked: 0}
	for _, state := range stats.Autopilots {
		inState[state]++
	}
	for state, count := range inState {
		all.with("state", string(state)).gauge("partmap_autopilot_maps", "Maps whose autopilot this node runs, by its state.", count)
	}
	for outcome, count := range stats.Proposals {
		all.with("outcome", string(outcome)).counter("partmap_proposals_total", "Commands proposed at this node, by outcome.", count)
	}
}

func collectCluster(all series, cluster api.Cluster) {
	all.gauge("partmap_tolerated_failures", "How many more voters can fail now.", uint64(cluster.Tolerates))
	for _, member := range cluster.Members {
		ofMember := all.with("member", member.Name)
		ofMember.flag("partmap_member_reachable", "1 while this node hears from the member.", member.Reachable)
		ofMember.flag("partmap_member_voter", "1 for a voter, and 0 for a learner.", member.Voter)
		ofMember.gauge("partmap_member_lag_entries", "Committed entries that the member has yet to apply, as this node last heard.", member.Lag)
	}
	warned := map[api.WarningCode]bool{} // a code may come twice, and a series may not
	for _, warning := range cluster.Warnings {
		warned[warning.Code] = true
	}
	for code := range warned {
		all.with("code", string(code)).flag("partmap_cluster_warning", "1 while /v1/cluster has a warning with this code.", true)
	}
}

// dirBytes passes over files that vanish as it walks.
func dirBytes(dir string) (total uint64) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				total += uint64(info.Size())
			}
		}
		return nil
	})
	return total
}

// series sends samples that share their labels.
type series struct {
	to     chan<- prometheus.Metric
	labels prometheus.Labels
}

func (s series) with(label, value string) series {
	labels := prometheus.Labels{label: value}
	maps.Copy(labels, s.labels)
	return series{s.to, labels}
}

func (s series) send(kind prometheus.ValueType, name, help string, value uint64) {
	s.to <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, s.labels), kind, float64(value))
}

func (s series) gauge(name, help string, value uint64) {
	s.send(prometheus.GaugeValue, name, help, value)
}

func (s series) counter(name, help string, value uint64) {
	s.send(prometheus.CounterValue, name, help, value)
}

// moment sends the zero time as 0.
func (s series) moment(name, help string, at time.Time) {
	s.gauge(name, help, uint64(max(at.Unix(), 0)))
}

func (s series) flag(name, help string, set bool) {
	var value uint64
	if set {
		value = 1
	}
	s.gauge(name, help, value)
}
