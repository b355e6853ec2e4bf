package partitionmap

import (
	"cmp"
	"errors"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

// A large write is judged outside the log, by the node that took it: see [Bulk].
// That node first has the map held, so that its judgement stays true, then stages
// the outcome in pieces, and at last publishes it. A map that is held can be read,
// and what is staged cannot.

const (
	// HoldTime is how long a hold lasts after its holder's last command.
	HoldTime = 3 * time.Second
	// yieldTime is how long a map refuses holds after one has kept an expiry waiting.
	yieldTime = 500 * time.Millisecond
)

// busyError is how a command learns that its map is held or being published. It gives [Result.Busy].
type busyError struct{ name string }

func (e busyError) Error() string { return "map " + e.name + " is busy with a large change" }

// Hold keeps a map as it is for one holder. It gives [Result.Held], or the
// result of the request that it is for, if that has one under its idempotency key.
type Hold struct {
	Map string
	// Holder is new for each attempt. Fingerprint is that of the request.
	Holder, Fingerprint string
}

func (op Hold) code(c *codec.Coder) Operation {
	c.String(&op.Map, &op.Holder, &op.Fingerprint)
	return op
}

func (op Hold) fingerprint() string { return op.Fingerprint }

func (op Hold) apply(a *applier) (Result, error) {
	m, err := a.openMap(op.Map)
	if err != nil {
		return Result{}, err
	}
	if yielding, err := a.readLease(yieldAlarm.key(m.Name)); yielding != nil || err != nil {
		return Result{}, cmp.Or(err, error(busyError{m.Name}))
	}
	if op.Holder == "" {
		return Result{}, api.Errorf(api.InvalidRequest, "a hold needs a holder")
	}
	m.holder, m.dirty = op.Holder, true
	return Result{Held: true}, a.setAlarm(holdAlarm, m.Name, HoldTime)
}

// openHeld returns nil if the holder has lost its hold.
func (a *applier) openHeld(mapName, holder string) (*mapState, error) {
	m, err := a.openBusyMap(mapName)
	if _, refused := errors.AsType[*api.Problem](err); refused || err == nil && (holder == "" || m.holder != holder) {
		return nil, nil
	}
	return m, err
}

func (a *applier) endHold(m *mapState) {
	m.holder, m.dirty = "", true
	a.pieces++
	a.deleteLease(holdAlarm.key(m.Name))
}

// release ends a hold that publishes nothing.
func (a *applier) release(m *mapState) error {
	a.endHold(m)
	a.dropStaged(m)
	// A Settle may have been turned away meanwhile.
	return cmp.Or(a.settleLater(m), a.yield(m))
}

func (a *applier) dropStaged(m *mapState) {
	prefix := append(m.id.Prefix(nil), keys.StagedSection)
	a.deleteRange(prefix, keys.PrefixEnd(prefix))
}

// yield is for a map that has just become free. If an expiry waits, that goes
// first, or one large write after another could put a failover off for ever.
func (a *applier) yield(m *mapState) error {
	if !m.expiryWaits {
		return nil
	}
	m.expiryWaits, m.dirty = false, true
	return a.setAlarm(yieldAlarm, m.Name, yieldTime)
}

// Release gives a hold up, with all that was staged under it.
type Release struct{ Map, Holder string }

func (op Release) code(c *codec.Coder) Operation {
	c.String(&op.Map, &op.Holder)
	return op
}

func (op Release) apply(a *applier) (Result, error) {
	m, err := a.openHeld(op.Map, op.Holder)
	if m == nil || err != nil {
		return Result{}, err
	}
	return Result{}, a.release(m)
}

// Publish ends a hold, and makes all that was staged one revision. It gives
// [Result.Packed], or [Result.Replan] if the hold was lost.
type Publish struct {
	Hold
	Reason string
	// Lock is checked again, since a hold does not keep locks as they are.
	Lock *api.Fence
	// Refusal, unless nil, is the answer, and nothing is published.
	Refusal *api.Problem
	// Changed is how many partitions are staged, and Count how many the map will have.
	Changed, Count int
	// Drain and HandoffTimeout are as in a [Rebalance].
	Drain          string
	HandoffTimeout api.Duration
	// Servers and Settings are what an [Undo] changes besides records. A server that is not registered is deleted.
	Servers  []api.ServerRecord
	Settings *api.Map
	// Packed is the answer, or what was not staged of it, to be kept for the idempotency key.
	Packed string
}

func (op Publish) code(c *codec.Coder) Operation {
	refused := op.Refusal != nil
	op.Hold = op.Hold.code(c).(Hold)
	more := c.Flags(&refused)
	c.String(&op.Reason, &op.Drain, &op.Packed)
	c.Fence(&op.Lock)
	c.Int(&op.Changed)
	c.Int(&op.Count)
	if codec.Number(c, &op.HandoffTimeout); refused {
		c.Problem(codec.Target(c, &op.Refusal))
	}
	if more.Has(level.Past, len(op.Servers) > 0) {
		for i := range codec.List(c, &op.Servers) {
			c.String(&op.Servers[i].Name)
			c.Server(&op.Servers[i])
		}
	}
	if more.Has(level.Past, op.Settings != nil) {
		c.Map(codec.Target(c, &op.Settings))
	}
	return op
}

func (op Publish) apply(a *applier) (Result, error) {
	m, err := a.openHeld(op.Map, op.Holder)
	if m == nil || err != nil {
		return Result{Replan: true}, err
	}
	if op.Packed, err = a.takeAnswer(m, op.Packed); err != nil {
		return Result{}, err
	}
	a.endHold(m)
	d := draft{target: m}
	if err = a.checkFence(op.Lock); err == nil && op.Refusal != nil {
		err = op.Refusal
	}
	if err == nil && op.Drain != "" {
		err = a.markDraining(&d, op.Drain)
	}
	if err == nil {
		err = a.publishSettings(&d, op.Servers, op.Settings)
	}
	if err != nil || op.Changed == 0 && len(d.servers) == 0 && !d.settings {
		return Result{Packed: op.Packed}, cmp.Or(a.release(m), err)
	}
	// Until the job is done it counts as one of the handoffs that it may start, which keeps their timer.
	id := a.startHandoffTimer(m, op.HandoffTimeout.Or(api.DefaultHandoffTimeout))
	if err := a.countHandoff(id, +1); err != nil {
		return Result{}, err
	}
	return Result{Packed: op.Packed}, a.open(&d, op.Reason, job{staged: true}, op.Count)
}
