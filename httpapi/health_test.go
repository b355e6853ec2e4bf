package httpapi_test

import (
	"testing"

	"github.com/partmap/partmap/api"
)

func TestHealthCountsNamesAndListsEachTroubleUntilItClears(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	listed := func(trouble, partition string) {
		t.Helper()
		list := parse[api.List](t, r.do("GET /v1/partitions?health="+trouble, "").want(200).body)
		if len(list.Partitions) != 1 || list.Partitions[0].Partition != partition {
			t.Errorf("%s lists %v, want only %s", trouble, list.Partitions, partition)
		}
		r.do("GET /v1/health", "").want(200, `"`+trouble+`":{"count":1,"names":["`+partition+`"]`)
	}
	r.do("GET /v1/health", "").want(200, `"healthy":true`, `"unowned":{"count":0,"names":[]}`, `"findings":[]`)
	lease := r.lease("s1")
	r.do("PUT /v1/maps/default", `{"standbys":1}`).want(200)
	r.do("PUT /v1/partitions/p0", `{"owner":null}`).want(201)
	r.do("PUT /v1/partitions/p1", `{"owner":"s1","standbys":["s2"]}`).want(201)
	r.do("PUT /v1/partitions/p2", `{"owner":"s2","standbys":["s1"]}`).want(201)
	r.do("PUT /v1/partitions/p3?force=true", `{"owner":"s2","standbys":["s3"],"zones":["eu"]}`).want(201)
	r.do("POST /v1/partitions/p2/handoff", `{"to":"s3"}`)
	r.do("DELETE "+lease, "").want(204)

	listed("unowned", "p0")
	listed("dead_owner", "p1")
	listed("short_of_copies", "p2")
	listed("rules_broken", "p3")
	listed("handoffs", "p2")
	r.do("GET /v1/partitions?health=dead_owner&owner=s2", "").want(200, `"partitions":[]`)
	if dead := parse[api.ServerList](t, r.do("GET /v1/servers?health=dead_servers", "").want(200).body).Servers; len(dead) != 1 || dead[0].Name != "s1" {
		t.Errorf("the dead servers are %v", dead)
	}
	r.do("GET /v1/health", "").want(200, `"healthy":false`,
		`"findings":[{"code":"dead_owner","severity":"critical","map":"default","message":"1 partition has a dead owner: p1"`, "1 server is dead: s1")

	r.lease("s1")
	r.do("PUT /v1/partitions/p0", `{"owner":"s1","standbys":["s2"]}`).want(200)
	r.do("PUT /v1/servers/s2", `{"zone":"eu"}`).want(201)
	r.do("PUT /v1/servers/s3", `{"zone":"eu"}`).want(201)
	r.do("GET /v1/health", "").want(200, `"healthy":true`, `"handoffs":{"count":1`)

	r.do("GET /v1/partitions?health=dead_servers", "").want(400, "give unowned")
	r.do("GET /v1/servers?health=unowned", "").want(400, "give dead_servers")
	r.do("GET /v1/partitions?health=unowned&at=1", "").want(400, "leave out at")
	r.do("GET /v1/maps/nope/health", "").want(404)
}

func TestHandoffsArePagedOldestFirst(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	r.do("POST /v1/changes", "p:1 -> s1\np:2 -> s1").want(200)
	r.do("POST /v1/partitions/p:2/handoff", `{"to":"s2"}`)
	r.do("POST /v1/partitions/p:1/handoff", `{"to":"s3","timeout":"1h"}`)
	r.do("GET /v1/handoffs?limit=1", "").want(200, `[{"partition":"p:2","owner":"s1","id":2,"to":"s2","phase":"preparing"`, `"next":"2:p:2"`)
	r.do("GET /v1/handoffs?limit=1&after=2:p:2", "").want(200, `[{"partition":"p:1"`, `"stuck":false}]}`)
	r.do("GET /v1/handoffs?after=p1", "").want(400, "the page before")
}

func TestADryRunWarnsOfOwnersThatAreUnlikelyToServe(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	const try = "POST /v1/changes?dry_run=true"
	r.do(try, "p1 -> s1").want(200, `"revision":1}}]}`)
	r.do("PUT /v1/partitions/p1", "s1").want(201)
	r.do(try, "p2 -> s1").want(200, `"revision":2}}]}`)
	r.do(try, "p1 -> sl").want(200, "sl: not a registered server")
	r.do("DELETE "+r.lease("s2"), "").want(204)
	r.do("PUT /v1/servers/s3", `{"state":"draining"}`).want(201)
	r.do("PUT /v1/servers/s4", `{"state":"cordoned"}`).want(201)
	r.do(try, "p1 -> s2\np2 -> s3\np3 -> s4").want(200, "s2: dead", "s3: draining", "s4: cordoned")
}

func TestAServerCanBeChangedOnlyIfItIsRegistered(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	r.do("PUT /v1/servers/s1", `{"state":"active"}`, "If-Match: *").want(412, "may have been removed")
	r.do("GET /v1/servers/s1", "").want(404)
	r.do("PUT /v1/servers/s1", "").want(201)
	r.do("PUT /v1/servers/s1", `{"state":"cordoned"}`, "If-Match: *").want(200, "cordoned")
	r.do("PUT /v1/servers/s1", "", `If-Match: "1"`).want(400, "no ETag")
	r.do("PUT /v1/servers/s1", "", "If-None-Match: *").want(400, "no ETag")
}
