package checkup

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/partmap/partmap/api"
)

const day = 24 * time.Hour

// healthy is what A knows of a cluster in which all is well.
func healthy() Facts {
	now := time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)
	f := Facts{Now: now, Node: "A", HasMajority: true, Cluster: api.Cluster{Leader: "B", Level: 2}, Reports: map[string]Report{}, LastBackup: now.Add(-day), Maps: []api.Health{{Map: "orders"}}}
	for _, name := range []string{"A", "B", "C"} {
		f.Cluster.Members = append(f.Cluster.Members, api.Member{Name: name, Voter: true, Reachable: true, Zone: name, Version: "v2"})
		f.Reports[name] = Report{}
	}
	return f
}

func summary(c api.Checkup) string {
	var each []string
	for _, f := range c.Findings {
		each = append(each, strings.TrimSpace(fmt.Sprintf("%s %s %s%s", f.Severity, f.Code, f.Node, f.Map)))
	}
	return strings.Join(each, ", ")
}

func TestEachFaultIsFoundWithARemedyAndNothingElseIs(t *testing.T) {
	vitals := func(v api.Vitals) func(*Facts) { return func(f *Facts) { f.Reports["C"] = Report{Vitals: v} } }
	certificate := func(life, left time.Duration) func(*Facts) {
		ends := healthy().Now.Add(left)
		return vitals(api.Vitals{CertificateBegins: ends.Add(-life), CertificateEnds: ends})
	}
	warning := func(code api.WarningCode) []api.Warning { return []api.Warning{{Code: code, Message: "cause; remedy"}} }
	for _, test := range []struct {
		fault func(*Facts)
		want  string
	}{
		{func(*Facts) {}, ""},
		{func(f *Facts) { f.HasMajority, f.Cluster.Warnings = false, warning(api.NoSpare) }, "critical no_majority A"},
		{func(f *Facts) {
			f.Cluster.Members[2], f.Cluster.Warnings = api.Member{Name: "C", Lag: 1e6}, warning(api.NoSpare)
		}, "critical no_spare, warning member_unreachable C"},
		{func(f *Facts) { f.Cluster.Members, f.Cluster.Warnings = f.Cluster.Members[:1], warning(api.NoSpare) }, "warning no_spare"},
		{func(f *Facts) { f.Cluster.Warnings = warning(api.ZoneHoldsMajority) }, "warning zone_holds_majority"},
		{func(f *Facts) { f.Cluster.Warnings = warning(api.StateMismatch) }, "critical state_mismatch"},
		{func(f *Facts) { f.Cluster.Members[2].Lag = 10_001 }, "warning member_lags C"},
		{func(f *Facts) { f.Cluster.Members[1].Version = "" }, "warning mixed_versions"},
		{vitals(api.Vitals{SyncTime: api.Duration(time.Second), Syncs: 3}), ""},
		{vitals(api.Vitals{SyncTime: api.Duration(time.Second), Syncs: 50}), "warning slow_disk C"},
		{vitals(api.Vitals{FreeBytes: 1 << 30, DiskBytes: 1 << 30}), ""},
		{vitals(api.Vitals{FreeBytes: 1 << 30, DiskBytes: 1 << 40}), "warning disk_low C"},
		{vitals(api.Vitals{DiskLow: true}), "critical disk_low C"},
		{func(f *Facts) { f.Reports["C"] = Report{ahead: -time.Minute} }, "warning clock_offset C"},
		{func(f *Facts) {
			f.Reports["B"], f.Reports["C"] = Report{ahead: -time.Minute}, Report{ahead: -time.Minute}
		}, "warning clock_offset A"},
		{certificate(day, 8*time.Hour), ""},
		{certificate(365*day, 22*day), ""},
		{certificate(365*day, 20*day), "warning certificate_ends C"},
		{certificate(365*day, 2*day), "critical certificate_ends C"},
		{certificate(day, -time.Hour), "critical certificate_ends C"},
		{func(f *Facts) { f.LastBackup = time.Time{} }, "warning backup_overdue"},
		{func(f *Facts) { f.LastBackup = f.Now.Add(-2 * day) }, "warning backup_overdue"},
		{func(f *Facts) {
			f.Reports["B"], f.Reports["C"] = Report{Blocked: []string{"orders"}}, Report{Blocked: []string{"old"}}
		}, "warning autopilot_blocked orders"},
	} {
		facts := healthy()
		test.fault(&facts)
		found := Judge(facts, Scope{})
		if got := summary(found); got != test.want || found.Healthy != (got == "") {
			t.Errorf("got %q, healthy %t; want %q", got, found.Healthy, test.want)
		}
		for _, f := range found.Findings {
			if err := (Scope{Ignore: []api.FindingCode{f.Code}}).Check(); f.Message == "" || f.Remedy == "" || (err != nil) != (f.Code == api.FindingNoMajority) {
				t.Errorf("got %+v, and on ignoring it %v", f, err)
			}
		}
	}
}

