package carry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/client"
	"github.com/partmap/partmap/internal/cli/output"
	"github.com/partmap/partmap/internal/cli/supervise"
)

// stopTime is how long a script has between SIGTERM and SIGKILL.
const stopTime = 5 * time.Second

// Script is a user's command that takes the steps of handoffs for servers that cannot.
type Script struct {
	// Command is for the shell. Names reach it only in its environment.
	Command string
	Map     string
	// Environment is what it inherits.
	Environment []string
	// Lock keeps two runs from working on the same data. Scripts are stopped before it can pass to another.
	Lock *client.Lock
}

// step is the value of PARTMAP_STEP.
type step string

const (
	prepare step = "prepare" // copy
	release step = "release" // stop writes, and copy the rest
	done    step = "done"    // remove the source's copy
	abort   step = "abort"   // allow writes again, and remove the target's copy
)

// setback is why a step did not succeed. It ends one move, where any other error ends the run.
type setback string

func (s setback) Error() string { return string(s) }

// errOvertaken says that the record does not allow a step, or no longer does.
const errOvertaken setback = "the partition changed meanwhile"

// take runs a step if the record allows it, and only for as long as it does.
func (h *handoffs) take(ctx context.Context, s step, move api.PlannedMove, allows func(api.Record) bool) error {
	record, err := h.records.get(ctx, move.Partition)
	if err != nil || !allows(record) {
		return cmp.Or[error](err, errOvertaken)
	}
	var guard sync.WaitGroup
	defer guard.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	guard.Go(func() {
		_, err := h.records.await(ctx, move.Partition, func(r api.Record) bool { return !allows(r) })
		stop(cmp.Or[error](err, errOvertaken))
	})

	child := exec.Command("sh", "-c", h.Script.Command)
	child.Stdout, child.Stderr = h.Printer.Stderr, h.Printer.Stderr
	child.Env = append(slices.Clone(h.Script.Environment), "PARTMAP_MAP="+h.Script.Map, "PARTMAP_STEP="+string(s),
		"PARTMAP_PARTITION="+move.Partition, "PARTMAP_FROM="+string(move.From), "PARTMAP_TO="+move.To,
		"PARTMAP_TO_STANDBY="+output.YesOrNo(slices.Contains(record.Standbys, move.To)))
	err = supervise.Script(ctx, child, func() time.Time {
		return time.Now().Add(min(stopTime, time.Until(h.Script.Lock.Expiry())))
	})
	status, ended := errors.AsType[supervise.ExitStatus](err)
	switch {
	case !ended:
		return err
	case status != 0:
		return setback(fmt.Sprintf("the step %s ended with %v", s, status))
	default:
		return nil
	}
}

// shareable returns a writer that scripts and remarks can use at the same time.
func shareable(w io.Writer) io.Writer {
	if _, is := w.(*os.File); is {
		return w // scripts get the file itself, and may leave it open in a daemon
	}
	return &lockedWriter{w: w}
}

type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}
