package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const (
	attemptEvery   = 5 * time.Millisecond
	attemptTimeout = time.Second
	restartClients = 16
)

// A fault strikes the leader. The rolling restart has no strike.
type fault struct {
	name   string
	strike func(*node) error
}

func (f fault) String() string { return f.name }

func failover(ctx context.Context, s settings) error {
	systems, err := bothSystems(s)
	if err != nil {
		return err
	}
	faults, err := matching("-rows", &s.rows,
		fault{"kill", func(n *node) error { return n.signal(syscall.SIGKILL) }},
		fault{"freeze", (*node).freeze},
		fault{name: "restart"},
	)
	if err != nil {
		return err
	}
	gaps := table{{"leader", "system", "median ms", "best ms", "worst ms"}}
	restarts := table{{"system", "requests", "failed", "p99 ms", "slowest success ms"}}
	for _, f := range faults {
		for _, sys := range systems {
			err := withCluster(s, sys, layout{nodes: 3}, func(c *cluster) error {
				keys := newKeyspace(usualPartitions)
				if _, err := c.fill(ctx, keys); err != nil {
					return err
				}
				if f.strike == nil {
					return rollingRestart(ctx, s, c, keys, &restarts)
				}
				return strikeLeaders(ctx, s, c, keys, f, &gaps)
			})
			if err != nil {
				return fmt.Errorf("%v on %v: %w", f, sys, err)
			}
		}
	}
	if len(gaps) > 1 {
		gaps.print(fmt.Sprintf("From SIGKILL or SIGSTOP of the leader of three nodes to the next acknowledged write. Rounds: %d, %v apart.\n"+
			"Both systems have their default election timeout, 1 s. A new write leaves for a survivor every %v, whether or not\n"+
			"the last was answered, so no client's timeout is in the figure.", s.rounds, s.duration, attemptEvery))
	}
	if len(restarts) > 1 {
		restarts.print(fmt.Sprintf("Each of three nodes in turn gets SIGTERM and is started again, while %d clients write and read at the other two,\n"+
			"and repeat no failed request.", restartClients))
	}
	return nil
}

func strikeLeaders(ctx context.Context, s settings, c *cluster, keys *keyspace, f fault, results *table) error {
	var gaps series
	for round := range s.rounds {
		progress("%v on %v, round %d of %d", f, c.system, round+1, s.rounds)
		if err := sleep(ctx, s.duration); err != nil {
			return err
		}
		leader, _, err := c.settle(ctx)
		if err != nil {
			return err
		}
		err = withSurvivors(ctx, c, leader, keys, func(survivors []store) error {
			struck := time.Now()
			if err := f.strike(leader); err != nil {
				return err
			}
			acknowledged, err := nextWrite(ctx, keys, survivors)
			gaps.add(milliseconds(acknowledged.Sub(struck)))
			return err
		})
		if err != nil {
			return err
		}
		leader.kill()
		if err := c.revive(ctx, leader); err != nil {
			return err
		}
	}
	results.add(f.name, c.system.String(), figure(gaps.median()), figure(slices.Min(gaps)), figure(slices.Max(gaps)))
	return nil
}

// withSurvivors gives work an open connection to each node but the victim.
func withSurvivors(ctx context.Context, c *cluster, victim *node, keys *keyspace, work func([]store) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var survivors []store
	for _, n := range c.others(victim) {
		at, err := c.system.connect(n, plainHTTP)
		if err != nil {
			return err
		}
		defer at.Close()
		if err := keys.writes(at)(ctx); err != nil {
			return err
		}
		survivors = append(survivors, at)
	}
	return work(survivors)
}

// nextWrite returns when the first of a steady stream of writes was acknowledged.
func nextWrite(ctx context.Context, keys *keyspace, survivors []store) (time.Time, error) {
	var attempts sync.WaitGroup
	defer attempts.Wait()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	acknowledged := make(chan time.Time)
	for i := 0; ; i++ {
		attempts.Go(func() {
			attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
			defer cancel()
			if keys.writes(survivors[i%len(survivors)])(attempt) == nil {
				select {
				case acknowledged <- time.Now():
				case <-ctx.Done():
				}
			}
		})
		select {
		case at := <-acknowledged:
			return at, nil
		case <-ctx.Done():
			return time.Time{}, fmt.Errorf("no write was acknowledged: %w", ctx.Err())
		case <-time.After(attemptEvery):
		}
	}
}

// rollingRestart ends with the first leader, so that it restarts a leader at least once.
func rollingRestart(ctx context.Context, s settings, c *cluster, keys *keyspace, results *table) error {
	leader, _, err := c.settle(ctx)
	if err != nil {
		return err
	}
	done, failed := newLatencies(), int64(0)
	for _, victim := range append(c.others(leader), leader) {
		progress("restart on %v, node %s", c.system, victim.name)
		err := withSurvivors(ctx, c, victim, keys, func(survivors []store) error {
			stop := startLoad(ctx, restartClients, keys.mixed(survivors...))
			err := restart(ctx, c, victim, s.duration)
			seen := stop()
			done.Merge(seen.done.Histogram)
			failed += seen.errors()
			if err := seen.flawless(); err != nil {
				progress("%v", err)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	results.add(c.system.String(), strconv.FormatInt(done.TotalCount()+failed, 10), strconv.FormatInt(failed, 10),
		figure(done.milliseconds(99)), figure(done.milliseconds(100)))
	return nil
}

func restart(ctx context.Context, c *cluster, n *node, after time.Duration) error {
	if err := sleep(ctx, after); err != nil {
		return err
	}
	if err := n.stop(ctx); err != nil {
		return err
	}
	return c.revive(ctx, n)
}
