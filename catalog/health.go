package catalog

import (
	"context"
	"fmt"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/partitionmap"
)

// Health says what is amiss in a map.
func (c *Catalog) Health(ctx context.Context, read Read) (health api.Health, asOf AsOf, err error) {
	asOf, err = c.readMap(ctx, read, func(m *partitionmap.MapView, _ api.Revision) error {
		health, err = m.Health(time.Now())
		return err
	})
	addFindings(&health)
	return health, asOf, err
}

// HealthOfAll is Health for every map, in natural order, whichever one read names. So
// that it never waits for one of them, it leaves out a map while a large change to it is written.
func (c *Catalog) HealthOfAll(ctx context.Context, read Read) (all []api.Health, asOf AsOf, err error) {
	asOf, err = c.read(ctx, read, func(view *partitionmap.View) error {
		all, err = view.Health(time.Now())
		return err
	})
	for i := range all {
		addFindings(&all[i])
	}
	return all, asOf, err
}

// HandoffCursor is a place in the list of handoffs.
type HandoffCursor = partitionmap.HandoffCursor

// Handoffs returns at most limit of those that are running, oldest first.
func (c *Catalog) Handoffs(ctx context.Context, read Read, after HandoffCursor, limit int) (handoffs []api.RunningHandoff, asOf AsOf, err error) {
	asOf, err = c.readMap(ctx, read, func(m *partitionmap.MapView, _ api.Revision) error {
		handoffs, err = m.Handoffs(after, limit, time.Now())
		return err
	})
	return handoffs, asOf, err
}

// addFindings puts the figures into words, the gravest first.
func addFindings(h *api.Health) {
	h.Findings = []api.Finding{}
	command := func(words string) string {
		if h.Map != api.DefaultMap {
			words += " --map " + h.Map
		}
		return `"partmap ` + words + `"`
	}
	find := func(code api.FindingCode, severity api.Severity, message, remedy string) {
		h.Findings = append(h.Findings, api.Finding{Code: code, Severity: severity, Map: h.Map, Message: message, Remedy: remedy})
	}
	tell := func(trouble api.Trouble, severity api.Severity, t api.Tally, ofOne, ofMany, remedy string) {
		if t.Count > 0 {
			find(api.FindingCode(trouble), severity, fmt.Sprintf("%s: %v", counted(t.Count, ofOne, ofMany), t), remedy)
		}
	}
	if h.FailoverPaused {
		find(api.FindingFailoverPaused, api.SeverityCritical, "failover is paused, because too many servers are down at once",
			"start them again, or drain those that are gone for good with "+command("drain SERVER"))
	}
	tell(api.TroubleDeadOwner, api.SeverityCritical, h.DeadOwner, "partition has a dead owner", "partitions have a dead owner",
		"start the server again, or move what it owns with "+command("drain SERVER"))
	tell(api.TroubleUnowned, api.SeverityCritical, h.Unowned, "partition has no owner", "partitions have no owner",
		"have an active server for each, and place them with "+command("rebalance"))
	if stuck := h.Handoffs.Stuck; stuck > 0 {
		find(api.FindingCode(api.TroubleHandoffs), api.SeverityWarning,
			fmt.Sprintf("%s; the oldest, of %s, has run for %v", counted(stuck, "handoff is stuck", "handoffs are stuck"), h.Handoffs.Names[0], time.Duration(h.Handoffs.OldestAge).Round(time.Second)),
			"look at the target if it is preparing and at the owner if it is releasing, or cancel it with "+command("handoff cancel PARTITION"))
	}
	tell(api.TroubleShortOfCopies, api.SeverityWarning, h.ShortOfCopies, "partition is short of copies", "partitions are short of copies",
		"start dead standbys and let new ones catch up, or add the missing ones with "+command("rebalance"))
	tell(api.TroubleRulesBroken, api.SeverityWarning, h.RulesBroken, "partition breaks a rule", "partitions break a rule",
		"see what "+command("plan")+" would move, and what stands in its way")
	tell(api.TroubleDeadServers, api.SeverityWarning, h.DeadServers, "server is dead", "servers are dead",
		"start it again, or if it is gone for good, drain it and then run "+command("server remove SERVER"))
	h.Healthy = len(h.Findings) == 0
}

func counted(n int, ofOne, ofMany string) string {
	if n == 1 {
		return "1 " + ofOne
	}
	return fmt.Sprintf("%d %s", n, ofMany)
}
