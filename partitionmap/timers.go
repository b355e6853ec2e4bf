package partitionmap

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

// HandoffTimer stands for the running handoffs that one revision started.
type HandoffTimer struct {
	ID      api.Revision
	Map     string
	Timeout time.Duration
	// Age is how long they are known to have run: see [NoteAges].
	Age time.Duration

	running int
}

func codeHandoffTimer(c *codec.Coder, t *HandoffTimer) {
	c.Revision(&t.ID)
	c.String(&t.Map)
	codec.Number(c, &t.Timeout)
	c.Int(&t.running)
	more := c.Tail()
	codec.AddedNumber(&more, level.Ages, &t.Age)
}

// startHandoffTimer returns the ID of the handoffs that the next revision starts.
func (a *applier) startHandoffTimer(m *mapState, timeout time.Duration) api.Revision {
	a.timers.setHandoff(&HandoffTimer{ID: a.revision + 1, Map: m.Name, Timeout: timeout})
	return a.revision + 1
}

// readHandoffTimer returns nil, or one with none running, once all have ended.
func (a *applier) readHandoffTimer(id api.Revision) (*HandoffTimer, error) {
	if timer := a.timers.handoffs[id]; timer != nil {
		return timer, nil
	}
	return engine.Read(a.source, keys.Numbered(keys.TimerSpace, uint64(id)), codeHandoffTimer)
}

func (a *applier) countHandoff(id api.Revision, change int) error {
	timer, err := a.readHandoffTimer(id)
	if timer == nil || err != nil {
		return cmp.Or(err, fmt.Errorf("handoff %d has no timer", id))
	}
	timer.running += change
	a.timers.setHandoff(timer)
	return nil
}

func (a *applier) writeHandoffTimers() {
	for id, timer := range a.timers.handoffs {
		if key := keys.Numbered(keys.TimerSpace, uint64(id)); timer.running == 0 {
			a.delete(key)
		} else {
			codeHandoffTimer(a.scratch.Reset(), timer)
			a.set(key, a.scratch.Bytes())
		}
	}
}

// dropTimers ends the leases, alarms and handoffs of a map that is being deleted.
func (a *applier) dropTimers(m *mapState) error {
	a.writeHandoffTimers()
	err := engine.ScanReader(a.batch, []byte{keys.TimerSpace}, func(_ []byte, c *codec.Coder) {
		var timer HandoffTimer
		if codeHandoffTimer(c, &timer); timer.Map == m.Name {
			timer.running = 0
			a.timers.setHandoff(&timer)
		}
	})
	var live []LeaseKey
	err = errors.Join(err, a.eachServerOf(m, func(s server) {
		if s.live() {
			live = append(live, s.lease)
		}
	}))
	var longest time.Duration
	for _, key := range live {
		lease, failure := a.readLease(key)
		if err = cmp.Or(err, failure); lease != nil {
			longest = max(longest, lease.TTL)
		}
		a.deleteLease(key)
	}
	if a.level < level.Alarms || err != nil {
		return err
	}
	a.deleteLease(yieldAlarm.key(m.Name))
	a.deleteLease(peakAlarm.key(m.Name))
	a.deleteLease(sparedAlarm.key(m.Name))
	if err := a.dropPilot(m); longest == 0 || err != nil {
		return err
	}
	// Their holders have not been told, and may serve until the leases would have ended.
	return a.setAlarm(oldLeasesAlarm, m.Name, longest)
}

// timerSet is leases and handoffs: all of them, or those that changed.
type timerSet struct {
	leases   map[LeaseKey]*Lease
	handoffs map[api.Revision]*HandoffTimer
}

func (t *timerSet) setLease(key LeaseKey, lease *Lease) {
	if t.leases == nil {
		t.leases = map[LeaseKey]*Lease{}
	}
	t.leases[key] = lease
}

func (t *timerSet) setHandoff(timer *HandoffTimer) {
	if t.handoffs == nil {
		t.handoffs = map[api.Revision]*HandoffTimer{}
	}
	t.handoffs[timer.ID] = timer
}

// add takes any pair of the state.
func (t *timerSet) add(key, value []byte) error {
	if key[0] != keys.LeaseSpace && key[0] != keys.TimerSpace {
		return nil
	}
	c := codec.NewReader(string(value))
	t.decode(key, &c)
	return engine.EndValue(&c, key)
}

func (t *timerSet) decode(key []byte, c *codec.Coder) {
	if key[0] == keys.TimerSpace {
		var timer HandoffTimer
		codeHandoffTimer(c, &timer)
		t.setHandoff(&timer)
		return
	}
	var lease Lease
	codeLease(c, &lease)
	t.setLease(lease.Key, &lease)
}

func readTimers(from pebble.Reader) (t timerSet, err error) {
	err = errors.Join(engine.ScanReader(from, []byte{keys.LeaseSpace}, t.decode), engine.ScanReader(from, []byte{keys.TimerSpace}, t.decode))
	return t, err
}