func TestWhatIsUnknownIsSaidAndNotFound(t *testing.T) {
	facts := healthy()
	facts.Cluster.Level, facts.LastBackup, facts.Reports, facts.Cluster.Members[1].Zone = 1, time.Time{}, map[string]Report{"A": {}}, ""
	found := Judge(facts, Scope{})
	for _, want := range []string{"no --zone is set on B", "of B, C: nodes pass these on only from level 2", "the last backup"} {
		if !found.Healthy || !strings.Contains(strings.Join(found.Unchecked, "\n"), want) {
			t.Errorf("got %q and %q, want only %q", summary(found), found.Unchecked, want)
		}
	}
}

func TestManyFindingsHideNothingGraver(t *testing.T) {
	facts := healthy()
	facts.LastBackup = time.Time{}
	facts.Maps = append(slices.Repeat([]api.Health{{Map: "noisy", Findings: []api.Finding{{Code: "dead_servers", Severity: api.SeverityWarning, Map: "noisy"}}}}, 2*api.MaxFindings),
		api.Health{Map: "orders", Findings: []api.Finding{{Code: "unowned", Severity: api.SeverityCritical, Map: "orders"}}})
	const gravest = "critical unowned orders, warning backup_overdue"
	if all := Judge(facts, Scope{}); !strings.HasPrefix(summary(all), gravest) || len(all.Findings) != api.MaxFindings || all.FindingsLeftOut != api.MaxFindings+2 {
		t.Errorf("got %.100s, and %d left out", summary(all), all.FindingsLeftOut)
	}
	if some := Judge(facts, Scope{Ignore: []api.FindingCode{"dead_servers"}}); summary(some) != gravest || some.Ignored != 2*api.MaxFindings {
		t.Errorf("got %.100s, and %d ignored", summary(some), some.Ignored)
	}
	facts.Reports["B"] = Report{Blocked: []string{"noisy"}}
	if own := Judge(facts, Scope{Maps: []string{"orders"}}); summary(own) != "critical unowned orders" || own.Maps != 1 || own.Nodes != nil {
		t.Errorf("a token for orders got %.100s, of %d maps and %d nodes", summary(own), own.Maps, len(own.Nodes))
	}
}

func TestALateReportIsNoWrongClockAndAnOldOneIsDropped(t *testing.T) {
	var board Board
	now := healthy().Now
	hear := func(ahead time.Duration) time.Duration {
		now = now.Add(ReportInterval)
		board.Hear(now, Report{Node: "B", Sent: now.Add(ahead)})
		return board.Reports(now)["B"].ahead
	}
	hear(0)
	if got := hear(-time.Minute); got != 0 {
		t.Errorf("one late report made the clock %v ahead", got)
	}
	for range clockSamples {
		hear(-time.Minute)
	}
	if got := hear(-time.Minute); got != -time.Minute {
		t.Errorf("a clock that stays a minute behind is %v ahead", got)
	}
	if reports := board.Reports(now.Add(2 * reportLife)); len(reports) != 0 {
		t.Errorf("a silent node still has %v", reports)
	}
}
