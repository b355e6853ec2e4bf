package httpapi_test

import (
	"io"
	"strings"
	"testing"

	"github.com/partmap/partmap/snapshot"
)

func TestMemberThatNeverStartsStopsNothingAndCanBeRemoved(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	const add, b = "POST /v1/cluster/members", `{"name":"B","peer_address":"b.example:7401","zone":"z2"}`
	r.do(add, b).want(201, `"member":{"id":2,"name":"B"`, `"cluster_id":"c-1"`, `"next_id":3`)
	r.do(add, b).want(200, `"member":{"id":2,"name":"B"`)
	r.do(add, `{"name":"B","peer_address":"c.example:7401"}`).want(409, "already")
	r.do("PUT /v1/partitions/p7", "s4").want(201)
	r.do("GET /v1/cluster", "").want(200, `"majority":1`, `"zone":"z2","voter":false,"reachable":false`)
	r.do("POST /v1/cluster/leader", `{"to":"B"}`).want(409, "learner")
	r.do("POST /v1/cluster/leader", `{"to":"A"}`).want(200, `"leader":"A"`)
	r.do("PUT /v1/cluster/members/B", `{"peer_address":"b.example:7501"}`).want(200, `"peer_address":"b.example:7501"`)
	r.do("DELETE /v1/cluster/members/A", "").want(409)
	r.do("DELETE /v1/cluster/members/B", "").want(204)
	r.do("DELETE /v1/cluster/members/B", "").want(404)

	r.do(add, b).want(201, `"member":{"id":3,"name":"B"`)
	r.do("DELETE /v1/cluster/members/B?id=2", "").want(404, "left alone")
	r.do("DELETE /v1/cluster/members/B?id=3", "").want(204)
	r.do("PUT /v1/partitions/p7", "s5").want(200).at(2)
}

func TestMalformedMembershipChangeIsRefused(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	r.do("POST /v1/cluster/members", "").want(400, "peer_address")
	r.do("POST /v1/cluster/members", `{"name":"B","peer_address":"0.0.0.0:7401"}`).want(400, "HOST:PORT")
	r.do("POST /v1/cluster/members", `{"name":"B","peer_address":7401}`).want(400, `\"peer_address\" must be a string`)
	r.do("POST /v1/cluster/members", `{"name":"B","peer_address":"b.example:7401","voter":true}`).want(400, `no field \"voter\"`)
	r.do("PUT /v1/cluster/members/A", `{}`).want(400, "peer_address")
	r.do("PUT /v1/cluster/members/a%20b", `{"peer_address":"b.example:7401"}`).want(400, "node name")
	r.do("DELETE /v1/cluster/members/A?id=", "").want(400, "id is")
	r.do("POST /v1/cluster/leader", `{"to":"Z"}`).want(404)
}

func TestVerifyHashesTheState(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	r.do("PUT /v1/partitions/p7", "s4").want(201)
	r.do("POST /v1/cluster/verify?timeout=60s", "").want(200, `{"consistent":true,"complete":true,"revision":1,"members":[{"name":"A","reported":true,"hash":"`).at(1)
}

func TestBackupIsOneCheckedFile(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	r.fill(1000, "s1", 100)
	r.do("HEAD /v1/backup", "").is(200, "").at(1).has("Content-Disposition", `attachment; filename="partmap-1.backup"`)
	for _, query := range []string{"", "?consistency=stale"} {
		header, err := snapshot.CheckBackup(r.open("GET /v1/backup" + query))
		if err != nil || header.Revision != 1 || header.ClusterID != "c-1" {
			t.Errorf("got %+v, %v", header, err)
		}
	}
}

func TestBackupThatFailsMidwayFailsItsDownload(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	body := stalled(t, r, "GET /v1/backup")
	must(t, r.store.Close())
	fragment, err := io.ReadAll(body)
	if err == nil || len(fragment) == 0 {
		t.Errorf("the download gave %d bytes, and %v", len(fragment), err)
	}
	if _, err := snapshot.CheckBackup(strings.NewReader(string(fragment))); err == nil {
		t.Error("the fragment passed for a backup")
	}
}

func TestMetricsNameRoutesByPattern(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	r.do("PUT /v1/maps/default/partitions/private", "s4").want(201)
	r.do("PUT /v1/maps/default/partitions/private?if_owner=s5", "s4").want(412)
	r.do("GET /private", "").want(404)
	r.do("HEAD /v1/watch", "").want(200)
	r.watch("/v1/watch").want("snapshot")
	scrape := r.do("GET /metrics", "").want(200,
		`partmap_http_request_duration_seconds_count{method="PUT",route="/v1/maps/{map}/partitions/{partition}"} 2`,
		`partmap_http_refusals_total{code="condition_failed"} 1`, `partmap_http_refusals_total{code="not_found"} 1`,
		`partmap_proposals_total{outcome="refused"} 1`, "partmap_watchers 1\n", "partmap_is_leader 1\n", `partmap_map_partitions{map="default"} 1`).body
	for _, unwanted := range []string{"private", "/v1/watch", "partmap_wal_sync_duration_seconds_count 0", "etcd_"} {
		if strings.Contains(scrape, unwanted) {
			t.Errorf("the scrape has %s", unwanted)
		}
	}
}

func TestProfilesAreServedButNotTheCommandLine(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	r.do("GET /debug/pprof/", "").want(200, "heap")
	r.do("GET /debug/pprof/goroutine?debug=1", "").want(200, "goroutine profile")
	r.do("GET /debug/pprof/profile?seconds=3600", "").want(400, "300")
	r.do("GET /debug/pprof/cmdline", "").want(404, "not_found")
	r.do("GET /debug/vars", "").want(404)
}
