package api

import (
	"fmt"
	"time"
)

// Duration is a length of time, which is a string such as "10s" in JSON. Zero
// stands for a field that was left out.
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText writes the duration as [time.Duration] does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText refuses "0s", so that it is never taken for a default.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed <= 0 {
		return fmt.Errorf(`%+.40q is not a length of time above zero; give one such as "10s"`, text)
	}
	*d = Duration(parsed)
	return nil
}

// Or returns the duration, or fallback if it was left out.
func (d Duration) Or(fallback time.Duration) time.Duration {
	if d == 0 {
		return fallback
	}
	return time.Duration(d)
}

// Age is how long something has lasted. It is written like a [Duration], but may be zero.
type Age time.Duration

func (a Age) String() string { return time.Duration(a).String() }

// MarshalText writes the age as [time.Duration] does.
func (a Age) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText reads what MarshalText writes.
func (a *Age) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*a = Age(parsed)
	return err
}
