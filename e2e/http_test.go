package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/partmap/partmap/api"
)

const maxIdleConnections = 512

// endpoint is a node's client port.
type endpoint struct {
	t       *testing.T
	address string
	client  *http.Client
	access  // zero at a node without TLS and tokens
}

// access is what a client of a secured node needs.
type access struct{ caFile, tokenFile, token string }

func newEndpoint(t *testing.T, address string) endpoint {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: maxIdleConnections}, Timeout: 2 * patience}
	t.Cleanup(client.CloseIdleConnections)
	return endpoint{t: t, address: address, client: client}
}

// answer has status 0, and an error, if no whole answer came.
type answer struct {
	status int
	header http.Header
	body   string
	err    error
}

func (a answer) String() string {
	if a.err != nil {
		return a.err.Error()
	}
	return fmt.Sprintf("%d %.500s", a.status, strings.TrimSpace(a.body))
}

func (a answer) ok() bool { return a.status/100 == 2 }

// code is "" unless the answer is a problem document.
func (a answer) code() api.Code {
	var problem struct{ Code api.Code }
	if a.header.Get("Content-Type") != "application/problem+json" || json.Unmarshal([]byte(a.body), &problem) != nil {
		return ""
	}
	return problem.Code
}

// send makes one request, such as "PUT /v1/partitions/p7", with headers such as "If-Match: *".
func (e endpoint) send(request, body string, headers ...string) answer {
	method, path, _ := strings.Cut(request, " ")
	scheme := "http://"
	if e.caFile != "" {
		scheme = "https://"
	}
	req, err := http.NewRequestWithContext(e.t.Context(), method, scheme+e.address+path, strings.NewReader(body))
	if err != nil {
		return answer{err: err}
	}
	if e.token != "" {
		req.Header.Set("Authorization", "Bearer "+e.token)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	return answerOf(e.client.Do(req))
}

func answerOf(response *http.Response, err error) answer {
	if err != nil {
		return answer{err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return answer{err: err}
	}
	return answer{status: response.StatusCode, header: response.Header, body: string(body)}
}

// patient is the query of a request that must succeed, even on a busy machine.
const patient = "?timeout=60s"

func (e endpoint) want(status int, request, body string, headers ...string) answer {
	e.t.Helper()
	a := e.send(request, body, headers...)
	if a.status != status {
		e.t.Fatalf("%s at %s: got %v, want %d", request, e.address, a, status)
	}
	return a
}

func decode[T any](a answer) (value T, err error) {
	if !a.ok() {
		return value, fmt.Errorf("got %v", a)
	}
	return value, json.Unmarshal([]byte(a.body), &value)
}

func fetch[T any](e endpoint, request, body string) T {
	e.t.Helper()
	value, err := decode[T](e.send(request, body))
	if err != nil {
		e.t.Fatalf("%s at %s: %v", request, e.address, err)
	}
	return value
}

func (e endpoint) set(partition, owner string) api.Record {
	e.t.Helper()
	return fetch[api.Record](e, "PUT /v1/partitions/"+partition+patient, owner)
}

func (e endpoint) wantOwner(partition, owner string) {
	e.t.Helper()
	if got := fetch[api.Record](e, "GET /v1/partitions/"+partition+patient, ""); got.Owner != owner {
		e.t.Fatalf("%s says that %s owns %s, want %s", e.address, got.Owner, partition, owner)
	}
}

func (e endpoint) list() api.List {
	e.t.Helper()
	return fetch[api.List](e, "GET /v1/partitions"+patient, "")
}

func (e endpoint) status() api.Status {
	e.t.Helper()
	return fetch[api.Status](e, "GET /v1/status", "")
}

// arrows is a batch that gives the partitions <prefix>0 to <prefix><count-1> to one owner.
func arrows(prefix string, count int, owner string) string {
	var batch strings.Builder
	for i := range count {
		fmt.Fprintf(&batch, "%s%d -> %s\n", prefix, i, owner)
	}
	return batch.String()
}
