package checkup

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
)

const (
	// A few slow syncs, as at a start, say nothing of the disk.
	maxSyncTime, minSyncs = 250 * time.Millisecond, 20
	// minFreeBytes is four times that at which a node refuses writes. A small disk needs only to be half free.
	minFreeBytes = 2 << 30
	// maxClockOffset is well above the time for which a report may travel or wait.
	maxClockOffset = 2 * time.Second
	// A certificate is due in the last fifth of its life, or in its last three weeks if that is
	// later, which leaves automatic renewals their turn. The last seventh of that is critical.
	maxCertificateNotice, noticeShare, criticalShare = 21 * 24 * time.Hour, 5, 7
)

func (j *judgement) judgeVitals() {
	middle := j.middleClock()
	var silent []string
	for i := range j.result.Nodes {
		node := &j.result.Nodes[i]
		report, heard := j.Reports[node.Name]
		if !heard {
			silent = append(silent, node.Name)
			continue
		}
		vitals := report.Vitals
		vitals.ClockOffsetMillis = report.ahead.Milliseconds() - middle.Milliseconds()
		node.Vitals = &vitals
		j.judgeDisk(node.Name, vitals)
		j.judgeClock(node.Name, vitals)
		j.judgeCertificate(node.Name, vitals)
	}
	if len(silent) == 0 {
		return
	}
	why := j.Node + " has had no report lately"
	if j.Cluster.Level < int(level.LoadReports) {
		why = "nodes pass these on only from level 2, so ask each with --endpoints"
	}
	j.leaveUnchecked("the disk, clock and certificate of %s: %s", strings.Join(silent, ", "), why)
}

// middleClock is the median, so that a node with a wrong clock blames itself and not the rest.
func (j *judgement) middleClock() time.Duration {
	var clocks []time.Duration
	for _, member := range j.Cluster.Members {
		if report, heard := j.Reports[member.Name]; heard {
			clocks = append(clocks, report.ahead)
		}
	}
	if len(clocks) == 0 {
		return 0
	}
	slices.Sort(clocks)
	return clocks[len(clocks)/2]
}

func (j *judgement) judgeDisk(node string, v api.Vitals) {
	if v.Syncs >= minSyncs && time.Duration(v.SyncTime) > maxSyncTime {
		j.find(api.Finding{Code: api.FindingSlowDisk, Severity: api.SeverityWarning, Node: node,
			Message: fmt.Sprintf("one in ten syncs of %s's log takes %v or more, and writes wait for them", node, time.Duration(v.SyncTime).Round(time.Millisecond)),
			Remedy:  "give its data directory a faster disk, or one of its own"})
	}
	space := api.Finding{Code: api.FindingDiskLow, Severity: api.SeverityWarning, Node: node,
		Message: fmt.Sprintf("%s has %d MiB of disk left", node, v.FreeBytes>>20),
		Remedy:  "free or add space, and delete nothing inside the data directory"}
	if v.DiskLow {
		space.Severity, space.Message = api.SeverityCritical, space.Message+", and refuses writes"
	}
	if v.DiskLow || v.FreeBytes < min(v.DiskBytes/2, minFreeBytes) {
		j.find(space)
	}
}

func (j *judgement) judgeClock(node string, v api.Vitals) {
	offset, way := v.ClockOffsetMillis, "ahead of"
	if offset < 0 {
		offset, way = -offset, "behind"
	}
	if offset > maxClockOffset.Milliseconds() {
		j.find(api.Finding{Code: api.FindingClockOffset, Severity: api.SeverityWarning, Node: node,
			Message: fmt.Sprintf("%s's clock is %.1f seconds %s the others', which skews the times in history and in backups", node, float64(offset)/1000, way),
			Remedy:  "run NTP on every node's machine, and check that it reaches its servers"})
	}
}

func (j *judgement) judgeCertificate(node string, v api.Vitals) {
	left, notice := v.CertificateEnds.Sub(j.Now), min(v.CertificateEnds.Sub(v.CertificateBegins)/noticeShare, maxCertificateNotice)
	if v.CertificateEnds.IsZero() || left >= notice {
		return
	}
	finding := api.Finding{Code: api.FindingCertificateEnds, Severity: api.SeverityWarning, Node: node,
		Message: fmt.Sprintf("%s's certificate is valid only until %s, and from then on clients refuse it", node, v.CertificateEnds.UTC().Format(time.RFC3339)),
		Remedy:  "replace the files of its --tls-cert and --tls-key, which needs no restart"}
	if left < notice/criticalShare {
		finding.Severity = api.SeverityCritical
	}
	j.find(finding)
}
