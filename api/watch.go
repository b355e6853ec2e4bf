package api

import "time"

// MaxWatchers is how many watches one node serves at once.
const MaxWatchers = 10_000

// The names of a watch's events. The data of EventEnd is a [Problem].
const (
	EventSnapshot = "snapshot"
	EventChange   = "change"
	EventProgress = "progress"
	EventEnd      = "end"
)

// SnapshotEvent is one page of a whole map. On the last page, a client
// replaces all that it knew.
type SnapshotEvent struct {
	Revision Revision `json:"revision"`
	Page     int      `json:"page"`
	Last     bool     `json:"last"`
	// Map and Servers, the registered ones, are on page 1 only.
	Map        *Map           `json:"map,omitzero"`
	Servers    []ServerRecord `json:"servers,omitzero"`
	Partitions []Record       `json:"partitions"`
}

// ChangeEvent is one whole revision.
type ChangeEvent struct {
	Revision Revision  `json:"revision"`
	Time     time.Time `json:"time"`
	Actor    string    `json:"actor"`
	Reason   string    `json:"reason"`
	// Map is there when the revision changed the map's settings, or FailoverPaused.
	Map     *Map              `json:"map,omitzero"`
	Servers []ServerChange    `json:"servers,omitzero"`
	Changes []PartitionChange `json:"changes"`
}

// ProgressEvent says that a majority has just confirmed that the stream is current.
type ProgressEvent struct {
	Revision Revision `json:"revision"`
}
