package client

import (
	"syscall"
	"testing"
)

// The bounds on sharing, for tests outside the package.
const (
	MaxFlights     = maxFlights
	DistantTime    = distantTime
	MaxFlightCalls = maxFlightCalls
	MaxFlightBytes = maxFlightBytes
)

// Queued returns how many calls wait for a request to leave in.
func (c *Client) Queued() (calls int) {
	c.sharer.mu.Lock()
	defer c.sharer.mu.Unlock()
	for _, lane := range c.sharer.lanes {
		calls += len(lane.queue)
	}
	return calls
}

// Failing reports whether a shared request has had a failed attempt.
func (c *Client) Failing() bool {
	c.sharer.mu.Lock()
	defer c.sharer.mu.Unlock()
	for _, lane := range c.sharer.lanes {
		if lane.last != nil {
			return true
		}
	}
	return false
}

// ReportCPU reports the process's CPU time until the result is called, which
// other work on the machine disturbs less than it does the clock.
func ReportCPU(b *testing.B) func() {
	used := func() int64 {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	before := used()
	return func() { b.ReportMetric(float64(used()-before)/float64(b.N), "cpu-ns/op") }
}
