package api

import (
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
)

// Record is what the map holds for one partition.
type Record struct {
	Partition string `json:"partition"`
	// Owner is "" while nobody owns the partition, which is null in JSON.
	Owner string `json:"owner"`
	// Epoch is the revision at which the owner was granted the partition: its fencing token.
	Epoch Revision `json:"epoch"`
	// Revision is that of the record's last change.
	Revision Revision `json:"revision"`
	Standbys []string `json:"standbys,omitempty"`
	// InSync is the standbys that could take over without loss.
	InSync []string          `json:"in_sync,omitempty"`
	Meta   map[string]string `json:"meta,omitempty"`
	// Size is in the user's own unit. A partition without one counts as the mean of the others.
	Size *int64 `json:"size,omitzero"`
	Rules
	// Start and End bound a range's positions: see [Span]. Start is nil unless the map is [Ranged].
	Start *string `json:"start,omitzero"`
	End   string  `json:"end,omitzero"`
	// Parents had its keys before a split, a merge or a grow made it.
	Parents []string `json:"parents,omitempty"`
	// Handoff is nil unless a planned move is under way.
	Handoff *Handoff `json:"handoff,omitzero"`
	// Address is the owner's, if it has one, and only in the answer to locating a key.
	Address string `json:"address,omitzero"`
}

// Involves reports whether a server owns the partition, stands by for it or is being handed it.
func (r *Record) Involves(server string) bool {
	return r.Owner == server || r.Handoff != nil && r.Handoff.To == server || slices.Contains(r.Standbys, server)
}

// MarshalJSON is [Record.AppendJSON].
func (r Record) MarshalJSON() ([]byte, error) { return r.AppendJSON(make([]byte, 0, 96)), nil }

// AppendJSON appends the record as JSON, in which no owner is null.
func (r Record) AppendJSON(b []byte) []byte {
	if !r.isPlain() {
		// The outer fields hide those of the record, which has lost its methods.
		type fields Record
		return appendValue(b, struct {
			Partition string `json:"partition"`
			Owner     Owner  `json:"owner"`
			fields
		}{r.Partition, Owner(r.Owner), fields(r)})
	}
	// Most records have only these fields, and nearly every answer holds records.
	b = appendName(append(b, `{"partition":`...), r.Partition)
	b = appendName(append(b, `,"owner":`...), r.Owner)
	b = strconv.AppendUint(append(b, `,"epoch":`...), uint64(r.Epoch), 10)
	b = strconv.AppendUint(append(b, `,"revision":`...), uint64(r.Revision), 10)
	return append(b, '}')
}

// isPlain reports whether no optional field is set. It names none of them, so
// that a new one cannot be forgotten here.
func (r Record) isPlain() bool {
	r.Partition, r.Owner, r.Epoch, r.Revision = "", "", 0, 0
	return reflect.ValueOf(&r).Elem().IsZero()
}

func appendName(b []byte, name string) []byte {
	switch {
	case name == "":
		return append(b, "null"...)
	case validName(name):
		return append(append(append(b, '"'), name...), '"')
	default:
		return appendValue(b, name)
	}
}

func appendValue[T any](b []byte, value T) []byte {
	encoded, _ := json.Marshal(value) // strings and records always encode
	return append(b, encoded...)
}

// List is the answer to listing partitions, in natural order.
type List struct {
	Revision   Revision `json:"revision"`
	Partitions []Record `json:"partitions"`
	// Next is the "after" of the next page, or "" on the last one.
	Next string `json:"next,omitzero"`
}

// Lookup asks for many records at one revision, by name or by key.
type Lookup struct {
	Partitions []string `json:"partitions,omitzero"`
	Keys       []string `json:"keys,omitzero"`
}

// Check returns a problem if the lookup is malformed or past a limit.
func (l Lookup) Check() error {
	if (l.Partitions == nil) == (l.Keys == nil) {
		return Errorf(InvalidRequest, `a lookup has either "partitions" or "keys"; give exactly one of them`)
	}
	if n := len(l.Partitions) + len(l.Keys); n > MaxBatch {
		return Errorf(TooLarge, "the lookup has %d names, and the limit is %d; split it", n, MaxBatch)
	}
	for i, name := range l.Partitions {
		if err := CheckName("partition", name); err != nil {
			return atIndex(i, err)
		}
	}
	for i, key := range l.Keys {
		if err := CheckKey(key); err != nil {
			return atIndex(i, err)
		}
	}
	return nil
}

// LookupResult has one record for each name or key asked for, nil where there is none.
type LookupResult struct {
	Revision Revision  `json:"revision"`
	Results  []*Record `json:"results"`
}
