package httpapi_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/partmap/partmap/api"
)

// lease takes a server's lease, and returns the path that renews or ends it.
func (u *user) lease(server string) string {
	u.t.Helper()
	grant := u.do("POST /v1/servers/"+server+"/lease", `{"ttl":"1h"}`).want(201)
	return "/v1/leases/" + parse[api.Lease](u.t, grant.body).ID
}

// lock takes the lock rebalancer, waiting if need be.
func (u *user) lock(holder, ttl string) api.LockGrant {
	u.t.Helper()
	return parse[api.LockGrant](u.t, u.do("POST /v1/locks/rebalancer?wait=60s", `{"holder":"`+holder+`","ttl":"`+ttl+`"}`).want(201).body)
}

func fence(grant api.LockGrant) string {
	return fmt.Sprintf(`"lock":{"name":%q,"token":%d}`, grant.Name, grant.Token)
}

func TestServerIsRegisteredListedAndRemoved(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	r.do("PUT /v1/servers/s10", "").is(201, `{"server":"s10","weight":1,"state":"active","registered":true,"live":null,"partitions":0}`).at(1)
	r.do("PUT /v1/servers/s10", `{"address":"h:1","zone":"z1","weight":0.5}`).want(200).at(2)
	r.do("PUT /v1/servers/s10", `{"state":"cordoned"}`).want(200, `"address":"h:1","zone":"z1","weight":0.5,"state":"cordoned"`).at(3)
	r.do("PUT /v1/servers/s10", `{"zone":"z1"}`).want(200).at(3)
	r.do("POST /v1/changes", "p1 -> s2\np2 -> s10").want(200)
	r.do("GET /v1/servers", "").want(200, `"servers":[{"server":"s2","weight":1,"state":"active","registered":false,"live":null,"partitions":1},{"server":"s10"`).at(4)
	r.do("GET /v1/servers/s10", "").want(200, `"partitions":1`)
	r.do("DELETE /v1/servers/s10", "").want(409, "conflict")
	r.do("DELETE /v1/partitions/p2", "").want(204)
	r.do("DELETE /v1/servers/s10", "").want(204).at(6)
	r.do("GET /v1/servers/s10", "").want(404, "not_found")
	r.do("GET /v1/maps/none/servers", "").want(404, "map_not_found")
}

func TestMapCanInsistOnRegisteredServers(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	const settings = `"standbys":1,"failover":"in_sync","registered_only":true`
	r.do("PUT /v1/maps/m", `{"partitions":1,`+settings+`}`).want(201, settings)
	r.do("PUT /v1/maps/m/partitions/p0", "s4").want(422, "unknown_server")
	r.do("PUT /v1/maps/m/servers/s4", `{"address":"h:1"}`).want(201)
	r.do("PUT /v1/maps/m/partitions/p0", `{"owner":"s4","standbys":["s5"]}`).want(422, "unknown_server")
	r.do("PUT /v1/maps/m/partitions/p0", "s4").want(200)
	r.do("GET /v1/maps/m/locate?key=k", "").want(200, `"owner":"s4"`, `"address":"h:1"`)
}

func TestLeaseHasOneHolderAndFencesTheLast(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	r.do("PUT /v1/partitions/p7", "s4").want(201, `"epoch":1`)
	w := r.watch("/v1/watch?since=1")
	const grant, key = "POST /v1/servers/s4/lease", "Idempotency-Key: k"
	first := r.do(grant, `{"ttl":"1h"}`, key).want(201, `"ttl":"1h0m0s"`).at(2)
	lease := "/v1/leases/" + parse[api.Lease](t, first.body).ID
	w.want("change", `"servers":[{"server":"s4","record":{`, `"live":true`, `"epoch":2`)
	r.do(grant, `{"ttl":"1h"}`, key).is(201, first.body).at(2)
	r.do(grant, "").want(409, "lease_held")

	r.lowSpace.Store(true)
	r.do("PUT "+lease, "", key).is(200, first.body).at(2)
	r.lowSpace.Store(false)
	r.do("DELETE "+lease, "").want(204).at(3)
	r.do("GET /v1/servers/s4", "").want(200, `"live":false`)
	r.do("PUT "+lease, "", key).want(404, "lease_lost")
	r.do("DELETE "+lease, "").want(404, "lease_lost")
	r.do(grant, `{"ttl":"1h"}`, key).want(404, "lease_lost")
	r.do(grant, "").want(201, `"ttl":"10s"`).at(4)
	r.do("GET /v1/partitions/p7", "").want(200, `"owner":"s4","epoch":4`)
	r.watch("/v1/watch").want("snapshot", `"servers":[{"server":"s4"`)
}

