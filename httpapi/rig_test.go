package httpapi_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"go.uber.org/goleak"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/catalog"
	"github.com/partmap/partmap/httpapi"
	"github.com/partmap/partmap/partitionmap"
	"github.com/partmap/partmap/raftnode"
	"github.com/partmap/partmap/wal"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is a real cluster of one, on real files and a real socket.
type rig struct {
	*user
	server   *http.Server
	catalog  *catalog.Catalog
	node     *countingNode
	store    *partitionmap.Store
	lowSpace atomic.Bool
}

type countingNode struct {
	*raftnode.Node
	proposals atomic.Int64
}

func (n *countingNode) Propose(ctx context.Context, command []byte) ([]byte, error) {
	n.proposals.Add(1)
	return n.Node.Propose(ctx, command)
}

type noPeers struct{}

func (noPeers) Send(*pb.Message)                            {}
func (noPeers) SendSnapshot(*pb.Message, raftnode.Snapshot) {}
func (noPeers) SetMembership(raftnode.Membership)           {}

type options struct {
	historyLimit int
	patience     time.Duration
}

func start(t testing.TB, options options) *rig {
	t.Helper()
	dir, quiet := t.TempDir(), slog.New(slog.DiscardHandler)
	store := value(partitionmap.Open(filepath.Join(dir, "map"), partitionmap.Options{}))
	log := value(wal.Create(filepath.Join(dir, "wal"), quiet))
	must(t, raftnode.Found(log, store, []raftnode.Member{{ID: 1, Name: "A", PeerAddress: "127.0.0.1:1", Voter: true}}))
	must(t, log.Close())
	log, saved, err := wal.Open(filepath.Join(dir, "wal"), quiet)
	must(t, err)
	r := &rig{store: store, node: &countingNode{Node: value(raftnode.New(raftnode.Config{
		ID: 1, ElectionTimeout: time.Second, SnapshotEvery: 100_000,
		Log: log, Saved: saved, Machine: store, Transport: noPeers{}, Logger: quiet,
	}))}}
	r.catalog = catalog.New(catalog.Config{
		Node: r.node, Store: store, Name: "A", ClusterID: "c-1", Version: "test",
		HistoryLimit: options.historyLimit, LowSpace: r.lowSpace.Load,
	})
	r.server = httpapi.NewServer(r.catalog, httpapi.Config{Patience: cmp.Or(options.patience, time.Minute)})
	listener := value(net.Listen("tcp", "127.0.0.1:0"))

	var parts sync.WaitGroup
	var nodeErr, catalogErr error
	parts.Go(func() { nodeErr = r.node.Run(t.Context()) })
	parts.Go(func() { catalogErr = r.catalog.Run(t.Context()) })
	parts.Go(func() { _ = r.server.Serve(listener) })
	t.Cleanup(func() {
		_ = r.server.Close()
		parts.Wait()
		must(t, errors.Join(nodeErr, catalogErr, store.Close(), log.Close()))
	})
	r.user = newUser(t, listener.Addr().String())
	r.do("GET /readyz?timeout=60s", "").want(200)
	return r
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// value is for steps of a test's set-up that cannot sensibly fail.
func value[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never saw that %s", what)
		}
	}
}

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
