package api

import "time"

// PartitionChange is what one revision did to one partition.
type PartitionChange struct {
	Partition     string `json:"partition"`
	PreviousOwner Owner  `json:"previous_owner"`
	// Record is nil for a deletion.
	Record *Record `json:"record"`
}

// HistoryEntry is one change to one partition, with who made it, when and why.
type HistoryEntry struct {
	Revision Revision  `json:"revision"`
	Time     time.Time `json:"time"`
	Actor    string    `json:"actor"`
	Reason   string    `json:"reason"`
	PartitionChange
}

// History is a page of entries, newest first, in whole revisions.
type History struct {
	Entries []HistoryEntry `json:"entries"`
	// Next is the "before" of the next page, or 0 on the last one.
	Next Revision `json:"next,omitzero"`
}
