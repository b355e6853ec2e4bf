package checkup

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/partmap/partmap/api"
)

const (
	// ReportInterval is how often each node reports to the others.
	ReportInterval = time.Second
	// MaxBlocked bounds [Report.Blocked].
	MaxBlocked = 100

	reportLife = 5 * ReportInterval
	// clockSamples is how many reports a clock is judged by.
	clockSamples = 5
)

// Report is what a node tells the others of itself.
type Report struct {
	Node   string     `json:"node"`
	Sent   time.Time  `json:"sent"`
	Vitals api.Vitals `json:"vitals"`
	// Blocked names maps whose autopilot is blocked, which only the leader knows.
	Blocked []string `json:"blocked,omitempty"`

	// ahead is how far the sender's clock is ahead of this node's.
	ahead time.Duration
}

// Board keeps the other nodes' latest reports. Its zero value is ready, for any goroutine.
type Board struct {
	mu    sync.Mutex
	nodes map[string]heard
}

type heard struct {
	report Report
	at     time.Time
	aheads []time.Duration
}

// Hear takes a report that has just come.
func (b *Board) Hear(now time.Time, report Report) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.nodes == nil {
		b.nodes = map[string]heard{}
	}
	maps.DeleteFunc(b.nodes, func(_ string, h heard) bool { return !h.isFresh(now) })
	aheads := append(b.nodes[report.Node].aheads, report.Sent.Sub(now))
	aheads = aheads[max(len(aheads)-clockSamples, 0):]
	// Time on the way makes a clock look behind, so the report that was quickest is the truest.
	report.ahead = slices.Max(aheads)
	b.nodes[report.Node] = heard{report, now, aheads}
}

// Reports returns the recent ones, by node.
func (b *Board) Reports(now time.Time) map[string]Report {
	b.mu.Lock()
	defer b.mu.Unlock()
	reports := map[string]Report{}
	for name, h := range b.nodes {
		if h.isFresh(now) {
			reports[name] = h.report
		}
	}
	return reports
}

func (h heard) isFresh(now time.Time) bool { return now.Sub(h.at) <= reportLife }
