package e2e

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/partmap/partmap/api"
)

// repeatedly calls step from several goroutines until the returned function is called.
func repeatedly(t *testing.T, workers int, step func(worker int)) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	for worker := range workers {
		running.Go(func() {
			for !stopped.Load() && t.Context().Err() == nil {
				step(worker)
			}
		})
	}
	stop = func() {
		stopped.Store(true)
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// load writes new partitions, each once, and remembers the answers.
type load struct {
	t    *testing.T
	stop func()

	mu           sync.Mutex
	acknowledged []api.Record
	failures     map[string]answer // by partition
}

// startLoad writes through the given nodes. Its partitions' names start with prefix.
func startLoad(prefix string, through cluster) *load {
	const workersPerNode = 4
	l := &load{t: through[0].t, failures: map[string]answer{}}
	var sequence atomic.Int64
	l.stop = repeatedly(l.t, workersPerNode*len(through), func(worker int) {
		partition := fmt.Sprint(prefix, sequence.Add(1))
		a := through[worker%len(through)].send("PUT /v1/partitions/"+partition+"?timeout=20s", fmt.Sprint("s", worker), "If-None-Match: *")
		if !l.record(partition, a) {
			time.Sleep(pollInterval) // a dead port answers too fast
		}
	})
	return l
}

func (l *load) record(partition string, a answer) (acknowledged bool) {
	record, err := decode[api.Record](a)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.failures[partition] = a
		return false
	}
	l.acknowledged = append(l.acknowledged, record)
	return true
}

func (l *load) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.acknowledged)
}

// await returns after that many more acknowledged writes.
func (l *load) await(writes int) {
	l.t.Helper()
	goal := l.count() + writes
	eventually(l.t, func() error {
		if missing := goal - l.count(); missing > 0 {
			return fmt.Errorf("%d of %d writes are not acknowledged", missing, writes)
		}
		return nil
	})
}

// wantNoFailure stops the load.
func (l *load) wantNoFailure() {
	l.t.Helper()
	l.stop()
	for partition, a := range l.failures {
		l.t.Fatalf("%d writes failed, such as that of %s: %v", len(l.failures), partition, a)
	}
}

// wantKeptIn checks, for a stopped load, that list holds each acknowledged
// write as it was acknowledged, and none that was refused.
func (l *load) wantKeptIn(list api.List) {
	l.t.Helper()
	kept := map[string]api.Record{}
	for _, record := range list.Partitions {
		kept[record.Partition] = record
		if a := l.failures[record.Partition]; a.code() != "" && a.code() != api.OutcomeUnknown {
			l.t.Fatalf("%s was written, though the answer was %v", record.Partition, a)
		}
	}
	for _, want := range l.acknowledged {
		if got := kept[want.Partition]; got.Owner != want.Owner || got.Revision != want.Revision {
			l.t.Fatalf("%+v was acknowledged, but the map has %+v", want, got)
		}
	}
}