func TestLockHasOneHolder(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	r.do("GET /v1/locks", "").is(200, `{"revision":0,"locks":[]}`)
	a := r.lock("A", "1h")
	const held = `{"lock":"rebalancer","holder":"A","token":1,"ttl":"1h0m0s"}`
	r.do("GET /v1/locks/rebalancer", "").is(200, held).at(1)
	r.do("GET /v1/locks", "").is(200, `{"revision":1,"locks":[`+held+`]}`)
	for _, query := range []string{"", "?wait=0s", "?wait=50ms"} {
		r.do("POST /v1/locks/rebalancer"+query, `{"holder":"A"}`).want(409, "lock_held", `"holder":"A"`)
	}
	r.do("PUT /v1/leases/"+a.Lease, "").want(200).at(1)
	r.do("DELETE /v1/leases/"+a.Lease, "").want(204).at(2)
	r.do("GET /v1/locks/rebalancer", "").want(404, "not_found").at(2)
}

func TestHolderThatOutstayedItsLockIsFenced(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	r.do("POST /v1/changes", "p1 -> s1\np2 -> s1\np3 -> s2\np4 -> s1").want(200)
	r.do("POST /v1/partitions/p4/handoff", `{"to":"s2"}`).want(200)
	asked := time.Now()
	a := r.lock("A", "1s")
	b := r.lock("B", "1h")
	if waited := time.Since(asked); b.Token <= a.Token || waited < time.Second {
		t.Errorf("after %v, token %d followed %d", waited, b.Token, a.Token)
	}
	r.do("PUT /v1/leases/"+a.Lease, "").want(404, "lease_lost")
	for line, body := range map[string]string{
		"POST /v1/changes":                 `{"changes":[{"partition":"p9","owner":"s2"}],`,
		"POST /v1/partitions/p1/handoff":   `{"to":"s2",`,
		"DELETE /v1/partitions/p4/handoff": `{`,
		"POST /v1/rebalance":               `{`,
	} {
		r.do(line, body+fence(a)+"}").want(412, "fenced").at(int(b.Token))
	}
	r.do("POST /v1/changes", `{"changes":[{"partition":"p9","owner":"s2"}],"atomic":false,`+fence(a)+"}").want(412, "fenced")
	r.do("POST /v1/changes", `{"changes":[{"partition":"p9","owner":"s2"}],`+fence(b)+"}").want(200, `"changed":1`)
}

func (r *rig) waitersAre(n int) {
	r.t.Helper()
	eventually(r.t, fmt.Sprint(n, " wait for a lock"), func() bool { return r.catalog.Stats().LockWaiters == n })
}

