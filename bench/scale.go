package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/client"
)

const (
	scaleServers = 10_000
	// scaleTTL leaves the two cores that all share to the steps, and not to the renewals.
	scaleTTL = time.Minute
	// copyPatience is for the copy of a whole map.
	copyPatience = 10 * patience
)

// scaleRun is one round at one size.
type scaleRun struct {
	settings
	cluster *cluster
	keys    *keyspace
	leader  *node
	term    uint64 // before the load
	client  goStore
}

type scaleStep struct {
	name    string
	measure func(*scaleRun, context.Context) (float64, error)
}

// scaleSteps run in this order, on one cluster.
func scaleSteps() []scaleStep {
	return []scaleStep{
		{"memory with only the servers, MiB", (*scaleRun).memory},
		{"load in batches of 100,000, ms", (*scaleRun).load},
		{"elections during the load", (*scaleRun).elections},
		{"memory at rest, MiB", (*scaleRun).memoryAtRest},
		{"one write, ms", func(r *scaleRun, ctx context.Context) (float64, error) {
			return r.latency(ctx, r.keys.writes(r.client))
		}},
		{"one read, ms", func(r *scaleRun, ctx context.Context) (float64, error) { return r.latency(ctx, r.keys.reads(r.client)) }},
		{"one server's partitions, ms", (*scaleRun).listServer},
		{"a router of one server's part, ms", (*scaleRun).routerOfPart},
		{"a router of the whole map, ms", (*scaleRun).routerOfAll},
		{"a plan that adds 1% more servers, ms", (*scaleRun).plan},
		{"memory after the plan, MiB", (*scaleRun).memory},
		{"one atomic batch of up to 100,000 moves, ms", (*scaleRun).batch},
		{"a follower's restart to ready, ms", (*scaleRun).restart},
	}
}

func scale(ctx context.Context, s settings) error {
	steps, counts := scaleSteps(), []int{usualPartitions, s.partitions / 10, s.partitions}
	results := make([][]series, len(counts))
	t := table{{"partitions"}}
	for i, count := range counts {
		results[i], t[0] = make([]series, len(steps)), append(t[0], fmt.Sprint(count))
	}
	for round := range s.rounds {
		for i, count := range counts {
			progress("%d partitions, round %d of %d", count, round+1, s.rounds)
			err := withCluster(s, partmap{s.partmap}, layout{nodes: 3}, func(c *cluster) error {
				run := scaleRun{settings: s, cluster: c, keys: newKeyspaceOn(count, scaleServers)}
				return run.all(ctx, steps, results[i])
			})
			if err != nil {
				return fmt.Errorf("%d partitions: %w", count, err)
			}
		}
	}
	t[0] = append(t[0], "last to first")
	for i, step := range steps {
		first, middle, last := results[0][i], results[1][i], results[2][i]
		ratio := ""
		if first.median() > 0 {
			ratio = last.relativeTo(first)
		}
		t.add(step.name, first.String(), middle.String(), last.String(), ratio)
	}
	t.print(fmt.Sprintf("Three nodes, through one Go client at the leader. %d servers each renew a lease of %v on a connection of their own,\n"+
		"a third at each node, and none may lose it. Memory is resident in the largest node; at rest is %v after the load. Rounds: %d.",
		scaleServers, scaleTTL, s.duration, s.rounds))
	return nil
}

func (r *scaleRun) all(ctx context.Context, steps []scaleStep, results []series) (err error) {
	if r.leader, r.term, err = r.cluster.settle(ctx); err != nil {
		return err
	}
	if r.client, err = newGoStore(r.leader); err != nil {
		return err
	}
	defer r.client.Close()
	var failure error
	_, err = whileRenewing(ctx, leasing{nodes: r.cluster.nodes, ttl: scaleTTL, abandoned: true}, r.keys.servers, func() {
		if failure = r.measure(ctx, steps, results); failure == nil {
			failure = r.checkAllLive(ctx)
		}
	})
	return errors.Join(failure, err)
}

