package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/partmap/partmap/api"
)

const (
	manyFactor     = 4 // which must not draw a 429
	overloadFactor = 10
	slowReaders    = 64
	slowReadBytes  = 1 << 10
	slowReadEvery  = 100 * time.Millisecond
	largeSenders   = 8
)

type overloadPhase struct {
	name    string
	clients int
	abused  bool // by slow readers and the largest bodies
}

func overload(ctx context.Context, s settings) error {
	t := table{{"load", "clients", "done/s", "of peak", "p99 ms", "429s", "429 p99 ms", "failed", "peak MiB", "elections"}}
	renewed := table{append([]string{"load"}, renewalHeadings()...)}
	phases := []overloadPhase{
		{"peak", s.clients, false},
		{"peak, with slow readers", s.clients, true},
		{"many", manyFactor * s.clients, false},
		{"too many", overloadFactor * s.clients, false},
		{"too many, with slow readers", overloadFactor * s.clients, true},
		{"recovered", s.clients, false},
	}
	// The first is what the others are compared with, so it always runs.
	phases = append(phases[:1], slices.DeleteFunc(phases[1:], func(p overloadPhase) bool { return !s.rows.MatchString(p.name) })...)
	err := withCluster(s, partmap{s.partmap}, layout{nodes: 3}, func(c *cluster) error {
		keys := newKeyspace(usualPartitions)
		if _, err := c.fill(ctx, keys); err != nil {
			return err
		}
		var peak float64
		for i, phase := range phases {
			progress("%s", phase.name)
			seen, err := phase.run(ctx, s, c, keys)
			if err != nil {
				return fmt.Errorf("%s: %w", phase.name, err)
			}
			if i == 0 {
				peak = seen.writes.perSecond()
			}
			share := fmt.Sprintf("%.0f%%", 100*seen.writes.perSecond()/peak)
			t.add(append(overloadCells(phase.name, phase.clients, share, seen.writes), figure(mebibytes(seen.memory)), fmt.Sprint(seen.elections))...)
			renewed.add(append([]string{phase.name}, seen.renewals.cells()...)...)
			if phase.abused {
				t.add(append(overloadCells("and the largest bodies", largeSenders, "", seen.large), "", "")...)
			}
		}
		return nil
	})
	t.print(fmt.Sprintf("Plain HTTP writes at the leader of three nodes, for %v a row, under a cap of %d MiB a node. After a 429 a client waits %v, as it is told to.\n"+
		"%d slow readers watch or list, while other clients send batches of %d changes in almost %d MiB.",
		s.duration, s.memoryCapMiB, pauseAfterRefusal, slowReaders, api.MaxBatch, api.MaxBodyBytes>>20))
	renewed.print("Meanwhile, " + renewalMethod())
	return err
}

func overloadCells(name string, clients int, share string, seen *tally) []string {
	if seen.failed > 0 {
		progress("%s: %v", name, seen.flawless())
	}
	return []string{name, fmt.Sprint(clients), figure(seen.perSecond()), share, figure(seen.done.milliseconds(99)),
		fmt.Sprint(seen.refused.TotalCount()), figure(seen.refused.milliseconds(99)), fmt.Sprint(seen.failed)}
}

type overloadResult struct {
	writes, large     *tally
	renewals          *renewals
	memory, elections uint64
}

func (p overloadPhase) run(ctx context.Context, s settings, c *cluster, keys *keyspace) (seen overloadResult, err error) {
	leader, termBefore, err := c.settle(ctx)
	if err != nil {
		return seen, err
	}
	at := newHTTPStore(leader)
	defer at.Close()
	seen.memory, err = c.capMemory(ctx, s.memoryCapMiB, func(ctx context.Context) (err error) {
		seen.renewals, err = whileRenewing(ctx, leasing{nodes: []*node{leader}, ttl: leaseTTL}, keys.servers, func() {
			var large sync.WaitGroup
			if p.abused {
				send := largestBatches(at)
				defer startSlowReaders(ctx, at)()
				large.Go(func() { seen.large = runLoad(ctx, largeSenders, s.duration, send) })
			}
			seen.writes = runLoad(ctx, p.clients, s.duration, keys.writes(at))
			large.Wait()
		})
		return err
	})
	if err != nil {
		return seen, err
	}
	_, termAfter, err := c.settle(ctx)
	seen.elections = termAfter - termBefore
	return seen, err
}

// startSlowReaders keeps half its readers on a watch and half on a list.
func startSlowReaders(ctx context.Context, at httpStore) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var readers sync.WaitGroup
	trickle := func(body io.Reader) (err error) {
		for err == nil {
			_, err = io.CopyN(io.Discard, body, slowReadBytes)
			err = errors.Join(err, sleep(ctx, slowReadEvery))
		}
		return err
	}
	for i := range slowReaders {
		path := []string{"/v1/watch", "/v1/partitions"}[i%2]
		readers.Go(func() {
			for sleep(ctx, slowReadEvery) == nil {
				_ = at.call(ctx, http.MethodGet, path, nil, trickle) // the node is right to hang up on them
			}
		})
	}
	return func() {
		cancel()
		readers.Wait()
	}
}

// largestBatches sends two batches by turns, each of which undoes the other.
func largestBatches(to httpStore) operation {
	bodies := [][]byte{largestBatch("a"), largestBatch("b")}
	var sent atomic.Uint64
	return func(ctx context.Context) error {
		return to.call(ctx, http.MethodPost, "/v1/changes", bytes.NewReader(bodies[sent.Add(1)%2]), drain)
	}
}

func largestBatch(letter string) []byte {
	const format = `{"partition":"%0*d","owner":%q,"meta":{"fill":%q}},`
	owner := strings.Repeat(letter, api.MaxNameBytes)
	bare := len(fmt.Sprintf(format, api.MaxNameBytes, 0, owner, ""))
	fill := strings.Repeat(letter, api.MaxBodyBytes/api.MaxBatch-bare)
	body := append(make([]byte, 0, api.MaxBodyBytes), `{"changes":[`...)
	for i := range api.MaxBatch {
		body = fmt.Appendf(body, format, api.MaxNameBytes, i, owner, fill)
	}
	return append(bytes.TrimSuffix(body, []byte(",")), "]}"...)
}
