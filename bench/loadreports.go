package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/client"
)

const (
	reportedMap        = "fleet"
	reportedPartitions = 100_000
	// reportEvery is also how often the autopilot plans such a map, so a round of that length holds one plan.
	reportEvery = 10 * time.Second
	// quietRounds make a row without writes. Two such rows are more than a load window, after which the autopilot trusts the load.
	quietRounds = 4
)

// A background is what goes on beside the writes.
type background struct {
	name               string
	reports, autopilot bool
}

func backgrounds() []background {
	return []background{{"nothing", false, false}, {"reports", true, false}, {"reports and autopilot", true, true}}
}

func reports(ctx context.Context, s settings) error {
	rows, err := matching("-rows", &s.rows,
		workload{"write-http", s.clients, plainHTTP, (*keyspace).writes},
		workload{"write-go", s.clients, goClient, (*keyspace).writes})
	if err != nil {
		return err
	}
	return withCluster(s, partmap{s.partmap}, layout{nodes: 3}, func(c *cluster) error {
		keys := newKeyspace(usualPartitions)
		leader, err := c.fill(ctx, keys)
		if err != nil {
			return err
		}
		admin, err := newGoStore(leader)
		if err != nil {
			return err
		}
		defer admin.Close()
		f := &reportingFleet{cluster: c, leader: leader, at: newHTTPStore(leader), client: admin.Map(reportedMap)}
		defer f.at.Close()
		if err := f.create(ctx); err != nil {
			return err
		}
		if err := f.measureAlone(ctx, quietRounds*s.duration); err != nil {
			return err
		}
		t := table{{"load", "beside", "writes/s", "p99 ms", "of the rate alone", "CPU µs/write", "reports/s", "report p99 ms"}}
		for _, w := range rows {
			if err := f.measureBeside(ctx, s, w, keys, &t); err != nil {
				return fmt.Errorf("%s: %w", w.name, err)
			}
		}
		t.print(fmt.Sprintf("%d clients write to another map at the leader, in %d rounds of %v for each row, which take turns.\n"+
			"A ratio is to the rate alone in the same round.", s.clients, s.rounds, s.duration))
		return nil
	})
}

// reportingFleet is a map whose servers all report to the leader, which is the worst case for its writes.
type reportingFleet struct {
	cluster *cluster
	leader  *node
	at      httpStore
	client  *client.Client
	servers []string
	bodies  [][]byte
	next    int // the server whose turn it is
}

// create gives each server as many partitions, with about as much load, so the autopilot plans and finds nothing to move.
func (f *reportingFleet) create(ctx context.Context) error {
	progress("creating %d partitions on %d servers", reportedPartitions, serverCount)
	keys := newKeyspace(reportedPartitions)
	if _, err := f.client.PutMap(ctx, reportedMap, api.MapSettings{PolicySettings: api.PolicySettings{Balance: api.ByLoad}}); err != nil {
		return err
	}
	f.servers = keys.servers
	for i, server := range f.servers {
		// These leases outlast the run, so that renewals, which "leases" measures, stay out of it.
		if _, _, err := f.client.GrantLease(ctx, server, api.MaxTTL); err != nil {
			return err
		}
		report := api.LoadReport{Load: map[string]float64{}}
		for p := i; p < reportedPartitions; p += serverCount {
			report.Load[keys.partitions[p]] = float64(1+p/serverCount) * (0.9 + 0.2*rand.Float64())
		}
		body, err := json.Marshal(report)
		if err != nil {
			return err
		}
		f.bodies = append(f.bodies, body)
	}
	return goStore{f.client}.fill(ctx, keys)
}

// during runs work beside a background, and returns what the reports saw.
func (f *reportingFleet) during(ctx context.Context, b background, work func()) (*tally, error) {
	if _, err := f.client.PutMap(ctx, reportedMap, api.MapSettings{PolicySettings: api.PolicySettings{Autopilot: api.Some(b.autopilot)}}); err != nil {
		return nil, err
	}
	seen, began := newTally(), time.Now()
	reporting, stop := context.WithCancel(ctx)
	var reporters sync.WaitGroup
	if b.reports {
		// Reports keep their pace however slow the answers are, as those of separate servers would.
		reporters.Go(func() {
			for due := began; sleep(reporting, time.Until(due)) == nil; due = due.Add(reportEvery / serverCount) {
				server := f.next
				f.next = (f.next + 1) % serverCount
				reporters.Go(func() { f.report(ctx, server, seen) })
			}
		})
	}
	work()
	stop()
	seen.elapsed = time.Since(began)
	reporters.Wait()
	return seen, seen.flawless()
}

