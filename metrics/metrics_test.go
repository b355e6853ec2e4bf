package metrics_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/catalog"
	"github.com/partmap/partmap/metrics"
	"github.com/partmap/partmap/raftnode"
)

func scrape(t *testing.T, registry *metrics.Registry, lines ...string) string {
	t.Helper()
	answer := httptest.NewRecorder()
	registry.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for _, line := range lines {
		if !strings.Contains(answer.Body.String(), "\n"+line+"\n") {
			t.Errorf("the scrape has no line %s", line)
		}
	}
	return answer.Body.String()
}

type troubledCatalog struct {
	members []api.Member
	level   int
	maps    []api.Map
	healths []api.Health
}

func (*troubledCatalog) Status() api.Status {
	return api.Status{Name: "A", Role: api.Follower, Leader: "B", Term: 3, Commit: 90, Applied: 80, Revision: 70, ClusterID: "c-1", Version: "v"}
}

func (c *troubledCatalog) Cluster() api.Cluster {
	return api.Cluster{Level: c.level, Tolerates: 1, Members: c.members, Warnings: []api.Warning{{Code: api.ZoneHoldsMajority}, {Code: api.ZoneHoldsMajority}}}
}

func (*troubledCatalog) Stats() catalog.Stats {
	return catalog.Stats{Watchers: 4, LockWaiters: 5, Leases: 6, LogCut: 60, LeaderChanges: 2, Mismatched: 2,
		Autopilots: map[string]api.AutopilotState{"blocked": api.AutopilotBlocked}, Proposals: map[catalog.Outcome]uint64{catalog.Unknown: 7}}
}

func (c *troubledCatalog) Maps(_ context.Context, read catalog.Read) ([]api.Map, catalog.AsOf, error) {
	if !read.Stale {
		return nil, catalog.AsOf{}, api.NoQuorum
	}
	return c.maps, catalog.AsOf{}, nil
}

func (c *troubledCatalog) HealthOfAll(_ context.Context, read catalog.Read) ([]api.Health, catalog.AsOf, error) {
	if !read.Stale {
		return nil, catalog.AsOf{}, api.NoQuorum
	}
	return c.healths, catalog.AsOf{}, nil
}

func (*troubledCatalog) LastBackup() time.Time { return time.Unix(1234, 0) }

func (*troubledCatalog) Vitals() api.Vitals {
	return api.Vitals{FreeBytes: 99, CertificateEnds: time.Unix(5678, 0)}
}

func TestScrapeShowsThePresentStateWithoutAMajority(t *testing.T) {
	dir, registry := t.TempDir(), metrics.New()
	if err := errors.Join(os.Mkdir(filepath.Join(dir, "wal"), 0o700), os.WriteFile(filepath.Join(dir, "wal", "0"), make([]byte, 123), 0o600)); err != nil {
		t.Fatal(err)
	}
	source := &troubledCatalog{members: []api.Member{{Name: "B", Voter: true, Reachable: true}, {Name: "D", Lag: 50}}, level: 2,
		maps: []api.Map{{Name: "orders", Count: 256, FailoverPaused: true}}}
	registry.Report(metrics.Sources{Catalog: source, DataDir: dir, LowSpace: func() bool { return true }, Health: source})
	scrape(t, registry, `partmap_build_info{cluster_id="c-1",node="A",version="v"} 1`, "partmap_has_leader 1", "partmap_is_leader 0",
		"partmap_term 3", "partmap_commit_index 90", "partmap_applied_index 80", "partmap_revision 70", "partmap_data_bytes 123", "partmap_disk_low 1",
		"partmap_watchers 4", "partmap_lock_waiters 5", "partmap_leases 6", "partmap_log_cut_index 60", "partmap_state_mismatch 1",
		"# TYPE partmap_leader_changes_total counter", "partmap_leader_changes_total 2", `partmap_proposals_total{outcome="unknown"} 7`,
		"partmap_tolerated_failures 1", `partmap_cluster_warning{code="zone_holds_majority"} 1`,
		`partmap_member_reachable{member="B"} 1`, `partmap_member_voter{member="D"} 0`, `partmap_member_lag_entries{member="D"} 50`,
		"partmap_last_backup_timestamp_seconds 1234", "partmap_disk_free_bytes 99",
		"partmap_certificate_begin_timestamp_seconds 0", "partmap_certificate_end_timestamp_seconds 5678",
		`partmap_map_partitions{map="orders"} 256`, `partmap_map_failover_paused{map="orders"} 1`)
	source.members = source.members[:1]
	if strings.Contains(scrape(t, registry), `member="D"`) {
		t.Error("a removed member is still reported")
	}
	if source.level = 1; strings.Contains(scrape(t, registry), "partmap_last_backup") {
		t.Error("a level that notes no backup reports the last one")
	}
}

func TestEachNodeHasItsOwnNumbers(t *testing.T) {
	a, b := metrics.New(), metrics.New()
	a.Refused(api.Overloaded)
	scrape(t, a, `partmap_http_refusals_total{code="overloaded"} 1`)
	scrape(t, b, `partmap_http_refusals_total{code="overloaded"} 0`)
}

type slowLog struct{ raftnode.Log }

func (slowLog) Save(*pb.HardState, []*pb.Entry) error { time.Sleep(time.Second); return os.ErrClosed }
func (slowLog) Sync() error                           { time.Sleep(2 * time.Second); return os.ErrClosed }

func TestLogTimesItsSyncsAndPassesOnTheirFailures(t *testing.T) {
	registry := metrics.New()
	log := registry.Log(slowLog{})
	synctest.Test(t, func(t *testing.T) {
		for _, err := range []error{log.Save(nil, make([]*pb.Entry, 1)), log.Save(new(pb.HardState), nil), log.Sync()} {
			if !errors.Is(err, os.ErrClosed) {
				t.Errorf("got %v", err)
			}
		}
		if within, count := registry.RecentSyncs(); within != 2*time.Second || count != 2 {
			t.Errorf("%d recent syncs took up to %v", count, within)
		}
		time.Sleep(time.Hour)
		if _, count := registry.RecentSyncs(); count != 0 {
			t.Errorf("an hour later, %d syncs are recent", count)
		}
	})
	scrape(t, registry, "partmap_wal_sync_duration_seconds_count 2", "partmap_wal_sync_duration_seconds_sum 3")
}
