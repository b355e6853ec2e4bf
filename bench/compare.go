package main

import (
	"context"
	"fmt"
	"strconv"
)

// warmUpShare is how many times shorter than the measured load its warm-up is.
const warmUpShare = 5

type workload struct {
	name    string
	clients int
	kind    clientKind
	op      func(*keyspace, store) operation
}

func (w workload) String() string { return w.name }

func workloads(s settings) ([]workload, error) {
	return matching("-rows", &s.rows,
		workload{"write-one", 1, plainHTTP, (*keyspace).writes},
		workload{"read-one", 1, plainHTTP, (*keyspace).reads},
		workload{"write-http", s.clients, plainHTTP, (*keyspace).writes},
		workload{"read-http", s.clients, plainHTTP, (*keyspace).reads},
		workload{"write-go", s.clients, goClient, (*keyspace).writes},
		workload{"read-go", s.clients, goClient, (*keyspace).reads},
	)
}

type contender struct {
	name   string
	system system
	layout layout
}

type performance struct{ perSecond, p50, p99, cpu, memory series }

// compare runs each workload on the contenders in turn, one cluster at a time,
// and prints them beside the first.
func compare(ctx context.Context, s settings, contenders []contender) error {
	rows, err := workloads(s)
	if err != nil {
		return err
	}
	t := table{{"load", "clients", "on", "ops/s", "p50 ms", "p99 ms", "CPU µs/op", "MiB", "ops/s ratio", "p50 ratio"}}
	for _, w := range rows {
		results := make([]performance, len(contenders))
		for round := range s.rounds {
			for turn := range contenders {
				i := (round + turn) % len(contenders) // none always goes first
				who := contenders[i]
				progress("%s on %s, round %d of %d", w.name, who.name, round+1, s.rounds)
				err := withCluster(s, who.system, who.layout, func(c *cluster) error { return results[i].measure(ctx, s, c, w) })
				if err != nil {
					return fmt.Errorf("%s on %s: %w", w.name, who.name, err)
				}
			}
		}
		for i, r := range results {
			t.add(w.name, strconv.Itoa(w.clients), contenders[i].name, r.perSecond.String(), r.p50.String(),
				figure(r.p99.median()), figure(r.cpu.median()), figure(r.memory.median()),
				r.perSecond.relativeTo(results[0].perSecond), r.p50.relativeTo(results[0].p50))
		}
	}
	t.print(fmt.Sprintf("Closed loop at the leader of a new cluster with %d partitions, in alternating rounds, %d × %v.\n"+
		"Every write is a real change, and every read linearizable. The -go rows share one Go client; the others use net/http.\n"+
		"CPU is that of all the nodes, and memory is resident in the largest. Ratios are to %s.",
		usualPartitions, s.rounds, s.duration, contenders[0].name))
	return nil
}

// measure adds one round.
func (p *performance) measure(ctx context.Context, s settings, c *cluster, w workload) error {
	keys := newKeyspace(usualPartitions)
	leader, err := c.fill(ctx, keys)
	if err != nil {
		return err
	}
	at, err := c.system.connect(leader, w.kind)
	if err != nil {
		return err
	}
	defer at.Close()
	op := w.op(keys, at)
	if err := runLoad(ctx, w.clients, s.duration/warmUpShare, op).flawless(); err != nil {
		return err
	}
	cpuBefore, _, err := c.usage()
	if err != nil {
		return err
	}
	seen := runLoad(ctx, w.clients, s.duration, op)
	if err := seen.flawless(); err != nil {
		return err
	}
	cpuAfter, resident, err := c.usage()
	if err != nil {
		return err
	}
	p.perSecond.add(seen.perSecond())
	p.p50.add(seen.done.milliseconds(50))
	p.p99.add(seen.done.milliseconds(99))
	p.cpu.add((cpuAfter - cpuBefore) * 1e6 / float64(seen.done.TotalCount()))
	p.memory.add(mebibytes(resident))
	return nil
}
