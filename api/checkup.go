package api

import "time"

// MaxFindings is how many findings a [Checkup] lists.
const MaxFindings = 1000

// The findings about a cluster and its nodes, besides each [WarningCode].
const (
	FindingNoMajority        FindingCode = "no_majority"
	FindingMemberUnreachable FindingCode = "member_unreachable"
	FindingMemberLags        FindingCode = "member_lags"
	FindingMixedVersions     FindingCode = "mixed_versions"
	FindingSlowDisk          FindingCode = "slow_disk"
	FindingDiskLow           FindingCode = "disk_low"
	FindingClockOffset       FindingCode = "clock_offset"
	FindingCertificateEnds   FindingCode = "certificate_ends"
	FindingBackupOverdue     FindingCode = "backup_overdue"
	FindingAutopilotBlocked  FindingCode = "autopilot_blocked"
)

// The findings that no node can give, and so come from "partmap doctor" itself.
const (
	FindingNoAnswer   FindingCode = "no_answer"
	FindingOldVersion FindingCode = "old_version"
)

// Checkup is all that one node finds wrong with the cluster and its maps. It needs no majority.
type Checkup struct {
	// Node is the one that looked.
	Node string `json:"node"`
	// Healthy says that there are no Findings.
	Healthy bool `json:"healthy"`
	// HasMajority says that a majority confirmed the node's copy. Otherwise that may be out of date.
	HasMajority bool   `json:"has_majority"`
	Leader      string `json:"leader"`
	Level       int    `json:"level,omitzero"`
	// Nodes is empty for a token that is limited to some maps.
	Nodes []CheckedNode `json:"nodes"`
	// Maps counts those that were looked at.
	Maps       int       `json:"maps"`
	LastBackup time.Time `json:"last_backup,omitzero"`
	// Findings has the gravest first, and FindingsLeftOut counts those past [MaxFindings].
	Findings        []Finding `json:"findings"`
	FindingsLeftOut int       `json:"findings_left_out,omitzero"`
	// Ignored counts the findings that the request asked not to hear of.
	Ignored int `json:"ignored,omitzero"`
	// Unchecked says in words what could not be looked at, and why.
	Unchecked []string `json:"unchecked"`
}

// CheckedNode is a member in a [Checkup].
type CheckedNode struct {
	Member
	// Vitals is nil unless the member has lately told them.
	Vitals *Vitals `json:"vitals,omitzero"`
}

// Vitals are what a node measures of its machine.
type Vitals struct {
	// SyncTime is how long nine in ten of the log's latest Syncs took at most.
	SyncTime Duration `json:"sync_time,omitzero"`
	Syncs    int      `json:"syncs"`
	// FreeBytes and DiskBytes are of the data directory's file system, and 0 if it cannot be measured.
	FreeBytes uint64 `json:"free_bytes"`
	DiskBytes uint64 `json:"disk_bytes"`
	// DiskLow says that the node refuses writes for lack of space.
	DiskLow bool `json:"disk_low"`
	// ClockOffsetMillis is how far its clock is ahead of the middle one among the nodes.
	ClockOffsetMillis int64 `json:"clock_offset_ms"`
	// These are of the certificate that ends first in its chain, and zero without TLS.
	CertificateBegins time.Time `json:"certificate_begins,omitzero"`
	CertificateEnds   time.Time `json:"certificate_ends,omitzero"`
}
