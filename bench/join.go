package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/partmap/partmap/api"
)

const (
	joinWriters = 16
	sampleEvery = 20 * time.Millisecond
)

// joinRun is one round at one size.
type joinRun struct {
	settings
	cluster *cluster
	keys    *keyspace
	leader  *node
	dir     string
}

// A joinStep starts a process, and returns it with a function that waits until its job is done.
type joinStep struct {
	name  string
	start func(*joinRun) (process *node, wait func(context.Context) error, err error)
}

type joinResult struct{ seconds, memory, leaderBefore, leaderPeak, writes, slowest series }

func join(ctx context.Context, s settings) error {
	steps := []joinStep{{"join", (*joinRun).join}, {"backup", (*joinRun).backup}, {"restore", (*joinRun).restore}}
	t := table{{"partitions", "step", "seconds", "its peak MiB", "leader's MiB before", "and at its peak", "writes/s", "slowest write ms"}}
	for _, count := range []int{s.partitions / 100, s.partitions / 10} {
		results := make([]joinResult, len(steps))
		for round := range s.rounds {
			progress("%d partitions, round %d of %d", count, round+1, s.rounds)
			err := withCluster(s, partmap{s.partmap}, layout{nodes: 3}, func(c *cluster) error {
				run := joinRun{settings: s, cluster: c, keys: newKeyspace(count), dir: filepath.Dir(c.nodes[0].dir)}
				return run.all(ctx, steps, results)
			})
			if err != nil {
				return fmt.Errorf("%d partitions: %w", count, err)
			}
		}
		for i, r := range results {
			t.add(fmt.Sprint(count), steps[i].name, r.seconds.String(), r.memory.String(), figure(r.leaderBefore.median()),
				figure(r.leaderPeak.median()), figure(r.writes.median()), figure(r.slowest.median()))
		}
	}
	t.print(fmt.Sprintf("Three nodes rest for %v after their load. Then each step runs as a process of its own, while %d plain HTTP clients write\n"+
		"at the leader, and none may fail. A join lasts until the new node votes and serves. The restored node must hold every\n"+
		"partition. Memory is resident, sampled every %v. Rounds: %d.", s.duration, joinWriters, sampleEvery, s.rounds))
	return nil
}

func (r *joinRun) all(ctx context.Context, steps []joinStep, results []joinResult) (err error) {
	if r.leader, err = r.cluster.fill(ctx, r.keys); err != nil {
		return err
	}
	if err := sleep(ctx, r.duration); err != nil {
		return err
	}
	for i, step := range steps {
		if err := r.measure(ctx, step, &results[i]); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
	}
	return r.checkRestored(ctx)
}

func (r *joinRun) measure(ctx context.Context, step joinStep, result *joinResult) error {
	_, before, err := r.leader.usage()
	if err != nil {
		return err
	}
	at := newHTTPStore(r.leader)
	defer at.Close()
	began := time.Now()
	process, wait, err := step.start(r)
	if err != nil {
		return err
	}
	stopWrites, processPeak, leaderPeak := startLoad(ctx, joinWriters, r.keys.writes(at)), sampleMemory(process), sampleMemory(r.leader)
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = wait(bounded)
	result.seconds.add(time.Since(began).Seconds())
	result.memory.add(mebibytes(processPeak()))
	result.leaderBefore.add(mebibytes(before))
	result.leaderPeak.add(mebibytes(leaderPeak()))
	writes := stopWrites()
	result.writes.add(writes.perSecond())
	result.slowest.add(writes.done.milliseconds(100))
	return errors.Join(err, writes.flawless())
}

// sampleMemory watches a process until peak is called.
func sampleMemory(n *node) (peak func() uint64) {
	ctx, stop := context.WithCancel(context.Background())
	result := make(chan uint64)
	go func() {
		var most uint64
		for more := true; more; more = sleep(ctx, sampleEvery) == nil {
			_, resident, _ := n.usage() // 0 once it has ended
			most = max(most, resident)
		}
		result <- most
	}()
	return func() uint64 {
		stop()
		return <-result
	}
}

// serve starts a node that is no founder, and leaves its end to the cluster.
func (r *joinRun) serve(name string, flags ...string) (*node, error) {
	n, err := r.cluster.addNode(r.dir, name)
	if err != nil {
		return nil, err
	}
	n.command = append(partmap{r.partmap}.serve(n), flags...)
	return n, n.start()
}

func (r *joinRun) join() (*node, func(context.Context) error, error) {
	n, err := r.serve("joiner", "--join", r.leader.client)
	return n, func(ctx context.Context) error {
		at := newHTTPStore(r.leader)
		defer at.Close()
		var now api.Cluster
		for !slices.ContainsFunc(now.Members, func(m api.Member) bool { return m.Name == n.name && m.Voter }) {
			if err := errors.Join(sleep(ctx, sampleEvery), n.crash(), at.call(ctx, http.MethodGet, "/v1/cluster", nil, decodeInto(&now))); err != nil {
				return err
			}
		}
		_, err := r.cluster.ready(ctx, n)
		return err
	}, err
}

func (r *joinRun) backupFile() string { return filepath.Join(r.dir, "saved") }

func (r *joinRun) backup() (*node, func(context.Context) error, error) {
	return r.command("backup", r.backupFile(), "--endpoints", r.leader.client)
}

func (r *joinRun) restore() (*node, func(context.Context) error, error) {
	return r.command("restore", r.backupFile(), "--name", "restored", "--data-dir", filepath.Join(r.dir, "restored"))
}

func (r *joinRun) command(args ...string) (*node, func(context.Context) error, error) {
	n := &node{name: args[0], dir: filepath.Join(r.dir, args[0]), command: append([]string{r.partmap}, args...)}
	return n, func(ctx context.Context) error {
		defer n.kill()
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-n.exited:
		}
		if n.cmd.ProcessState.Success() {
			return nil
		}
		return n.crash()
	}, n.start()
}

func (r *joinRun) checkRestored(ctx context.Context) error {
	n, err := r.serve("restored")
	if err != nil {
		return err
	}
	if _, err := r.cluster.ready(ctx, n); err != nil {
		return err
	}
	at := newHTTPStore(n)
	defer at.Close()
	var restored api.Map
	err = at.call(ctx, http.MethodGet, "/v1/maps/"+api.DefaultMap, nil, decodeInto(&restored))
	if err == nil && restored.Count != len(r.keys.partitions) {
		err = fmt.Errorf("the restored node has %d partitions", restored.Count)
	}
	return err
}
