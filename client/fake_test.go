package client_test

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/client"
)

// patience bounds a wait for something that must happen.
const patience = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// exchange is one request at a fake node.
type exchange struct {
	w     http.ResponseWriter
	r     *http.Request
	key   string
	body  string
	batch api.Batch
	names []string // of a lookup or a batch
}

// fake is a node whose answers a test writes.
type fake struct {
	*httptest.Server
	mu   sync.Mutex
	seen []*exchange
}

// newFake answers each request with the next step, and then with the last one
// again. It says that it is a follower.
func newFake(t *testing.T, steps ...func(*exchange)) *fake {
	return newFakeAs(t, api.Follower, steps...)
}

func newFakeAs(t *testing.T, role api.Role, steps ...func(*exchange)) *fake {
	f := new(fake)
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		x := &exchange{w: w, r: r, key: r.Header.Get(api.IdempotencyKeyHeader), body: string(body)}
		if r.URL.Path == "/v1/status" {
			x.send(http.StatusOK, api.Status{Role: role})
			return
		}
		var lookup api.Lookup
		_, _ = json.Unmarshal(body, &lookup), json.Unmarshal(body, &x.batch) // it is one of them at most
		x.names = lookup.Partitions
		for _, change := range x.batch.Changes {
			x.names = append(x.names, change.Partition)
		}
		f.mu.Lock()
		step := steps[min(len(f.seen), len(steps)-1)]
		f.seen = append(f.seen, x)
		f.mu.Unlock()
		step(x)
	}))
	t.Cleanup(f.Close)
	return f
}

func (f *fake) requests() []*exchange {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.seen)
}

func (x *exchange) send(status int, value any) {
	x.w.WriteHeader(status)
	_ = json.NewEncoder(x.w).Encode(value) // the client may have left
}

// succeed applies every change, and gives partition X the owner "of-X" in a lookup.
func succeed(x *exchange) {
	if strings.HasSuffix(x.r.URL.Path, "/lookup") {
		var result api.LookupResult
		for _, name := range x.names {
			result.Results = append(result.Results, &api.Record{Partition: name, Owner: "of-" + name})
		}
		x.send(http.StatusOK, result)
		return
	}
	var result api.BatchResult
	for _, c := range x.batch.Changes {
		result.Results = append(result.Results, api.ChangeResult{Status: http.StatusOK, Record: &api.Record{Partition: c.Partition, Owner: string(c.Owner.Value)}})
	}
	x.send(http.StatusOK, result)
}

func refuse(code api.Code) func(*exchange) {
	return func(x *exchange) {
		if status := code.Status(); status >= http.StatusNotFound && status <= http.StatusPreconditionFailed {
			x.w.Header().Set(api.RevisionHeader, "1") // only the state can say these
		}
		x.send(code.Status(), api.Errorf(code, "refused with %s", code))
	}
}

func stayAway(x *exchange) {
	x.w.Header().Set("Retry-After", "3")
	refuse(api.Overloaded)(x)
}

func freeze(x *exchange) { <-x.r.Context().Done() }

func hangUp(*exchange) { panic(http.ErrAbortHandler) }

// after takes the next step once the gate is closed.
func after(gate <-chan struct{}, next func(*exchange)) func(*exchange) {
	return func(x *exchange) {
		select {
		case <-gate:
			next(x)
		case <-x.r.Context().Done():
		}
	}
}

// deadEndpoint refuses connections. Its port stays taken, by a connection's own end.
func deadEndpoint(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	conn, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn.LocalAddr().String()
}

func connect(t testing.TB, config client.Config, endpoints ...string) *client.Client {
	config.Endpoints = endpoints
	c, err := client.New(config)
	must(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

// patient never takes a slow machine for a frozen node.
var patient = client.Config{NodeTimeout: patience}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error, unwanted ...error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
	for _, other := range unwanted {
		if errors.Is(err, other) {
			t.Fatalf("error %v is also %v", err, other)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}
