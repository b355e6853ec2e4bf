package httpapi_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/partmap/partmap/api"
)

// user talks to one node, and checks every exchange against the OpenAPI document.
type user struct {
	t       testing.TB
	address string
	client  *http.Client
}

func newUser(t testing.TB, address string) *user {
	u := &user{t: t, address: address, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
	t.Cleanup(u.client.CloseIdleConnections)
	return u
}

// request takes a line such as "GET /livez", and headers such as "Accept: text/plain".
func (u *user) request(line, body string, headers ...string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	request := value(http.NewRequestWithContext(u.t.Context(), method, "http://"+u.address+path, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded") // as curl -d does
	for _, header := range headers {
		name, text, _ := strings.Cut(header, ": ")
		request.Header.Add(name, text)
		if name == "Host" {
			request.Host = text
		}
	}
	return request
}

func (u *user) do(line, body string, headers ...string) answer {
	u.t.Helper()
	request := u.request(line, body, headers...)
	response, err := u.client.Do(request)
	must(u.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	must(u.t, err)
	a := answer{t: u.t, line: line, status: response.StatusCode, header: response.Header, body: string(bytes.TrimSuffix(data, []byte("\n")))}
	checkAgainstOpenAPI(u.t, request, body, a)
	return a
}

// open returns the body of a 200, unread.
func (u *user) open(line string) io.Reader {
	u.t.Helper()
	response, err := u.client.Do(u.request(line, ""))
	must(u.t, err)
	u.t.Cleanup(func() { _ = response.Body.Close() })
	answer{t: u.t, line: line, status: response.StatusCode}.want(200)
	return response.Body
}

// dial sends raw bytes, and reads nothing.
func (u *user) dial(text string) *net.TCPConn {
	conn := value(net.Dial("tcp", u.address)).(*net.TCPConn)
	u.t.Cleanup(func() { _ = conn.Close() })
	value(io.WriteString(conn, text))
	return conn
}

// fill gives partitions p0 and up to an owner, each with that many bytes of meta.
func (u *user) fill(partitions int, owner string, metaBytes int) {
	u.t.Helper()
	var batch api.Batch
	for i := range partitions {
		change := api.Move(api.SlotName(i), owner)
		if metaBytes > 0 {
			change.Meta = api.Some(map[string]string{"m": strings.Repeat("x", metaBytes)})
		}
		batch.Changes = append(batch.Changes, change)
	}
	u.do("POST /v1/changes?timeout=60s", string(value(json.Marshal(batch)))).want(200)
}

type answer struct {
	t      testing.TB
	line   string
	status int
	header http.Header
	body   string
}

// want checks the status, and that the body holds each of the parts.
func (a answer) want(status int, parts ...string) answer {
	a.t.Helper()
	if a.status != status {
		a.t.Fatalf("%.100s: got %d %.300s, want %d", a.line, a.status, a.body, status)
	}
	for _, part := range parts {
		if !strings.Contains(a.body, part) {
			a.t.Errorf("%.100s: got %.300s, want %s in it", a.line, a.body, part)
		}
	}
	return a
}

func (a answer) is(status int, body string) answer {
	a.t.Helper()
	if a.want(status); a.body != body {
		a.t.Errorf("%s:\n got %.500s\nwant %s", a.line, a.body, body)
	}
	return a
}

func (a answer) has(header, text string) answer {
	a.t.Helper()
	if got := a.header.Get(header); got != text {
		a.t.Errorf("%s: %s is %q, want %q", a.line, header, got, text)
	}
	return a
}

func (a answer) at(revision int) answer {
	a.t.Helper()
	return a.has(api.RevisionHeader, strconv.Itoa(revision))
}

func parse[T any](t testing.TB, text string) (parsed T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &parsed))
	return parsed
}
