// Package checkup judges a cluster: it turns what one node knows into findings, each
// with its remedy. It reads no clock, store or network, and takes each map's health
// as it is given.
package checkup

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/partmap/partmap/api"
)

// Facts are what one node knows at one moment.
type Facts struct {
	Now         time.Time
	Node        string
	Cluster     api.Cluster
	HasMajority bool
	// Reports has the latest of each node, this one's included.
	Reports    map[string]Report
	Maps       []api.Health
	LastBackup time.Time
}

// Scope is what a checkup is to cover. Its zero value covers everything.
type Scope struct {
	// Maps, unless empty, limits it to these, and leaves out the nodes.
	Maps   []string
	Ignore []api.FindingCode
}

// Check returns a problem if a code to ignore is that of no finding.
func (s Scope) Check() error {
	known := []string{
		string(api.TroubleUnowned), string(api.TroubleDeadOwner), string(api.TroubleShortOfCopies), string(api.TroubleRulesBroken),
		string(api.TroubleHandoffs), string(api.TroubleDeadServers), string(api.FindingFailoverPaused), string(api.FindingAutopilotBlocked),
		string(api.EvenSize), string(api.ZoneHoldsMajority), string(api.NoSpare), string(api.StateMismatch), string(api.UpgradeUnfinished),
		string(api.FindingMemberUnreachable), string(api.FindingMemberLags), string(api.FindingMixedVersions), string(api.FindingOldVersion),
		string(api.FindingSlowDisk), string(api.FindingDiskLow), string(api.FindingClockOffset), string(api.FindingCertificateEnds), string(api.FindingBackupOverdue),
	}
	for _, code := range s.Ignore {
		if !slices.Contains(known, string(code)) {
			return api.Errorf(api.InvalidRequest, "%+.40q is no finding that can be ignored; give any of %s", code, strings.Join(known, ", "))
		}
	}
	return nil
}

func (s Scope) covers(mapName string) bool {
	return len(s.Maps) == 0 || slices.Contains(s.Maps, mapName)
}

// judgement is a checkup in the making.
type judgement struct {
	Facts
	scope  Scope
	result api.Checkup
}

// Judge looks at everything within the scope.
func Judge(facts Facts, scope Scope) api.Checkup {
	j := begin(facts, scope)
	j.judgeMaps()
	if len(scope.Maps) > 0 {
		j.leaveUnchecked("the nodes, the backups and other maps: this token is only for %s", strings.Join(scope.Maps, ", "))
		return j.finish()
	}
	j.judgeMembers()
	j.judgeVitals()
	j.judgeBackup()
	return j.finish()
}

// JudgeFirstRelease is Judge for a node of the first release, which tells of nothing but the members.
func JudgeFirstRelease(facts Facts, scope Scope) api.Checkup {
	j := begin(facts, scope)
	j.judgeMembers()
	j.find(api.Finding{Code: api.FindingOldVersion, Severity: api.SeverityWarning, Node: facts.Node,
		Message: facts.Node + " runs the first release, which cannot examine its maps or its machine",
		Remedy:  "upgrade the nodes, or give --endpoints one that runs the new version"})
	j.leaveUnchecked("the maps, versions, disks, clocks, certificates and backups: the first release does not tell")
	return j.finish()
}

func begin(facts Facts, scope Scope) *judgement {
	j := &judgement{facts, scope, api.Checkup{Node: facts.Node, HasMajority: facts.HasMajority, Leader: facts.Cluster.Leader, Level: max(facts.Cluster.Level, 1)}}
	if !facts.HasMajority {
		j.find(api.Finding{Code: api.FindingNoMajority, Severity: api.SeverityCritical, Node: facts.Node,
			Message: facts.Node + " reaches no majority, so it refuses reads and writes, and what it says of the maps may be out of date",
			Remedy:  `start the missing nodes, or mend the network between them; if they are gone for good, save "partmap backup FILE --stale" and restore it`})
	}
	return j
}

func (j *judgement) find(finding api.Finding) {
	if slices.Contains(j.scope.Ignore, finding.Code) {
		j.result.Ignored++
	} else {
		j.result.Findings = append(j.result.Findings, finding)
	}
}

func (j *judgement) leaveUnchecked(format string, args ...any) {
	j.result.Unchecked = append(j.result.Unchecked, fmt.Sprintf(format, args...))
}

// finish sorts before it cuts, so that no number of troubled maps hides something graver.
func (j *judgement) finish() api.Checkup {
	all := j.result.Findings
	slices.SortStableFunc(all, func(a, b api.Finding) int { return rank(a) - rank(b) })
	j.result.Findings = all[:min(len(all), api.MaxFindings)]
	j.result.FindingsLeftOut, j.result.Healthy = len(all)-len(j.result.Findings), len(all) == 0
	return j.result
}

// rank puts critical findings before warnings, and among each the cluster's before the maps'.
func rank(f api.Finding) (rank int) {
	if f.Severity != api.SeverityCritical {
		rank += 2
	}
	if f.Map != "" {
		rank++
	}
	return rank
}

func (j *judgement) judgeMaps() {
	for _, health := range j.Maps {
		if j.scope.covers(health.Map) {
			j.result.Maps++
			for _, finding := range health.Findings {
				j.find(finding)
			}
		}
	}
	for _, name := range j.Reports[j.Cluster.Leader].Blocked {
		if j.scope.covers(name) {
			j.find(api.Finding{Code: api.FindingAutopilotBlocked, Severity: api.SeverityWarning, Map: name, Message: "the autopilot is blocked",
				Remedy: `"partmap autopilot --map ` + name + `" names the cause and the remedy`})
		}
	}
}
