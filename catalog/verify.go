package catalog

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/partitionmap"
	"github.com/partmap/partmap/raftnode"
)

const (
	// verifyInterval is how long the leader lets pass without a verification.
	verifyInterval = time.Hour
	// reportInterval is how often Verify looks for the members' reports.
	reportInterval = 50 * time.Millisecond
)

// Verify has every member hash its state at one place in the log. It waits for
// those that are reachable, until the timeout. Without them it has no verdict,
// unless the others already differ.
func (c *Catalog) Verify(ctx context.Context, timeout time.Duration) (api.Verification, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := c.Ready(ctx, timeout); err != nil {
		return api.Verification{}, err
	}
	started, _, err := c.propose(ctx, Write{Timeout: timeout}, partitionmap.Verify{})
	if err != nil {
		return api.Verification{}, err
	}
	for {
		recent, err := c.verifications()
		if err != nil {
			return api.Verification{}, explain(err)
		}
		// A later one serves as well, and a busy member may have skipped to it.
		var best partitionmap.Verification
		for _, v := range recent {
			if v.ID >= started.Verification && len(v.Reports) >= len(best.Reports) {
				best = v
			}
		}
		status := c.node.Status()
		result := compare(best, status.Membership)
		var awaited []string
		for _, m := range c.members(status) {
			reported := slices.ContainsFunc(best.Reports, func(r partitionmap.Report) bool { return r.Member == raftnode.ID(m.ID) })
			if !reported && (m.Reachable || len(best.Reports) == 0) {
				awaited = append(awaited, m.Name)
			}
		}
		if len(awaited) > 0 && c.refuseIfDraining() == nil && pause(ctx, reportInterval) {
			continue
		}
		if len(awaited) == 0 || !result.Consistent {
			return result, nil
		}
		if err := c.refuseIfDraining(); err != nil {
			return api.Verification{}, err
		}
		return api.Verification{}, api.Errorf(api.NoQuorum,
			"no hash came from %s in time, so there is no verdict; ask again with a longer timeout", strings.Join(awaited, ", "))
	}
}

// compare leaves out the reports of members that have been removed.
func compare(v partitionmap.Verification, membership raftnode.Membership) api.Verification {
	result := api.Verification{Revision: v.Revision}
	reported, sharing := 0, map[string]int{}
	for _, member := range membership.Members {
		entry := api.MemberHash{Name: member.Name}
		if i := slices.IndexFunc(v.Reports, func(r partitionmap.Report) bool { return r.Member == member.ID }); i >= 0 {
			entry.Reported, entry.Hash = true, v.Reports[i].Hash
			sharing[entry.Hash]++
			reported++
		}
		result.Members = append(result.Members, entry)
	}
	for i, entry := range result.Members {
		result.Members[i].Differs = entry.Reported && sharing[entry.Hash] < majorityOf(reported)
	}
	result.Consistent, result.Complete = len(sharing) <= 1, reported == len(result.Members)
	return result
}

// mismatched names the members that differed in the newest verification that
// compared them with another. One that they have yet to report in clears nothing.
func mismatched(newestFirst []partitionmap.Verification, membership raftnode.Membership) (names []string) {
	judged := map[string]bool{}
	for _, v := range newestFirst {
		reports := slices.DeleteFunc(compare(v, membership).Members, func(m api.MemberHash) bool { return !m.Reported })
		for _, report := range reports {
			if len(reports) == 1 || judged[report.Name] {
				continue
			}
			if judged[report.Name] = true; report.Differs {
				names = append(names, report.Name)
			}
		}
	}
	slices.SortFunc(names, api.CompareNames)
	return names
}

func (c *Catalog) mismatched(membership raftnode.Membership) []string {
	recent, _ := c.verifications() // a status is given even if the store fails, and reads report that
	return mismatched(recent, membership)
}

func (c *Catalog) verifications() ([]partitionmap.Verification, error) {
	view, err := c.store.View()
	if err != nil {
		return nil, err
	}
	defer closeView(view)
	return view.Verifications()
}

// runVerifier does this node's part in each verification, and starts one now and then.
func (c *Catalog) runVerifier(ctx context.Context) {
	last := time.Now() // followers keep it too, so that elections do not put one off
	var known []string
	for pause(ctx, choreInterval) {
		status := c.node.Status()
		if capture := c.store.TakeCapture(); capture != nil {
			last = time.Now()
			c.logFailure(ctx, c.report(ctx, capture, status.ID))
		}
		if status.Role == raftnode.Leader && len(status.Membership.Members) > 1 && time.Since(last) >= verifyInterval {
			c.chore(ctx, partitionmap.Verify{})
		}
		differing := c.mismatched(status.Membership)
		if len(differing) > 0 && !slices.Equal(differing, known) {
			c.config.Logger.Error("the members' states differ; see /v1/cluster", "members", differing)
		}
		known = differing
	}
}

func (c *Catalog) report(ctx context.Context, capture *partitionmap.Capture, self raftnode.ID) error {
	hash, err := capture.Hash(ctx)
	if err := errors.Join(err, capture.Close()); err != nil {
		return err
	}
	_, _, err = c.propose(ctx, Write{Timeout: api.MaxTimeout}, partitionmap.Report{ID: capture.ID, Member: self, Hash: hash})
	return err
}
