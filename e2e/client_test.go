package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/client"
)

const briskElection = 300 * time.Millisecond

// connect returns a Go client that tries the nodes in order.
func (c cluster) connect() *client.Client {
	config := client.Config{NodeTimeout: briskElection}
	for _, n := range c {
		config.Endpoints = append(config.Endpoints, n.address)
	}
	connected, err := client.New(config)
	must(c[0].t, err)
	c[0].t.Cleanup(func() { connected.Close() })
	return connected
}

// startClientHistory has many goroutines on two clients, so that their calls share requests.
func startClientHistory(c cluster, prefix string) *history {
	const callers = 12
	h := &history{t: c[0].t, began: time.Now()}
	clients := []*client.Client{c.connect(), append(c.without(c[0]), c[0]).connect()}
	var lastSeen [callers][historyPartitions]string
	h.stop = repeatedly(h.t, callers, func(caller int) {
		p := rand.N(historyPartitions)
		in := call{partition: fmt.Sprint(prefix, p)}
		if rand.N(2) == 0 {
			in.owner = fmt.Sprint("s", h.owners.Add(1))
			in.ifOwner = []string{"", lastSeen[caller][p]}[rand.N(2)]
		}
		// A third of the callers give up early, out of requests that others wait for.
		limit := patience
		if caller%3 == 0 {
			limit = rand.N(5 * pollInterval)
		}
		out := h.performThrough(clients[caller%len(clients)], caller, in, limit)
		if lastSeen[caller][p] = out.saw; out.written {
			lastSeen[caller][p] = in.owner
		}
		time.Sleep(rand.N(pollInterval)) // leaves the processors to the nodes
	})
	return h
}

func (h *history) performThrough(c *client.Client, caller int, in call, limit time.Duration) (out outcome) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	op := porcupine.Operation{ClientId: caller, Input: in, Call: int64(time.Since(h.began))}
	var record api.Record
	var err error
	switch {
	case in.owner == "":
		record, err = c.Get(ctx, in.partition)
	case in.ifOwner == "":
		record, err = c.Set(ctx, in.partition, in.owner)
	default:
		record, err = c.Set(ctx, in.partition, in.owner, client.IfOwner(in.ifOwner))
	}
	op.Return = int64(time.Since(h.began))

	switch {
	case err == nil && in.owner != "":
		out.written = true
		h.written.Add(1)
	case err == nil, errors.Is(err, client.ErrNotFound):
		out.saw = record.Owner
	case errors.Is(err, client.ErrConditionFailed):
		current, _ := client.Current(err)
		out.saw = current.Owner
	case limit < patience && errors.Is(err, client.ErrOutcomeUnknown):
		out.unknown, op.Return = true, math.MaxInt64
	case limit < patience && errors.Is(err, client.ErrUnavailable):
		return out // left out, so if such a write is ever seen, the history is illegal
	default:
		h.t.Errorf("%+v: %v", in, err) // a patient caller outlasts every fault
		return out
	}
	op.Output = out
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = append(h.operations, op)
	return out
}

func TestTheClientIsLinearizableThroughFaults(t *testing.T) {
	t.Parallel()
	seed := cmp.Or(*faultsSeed, rand.Uint64())
	t.Logf("-faults.seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	c := startCluster(t, 5, proxied, "--election-timeout", briskElection.String(), "--snapshot-every", "100")

	history := startClientHistory(c, "p")
	for _, i := range random.Perm(len(faults))[:sized(len(faults), 2)] {
		history.awaitProgress()
		victims := chooseVictims(c, random)
		t.Logf("%s %v", faults[i].name, victims)
		mend := faults[i].strike(c, victims)
		time.Sleep(3 * briskElection) // how long the fault lasts
		mend()
	}
	history.awaitProgress()
	history.check()
}

func TestTheClientLeavesAFrozenOrCutOffNode(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, proxied, "--election-timeout", briskElection.String())
	for _, f := range faults {
		if f.name != "pause" && f.name != "cut off" {
			continue
		}
		leader, followers := c.roles()
		connected := append(cluster{leader}, followers...).connect()
		mend := f.strike(c, cluster{leader})
		_, err := connected.Set(t.Context(), strings.Fields(f.name)[0], "s4", client.IfAbsent())
		mend()
		must(t, err)
	}
}
