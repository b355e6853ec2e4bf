package client

import (
	"context"
	"errors"

	"github.com/partmap/partmap/api"
)

type task int

const (
	idle    task = iota
	receive      // prepare, and say "ready"
	serve
	yield // release, and say "released"
)

// duty is what a record asks of a server.
type duty struct {
	task task
	// since is the epoch to serve, or the id of the handoff. A duty is this
	// process's only if its lease was held at that revision: a new lease for the
	// same server raises the one, and aborts the other.
	since api.Revision
}

// dutyOf asks an owner to serve again only when a later record shows that the
// handoff is gone, however "released" was answered.
func dutyOf(server string, r *api.Record) duty {
	switch {
	case r == nil:
		return duty{}
	case r.Owner == server && r.Handoff != nil && r.Handoff.Phase != api.Preparing:
		return duty{yield, r.Handoff.ID}
	case r.Owner == server:
		return duty{serve, r.Epoch}
	case r.Handoff != nil && r.Handoff.To == server:
		return duty{receive, r.Handoff.ID}
	default:
		return duty{}
	}
}

// tender is the one goroutine that calls back for a partition.
type tender struct {
	*session
	partition string
	prepared  bool

	// tendersMu guards these.
	duty      duty
	onDuty    context.Context // ends when the duty changes
	interrupt context.CancelFunc
}

func (t *tender) run(session context.Context) {
	defer t.release()
	for session.Err() == nil {
		t.tendersMu.Lock()
		d, ctx := t.duty, t.onDuty
		done := d.task == idle && !t.prepared
		if done {
			t.interrupt()
			delete(t.tenders, t.partition)
		}
		t.tendersMu.Unlock()
		if done {
			return
		}
		if d.task == idle || d.task == yield {
			t.release()
		}
		if d.task != idle {
			t.fulfil(ctx, d)
		}
	}
}

// fulfil keeps at a duty, through failures and lapses of the lease, until ctx ends.
func (t *tender) fulfil(ctx context.Context, d duty) {
	for failures := 0; ; {
		term := t.keeper.await(ctx, d.since)
		if term == nil {
			return
		}
		entitled, cancel := term.within(ctx)
		served, err := t.attempt(entitled, d)
		if err == nil {
			<-entitled.Done()
		}
		failed := entitled.Err() == nil
		cancel()
		if served {
			t.release()
		}
		if failed {
			t.retryLater(ctx, failures, "take or hand over a partition", err, "partition", t.partition)
			failures++
		}
	}
}

// attempt reports whether it got as far as Serve, after which a round must end.
func (t *tender) attempt(ctx context.Context, d duty) (served bool, err error) {
	if d.task == yield {
		return false, stepTaken(t.client.HandoffReleased(ctx, t.partition, d.since))
	}
	if err := t.prepare(ctx); err != nil {
		return false, err
	}
	if d.task == receive {
		return false, stepTaken(t.client.HandoffReady(ctx, t.partition, d.since))
	}
	return true, t.serve(ctx, d.since)
}

// stepTaken passes over the refusal of a handoff that has moved on: the watch will tell.
func stepTaken(_ api.Record, err error) error {
	if errors.Is(err, ErrConflict) {
		return nil
	}
	return err
}

func (t *tender) prepare(ctx context.Context) (err error) {
	if !t.prepared && t.config.Prepare != nil {
		err = t.preparing.run(ctx, func() error { return t.config.Prepare(ctx, t.partition) })
	}
	t.prepared = err == nil
	return err
}

// serve admits requests until ctx ends, and returns once the last has left.
func (t *tender) serve(ctx context.Context, epoch api.Revision) error {
	if t.config.Serve != nil {
		if err := t.starting.run(ctx, func() error { return t.config.Serve(ctx, t.partition, epoch) }); err != nil {
			return err
		}
	}
	held := &tenure{ctx: ctx, epoch: epoch}
	t.mu.Lock()
	t.serving[t.partition] = held
	t.mu.Unlock()
	<-ctx.Done()
	t.mu.Lock()
	delete(t.serving, t.partition)
	t.mu.Unlock()
	held.requests.Wait()
	return nil
}

func (t *tender) release() {
	if t.prepared && t.config.Release != nil {
		t.releasing <- struct{}{}
		t.config.Release(t.partition)
		<-t.releasing
	}
	t.prepared = false
}
