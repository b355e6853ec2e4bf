package httpapi_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/partmap/partmap/api"
)

func TestBadRequestNamesItsCauseAndNeverReachesTheLog(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	const put, post = "PUT /v1/partitions/p7", "POST /v1/changes"
	second := func(change string) string { return `{"changes":[{"partition":"p1","owner":"s1"},` + change + `]}` }
	for _, test := range []struct {
		line, body, header string
		status             int
		want               string
	}{
		{"PUT /v1/partitions/a%2Fb", "s4", "", 400, `a/b\" is not a valid partition name`},
		{"PUT /v1/partitions/a%2537", "s4", "", 400, `a%37`},
		{"PUT /v1/maps/-m/partitions/p7", "s4", "", 400, "map name"},
		{"PUT /v1/maps//partitions/p7", "s4", "", 400, "map name is empty"},
		{put, "", "", 400, "body is empty"},
		{put, "s 4", "", 400, "server name"},
		{put, "s\x004\x00", "", 400, `\\x00`},
		{put, "\xff", "", 400, "server name"},
		{put, "null\n", "", 400, "(nobody)"},
		{put, `{}`, "", 400, "sets nothing"},
		{put, `["s4"]`, "", 400, "JSON list"},
		{put, `{"owner":""}`, "", 400, `\"owner\" must be a server's name, or null`},
		{put, `{"owner":4}`, "", 400, `\"owner\" must be`},
		{put, `{"Owner":"s4"}`, "", 400, "lower case"},
		{put, `{"owner":"s4","if_owner":"s1"}`, "", 400, `no field \"if_owner\"`},
		{put, `{"owner":"s4","owner":"s5"}`, "", 400, `\"owner\" appears twice`},
		{put, `{"meta":{"a":"1","a":"2"}}`, "", 400, `\"a\" appears twice`},
		{put, `{"meta":{"a":1}}`, "", 400, "values are strings"},
		{put, "{\"meta\":{\"a\":\"\xff\"}}", "", 400, "UTF-8"},
		{put, `{"standbys":"s5"}`, "", 400, "list of servers"},
		{put, `{"owner":"s4"} {}`, "", 400, "byte 15"},
		{put, `{"owner":"s4"`, "", 400, "stops before its end"},
		{put, `{"meta":{"a":"` + strings.Repeat("x", api.MaxMetaBytes) + `"}}`, "", 413, "4096"},
		{put, `{"standbys":[` + strings.Repeat(`"s",`, 100_000) + `"s"]}`, "", 413, "16 standbys"},
		{put + "?if_onwer=s1", "s4", "", 400, "if_onwer"},
		{put + "?if_owner=", "s4", "", 400, "if_owner is empty"},
		{put + "?if_owner=s1&if_owner=s2", "s4", "", 400, "2 times"},
		{put + "?if_owner=s1;x", "s4", "", 400, "malformed"},
		{put + "?if_owner=%zz", "s4", "", 400, "malformed"},
		{put + "?if_epoch=-1", "s4", "", 400, "if_epoch"},
		{put + "?timeout=5", "s4", "", 400, "unit"},
		{put + "?timeout=61s", "s4", "", 400, "60s"},
		{put + "?consistency=stale", "s4", "", 400, "consistency"},
		{put + "?reason=" + strings.Repeat("x", api.MaxReasonBytes+1), "s4", "", 413, "1024"},
		{put, "s4", "If-Match: 45", 400, "quotes"},
		{put, "s4", "If-Match: ", 400, "If-Match"},
		{put, "s4", `If-Match: "0"`, 400, "If-Match"},
		{put, "s4", `If-Match: "1", "2"`, 400, "If-Match"},
		{put, "s4", `If-None-Match: "1"`, 400, "only *"},
		{put, "s4", "Idempotency-Key: ", 400, "empty"},
		{put, "s4", "Idempotency-Key: " + strings.Repeat("k", 257), 413, "256"},
		{"DELETE /v1/partitions/p7", `{"if_owner":"s1"}`, "", 400, "takes no body"},
		{post, "p7 -> s4", `If-Match: "1"`, 400, "no If-Match"},
		{post, "", "", 400, "no changes"},
		{post, `{}`, "", 400, `no \"changes\"`},
		{post, `{"changes":null}`, "", 400, `no \"changes\"`},
		{post, `{"changes":{}}`, "", 400, "list of objects"},
		{post, "\n\np1 -> s1\np2 s2", "", 400, `"line":4`},
		{post, "p1 -> s1# next rackp2 -> s2", "", 400, "--data-binary"},
		{post, "p1 -> s1p2 -> s2", "", 400, "--data-binary"},
		{post, second(`{"partition":"p2","ownr":"s2"}`), "", 400, `"index":1`},
		{post, second(`{"partition":"p 2","owner":"s2"}`), "", 400, `"index":1`},
		{post, second(`{"partition":"p2","owner":"s2","if_revision":null}`), "", 400, `\"if_revision\" must be a whole number`},
		{post, second(`"p2"`), "", 400, `\"changes\" must be a list of objects`},
		{post, second(`null`), "", 400, "item 1"},
		{post, `{"changes":[{"partition":"p1","owner":"s1"},{"partition":"p1","delete":true}],"atomic":false}`, "", 400, "appears twice"},
		{post + "?reason=a", `{"changes":[],"reason":"b"}`, "", 400, "give it once"},
		// What follows the limit is malformed, so these pass only if it is never read.
		{post, `{"changes":[` + strings.Repeat(`{},`, api.MaxBatch+1) + `!`, "", 413, "100000"},
		{post, strings.Repeat("p->s\n", api.MaxBatch+1) + "!", "", 413, "100000"},
		{"POST /v1/lookup", `{"keys":[` + strings.Repeat(`"",`, api.MaxBatch+1) + `!`, "", 413, "100000"},
		{"POST /v1/lookup", `{"keys":[],"partitions":[]}`, "", 400, "exactly one"},
		{"POST /v1/lookup", `{"partitions":["p1",7]}`, "", 400, `"index":1`},
		{"PUT /v1/maps/m", `{"partitions":"8"}`, "", 400, "whole number"},
		{"PUT /v1/maps/m", `{"hash":"md5"}`, "", 400, "xxhash"},
		{"PUT /v1/maps/m", "8", "", 400, "not a JSON object"},
		{"GET /v1/partitions?owner=", "", "", 400, "empty"},
		{"GET /v1/partitions?owner=s1&unassigned=true", "", "", 400, "one of the two"},
		{"GET /v1/partitions?limit=0", "", "", 400, "limit"},
		{"GET /v1/partitions?consistency=eventual", "", "", 400, "stale"},
		{"GET /v1/locate", "", "", 400, "no key"},
		{"GET /v1/watch?since=yesterday", "", "", 400, "yesterday"},
		{"GET /v1/watch?since=-1", "", "", 400, "resume"},
		{"GET /v1/partition/p7", "", "", 404, "no route"},
		{"BREW /nowhere", "", "", 404, "no route"},
		{"POST /v1/partitions/p7", "s4", "", 405, "GET, HEAD, PUT, DELETE"},
	} {
		var headers []string
		if test.header != "" {
			headers = append(headers, test.header)
		}
		refusal := r.do(test.line, test.body, headers...).want(test.status, test.want).has("Content-Type", "application/problem+json")
		if strings.Contains(refusal.body, "Go ") || strings.Contains(refusal.body, "api.Opt") {
			t.Errorf("%s speaks of Go: %s", test.line, refusal.body)
		}
	}
	r.do("PATCH /v1/lookup", "").want(405).has("Allow", "POST")
	if n := r.node.proposals.Load(); n != 0 {
		t.Errorf("%d requests reached the log", n)
	}
}

