package main

import (
	"context"
	"fmt"
	"time"
)

func soak(ctx context.Context, s settings) error {
	t := table{{"after", "ops/s", "p99 ms", "failed", "peak MiB", "disk MiB", "elections"}}
	err := withCluster(s, partmap{s.partmap}, layout{nodes: 3}, func(c *cluster) error { return soakRounds(ctx, s, c, &t) })
	t.print(fmt.Sprintf("%d clients write and read %d partitions at the first leader of three nodes, by plain HTTP and the Go client\n"+
		"alike, while a router follows. Memory and disk are those of the largest node.", s.clients, usualPartitions))
	return err
}

func soakRounds(ctx context.Context, s settings, c *cluster, results *table) error {
	keys := newKeyspace(usualPartitions)
	leader, err := c.fill(ctx, keys)
	if err != nil {
		return err
	}
	_, firstTerm, err := c.settle(ctx)
	if err != nil {
		return err
	}
	plain := newHTTPStore(leader)
	defer plain.Close()
	shared, err := newGoStore(leader)
	if err != nil {
		return err
	}
	defer shared.Close() // and with it the router
	if _, err := shared.Router(ctx); err != nil {
		return err
	}
	for round := 1; round <= s.rounds; round++ {
		progress("soak, round %d of %d", round, s.rounds)
		var seen *tally
		memory, err := c.capMemory(ctx, s.memoryCapMiB, func(ctx context.Context) error {
			seen = runLoad(ctx, s.clients, s.duration, keys.mixed(plain, shared))
			return nil
		})
		if err != nil {
			return err
		}
		if err := seen.flawless(); err != nil {
			progress("%v", err)
		}
		_, term, err := c.settle(ctx)
		if err != nil {
			return err
		}
		var disk uint64
		for _, n := range c.nodes {
			disk = max(disk, n.diskBytes())
		}
		results.add((time.Duration(round) * s.duration).String(), figure(seen.perSecond()), figure(seen.done.milliseconds(99)),
			fmt.Sprint(seen.errors()), figure(mebibytes(memory)), figure(mebibytes(disk)), fmt.Sprint(term-firstTerm))
	}
	return nil
}