func (r *scaleRun) checkAllLive(ctx context.Context) error {
	health, err := r.client.Health(ctx)
	if err == nil && health.DeadServers.Count > 0 {
		err = fmt.Errorf("%v lost their leases", health.DeadServers)
	}
	return err
}

func (r *scaleRun) measure(ctx context.Context, steps []scaleStep, results []series) error {
	for i, step := range steps {
		value, err := step.measure(r, ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
		progress("  %s: %s", step.name, figure(value))
		results[i].add(value)
	}
	return nil
}

func timed(work func() error) (float64, error) {
	began := time.Now()
	err := work()
	return milliseconds(time.Since(began)), err
}

func (r *scaleRun) memory(context.Context) (float64, error) {
	_, resident, err := r.cluster.usage()
	return mebibytes(resident), err
}

func (r *scaleRun) memoryAtRest(ctx context.Context) (float64, error) {
	if err := sleep(ctx, r.duration); err != nil {
		return 0, err
	}
	return r.memory(ctx)
}

func (r *scaleRun) load(ctx context.Context) (float64, error) {
	return timed(func() error { return r.client.fill(ctx, r.keys) })
}

func (r *scaleRun) elections(ctx context.Context) (float64, error) {
	_, term, err := r.cluster.settle(ctx)
	return float64(term - r.term), err
}

func (r *scaleRun) latency(ctx context.Context, op operation) (float64, error) {
	seen := runLoad(ctx, 1, r.duration, op)
	return seen.done.milliseconds(50), seen.flawless()
}

func (r *scaleRun) listServer(ctx context.Context) (float64, error) {
	lists := 0
	return r.latency(ctx, func(ctx context.Context) error {
		lists++
		for _, err := range r.client.List(ctx, client.Filter{Owner: r.keys.servers[lists%len(r.keys.servers)]}) {
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *scaleRun) routerOfPart(ctx context.Context) (float64, error) {
	server, err := r.client.GetServer(ctx, r.keys.servers[0])
	if err != nil {
		return 0, err
	}
	return r.router(ctx, server.Partitions, client.OnlyOf(server.Name))
}

func (r *scaleRun) routerOfAll(ctx context.Context) (float64, error) {
	return r.router(ctx, len(r.keys.partitions))
}

// router times a router's first copy.
func (r *scaleRun) router(ctx context.Context, partitions int, options ...client.RouterOption) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, copyPatience)
	defer cancel()
	began := time.Now()
	router, err := r.client.Router(ctx, options...)
	took := time.Since(began)
	if err != nil {
		return 0, err
	}
	defer router.Close()
	if got := router.View().Len(); got != partitions {
		return 0, fmt.Errorf("the router has %d partitions, not %d", got, partitions)
	}
	return milliseconds(took), nil
}

func (r *scaleRun) plan(ctx context.Context) (float64, error) {
	var request api.PlanRequest
	for _, name := range numbered("added", len(r.keys.servers)/100) {
		request.Add = append(request.Add, api.AddedServer{Name: name})
	}
	return timed(func() error {
		_, err := r.client.Plan(ctx, request)
		return err
	})
}

func (r *scaleRun) batch(ctx context.Context) (float64, error) {
	changes := make([]api.Change, min(api.MaxBatch, len(r.keys.partitions)))
	for i := range changes {
		changes[i] = api.Move(r.keys.nextMove())
	}
	return timed(func() error { return r.client.apply(ctx, changes) })
}

func (r *scaleRun) restart(ctx context.Context) (float64, error) {
	leader, _, err := r.cluster.settle(ctx)
	if err != nil {
		return 0, err
	}
	follower := r.cluster.others(leader)[0]
	if err := follower.stop(ctx); err != nil {
		return 0, err
	}
	return timed(func() error { return r.cluster.revive(ctx, follower) })
}
