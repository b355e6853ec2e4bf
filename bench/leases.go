package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/partmap/partmap/api"
)

const leaseTTL = 10 * time.Second

func leases(ctx context.Context, s settings) error {
	rows, err := matching("-rows", &s.rows,
		workload{"write-http", s.clients, plainHTTP, (*keyspace).writes},
		workload{"write-go", s.clients, goClient, (*keyspace).writes})
	if err != nil {
		return err
	}
	t := table{append([]string{"load", "writes/s", "elections"}, renewalHeadings()...)}
	for round := range s.rounds {
		for _, w := range rows {
			progress("%s, round %d of %d", w.name, round+1, s.rounds)
			err := withCluster(s, partmap{s.partmap}, layout{nodes: 3}, func(c *cluster) error { return leasesUnder(ctx, s, c, w, &t) })
			if err != nil {
				return fmt.Errorf("%s: %w", w.name, err)
			}
		}
	}
	t.print(fmt.Sprintf("%d clients write at the leader of three nodes, for %v a row.\n%s", s.clients, s.duration, renewalMethod()))
	return nil
}

func leasesUnder(ctx context.Context, s settings, c *cluster, w workload, results *table) error {
	keys := newKeyspace(usualPartitions)
	if _, err := c.fill(ctx, keys); err != nil {
		return err
	}
	leader, termBefore, err := c.settle(ctx)
	if err != nil {
		return err
	}
	at, err := c.system.connect(leader, w.kind)
	if err != nil {
		return err
	}
	defer at.Close()
	var writes *tally
	renewed, err := whileRenewing(ctx, leasing{nodes: []*node{leader}, ttl: leaseTTL}, keys.servers, func() { writes = runLoad(ctx, w.clients, s.duration, w.op(keys, at)) })
	if err != nil {
		return err
	}
	_, termAfter, err := c.settle(ctx)
	results.add(append([]string{w.name, figure(writes.perSecond()), fmt.Sprint(termAfter - termBefore)}, renewed.cells()...)...)
	return errors.Join(err, writes.flawless())
}

// renewals is what the holders of leases saw.
type renewals struct {
	*tally
	expired int
	// longestGap runs from sending a renewal to the answer to the next. Past the
	// TTL its holder has to stop serving, even if the lease lives.
	longestGap time.Duration
}

func renewalHeadings() []string {
	return []string{"renewals", "p99 ms", "failed", "longest gap ms", "false expiries"}
}

func (r *renewals) cells() []string {
	return []string{fmt.Sprint(r.done.TotalCount()), figure(r.done.milliseconds(99)), fmt.Sprint(r.errors()),
		figure(milliseconds(r.longestGap)), fmt.Sprint(r.expired)}
}

func renewalMethod() string {
	return fmt.Sprintf("%d servers each renew a lease of %v at the leader every %v, by plain HTTP, and end it afterwards to see that it lived.\n"+
		"A gap runs from sending one renewal to the answer to the next.", serverCount, leaseTTL, renewEvery(leaseTTL).Round(100*time.Millisecond))
}

func renewEvery(ttl time.Duration) time.Duration { return ttl / 3 }

// leasing says how servers hold their leases.
type leasing struct {
	nodes []*node // each server has one of them
	ttl   time.Duration
	// abandoned leases are not ended afterwards, which for a large fleet would be an outage to work through.
	abandoned bool
}

// whileRenewing gives each server a lease, and keeps it renewed for as long as work runs.
func whileRenewing(ctx context.Context, how leasing, servers []string, work func()) (*renewals, error) {
	seen := &renewals{tally: newTally()}
	renewing, stop := context.WithCancel(ctx)
	var granted, holders sync.WaitGroup
	failures := make([]error, len(servers))
	granted.Add(len(servers))
	for i, server := range servers {
		holders.Go(func() {
			h := holder{leasing: how, at: newHTTPStore(how.nodes[i%len(how.nodes)]), seen: seen}
			defer h.at.Close()
			_ = sleep(ctx, renewEvery(how.ttl)*time.Duration(i)/time.Duration(len(servers))) // the grant sees the end of ctx too
			err := h.grant(ctx, server)
			if granted.Done(); err == nil {
				err = h.keep(ctx, renewing)
			}
			failures[i] = err
		})
	}
	granted.Wait()
	work()
	stop()
	holders.Wait()
	for i, err := range failures {
		if errors.Is(err, api.LeaseLost) {
			seen.expired++
		} else if err != nil {
			return nil, fmt.Errorf("the lease of %s: %w", servers[i], err)
		}
	}
	return seen, nil
}

// holder is one server, with a connection of its own.
type holder struct {
	leasing
	at    httpStore
	seen  *renewals
	lease api.Lease
	sent  time.Time // its last acknowledged grant or renewal
}

func (h *holder) grant(ctx context.Context, server string) error {
	h.sent = time.Now()
	body := strings.NewReader(fmt.Sprintf(`{"ttl":"%v"}`, h.ttl))
	return h.at.call(ctx, http.MethodPost, "/v1/servers/"+server+"/lease", body, decodeInto(&h.lease))
}

// keep renews the lease until renewing ends, and then ends it.
func (h *holder) keep(ctx, renewing context.Context) error {
	path := "/v1/leases/" + h.lease.ID
	for wait := renewEvery(h.ttl); sleep(renewing, wait) == nil; {
		sent := time.Now()
		switch err := h.at.call(ctx, http.MethodPut, path, nil, drain); {
		case errors.Is(err, api.LeaseLost):
			return err
		case err != nil:
			h.seen.addError(err, time.Since(sent))
			wait = pauseAfter(err)
		default:
			h.seen.addDone([]time.Duration{time.Since(sent)})
			h.noteGap()
			h.sent, wait = sent, renewEvery(h.ttl)-time.Since(sent)
		}
	}
	if h.noteGap(); h.abandoned {
		return nil
	}
	return h.at.call(ctx, http.MethodDelete, path, nil, drain)
}

func (h *holder) noteGap() {
	h.seen.mu.Lock()
	defer h.seen.mu.Unlock()
	h.seen.longestGap = max(h.seen.longestGap, time.Since(h.sent))
}
