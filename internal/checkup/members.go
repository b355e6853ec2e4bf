package checkup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/partmap/partmap/api"
)

// maxLag is in log entries, and is also that of the alert PartmapMemberLags.
const maxLag = 10_000

func (j *judgement) judgeMembers() {
	var voters int
	var zoneless []string
	for _, member := range j.Cluster.Members {
		j.result.Nodes = append(j.result.Nodes, api.CheckedNode{Member: member})
		j.judgeMember(member)
		if member.Voter {
			if voters++; member.Zone == "" {
				zoneless = append(zoneless, member.Name)
			}
		}
	}
	for _, warning := range j.Cluster.Warnings {
		j.judgeWarning(warning, voters)
	}
	j.judgeVersions()
	if voters > 1 && len(zoneless) > 0 {
		j.leaveUnchecked("what fails together: no --zone is set on %s", strings.Join(zoneless, ", "))
	}
}

func (j *judgement) judgeMember(member api.Member) {
	switch {
	case !member.Reachable:
		j.find(api.Finding{Code: api.FindingMemberUnreachable, Severity: api.SeverityWarning, Node: member.Name,
			Message: fmt.Sprintf("%s does not reach %s at %s", j.Node, member.Name, member.PeerAddress),
			Remedy:  fmt.Sprintf(`start it, or mend its network; if it is gone for good, run "partmap member remove %s" and add another`, member.Name)})
	case member.Lag > maxLag:
		j.find(api.Finding{Code: api.FindingMemberLags, Severity: api.SeverityWarning, Node: member.Name,
			Message: fmt.Sprintf("%s is %d log entries behind", member.Name, member.Lag),
			Remedy:  "if it does not catch up, check its disk, CPU and network"})
	}
}

// judgeWarning takes one of the cluster's own warnings, whose words are the cause, a semicolon and the remedy.
func (j *judgement) judgeWarning(warning api.Warning, voters int) {
	finding := api.Finding{Code: api.FindingCode(warning.Code), Severity: api.SeverityWarning}
	finding.Message, finding.Remedy, _ = strings.Cut(warning.Message, "; ")
	switch {
	case warning.Code == api.NoSpare && voters == 1:
		finding.Remedy = `add two nodes with "partmap serve --join", since three survive one failure`
	case warning.Code == api.NoSpare && !j.HasMajority:
		return // that has a finding of its own
	case warning.Code == api.NoSpare, warning.Code == api.StateMismatch:
		finding.Severity = api.SeverityCritical
	}
	j.find(finding)
}

func (j *judgement) judgeVersions() {
	var versions, each []string
	for _, member := range j.Cluster.Members {
		if member.Reachable {
			version := cmp.Or(member.Version, "the first release") // which does not tell
			versions, each = append(versions, version), append(each, member.Name+" runs "+version)
		}
	}
	if len(slices.Compact(versions)) > 1 {
		j.find(api.Finding{Code: api.FindingMixedVersions, Severity: api.SeverityWarning, Message: "the nodes run different versions: " + strings.Join(each, ", "),
			Remedy: "restart the older ones on the new version, one at a time"})
	}
}
