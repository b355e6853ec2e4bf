package metrics_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/metrics"
)

func TestSeriesAreBoundedAndNoTroubleIsLeftOut(t *testing.T) {
	source := new(troubledCatalog)
	add := func(name string, health api.Health) {
		health.Map = name
		source.maps, source.healths = append(source.maps, api.Map{Name: name, Count: 10}), append(source.healths, health)
	}
	for i := range 10_000 {
		add(fmt.Sprint("well", i), api.Health{})
	}
	for i := range 2 {
		add(fmt.Sprint("stuck", i), api.Health{Findings: []api.Finding{{Severity: api.SeverityWarning}},
			Handoffs: api.HandoffTally{Tally: api.Tally{Count: 3}, Stuck: 2, OldestAge: api.Age(time.Minute)}})
	}
	add("blocked", api.Health{})
	add("dead", api.Health{Findings: []api.Finding{{Severity: api.SeverityCritical}}, Unowned: api.Tally{Count: 1}, DeadOwner: api.Tally{Count: 2},
		ShortOfCopies: api.Tally{Count: 3}, RulesBroken: api.Tally{Count: 4}, DeadServers: api.Tally{Count: 5}})
	scrapeOf := func(maxMaps int, lines ...string) string {
		t.Helper()
		registry := metrics.New()
		registry.Report(metrics.Sources{Catalog: source, DataDir: t.TempDir(), LowSpace: func() bool { return false }, Health: source, MaxMaps: maxMaps})
		return scrape(t, registry, lines...)
	}
	health := func(figure, name string, count int) string {
		return fmt.Sprintf("partmap_map_health{figure=%q,map=%q} %d", figure, name, count)
	}

	five := scrapeOf(5, "partmap_maps 10004", "partmap_maps_left_out 9999", `partmap_map_partitions{map="(others)"} 99990`,
		health("unowned", "dead", 1), health("dead_owner", "dead", 2), health("short_of_copies", "dead", 3), health("rules_broken", "dead", 4), health("dead_servers", "dead", 5),
		health("handoffs", "stuck1", 3), health("stuck_handoffs", "stuck1", 2), `partmap_map_oldest_handoff_age_seconds{map="stuck1"} 60`,
		`partmap_autopilot_blocked{map="blocked"} 1`, health("unowned", "well0", 0), health("unowned", "(others)", 0))
	if got, want := strings.Count(five, `map="`)-strings.Count(five, `as map="`), 6*10+1; got != want {
		t.Errorf("five maps and the others have %d series, want %d", got, want)
	}
	scrapeOf(1, health("dead_owner", "dead", 2), health("stuck_handoffs", "(others)", 4),
		`partmap_map_oldest_handoff_age_seconds{map="(others)"} 60`, `partmap_autopilot_blocked{map="(others)"} 1`)
	source.maps[7].FailoverPaused = true
	source.maps[8].FailoverPaused = true
	scrapeOf(1, health("dead_owner", "(others)", 2), `partmap_map_failover_paused{map="(others)"} 1`)

	source.maps, source.healths = source.maps[:1], nil
	if busy := scrapeOf(5, `partmap_map_partitions{map="well0"} 10`, "partmap_maps_left_out 0"); strings.Contains(busy, "partmap_map_health") {
		t.Error("a map whose health is not known has figures")
	}
}
