package raftnode

import (
	"sync"
	"sync/atomic"
)

// watermark is a rising index that goroutines can wait for.
type watermark struct {
	index atomic.Uint64

	mu    sync.Mutex
	moved chan struct{} // nil while nobody waits
}

func (w *watermark) load() uint64 { return w.index.Load() }

func (w *watermark) advance(index uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.index.Store(index)
	if w.moved != nil {
		close(w.moved)
		w.moved = nil
	}
}

// below returns nil once the watermark has reached index, and until then a
// channel that closes when it next moves.
func (w *watermark) below(index uint64) <-chan struct{} {
	if w.load() >= index {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.load() >= index {
		return nil
	}
	if w.moved == nil {
		w.moved = make(chan struct{})
	}
	return w.moved
}
