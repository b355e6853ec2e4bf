package api

import "time"

// PartitionChange is what one revision did to one partition.
type PartitionChange struct {
	Partition     string `json:"partition"`
	PreviousOwner Owner  `json:"previous_owner"`
	// Record is nil for a deletion.
	Record *Record `json:"record"`
}

// AppendJSON appends the change as JSON, without the cost of reflection.
func (c PartitionChange) AppendJSON(b []byte) []byte {
	b = appendName(append(b, `{"partition":`...), c.Partition)
	b = appendName(append(b, `,"previous_owner":`...), string(c.PreviousOwner))
	if c.Record == nil {
		return append(b, `,"record":null}`...)
	}
	return append(c.Record.AppendJSON(append(b, `,"record":`...)), '}')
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
