package api

import (
	"encoding/json"
	"errors"
)

// Optional is a field for which "left out" differs from every value.
type Optional[T any] struct {
	Value T
	Set   bool
}

// Some returns a field that is set to value.
func Some[T any](value T) Optional[T] { return Optional[T]{Value: value, Set: true} }

// IsZero reports whether the field is left out.
func (o Optional[T]) IsZero() bool { return !o.Set }

// MarshalJSON writes the value.
func (o Optional[T]) MarshalJSON() ([]byte, error) { return json.Marshal(o.Value) }

// UnmarshalJSON reads the value, and marks the field as set.
func (o *Optional[T]) UnmarshalJSON(data []byte) error {
	// A client's unset variable must not turn into the condition "is absent".
	if _, isRevision := any(o.Value).(Revision); isRevision && string(data) == "null" {
		return errors.New("null is not a revision; give a number or leave the field out")
	}
	o.Set = true
	return json.Unmarshal(data, &o.Value)
}

// Owner is a server's name, or [Nobody], which is null in JSON.
type Owner string

// Nobody is the owner of an unowned partition.
const Nobody Owner = ""

// MarshalJSON writes the name, or null.
func (o Owner) MarshalJSON() ([]byte, error) {
	if o == Nobody {
		return []byte("null"), nil
	}
	return json.Marshal(string(o))
}

// UnmarshalJSON refuses "", so that an empty variable never unassigns a partition.
func (o *Owner) UnmarshalJSON(data []byte) error {
	if string(data) == `""` {
		return errors.New("the server name is empty; give a name, or null for nobody")
	}
	*o = Nobody
	return json.Unmarshal(data, (*string)(o))
}
