package httpapi_test

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/auth"
)

// startWithTokens has a token named for each role, and team, an admin of the map orders.
func startWithTokens(t testing.TB) *rig {
	return start(t, options{tokens: []auth.Token{
		{Name: "read", Role: auth.Read}, {Name: "write", Role: auth.Write}, {Name: "admin", Role: auth.Admin},
		{Name: "backup", Role: auth.Backup}, {Name: "team", Role: auth.Admin, Maps: []string{"orders"}},
	}})
}

// passes wants a 403 or, since the request is malformed, a 400.
func passes(allowed bool) int {
	if allowed {
		return http.StatusBadRequest
	}
	return http.StatusForbidden
}

func TestEveryRouteNeedsItsDocumentedRole(t *testing.T) {
	t.Parallel()
	r := startWithTokens(t)
	includes := map[string][]string{"read": {"read"}, "write": {"read", "write"}, "admin": {"read", "write", "admin", "backup"}, "backup": {"backup"}}
	document, _ := document()
	for _, route := range r.routes() {
		line := route.line("m") + "?unknown=1"
		if route.pattern == "/livez" || route.pattern == "/readyz" {
			r.do(line, "").want(400)
			continue
		}
		r.do(line, "").want(401).has("WWW-Authenticate", `Bearer realm="partmap"`).has(api.RevisionHeader, "")
		operation := document.Paths.Value(route.pattern).GetOperation(strings.Replace(route.method, "HEAD", "GET", 1))
		for role, included := range includes {
			r.do(line, "", r.as(role)).want(passes(slices.Contains(included, operation.Extensions["x-role"].(string))))
		}
	}
}

func TestAReaderMayTryABatchAndCannotApplyIt(t *testing.T) {
	t.Parallel()
	r := startWithTokens(t)
	const batch = `{"dry_run":false,"changes":[{"partition":"p1","owner":"s1"}]}`
	r.do("POST /v1/changes?dry_run=true", batch, r.as("read")).want(200, `"diff":[{"partition":"p1"`)
	for _, query := range []string{"", "?dry_run=false", "?dry_run=", "?dry_run=yes", "?dry_run=true&dry_run=false", "?dry_run=true;reason=x", "?reason=dry_run=true"} {
		r.do("POST /v1/changes"+query, batch, r.as("read")).want(403)
	}
	r.do("POST /v1/changes?dry_run=true&%zz", batch, r.as("read")).want(400)
	r.do("PUT /v1/partitions/p1?dry_run=true", "s1", r.as("read")).want(403)
	r.do("POST /v1/changes?dry_run=true", batch, r.as("team")).want(403, "only for the maps orders")
	r.do("POST /v1/changes?dry_run=true", batch, r.as("backup")).want(403)
	r.do("GET /v1/partitions/p1", "", r.as("read")).want(404)
}

func TestLimitedTokenReachesOnlyItsMaps(t *testing.T) {
	t.Parallel()
	r := startWithTokens(t)
	open := []string{"/v1/maps", "/v1/locks", "/v1/leases/{lease}", "/v1/status", "/v1/cluster", "/v1/cluster/health", "/livez", "/readyz", "/openapi.yaml"}
	for _, route := range r.routes() {
		named, open := route.line("a") != route.line("b"), slices.Contains(open, route.pattern)
		r.do(route.line("orders")+"?unknown=1", "", r.as("team")).want(passes(named || open))
		r.do(route.line("orders2")+"?unknown=1", "", r.as("team")).want(passes(open))
	}
	r.do("PUT /v1/maps/orders", "", r.as("team")).want(201)
	r.do("PUT /v1/maps/carts", "", r.as("admin")).want(201)
	r.do("GET /v1/maps/%63arts", "", r.as("team")).want(403, "only for the maps orders")
	if maps := parse[api.MapList](t, r.do("GET /v1/maps", "", r.as("team")).want(200).body).Maps; len(maps) != 1 || maps[0].Name != "orders" {
		t.Errorf("the token sees %+v", maps)
	}
	r.do("GET /v1/maps", "", r.as("read")).want(200, "carts", "default", "orders")
}

func TestWrongCredentialsAreRefusedAndNeverRepeated(t *testing.T) {
	t.Parallel()
	r := startWithTokens(t)
	secret := r.secrets["admin"]
	said := r.do("GET /v1/status", "", r.as("admin")+"x").want(401, "unauthenticated").has("WWW-Authenticate", `Bearer realm="partmap", error="invalid_token"`).body
	for _, headers := range [][]string{{"Authorization: " + secret}, {"Authorization: Basic " + secret}, {"Authorization: Bearer"}, {r.as("read"), r.as("admin")}} {
		said += r.do("GET /v1/status", "", headers...).want(401).body
	}
	said += r.do("GET /v1/status?access_token="+secret, "").want(401).body
	r.do("GET /v1/status", "", "Authorization: bearer  "+secret, "Host: any.example").want(200)
	said += r.do("GET /metrics", "", r.as("read")).want(200, `partmap_http_refusals_total{code="unauthenticated"} 6`).body
	if strings.Contains(said+r.log.String(), secret) {
		t.Error("the secret got out")
	}
}