func TestWaiterGetsAFullTTLAndOneThatLeftGetsNothing(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	a := r.lock("A", "1h")
	wait := func(body string) string {
		return fmt.Sprintf("POST /v1/locks/rebalancer?wait=60s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	}
	leaver := r.dial(wait(`{"holder":"gone","ttl":"1h"}`))
	r.waitersAre(1)
	b := r.dial(wait(`{"holder":"B","ttl":"1s"}`))
	r.waitersAre(2)
	must(t, leaver.Close())
	r.waitersAre(1)
	r.do("POST /v1/locks/rebalancer?wait=1100ms", "").want(409, `"holder":"A"`) // longer than B's ttl

	released := time.Now()
	r.do("DELETE /v1/leases/"+a.Lease, "").want(204)
	readAnswer(t, b).want(201, `"holder":"B"`)
	if r.lock("C", "1h"); time.Since(released) < time.Second {
		t.Errorf("B had the lock for under %v", time.Since(released))
	}
}

func TestMinorityGetsAnErrorAndNeverALock(t *testing.T) {
	t.Parallel()
	cluster := startThree(t)
	a, b := newUser(t, cluster.Addresses()[0]), newUser(t, cluster.Addresses()[1])
	grant := parse[api.LockGrant](t, a.do("POST /v1/locks/held?timeout=60s", `{"ttl":"1h"}`).want(201).body)
	b.do("PUT /v1/leases/"+grant.Lease+"?timeout=60s", "").want(200).at(1)
	must(t, cluster.StopNode("A"))
	must(t, cluster.StopNode("C"))
	for _, line := range []string{
		"POST /v1/locks/free?", "POST /v1/locks/held?wait=60s&", "GET /v1/locks/held?", "PUT /v1/leases/" + grant.Lease + "?",
		"POST /v1/servers/s4/lease?", "POST /v1/rebalance?", "DELETE /v1/cluster/members/A?", "GET /v1/backup?",
	} {
		if got := b.do(line+"timeout=50ms", ""); got.status != 503 && got.status != 504 || strings.Contains(got.body, grant.Lease) {
			t.Errorf("%s: got %d %s", line, got.status, got.body)
		}
	}
	b.do("HEAD /v1/backup?consistency=stale", "").want(200).at(1)
	b.do("GET /metrics", "").want(200, "partmap_leases 1\n")
}

func TestRenewalGetsThroughWhileTheNodeShedsLoad(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	lease := r.lease("s4")
	// The flood needs no sockets. Each request waits for a revision that never comes.
	var flood sync.WaitGroup
	var shed atomic.Bool
	ctx, ebb := context.WithCancel(t.Context())
	defer flood.Wait()
	defer ebb()
	for range 1280 + 1 {
		flood.Go(func() {
			request := r.request("GET /v1/partitions/p7?consistency=stale&min_revision=99&timeout=60s", "")
			answer := httptest.NewRecorder()
			if r.server.Handler.ServeHTTP(answer, request.WithContext(ctx)); answer.Code == 429 {
				shed.Store(true)
			}
		})
	}
	eventually(t, "the node sheds load", shed.Load)
	r.do("PUT /v1/partitions/p7", "s4").want(429, "1280")
	r.do("PUT "+lease, "").want(200)
	r.do("GET /metrics", "").want(200, `partmap_http_refusals_total{code="overloaded"} 2`)
	r.do("DELETE "+lease, "").want(204)
}

func TestLimitedTokenUsesOnlyLocksNamedForItsMaps(t *testing.T) {
	t.Parallel()
	r := startWithTokens(t)
	team := r.as("team")
	r.do("PUT /v1/maps/orders", "", team).want(201)
	other := parse[api.LockGrant](t, r.do("POST /v1/locks/rebalancer", `{"ttl":"1h"}`, r.as("write")).want(201).body)
	own := parse[api.LockGrant](t, r.do("POST /v1/locks/orders:rebalancer", `{"ttl":"1h"}`, team).want(201).body)
	r.do("POST /v1/locks/rebalancer", "", team).want(403, "such as orders:rebalancer")
	r.do("GET /v1/locks", "", team).want(200, `"locks":[{"lock":"orders:rebalancer","holder":"","token":3,"ttl":"1h0m0s"}]`)
	r.do("PUT /v1/leases/"+own.Lease, "", team).want(200)
	r.do("POST /v1/maps/orders/changes", `{"changes":[{"partition":"p1","owner":"s1"}],`+fence(own)+"}", team).want(200)
	for line, body := range map[string]string{
		"POST /v1/maps/orders/changes":                 `{"changes":[{"partition":"p1","owner":"s2"}],`,
		"POST /v1/maps/orders/partitions/p1/handoff":   `{"to":"s2",`,
		"DELETE /v1/maps/orders/partitions/p1/handoff": `{`,
		"POST /v1/maps/orders/rebalance":               `{`,
	} {
		r.do(line, body+fence(other)+"}", team).want(403)
	}
}

func TestLeaseIDIsToldOnlyToItsHolder(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	r.do("PUT /v1/partitions/p7", "s4").want(201)
	ids := []string{strings.TrimPrefix(r.lease("s4"), "/v1/leases/"), r.lock("A", "1h").Lease}
	var said strings.Builder
	ask := func(status int, lines ...string) {
		for _, line := range lines {
			said.WriteString(r.do(line, "").want(status).body)
		}
	}
	ask(200, "GET /v1/locks", "GET /v1/locks/rebalancer", "GET /v1/servers", "GET /v1/history")
	ask(409, "POST /v1/locks/rebalancer", "POST /v1/servers/s4/lease")
	said.WriteString(r.watch("/v1/watch?since=1").want("change").Data)
	for _, id := range ids {
		ask(405, "GET /v1/leases/"+id, "BREW /v1/leases/"+id)
		ask(404, "PUT /v1/lease/"+id, "PUT /v1/leases/"+id+"/renew", "PUT /v1/leases/"+id+"%20", "PUT /v1/leases/"+strings.Repeat(id, 9))
		ask(400, "PUT /v1/leases/"+id+"?ttl=5s")
		ask(204, "DELETE /v1/leases/"+id)
		ask(404, "PUT /v1/leases/"+id)
	}
	ask(200, "GET /metrics")
	for _, id := range ids {
		if strings.Contains(said.String()+r.log.String(), id) {
			t.Errorf("%s got out", id)
		}
	}
}
