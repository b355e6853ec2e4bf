package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/cli/output"
)

// printCheckup shows the facts first, so that the findings are what stays on the screen.
func (c connection) printCheckup(found api.Checkup) error {
	if c.JSON {
		return c.PrintJSON(found)
	}
	var paragraphs []string
	if len(found.Nodes) > 0 {
		if err := c.PrintTable(vitalsTable(found.Nodes)); err != nil {
			return err
		}
		fmt.Fprintln(c.Stdout)
	}
	if found.Node != "" {
		paragraphs = append(paragraphs, describeCheckup(found))
	}
	for _, finding := range found.Findings {
		paragraphs = append(paragraphs, describeFinding(finding))
	}
	if found.FindingsLeftOut > 0 {
		paragraphs = append(paragraphs, fmt.Sprintf("Left out: %s, no graver than these.", output.Counted(found.FindingsLeftOut, "finding")))
	}
	if found.Healthy {
		paragraphs = append(paragraphs, "No findings.")
	}
	_, err := fmt.Fprintln(c.Stdout, output.PrintableLines(strings.Join(paragraphs, "\n\n")))
	return err
}

func vitalsTable(nodes []api.CheckedNode) *output.Table {
	t := output.NewTable("NODE", "REACHABLE", "VERSION", "ZONE", "LAG", "SYNC", "FREE", "CLOCK", "CERTIFICATE")
	for _, node := range nodes {
		var syncTime, free, clock, certificate string
		v := cmp.Or(node.Vitals, &api.Vitals{})
		if v.Syncs > 0 {
			syncTime = fmt.Sprintf("%.1fms", time.Duration(v.SyncTime).Seconds()*1000)
		}
		if v.DiskBytes > 0 {
			free = fmt.Sprintf("%.1fGiB", float64(v.FreeBytes)/(1<<30))
		}
		if node.Vitals != nil {
			clock = fmt.Sprintf("%+dms", v.ClockOffsetMillis)
		}
		if !v.CertificateEnds.IsZero() {
			certificate = "until " + v.CertificateEnds.UTC().Format(time.DateOnly)
		}
		t.Add(node.Name, output.YesOrNo(node.Reachable), node.Version, node.Zone, output.Decimal(node.Lag), syncTime, free, clock, certificate)
	}
	return t
}

func describeCheckup(found api.Checkup) string {
	text := fmt.Sprintf("Seen from %s. Leader: %s. Level: %d. Checked %s.", found.Node, cmp.Or(found.Leader, "none"), found.Level, output.Counted(found.Maps, "map"))
	if !found.LastBackup.IsZero() {
		text += fmt.Sprintf("\nLast backup: %s, %v ago.", found.LastBackup.UTC().Format(time.RFC3339), max(time.Since(found.LastBackup), 0).Round(time.Second))
	}
	if found.Ignored > 0 {
		text += fmt.Sprintf("\nIgnored: %s.", output.Counted(found.Ignored, "finding"))
	}
	for _, what := range found.Unchecked {
		text += "\nNot checked: " + what + "."
	}
	return text
}

func describeFinding(f api.Finding) string {
	where := ""
	if f.Map != "" {
		where = " in map " + f.Map
	}
	return fmt.Sprintf("%s %s%s: %s\n  Remedy: %s", strings.ToUpper(string(f.Severity)), f.Code, where, f.Message, f.Remedy)
}

func countFindings(found api.Checkup) string {
	text := output.Counted(len(found.Findings)+found.FindingsLeftOut, "finding")
	if len(found.Findings) > 0 {
		text += fmt.Sprintf(", and the gravest is %s (%s)", found.Findings[0].Code, found.Findings[0].Severity)
	}
	return text
}