func TestStrangerIsRefusedBeforeSendingABody(t *testing.T) {
	t.Parallel()
	r := startWithTokens(t)
	readAnswer(t, r.dial(postHead(100)+"\r\n")).want(401)
	readAnswer(t, r.dial(postHead(api.MaxBodyBytes)+"Expect: 100-continue\r\n\r\n")).want(401)
	readAnswer(t, r.dial(postHead(100)+r.as("read")+"\r\n\r\n")).want(403, "has the role read, and this needs write")
}

func TestTokenIsTheActorAndScopesIdempotencyKeys(t *testing.T) {
	t.Parallel()
	r := startWithTokens(t)
	const key = "Idempotency-Key: k"
	r.do("PUT /v1/partitions/p7", "s4", key, r.as("write")).want(201).at(1)
	r.do("PUT /v1/partitions/p7", "s5", key, r.as("admin")).want(200).at(2)
	r.do("PUT /v1/partitions/p7", "s4", key, r.as("write")).want(201, `"owner":"s4"`)
	entries := parse[api.History](t, r.do("GET /v1/history", "", r.as("read")).want(200).body).Entries
	if len(entries) != 2 || entries[0].Actor != "admin" || entries[1].Actor != "write" {
		t.Errorf("got %+v", entries)
	}
}

func TestWatchEndsWithItsToken(t *testing.T) {
	t.Parallel()
	r := startWithTokens(t)
	withdrawn, narrowed := r.watch("/v1/watch", r.as("admin")), r.watch("/v1/watch", r.as("read"))
	withdrawn.want("snapshot")
	narrowed.want("snapshot")
	kept, _, _ := strings.Cut(string(value(os.ReadFile(r.authFile))), "  - name: write")
	must(t, os.WriteFile(r.authFile, []byte(kept+"    maps: [orders]\n"), 0o600))
	r.do("GET /v1/status", "", "Authorization: Bearer unknown").want(401) // which has the file read again
	withdrawn.wantEnd(api.Unauthenticated)
	narrowed.wantEnd(api.Forbidden)
}

func TestWebPageCanNeitherWriteNorRead(t *testing.T) {
	t.Parallel()
	loopback, insecure := start(t, options{}), start(t, options{anyHost: true})
	for _, test := range []struct {
		who                    string
		headers                string
		onLoopback, onInsecure bool
	}{
		{"curl", "Accept: */*", true, true},
		{"curl to localhost", "Host: LocalHost:7400", true, true},
		{"curl to IPv6", "Host: [::1]:7400", true, true},
		{"the advertised name", "Host: A.example.:7400", true, true},
		{"a typed URL", "Sec-Fetch-Site: none", true, true},
		{"the dashboard", "Host: localhost:7400|Origin: http://localhost:7400|Sec-Fetch-Site: same-origin", true, true},
		{"the dashboard in an old browser", "Host: localhost:7400|Origin: http://localhost:7400", true, true},
		{"a page whose name was repointed", "Host: page.example:7400|Sec-Fetch-Site: same-origin", false, true},
		{"a name that looks local", "Host: 127.0.0.1.localhost.page.example", false, true},
		{"another site's script", "Origin: https://page.example|Sec-Fetch-Site: cross-site", false, false},
		{"another site's image", "Sec-Fetch-Site: cross-site", false, false},
		{"a page on another port", "Host: localhost:7400|Sec-Fetch-Site: same-site", false, false},
		{"the same in an old browser", "Host: localhost:7400|Origin: http://localhost:3000", false, false},
		{"a sandboxed page", "Origin: null", false, false},
	} {
		for r, allowed := range map[*rig]bool{loopback: test.onLoopback, insecure: test.onInsecure} {
			for _, line := range []string{"GET /v1/partitions?unknown=1", "POST /v1/changes"} {
				if got := r.do(line, "", strings.Split(test.headers, "|")...); got.status != passes(allowed) {
					t.Errorf("%s, %s, on loopback %t: got %s", test.who, line, r == loopback, got.body)
				}
			}
		}
	}
	loopback.do("OPTIONS /v1/partitions/p7", "", "Origin: https://page.example").want(403).has("Access-Control-Allow-Origin", "")
}
