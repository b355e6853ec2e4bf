package api

import (
	"encoding/json"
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
	// Handoff is nil unless a planned move is under way.
	Handoff *Handoff `json:"handoff,omitzero"`
	// Address is the owner's, if it has one, and only in the answer to locating a key.
	Address string `json:"address,omitzero"`
}

// MarshalJSON is [Record.AppendJSON].
func (r Record) MarshalJSON() ([]byte, error) { return r.AppendJSON(make([]byte, 0, 96)), nil }

// AppendJSON appends the record as JSON. It is written out because no field
// tag turns "" into null, and because nearly every answer holds records.
func (r Record) AppendJSON(b []byte) []byte {
	b = appendName(append(b, `{"partition":`...), r.Partition)
	b = appendName(append(b, `,"owner":`...), r.Owner)
	b = strconv.AppendUint(append(b, `,"epoch":`...), uint64(r.Epoch), 10)
	b = strconv.AppendUint(append(b, `,"revision":`...), uint64(r.Revision), 10)
	if len(r.Standbys) > 0 {
		b = appendValue(append(b, `,"standbys":`...), r.Standbys)
	}
	if len(r.InSync) > 0 {
		b = appendValue(append(b, `,"in_sync":`...), r.InSync)
	}
	if len(r.Meta) > 0 {
		b = appendValue(append(b, `,"meta":`...), r.Meta)
	}
	if r.Handoff != nil {
		b = appendValue(append(b, `,"handoff":`...), r.Handoff)
	}
	if r.Address != "" {
		b = appendValue(append(b, `,"address":`...), r.Address)
	}
	return append(b, '}')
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

func appendValue[T string | []string | map[string]string | *Handoff](b []byte, value T) []byte {
	encoded, _ := json.Marshal(value) // these types always encode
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
