package httpapi_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/partmap/partmap/api"
)

func TestPartitionIsWrittenReadAndDeleted(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	const p7, first = " /v1/partitions/p7", `{"partition":"p7","owner":"s4","epoch":1,"revision":1}`
	r.do("GET"+p7, "").want(404, `"not_found"`).at(0)
	r.do("PUT"+p7, "s4").is(201, first).at(1).has("ETag", `"1"`)
	r.do("PUT"+p7, "s4").is(200, first).at(1)
	r.do("GET /v1/maps/default/partitions/%707", "").is(200, first).has("ETag", `"1"`)
	r.do("HEAD"+p7, "").is(200, "").has("ETag", `"1"`)
	r.do("GET"+p7, "", `If-None-Match: "9", W/"1"`).is(304, "").at(1)
	r.do("GET"+p7, "", `If-None-Match: "9"`).is(200, first)
	r.do("GET"+p7, "", "Accept: text/plain").is(200, "s4")
	r.do("GET"+p7, "", "Accept: application/json, text/plain, */*").is(200, first)
	r.do("PUT"+p7, `{"standbys":["s5"],"in_sync":["s5"],"meta":{"range":"a-f"}}`).
		is(200, `{"partition":"p7","owner":"s4","epoch":1,"revision":2,"standbys":["s5"],"in_sync":["s5"],"meta":{"range":"a-f"}}`)
	r.do("PUT"+p7, `{"owner":null,"standbys":[],"meta":{}}`).want(200, `"owner":null`, `"revision":3}`)
	r.do("DELETE"+p7, "").is(204, "").at(4)
	r.do("DELETE"+p7, "").want(404).at(4)
}

func TestFailedConditionShowsTheCurrentRecord(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	const p7 = " /v1/partitions/p7"
	r.do("PUT"+p7, "s4", "If-Match: *").want(412, `"current":null`).at(0)
	r.do("PUT"+p7+"?if_owner=(nobody)", "s4", "If-None-Match: *").want(201)
	for _, method := range []string{"PUT", "DELETE"} {
		body := map[string]string{"PUT": "s9"}[method]
		for _, refused := range []answer{
			r.do(method+p7, body, "If-None-Match: *"),
			r.do(method+p7, body, `If-Match: "2"`),
			r.do(method+p7+"?if_owner=s1", body),
			r.do(method+p7+"?if_owner=(nobody)", body),
			r.do(method+p7+"?if_epoch=2", body),
		} {
			refused.want(412, `"condition_failed"`, `"current":{"partition":"p7","owner":"s4"`).at(1)
		}
	}
	r.do("PUT"+p7+"?if_owner=s4&if_epoch=1", "s9", `If-Match: "1"`).want(200, `"epoch":2`)
	r.do("DELETE"+p7, "", "If-Match: *").want(204)
}

func TestBodyIsReadByWhatItHolds(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	for name, save := range map[string]func(string) string{
		"newline":  func(text string) string { return text + "\n" },
		"spaces":   func(text string) string { return "\n " + text + " \n\n" },
		"CRLF":     func(text string) string { return strings.ReplaceAll(text+"\n", "\n", "\r\n") },
		"UTF-8BOM": func(text string) string { return "\ufeff" + text },
		"UTF-16LE": func(text string) string {
			return value(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text + "\r\n"))
		},
		"UTF-16BE": func(text string) string {
			return value(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text))
		},
	} {
		in := " /v1/maps/" + name
		r.do("PUT"+in, "").want(201)
		r.do("PUT"+in+"/partitions/p1", save("s1")).want(201, `"owner":"s1"`)
		r.do("PUT"+in+"/partitions/p2", save(`{"owner":"s2"}`)).want(201, `"owner":"s2"`)
		r.do("POST"+in+"/changes", save("# rack 3\np3 → s3\n\np4 -> s4")).want(200, `"changed":2`)
	}
}

func TestListsAreFilteredAndPaged(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	r.do("GET /v1/partitions", "").is(200, `{"revision":0,"partitions":[]}`).at(0)
	r.do("POST /v1/changes", "p10 -> s1\np2 -> s1\np1 -> s2\nq1 -> (nobody)").want(200)
	for query, want := range map[string]string{
		"":                          "p1 p2 p10 q1",
		"owner=s1":                  "p2 p10",
		"unassigned=true":           "q1",
		"prefix=p1":                 "p1 p10",
		"limit=2&after=":            "p1 p2 next:p2",
		"limit=2&after=p2":          "p10 q1",
		"owner=s1&limit=1":          "p2 next:p2",
		"consistency=stale&owner=x": "",
	} {
		list := parse[api.List](t, r.do("GET /v1/partitions?"+query, "").want(200).at(1).body)
		var got []string
		for _, record := range list.Partitions {
			got = append(got, record.Partition)
		}
		if list.Next != "" {
			got = append(got, "next:"+list.Next)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", query, got, want)
		}
	}
	r.do("POST /v1/lookup", `{"partitions":["p9","p1"]}`).
		is(200, `{"revision":1,"results":[null,{"partition":"p1","owner":"s2","epoch":1,"revision":1}]}`)
	r.do("POST /v1/lookup", `{"partitions":[]}`).is(200, `{"revision":1,"results":[]}`)
}

func TestBatchAppliesWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	r.do("POST /v1/changes", `{"changes":[{"partition":"p7","owner":"s4"},{"partition":"p7","owner":"s9","if_owner":"s4"}]}`).
		is(200, `{"revision":1,"changed":1}`).at(1)
	r.do("POST /v1/changes", `{"changes":[{"partition":"p8","owner":"s4"},{"partition":"p7","delete":true,"if_revision":0}]}`).
		want(412, `"conflict_count":1`, `"index":1,"partition":"p7"`).at(1)
	r.do("POST /v1/changes", `{"changes":[{"partition":"p8","owner":"s4"}],"if_unchanged_since":0}`).want(412)
	r.do("GET /v1/partitions/p8", "").want(404)
	r.do("POST /v1/changes", `{"changes":[]}`).is(200, `{"revision":1,"changed":0}`)
	r.do("POST /v1/changes", `{"atomic":false,"changes":[]}`).is(200, `{"revision":1,"changed":0,"results":[]}`)
	r.do("POST /v1/changes", `{"atomic":false,"changes":[{"partition":"p8","owner":"s4"},{"partition":"p7","owner":"s1","if_owner":null}]}`).
		want(200, `{"revision":2,"changed":1,"results":[{"status":201,"record":{"partition":"p8"`, `{"status":412,"error":{`)
}

func TestRepeatWithAKeyReturnsTheFirstResult(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	first := r.do("PUT /v1/partitions/p7", "s4", "Idempotency-Key: k").want(201)
	r.do("PUT /v1/partitions/p7", "s9").want(200)
	r.do("PUT /v1/partitions/p7?timeout=9s", "s4", "Idempotency-Key: k").is(201, first.body)
	r.do("PUT /v1/partitions/p7", "s5", "Idempotency-Key: k").want(422, "idempotency_mismatch")
	r.do("GET /v1/partitions/p7", "").want(200, "s9")
}

func TestMapsLocateKeys(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	const orders, info = " /v1/maps/orders", `{"map":"orders","partitions":16,"hash":"kafka-murmur2","failover":"off","count":16,"revision":1}`
	for _, line := range []string{"GET" + orders, "DELETE" + orders, "GET" + orders + "/partitions/p1", "GET" + orders + "/partitions", "GET" + orders + "/watch"} {
		r.do(line, "").want(404, "map_not_found").at(0)
	}
	r.do("PUT"+orders, `{"partitions":16,"hash":"kafka-murmur2"}`).is(201, info).at(1)
	r.do("PUT"+orders, `{"partitions":16}`).is(200, info)
	r.do("GET"+orders, "").is(200, info)
	r.do("GET /v1/maps", "").want(200, `"map":"default"`, info)
	r.do("GET"+orders+"/locate?key=abc", "").want(200, `"partition":"p11"`) // 479470107 mod 16
	r.do("POST"+orders+"/lookup", `{"keys":["abc"]}`).want(200, `"partition":"p11"`)
	r.do("GET /v1/locate?key=abc", "").want(409)
	r.do("POST"+orders+"/changes", "# first\np1 -> s1\n\np16 -> s1").want(422, "unknown_partition", `"line":4`)
	r.do("DELETE"+orders, "").want(409)
	r.do("DELETE"+orders+"?force=true", "").is(204, "").at(2)
}

func TestStaleReadWaitsForItsMinimumRevision(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	r.do("GET /v1/partitions/p7?consistency=stale&min_revision=1&timeout=10ms", "").want(503, "no_quorum").has("Retry-After", "1")
	waiting := r.dial("GET /v1/partitions/p7?consistency=stale&min_revision=2&timeout=60s HTTP/1.1\r\nHost: localhost\r\n\r\n")
	r.do("PUT /v1/partitions/p7", "s4").want(201)
	r.do("PUT /v1/partitions/p7", "s9").want(200)
	readAnswer(t, waiting).want(200, "s9")
}

func TestNodeDescribesItself(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	r.do("GET /v1/status", "").want(200, `"name":"A","role":"leader","leader":"A"`, `"cluster_id":"c-1","version":"test"`)
	r.do("GET /v1/cluster", "").want(200, `"majority":1,"tolerates":0`, `"reachable":true`, "no_spare")
}

func TestFullDiskRefusesWritesButNotReads(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	r.lowSpace.Store(true)
	r.do("PUT /v1/partitions/p7", "s4").want(507, "no_space")
	r.do("GET /v1/partitions/p7", "").want(404)
	r.lowSpace.Store(false)
	r.do("PUT /v1/partitions/p7", "s4").want(201)
}

func TestDrainingNodeRefusesNewRequests(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	r.catalog.Drain()
	r.do("PUT /v1/partitions/p7", "s4").want(503, "shutting_down").has("Retry-After", "1")
	for _, path := range []string{"/v1/partitions/p7", "/v1/watch", "/readyz"} {
		r.do("GET "+path, "").want(503, "shutting_down")
	}
	r.do("GET /livez", "").want(200)
}
