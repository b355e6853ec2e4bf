package e2e

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/partmap/partmap/api"
)

func TestAFollowerAnswersAsTheLeaderDoes(t *testing.T) {
	t.Parallel()
	script := []struct {
		status                int
		request, body, header string
	}{
		{201, "PUT /v1/partitions/p7?reason=first", `{"owner":"s4","standbys":["s5"],"meta":{"range":"a-f"}}`, "If-None-Match: *"},
		{412, "PUT /v1/partitions/p7", "s9", "If-None-Match: *"},
		{412, "PUT /v1/partitions/p7?if_owner=s1", "s9", ""},
		{412, "PUT /v1/partitions/p7?if_epoch=9", "s9", ""},
		{200, "PUT /v1/partitions/p7?if_owner=s4", "s5", `If-Match: "1"`},
		{304, "GET /v1/partitions/p7", "", `If-None-Match: "2"`},
		{200, "GET /v1/partitions/p7", "", "Accept: text/plain"},
		{200, "POST /v1/changes", "p8 → s1\np10 -> s1", "Idempotency-Key: k"},
		{200, "POST /v1/changes", "p8 → s1\np10 -> s1", "Idempotency-Key: k"},
		{422, "POST /v1/changes", "p8 → s2", "Idempotency-Key: k"},
		{412, "POST /v1/changes", `{"changes":[{"partition":"p8","owner":"s2"}],"if_unchanged_since":1}`, ""},
		{200, "POST /v1/changes", `{"atomic":false,"changes":[{"partition":"p8","owner":"s2"},{"partition":"p7","delete":true,"if_revision":1}]}`, ""},
		{200, "GET /v1/partitions?owner=s1", "", ""},
		{200, "GET /v1/partitions?limit=1&after=p7", "", ""},
		{200, "POST /v1/lookup", `{"partitions":["p10","p99"]}`, ""},
		{412, "DELETE /v1/partitions/p8?if_owner=s1", "", ""},
		{204, "DELETE /v1/partitions/p8", "", ""},
		{404, "GET /v1/partitions/p8", "", ""},
		{201, "PUT /v1/maps/orders", `{"partitions":8,"hash":"kafka-murmur2"}`, ""},
		{422, "PUT /v1/maps/orders/partitions/p8", "s1", ""},
		{200, "GET /v1/maps/orders/locate?key=user:42", "", ""},
		{409, "DELETE /v1/maps/orders", "", ""},
		{204, "DELETE /v1/maps/orders?force=true", "", ""},
		{200, "GET /v1/maps", "", ""},
	}
	// Two clusters, so that even the revisions must match.
	first, second := newCluster(t, 3, direct), newCluster(t, 3, direct)
	append(first, second...).start()
	leader := first.leader()
	_, followers := second.roles()
	for _, step := range script {
		var headers []string
		if step.header != "" {
			headers = []string{step.header}
		}
		var answers []string
		for _, n := range []*node{leader, followers[0]} {
			a := n.want(step.status, step.request, step.body, headers...)
			a.header.Del("Date")
			answers = append(answers, fmt.Sprint(a.header, a.body))
		}
		if answers[0] != answers[1] {
			t.Errorf("%s:\n  leader: %s\nfollower: %s", step.request, answers[0], answers[1])
		}
	}
}

func TestTheSizeLimitIsTheSameAtEveryNode(t *testing.T) {
	// Not parallel: entries this large keep the processors and the disk busy.
	c := startCluster(t, 3, direct)
	var refusals []string
	for _, n := range c[:sized(3, 1)] {
		largest := batchOfSize(api.MaxBodyBytes, n.name)
		refusals = append(refusals, n.want(http.StatusRequestEntityTooLarge, "POST /v1/changes", largest+" ").body)
		n.want(http.StatusOK, "POST /v1/changes"+patient, largest)
		for _, reader := range c {
			reader.wantOwner("p0", n.name)
		}
		if got := refusals[len(refusals)-1]; got != refusals[0] || !strings.Contains(got, "32 MiB") {
			t.Errorf("the refusals differ, or do not name the limit: %q", refusals)
		}
	}
}

// batchOfSize is nearly all meta, so that the log entry is as large as the body.
func batchOfSize(bytes int, owner string) string {
	const metaBytes = 4000
	change := `{"partition":"p%d","owner":"%s","meta":{"m":"` + strings.Repeat("x", metaBytes) + `"}}`
	var batch strings.Builder
	fmt.Fprintf(&batch, `{"changes":[`+change, 0, owner)
	for i := 1; batch.Len() < bytes-2*metaBytes; i++ {
		fmt.Fprintf(&batch, ","+change, i, owner)
	}
	batch.WriteString("]}")
	return batch.String() + strings.Repeat(" ", bytes-batch.Len())
}

func TestBadInputNeverReachesTheLog(t *testing.T) {
	t.Parallel()
	n := startCluster(t, 1, direct)[0]
	n.set("p7", "s4")
	before := n.status()

	slow := n.sendPartly("PUT /v1/partitions/p7", "s9")
	for _, c := range []struct {
		code                 api.Code
		request, body, cause string
	}{
		{api.InvalidRequest, "PUT /v1/partitions/p%207", "s9", "p 7"},
		{api.InvalidRequest, "PUT /v1/partitions/p7", "-s9", "-s9"},
		{api.InvalidRequest, "PUT /v1/partitions/p7", `{"onwer":"s9"}`, "onwer"},
		{api.InvalidRequest, "PUT /v1/partitions/p7?if_onwer=s1", "s9", "if_onwer"},
		{api.InvalidRequest, "POST /v1/changes", `{"changes":[{"partition":"p7","owner":"s9"}`, "JSON"},
		{api.InvalidRequest, "POST /v1/changes", "p7 → s9\np8 s9", `"line":2`},
		{api.InvalidRequest, "POST /v1/changes", `{"atomic":false,"changes":[{"partition":"p7","owner":"s9"},{"partition":"p7","delete":true}]}`, "p7"},
		{api.TooLarge, "POST /v1/changes", arrows("p", api.MaxBatch+1, "s9"), "100"},
	} {
		if a := n.send(c.request, c.body); a.code() != c.code || !strings.Contains(a.body, c.cause) {
			t.Errorf("%s with %.50q: got %v, want %s naming %q", c.request, c.body, a, c.code, c.cause)
		}
	}

	cutOff := n.sendPartly("PUT /v1/partitions/p7", "s9")
	must(t, cutOff.CloseWrite())
	for _, conn := range sized([]*net.TCPConn{cutOff, slow}, []*net.TCPConn{cutOff}) {
		if a := answerOf(http.ReadResponse(bufio.NewReader(conn), nil)); a.status/100 != 4 || a.code() == "" {
			t.Errorf("a body that never ends got %v, want a 4xx problem", a)
		}
	}
	if after := n.status(); !reflect.DeepEqual(after, before) {
		t.Errorf("the status was %+v, and is %+v", before, after)
	}
}

// sendPartly sends a request whose body lacks its last byte.
func (n *node) sendPartly(request, body string) *net.TCPConn {
	conn, err := net.Dial("tcp", n.address)
	must(n.t, err)
	n.t.Cleanup(func() { conn.Close() })
	must(n.t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n%s", request, n.address, len(body)+1, body)
	must(n.t, err)
	return conn.(*net.TCPConn)
}
