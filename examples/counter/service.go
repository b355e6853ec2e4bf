package main

import (
	"context"
	"log/slog"
	"net/http"
	"sync"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/client"
)

// query asks a server for a counter's value, after adding one if it has an ID.
type query struct {
	Partition string
	increment
}

// service is one server. It knows nothing of leases or handoffs.
type service struct {
	server *client.Server
	store  string

	mu     sync.Mutex
	shards map[string]*shard
}

// shard is one partition in memory.
type shard struct {
	mu       sync.Mutex
	position int            // how much of the log it holds
	doubtful bool           // a write failed, and may be in the log all the same
	counts   map[string]int // by key
	answers  map[string]int // by ID; a real service would let them expire
}

func (s *service) prepare(ctx context.Context, partition string) error {
	loaded := &shard{counts: map[string]int{}, answers: map[string]int{}}
	if err := s.catchUp(ctx, loaded, partition, 0); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shards[partition] = loaded
	return nil
}

func (s *service) serve(ctx context.Context, partition string, epoch api.Revision) error {
	slog.Info("serving", "partition", partition, "epoch", epoch)
	return s.catchUp(ctx, s.shard(partition), partition, epoch)
}

func (s *service) release(partition string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.shards, partition)
}

func (s *service) routes() http.Handler {
	routes := http.NewServeMux()
	routes.Handle("POST /count", handle(func(ctx context.Context, q query) (count int, err error) {
		err = s.server.Do(q.Partition, func(epoch api.Revision) (err error) {
			count, err = s.count(ctx, q, epoch)
			return err
		})
		return count, err
	}))
	return routes
}

func (s *service) count(ctx context.Context, q query, epoch api.Revision) (int, error) {
	sh := s.shard(q.Partition)
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if sh.doubtful {
		if err := s.catchUp(ctx, sh, q.Partition, epoch); err != nil {
			return 0, err
		}
	}
	if q.ID == "" {
		return sh.counts[q.Key], nil
	}
	if _, repeated := sh.answers[q.ID]; !repeated {
		if _, err := call[int](ctx, s.store, "/append", entry{place{q.Partition, epoch, sh.position}, q.increment}); err != nil {
			sh.doubtful = true
			return 0, err
		}
		sh.apply(q.increment)
	}
	return sh.answers[q.ID], nil
}

func (s *service) shard(partition string) *shard {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shards[partition]
}

func (s *service) catchUp(ctx context.Context, sh *shard, partition string, epoch api.Revision) error {
	rest, err := call[[]increment](ctx, s.store, "/read", place{partition, epoch, sh.position})
	if sh.doubtful = err != nil; err != nil {
		return err
	}
	for _, next := range rest {
		sh.apply(next)
	}
	return nil
}

func (sh *shard) apply(next increment) {
	sh.position++
	sh.counts[next.Key]++
	sh.answers[next.ID] = sh.counts[next.Key]
}