func (f *reportingFleet) report(ctx context.Context, server int, seen *tally) {
	sent, path := time.Now(), "/v1/maps/"+reportedMap+"/servers/"+f.servers[server]+"/load"
	if err := f.at.call(ctx, http.MethodPut, path, bytes.NewReader(f.bodies[server]), drain); err != nil {
		seen.addError(err, time.Since(sent))
	} else {
		seen.addDone([]time.Duration{time.Since(sent)})
	}
}

// footprint is what all the nodes have used so far.
type footprint struct {
	entries, disk, resident uint64
	cpuSeconds              float64
}

func (f *reportingFleet) footprint(ctx context.Context) (used footprint, err error) {
	for _, n := range f.cluster.nodes {
		used.disk += n.diskBytes()
	}
	status, statusErr := f.client.Status(ctx)
	used.entries = status.Commit
	used.cpuSeconds, used.resident, err = f.cluster.usage()
	return used, errors.Join(err, statusErr)
}

// measureAlone shows what reports cost a cluster that does nothing else.
func (f *reportingFleet) measureAlone(ctx context.Context, duration time.Duration) error {
	t := table{{"running", "reports/s", "log entries", "disk growth, bytes", "CPU, % of a core", "MiB", "autopilot"}}
	for _, b := range backgrounds() {
		progress("%s, with no writes", b.name)
		var before, after footprint
		var measuring error
		seen, err := f.during(ctx, b, func() {
			var beforeErr, afterErr error
			_ = sleep(ctx, reportEvery) // for what the last change has set off; the footprint sees the end of ctx too
			before, beforeErr = f.footprint(ctx)
			_ = sleep(ctx, duration)
			after, afterErr = f.footprint(ctx)
			measuring = errors.Join(beforeErr, afterErr)
		})
		status, statusErr := f.client.Autopilot(ctx)
		if b.reports && err == nil {
			err = f.checkKnown(ctx)
		}
		if err := errors.Join(err, measuring, statusErr); err != nil {
			return err
		}
		t.add(b.name, figure(seen.perSecond()), fmt.Sprint(after.entries-before.entries), fmt.Sprint(int64(after.disk)-int64(before.disk)),
			figure(100*(after.cpuSeconds-before.cpuSeconds)/duration.Seconds()), figure(mebibytes(after.resident)), string(status.State))
	}
	t.print(fmt.Sprintf("%d servers each report %d partitions to the leader of three nodes every %v, by plain HTTP, for %v a row with no writes.\n"+
		"Disk and CPU are those of all nodes.", serverCount, reportedPartitions/serverCount, reportEvery, duration))
	return nil
}

// checkKnown fails unless a follower has heard of every partition's load, since reports that were dropped would be cheap.
func (f *reportingFleet) checkKnown(ctx context.Context) error {
	follower, err := newGoStore(f.cluster.others(f.leader)[0])
	if err != nil {
		return err
	}
	defer follower.Close()
	load, err := follower.Map(reportedMap).Load(ctx, reportedPartitions)
	known := 0
	for _, p := range load.Partitions {
		if !p.Estimated {
			known++
		}
	}
	if err == nil && known != reportedPartitions {
		err = fmt.Errorf("a follower knows the load of %d partitions of %d", known, reportedPartitions)
	}
	return err
}

func (f *reportingFleet) measureBeside(ctx context.Context, s settings, w workload, keys *keyspace, results *table) error {
	at, err := f.cluster.system.connect(f.leader, w.kind)
	if err != nil {
		return err
	}
	defer at.Close()
	backgrounds := backgrounds()
	rows := make([]struct{ rate, p99, ratio, cpu, reports, reportP99 series }, len(backgrounds))
	for round := range s.rounds {
		progress("%s, round %d of %d", w.name, round+1, s.rounds)
		for turn := range backgrounds {
			i := (round + turn) % len(backgrounds) // so that none is always first
			var writes *tally
			cpuBefore, _, beforeErr := f.cluster.usage()
			seen, err := f.during(ctx, backgrounds[i], func() { writes = runLoad(ctx, w.clients, s.duration, w.op(keys, at)) })
			if err != nil {
				return err
			}
			cpuAfter, _, afterErr := f.cluster.usage()
			if err := errors.Join(beforeErr, afterErr, writes.flawless()); err != nil {
				return err
			}
			rows[i].cpu.add(1e6 * (cpuAfter - cpuBefore) / float64(writes.done.TotalCount()))
			rows[i].rate.add(writes.perSecond())
			rows[i].p99.add(writes.done.milliseconds(99))
			rows[i].reports.add(seen.perSecond())
			rows[i].reportP99.add(seen.done.milliseconds(99))
		}
		for i := range rows {
			rows[i].ratio.add(rows[i].rate[round] / rows[0].rate[round])
		}
	}
	for i, row := range rows {
		results.add(w.name, backgrounds[i].name, row.rate.String(), figure(row.p99.median()), row.ratio.String(),
			row.cpu.String(), figure(row.reports.median()), figure(row.reportP99.median()))
	}
	return nil
}
