package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/partmap/partmap/api"
)

// Errors to test for with errors.Is. Every other [api.Code] works too, and
// errors.As finds the [api.Problem] behind a refusal.
var (
	ErrInvalid         error = api.InvalidRequest
	ErrTooLarge        error = api.TooLarge
	ErrNotFound        error = api.NotFound
	ErrMapNotFound     error = api.MapNotFound
	ErrConflict        error = api.Conflict
	ErrConditionFailed error = api.ConditionFailed
	ErrHistoryTrimmed  error = api.HistoryTrimmed
	ErrUnknownServer   error = api.UnknownServer
	ErrLeaseHeld       error = api.LeaseHeld
	ErrLeaseLost       error = api.LeaseLost
	ErrLockHeld        error = api.LockHeld
	ErrFenced          error = api.Fenced

	// ErrOutcomeUnknown means that a write's time ran out with an attempt
	// unresolved: it may have applied, or may yet.
	ErrOutcomeUnknown error = api.OutcomeUnknown
	// ErrUnavailable means that a call's time ran out, and that it had no effect.
	ErrUnavailable = errors.New("the cluster is unavailable")
	// ErrNotServing means that a [Server] may not serve that partition now.
	ErrNotServing = errors.New("this server does not serve the partition")
	// ErrClosed means that the client, the router or the server was closed.
	ErrClosed = errors.New("the client is closed")
)

// Current returns the record that failed a write's condition, or the first
// such record of a batch. It is false if the partition does not exist, or if
// err is no failed condition.
func Current(err error) (api.Record, bool) {
	problem, ok := errors.AsType[*api.Problem](err)
	switch {
	case ok && problem.Current.Value != nil:
		return *problem.Current.Value, true
	case ok && len(problem.Conflicts) > 0 && problem.Conflicts[0].Current != nil:
		return *problem.Conflicts[0].Current, true
	default:
		return api.Record{}, false
	}
}

// gaveUpError is a call that ended before any node gave a final answer.
type gaveUpError struct {
	unresolved bool  // an attempt at a write may have applied
	why        error // the context's error, or ErrClosed
	last       error // of the last attempt, if there was one
}

func (e *gaveUpError) Error() string {
	text, cause := ErrUnavailable.Error(), e.last
	if cause == nil || !errors.Is(e.why, context.DeadlineExceeded) {
		cause = e.why
	}
	if e.unresolved {
		text = "the write may or may not have applied"
	}
	return fmt.Sprintf("%s: %v", text, cause)
}

// Unwrap leaves out the last attempt's error: its code, such as no_quorum,
// would claim of the whole call what was true of that attempt alone.
func (e *gaveUpError) Unwrap() []error {
	if e.unresolved {
		return []error{ErrOutcomeUnknown, e.why}
	}
	return []error{ErrUnavailable, e.why}
}
