package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/partmap/partmap/api"
)

const (
	pauseAfterError   = 100 * time.Millisecond
	pauseAfterRefusal = time.Second // as every 429's Retry-After asks
	recordTogether    = 128         // keeps the clients from queuing at the tally
)

// tally is what the clients of one load saw.
type tally struct {
	elapsed time.Duration

	mu            sync.Mutex
	done, refused latencies // a refusal is a 429
	failed        int64
	firstFailure  error
}

func newTally() *tally { return &tally{done: newLatencies(), refused: newLatencies()} }

type latencies struct{ *hdrhistogram.Histogram }

func newLatencies() latencies { return latencies{hdrhistogram.New(1, int64(time.Hour), 3)} }

func (l latencies) add(took time.Duration) { _ = l.RecordValue(int64(min(took, time.Hour))) } // in range, so no error

func (l latencies) milliseconds(percentile float64) float64 {
	return milliseconds(time.Duration(l.ValueAtQuantile(percentile)))
}

func (t *tally) perSecond() float64 { return float64(t.done.TotalCount()) / t.elapsed.Seconds() }

func (t *tally) errors() int64 { return t.failed + t.refused.TotalCount() }

// flawless is for a load whose figures would mean nothing if a request failed.
func (t *tally) flawless() error {
	if t.failed > 0 {
		return fmt.Errorf("%d requests failed, the first with: %w", t.failed, t.firstFailure)
	}
	if refused := t.refused.TotalCount(); refused > 0 {
		return fmt.Errorf("%d requests were refused with 429", refused)
	}
	return nil
}

func (t *tally) addDone(times []time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, took := range times {
		t.done.add(took)
	}
}

func (t *tally) addError(err error, took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if errors.Is(err, api.Overloaded) {
		t.refused.add(took)
	} else {
		t.failed, t.firstFailure = t.failed+1, cmp.Or(t.firstFailure, err)
	}
}

// startLoad runs clients in a closed loop: each sends its next request when the
// last is answered. Stopping waits for the requests under way, and counts them.
func startLoad(ctx context.Context, clients int, op operation) (stop func() *tally) {
	ctx, abandon := context.WithCancel(ctx)
	t := newTally()
	sending, stopSending := context.WithCancel(ctx)
	var stopped atomic.Bool // as sending has, but cheaper to ask
	var running sync.WaitGroup
	began := time.Now()
	for range clients {
		running.Go(func() {
			ctx, cancel := context.WithCancel(ctx) // one Done channel for all would be contended
			defer cancel()
			times := make([]time.Duration, 0, recordTogether)
			for more := true; more; more = !stopped.Load() && ctx.Err() == nil {
				sent := time.Now()
				if err := op(ctx); err != nil {
					t.addError(err, time.Since(sent))
					_ = sleep(sending, pauseAfter(err))
				} else if times = append(times, time.Since(sent)); len(times) == recordTogether {
					t.addDone(times)
					times = times[:0]
				}
			}
			t.addDone(times)
		})
	}
	return func() *tally {
		defer abandon()
		defer time.AfterFunc(patience, abandon).Stop()
		stopped.Store(true)
		stopSending()
		running.Wait()
		t.elapsed = time.Since(began)
		return t
	}
}

func pauseAfter(err error) time.Duration {
	if errors.Is(err, api.Overloaded) {
		return pauseAfterRefusal
	}
	return pauseAfterError
}

func runLoad(ctx context.Context, clients int, duration time.Duration, op operation) *tally {
	stop := startLoad(ctx, clients, op)
	_ = sleep(ctx, duration) // the clients see the end of ctx too
	return stop()
}
