package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"

	"github.com/partmap/partmap/api"
)

// increment adds one to a counter. A retry has the same ID.
type increment struct{ ID, Key string }

// place is where in a partition's log a server reads or writes. Its Epoch is 0
// for a server that only looks.
type place struct {
	Partition string
	Epoch     api.Revision
	Position  int
}

type entry struct {
	place
	increment
}

// store stands for a database: one log for each partition, here only in memory.
type store struct {
	mu     sync.Mutex
	logs   map[string][]increment
	epochs map[string]api.Revision // the highest that each partition has seen
}

func newStore() http.Handler {
	s := &store{logs: map[string][]increment{}, epochs: map[string]api.Revision{}}
	routes := http.NewServeMux()
	routes.Handle("POST /read", handle(s.read))
	routes.Handle("POST /append", handle(s.append))
	return routes
}

// fence is the store's whole part in safety. Once it has heard from an owner,
// it refuses all earlier ones, however long they were paused.
func (s *store) fence(at place) error {
	if newest := s.epochs[at.Partition]; at.Epoch < newest {
		slog.Warn("refused an old epoch", "partition", at.Partition, "epoch", at.Epoch, "newest", newest)
		return fmt.Errorf("epoch %d of %s is over", at.Epoch, at.Partition)
	}
	s.epochs[at.Partition] = at.Epoch
	return nil
}

// read returns the rest of a log. With an epoch, no earlier owner can add to it afterwards.
func (s *store) read(_ context.Context, from place) ([]increment, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if from.Epoch != 0 {
		if err := s.fence(from); err != nil {
			return nil, err
		}
	}
	log := s.logs[from.Partition]
	if from.Position < 0 || from.Position > len(log) {
		return nil, fmt.Errorf("the log of %s has no position %d", from.Partition, from.Position)
	}
	return log[from.Position:], nil
}

func (s *store) append(_ context.Context, e entry) (length int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.fence(e.place); err != nil {
		return 0, err
	}
	// The owner's own write can arrive after it gave up on it.
	if e.Position != len(s.logs[e.Partition]) {
		return 0, fmt.Errorf("the log of %s does not end at %d", e.Partition, e.Position)
	}
	s.logs[e.Partition] = append(s.logs[e.Partition], e.increment)
	return e.Position + 1, nil
}