func readAnswer(t testing.TB, conn net.Conn) answer {
	t.Helper()
	must(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	defer response.Body.Close()
	return answer{t: t, line: "raw request", status: response.StatusCode, header: response.Header, body: string(value(io.ReadAll(response.Body)))}
}

func postHead(bodyBytes int) string {
	return fmt.Sprintf("POST /v1/changes HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n", bodyBytes)
}

func TestUnfinishedBodyChangesNothing(t *testing.T) {
	t.Parallel()
	r := start(t, options{patience: time.Second})
	slow, cut := r.dial(postHead(20)+"\r\np7 -> s4"), r.dial(postHead(20)+"\r\np7 -> s4")
	must(t, cut.CloseWrite())
	readAnswer(t, cut).want(400, "cut off after 8 bytes")
	readAnswer(t, slow).want(400, "too slowly")
	if n := r.node.proposals.Load(); n != 0 {
		t.Errorf("%d requests reached the log", n)
	}
}

func TestBodyLimitIsExact(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	readAnswer(t, r.dial(postHead(api.MaxBodyBytes+1)+"\r\n")).want(413, "32 MiB")
	if testing.Short() {
		return
	}
	largest := "p7 -> s4\n#" + strings.Repeat("x", api.MaxBodyBytes-10)
	r.do("POST /v1/changes", largest).want(200)

	undeclared := r.dial(fmt.Sprintf("POST /v1/changes HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%sx\r\n", len(largest)+1, largest))
	readAnswer(t, undeclared).want(413, "32 MiB")
}

func TestLargeBodiesLeaveRoomForSmallerOnes(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	send := func() *net.TCPConn { return r.dial(postHead(api.MaxBodyBytes) + "Expect: 100-continue\r\n\r\n") }
	held := []*net.TCPConn{send(), send()}
	for _, conn := range held {
		readAnswer(t, conn).want(100)
	}
	readAnswer(t, send()).want(429, "overloaded").has("Retry-After", "1")
	r.do("POST /v1/changes", strings.Repeat("p7 -> s4\n", 4000)).want(200)
	// Short as it is, it weighs more than 1 MiB once it is decoded.
	r.do("POST /v1/changes", strings.Repeat("p7 -> s4\n", 5000)).want(429, "64 MiB")
	must(t, held[0].Close())
	eventually(t, "the room is given back", func() bool { return readAnswer(t, send()).status == 100 })
}

func TestLargeBatchThatWaitsKeepsOutTheNextBeforeItIsSent(t *testing.T) {
	t.Parallel()
	cluster := startThree(t)
	must(t, cluster.StopNode("A"))
	must(t, cluster.StopNode("C"))
	b := newUser(t, cluster.Addresses()[1])
	moves := strings.Repeat("p7 -> s4\n", 5000)
	waiting := b.dial(fmt.Sprintf("POST /v1/changes?timeout=60s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", len(moves), moves))
	offer := func() answer {
		conn := b.dial(postHead(api.MaxBodyBytes-1<<20) + "Expect: 100-continue\r\n\r\n")
		defer conn.Close()
		return readAnswer(t, conn)
	}
	eventually(t, "the next is refused", func() bool { return strings.Contains(offer().body, "32 MiB of large batches") })
	must(t, waiting.Close())
	eventually(t, "the room is given back", func() bool { return offer().status == 100 })
}

// stalled starts an answer that is larger than a socket's buffers, and stops reading it.
func stalled(t *testing.T, r *rig, line string) io.Reader {
	if testing.Short() {
		t.Skip("it moves 16 MB")
	}
	r.fill(4000, "s1", 4000)
	return r.open(line)
}

func TestLongListShowsOneRevision(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	body := stalled(t, r, "GET /v1/partitions")
	r.do("PUT /v1/partitions/p3999", "s2").want(200)
	list := parse[api.List](t, string(value(io.ReadAll(body))))
	if list.Revision != 1 || len(list.Partitions) != 4000 || list.Partitions[3999].Owner != "s1" {
		t.Errorf("got %d partitions at revision %d", len(list.Partitions), list.Revision)
	}
}

func TestListThatFailsMidwayBreaksItsConnection(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	body := stalled(t, r, "GET /v1/partitions")
	must(t, r.store.Close())
	if _, err := io.ReadAll(body); err == nil {
		t.Error("the fragment passed for a whole list")
	}
}

func TestReaderThatStopsIsCutOff(t *testing.T) {
	t.Parallel()
	r := start(t, options{patience: 2 * time.Second})
	body := stalled(t, r, "GET /v1/partitions")
	must(t, r.server.Shutdown(t.Context())) // it waits for the handler, and so for its view
	if _, err := io.ReadAll(body); err == nil {
		t.Error("the list was whole, so the reader never stalled it")
	}
}
