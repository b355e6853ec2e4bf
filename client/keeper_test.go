package client

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partmap/partmap/api"
)

func TestATermIsTimedFromTheSendAndNeedsNoTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ttl, roundTrip = 10 * time.Second, 4 * time.Second
		k := newKeeper(nil, api.Lease{TTL: api.Duration(ttl)}, 0, time.Now().Add(-roundTrip), 1)
		ctx, cancel := k.await(t.Context(), 1).within(t.Context())
		defer cancel()
		k.term.timer.Stop() // as if the process were paused
		time.Sleep(ttl - roundTrip - time.Second)
		if ctx.Err() != nil {
			t.Fatal("the term ended early")
		}
		time.Sleep(time.Second)
		k.acknowledge(time.Now(), 2) // which must not hide the gap
		defer k.term.timer.Stop()
		if ctx.Err() == nil || k.await(t.Context(), 2).over() {
			t.Fatal("the term outlasted its lease, or no new one began")
		}
	})
}

func TestATermEndsWhileTheMachineIsSuspended(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ttl = time.Minute
		var suspended atomic.Int64
		k := &keeper{ttl: ttl, news: make(chan struct{})}
		k.wall = func() time.Time { return time.Now().Add(time.Duration(suspended.Load())) }
		k.acknowledge(time.Now(), 1)
		suspended.Store(int64(ttl / 2))
		time.Sleep(time.Second)
		if k.term.over() {
			t.Fatal("the term ended early")
		}
		suspended.Store(int64(ttl))
		time.Sleep(time.Second)
		if k.term.ctx.Err() == nil {
			t.Error("those who wait for the term's end were not told")
		}
		if left := time.Until((&Lock{keeper: k, held: k.term.ctx}).Expiry()); left > 0 {
			t.Errorf("the lock claims another %v", left)
		}
	})
}
