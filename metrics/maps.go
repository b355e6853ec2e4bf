package metrics

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/catalog"
)

// otherMaps stands for all the maps that have no series of their own, so that sums and
// alerts by map miss nothing. No map can have this name.
const otherMaps = "(others)"

// mapRow is one map's part of a scrape, or the sum of several.
type mapRow struct {
	name                             string
	partitions                       int
	failoverPaused, autopilotBlocked bool
	// health is nil while a large change to the map is written. Zeros would clear its alerts.
	health *api.Health
}

// collectMaps gives at most MaxMaps their own series, those in the worst trouble first.
func (s state) collectMaps(all series, autopilots map[string]api.AutopilotState) {
	rows := s.readMaps(autopilots)
	slices.SortStableFunc(rows, func(a, b mapRow) int { return b.urgency() - a.urgency() })
	shown := min(len(rows), cmp.Or(s.MaxMaps, len(rows)))
	for _, row := range rows[:shown] {
		row.send(all)
	}
	if shown < len(rows) {
		sumOf(rows[shown:]).send(all)
	}
	all.gauge("partmap_maps", "Maps in the cluster.", uint64(len(rows)))
	all.gauge("partmap_maps_left_out", `Maps past --metrics-maps, whose series are summed as map="`+otherMaps+`".`, uint64(len(rows)-shown))
}

func (s state) readMaps(autopilots map[string]api.AutopilotState) []mapRow {
	// These fail only as the node stops, and the rest is still worth having.
	stale := catalog.Read{Stale: true, Timeout: api.DefaultTimeout}
	maps, _, _ := s.Catalog.Maps(context.Background(), stale)
	var healths []api.Health
	if s.Health != nil {
		healths, _, _ = s.Health.HealthOfAll(context.Background(), stale)
	}
	healthOf := make(map[string]*api.Health, len(healths))
	for i := range healths {
		healthOf[healths[i].Map] = &healths[i]
	}
	rows := make([]mapRow, len(maps))
	for i, m := range maps {
		rows[i] = mapRow{m.Name, m.Count, m.FailoverPaused, autopilots[m.Name] == api.AutopilotBlocked, healthOf[m.Name]}
	}
	return rows
}

func (r mapRow) urgency() int {
	var findings []api.Finding
	if r.health != nil {
		findings = r.health.Findings
	}
	switch {
	case r.failoverPaused, len(findings) > 0 && findings[0].Severity == api.SeverityCritical:
		return 2
	case r.autopilotBlocked, len(findings) > 0:
		return 1
	default:
		return 0
	}
}

func sumOf(rows []mapRow) mapRow {
	total := new(api.Health)
	sum := mapRow{name: otherMaps, health: total}
	for _, row := range rows {
		sum.partitions += row.partitions
		sum.failoverPaused = sum.failoverPaused || row.failoverPaused
		sum.autopilotBlocked = sum.autopilotBlocked || row.autopilotBlocked
		if row.health != nil {
			sums := figuresOf(total)
			for i, figure := range figuresOf(row.health) {
				*sums[i].count += *figure.count
			}
			total.Handoffs.OldestAge = max(total.Handoffs.OldestAge, row.health.Handoffs.OldestAge)
		}
	}
	return sum
}

type figure struct {
	name  api.Trouble
	count *int
}

func figuresOf(h *api.Health) []figure {
	return []figure{
		{api.TroubleUnowned, &h.Unowned.Count},
		{api.TroubleDeadOwner, &h.DeadOwner.Count},
		{api.TroubleShortOfCopies, &h.ShortOfCopies.Count},
		{api.TroubleRulesBroken, &h.RulesBroken.Count},
		{api.TroubleDeadServers, &h.DeadServers.Count},
		{api.TroubleHandoffs, &h.Handoffs.Count},
		{"stuck_handoffs", &h.Handoffs.Stuck},
	}
}

func (r mapRow) send(all series) {
	ofMap := all.with("map", r.name)
	ofMap.gauge("partmap_map_partitions", "Partitions in the map.", uint64(r.partitions))
	ofMap.flag("partmap_map_failover_paused", "1 while too many servers are down for failover to move anything.", r.failoverPaused)
	if r.autopilotBlocked {
		ofMap.flag("partmap_autopilot_blocked", "1 at the leader while the map's autopilot needs a person, or a server.", true)
	}
	if r.health == nil {
		return
	}
	for _, figure := range figuresOf(r.health) {
		ofMap.with("figure", string(figure.name)).gauge("partmap_map_health", "Partitions, servers or handoffs behind each figure of the map's health.", uint64(*figure.count))
	}
	ofMap.gauge("partmap_map_oldest_handoff_age_seconds", "How long the map's oldest handoff has run, or 0.", uint64(time.Duration(r.health.Handoffs.OldestAge).Seconds()))
}
