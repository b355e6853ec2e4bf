package client

import (
	"context"
	"errors"
	"math"
	"sync"

	"github.com/partmap/partmap/api"
)

// session is a server's life under one lease. The next begins only when every
// callback of this one has returned.
type session struct {
	*Server
	keeper  *keeper
	granted api.Revision

	working   sync.WaitGroup
	tendersMu sync.Mutex
	tenders   map[string]*tender
}

// run serves until that context ends or the lease is lost, and then releases
// all. Meanwhile it renews, so that nobody takes over what is being released.
func (s *session) run(serving, renewing context.Context) error {
	serving, stopServing := context.WithCancelCause(serving)
	keeping, stopKeeping := context.WithCancel(renewing)
	kept := make(chan error, 1)
	go func() {
		why := s.keeper.run(keeping, func(err error) { s.log.Warn("cannot renew the lease yet", "error", err) })
		stopServing(why)
		kept <- why
	}()

	// Only the lease's holder registers: a second process must not divert requests from the first.
	_, err := s.client.PutServer(serving, s.config.Name, s.config.settings())
	for failures := 0; err != nil && serving.Err() == nil; failures++ {
		s.retryLater(serving, failures, "register", err)
		_, err = s.client.PutServer(serving, s.config.Name, s.config.settings())
	}
	if err == nil {
		s.registered()
	}
	if err = s.watch(serving); serving.Err() == nil {
		s.retryLater(serving, math.MaxInt, "watch the map", err) // the longest pause, since each new lease raises epochs
	}
	stopServing(err)
	s.working.Wait()

	stopKeeping()
	if why := <-kept; errors.Is(why, ErrLeaseLost) {
		s.log.Warn("lost the lease, and released every partition")
		return nil
	}
	if err := s.client.EndLease(renewing, s.keeper.lease.ID); !errors.Is(err, ErrLeaseLost) {
		return err
	}
	return nil
}

// watch hands out duties until ctx ends or the watch is refused. It waits for no callback.
func (s *session) watch(ctx context.Context) error {
	records := map[string]*api.Record{} // that changed since duties were last handed out
	for event, err := range s.client.Watch(ctx, WatchOptions{Owner: s.config.Name}) {
		if err != nil {
			return err
		}
		s.tendersMu.Lock()
		switch {
		case event.Snapshot != nil:
			records = map[string]*api.Record{}
			for partition := range s.tenders {
				records[partition] = nil
			}
			for i, record := range event.Snapshot.Partitions {
				records[record.Partition] = &event.Snapshot.Partitions[i]
			}
		case event.Change != nil:
			for _, change := range event.Change.Changes {
				records[change.Partition] = change.Record
			}
		}
		// What was ours before the grant may have failed over since.
		if event.Revision >= s.granted {
			for partition, record := range records {
				s.assign(ctx, partition, dutyOf(s.config.Name, record))
			}
			records = map[string]*api.Record{}
		}
		s.tendersMu.Unlock()
	}
	return nil
}

// assign gives a partition's tender its duty, and interrupts any other. The caller holds tendersMu.
func (s *session) assign(ctx context.Context, partition string, d duty) {
	t := s.tenders[partition]
	switch {
	case t == nil && d.task == idle, t != nil && t.duty == d:
		return
	case t == nil:
		t = &tender{session: s, partition: partition}
		s.tenders[partition] = t
		s.working.Go(func() { t.run(ctx) })
	default:
		t.interrupt()
	}
	t.duty = d
	t.onDuty, t.interrupt = context.WithCancel(ctx)
}
