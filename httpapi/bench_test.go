package httpapi_test

import (
	"bufio"
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/catalog"
)

// openWatch returns a stream that has been read up to its first progress.
func openWatch(r *rig) *bufio.Reader {
	stream := bufio.NewReader(r.dial("GET /v1/watch?timeout=60s HTTP/1.0\r\n\r\n"))
	for !bytes.HasPrefix(value(stream.ReadBytes('\n')), []byte("event: progress")) { //nolint:revive // reading is the work
	}
	return stream
}

// BenchmarkThousandWatchers reports how long after a write's acknowledgement
// the watchers have its event. They share the processors with the node.
func BenchmarkThousandWatchers(b *testing.B) {
	const watchers = 1000
	r, arrivals := start(b, options{}), make(chan time.Time, watchers)
	for range watchers {
		stream := openWatch(r)
		go func() {
			for line, err := stream.ReadSlice('\n'); err == nil; line, err = stream.ReadSlice('\n') {
				if bytes.Contains(line, []byte(`"changes"`)) {
					arrivals <- time.Now()
				}
			}
		}()
	}
	var delays []time.Duration
	for i := 0; b.Loop(); i++ {
		response, err := r.client.Do(r.request("PUT /v1/partitions/p7", fmt.Sprint("s", i)))
		acknowledged := time.Now()
		must(b, err)
		must(b, response.Body.Close())
		for range watchers {
			delays = append(delays, max((<-arrivals).Sub(acknowledged), 0))
		}
	}
	slices.Sort(delays)
	b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(delays[len(delays)*99/100].Seconds()*1000, "p99-ms")
}

// BenchmarkStalledWatchers compares two nodes under the same writes, in
// alternating rounds: one with 500 watchers that stopped reading, one with none.
func BenchmarkStalledWatchers(b *testing.B) {
	round := 0
	write := func(r *rig) time.Duration {
		began := time.Now()
		for range 200 {
			round++
			var batch api.Batch
			for slot := range 100 {
				batch.Changes = append(batch.Changes, api.Move(api.SlotName(slot), fmt.Sprint("s", round)))
			}
			_, _, err := r.catalog.Apply(b.Context(), catalog.Write{Map: api.DefaultMap, Timeout: time.Minute}, batch)
			must(b, err)
		}
		return time.Since(began)
	}
	inUse := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapInuse+stats.StackInuse) / (1 << 20)
	}
	watched, unwatched := start(b, options{}), start(b, options{})
	before := inUse()
	for range 500 {
		openWatch(watched)
	}
	var with, without time.Duration
	for b.Loop() {
		with, without = with+write(watched), without+write(unwatched)
	}
	b.ReportMetric(inUse()-before, "added-MiB") // with both nodes' growth, and the clients
	b.ReportMetric(with.Seconds()/without.Seconds(), "write-time-ratio")
}

// BenchmarkHotRoutes times the handlers and all below them, without a socket.
func BenchmarkHotRoutes(b *testing.B) {
	r := start(b, options{})
	r.fill(256, "s1", 0)
	var names, changes []string
	for slot := range 256 {
		names = append(names, fmt.Sprintf(`"p%d"`, slot))
		changes = append(changes, fmt.Sprintf(`{"partition":"p%d","owner":"s1"}`, slot))
	}
	for _, route := range []struct{ name, method, path, body string }{
		{"get", http.MethodGet, "/v1/partitions/p7", ""},
		{"unchanged put", http.MethodPut, "/v1/partitions/p7", "s1"},
		{"256 lookups", http.MethodPost, "/v1/lookup", `{"partitions":[` + strings.Join(names, ",") + `]}`},
		{"256 unchanged", http.MethodPost, "/v1/changes", `{"atomic":false,"changes":[` + strings.Join(changes, ",") + `]}`},
	} {
		b.Run(route.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				answer := httptest.NewRecorder()
				r.server.Handler.ServeHTTP(answer, value(http.NewRequestWithContext(b.Context(), route.method, route.path, strings.NewReader(route.body))))
				if answer.Code != http.StatusOK {
					b.Fatal(answer.Body)
				}
			}
		})
	}
}
