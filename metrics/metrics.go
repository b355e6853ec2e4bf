// Package metrics is the Prometheus registry of a node, an agent or a proxy, and the only package that
// knows Prometheus. No label takes its value from a request. A Registry is safe
// for concurrent use. The package is not promised to other Go programs.
package metrics

import (
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/partmap/partmap/api"
)

// Registry holds one node's metrics.
type Registry struct {
	registry *prometheus.Registry
	handler  http.Handler

	requests *prometheus.HistogramVec
	refusals *prometheus.CounterVec
	walSyncs prometheus.Histogram

	latestSyncs syncRing
}

// New returns a registry. It describes the node's state only after [Registry.Report].
func New() *Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	seconds := []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10}
	r := &Registry{
		registry: registry,
		// A node in trouble is when the other metrics matter most.
		handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}),
		requests: add.NewHistogramVec(prometheus.HistogramOpts{Name: "partmap_http_request_duration_seconds", Buckets: seconds,
			Help: "Time to answer a request, apart from those that are meant to last."}, []string{"method", "route"}),
		refusals: add.NewCounterVec(prometheus.CounterOpts{Name: "partmap_http_refusals_total",
			Help: "Requests answered with an error, by its code."}, []string{"code"}),
		walSyncs: add.NewHistogram(prometheus.HistogramOpts{Name: "partmap_wal_sync_duration_seconds", Buckets: seconds,
			Help: "Time to write to the Raft log and sync it."}),
	}
	// A counter that first appears at 1 shows no increase, so those that alerts watch start at 0.
	for _, code := range []api.Code{api.Overloaded, api.Internal, api.NoQuorum, api.OutcomeUnknown, api.NoSpace} {
		r.refusals.WithLabelValues(string(code))
	}
	return r
}

// ServeHTTP answers a scrape.
func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.handler.ServeHTTP(w, request)
}

// Route returns the function that records a route's latency. A route is left
// out of scrapes until its first request.
func (r *Registry) Route(method, pattern string) func(time.Duration) {
	observer := sync.OnceValue(func() prometheus.Observer { return r.requests.WithLabelValues(method, pattern) })
	return func(took time.Duration) { observer().Observe(took.Seconds()) }
}

// Refused counts a request that was answered with an error.
func (r *Registry) Refused(code api.Code) { r.refusals.WithLabelValues(string(code)).Inc() }
