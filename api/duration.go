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
