package partitionmap

import (
	"slices"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/partitionmap/keys"
	"github.com/partmap/partmap/internal/placement"
)

const (
	// peakWait is for how long the brake counts servers that failover has emptied.
	// A fleet that is being stopped loses them one by one, and would otherwise end
	// up on its last member.
	peakWait = time.Minute
	// sparedWait is how long, after the first server has come back from a restore, failover waits for the others.
	sparedWait = 5 * time.Minute
)

// pauses reports whether the brake is on.
func (a *applier) pauses(m *mapState, f *placement.Fleet) bool {
	// With nothing to move there is nothing to pause, so that silence alone takes no revision.
	if a.level >= level.FailoverFollowsState && !f.AnyDead() {
		return false
	}
	return f.Brakes(m.peak)
}

// failOver moves what the map's setting allows away from the dead, or pauses.
func (e *edit) failOver() error {
	a, m := e.a, e.m
	f, err := a.fleet(m, e.gained)
	if err == nil && a.level >= level.Alarms {
		err = a.setFleetAlarms(m, f, e.cause.ended)
	}
	if err != nil {
		return err
	}
	if e.settled = true; m.ruledOut {
		m.ruledOut, m.dirty = false, true
	}
	if paused := a.pauses(m, f); paused != m.FailoverPaused {
		m.FailoverPaused, e.settings = paused, true
	}
	if m.FailoverPaused {
		return nil
	}
	t := takeover{ledger{a: a, m: m}, f}
	if err := e.moveStranded(&t, f.BestStandby(m.Failover, t.allows)); err != nil {
		return err
	}
	if a.level < level.FailoverFollowsState {
		return e.moveStranded(&t, f.Emptiest(m.Failover, t.allows))
	}
	return e.moveStranded(&t, t.lastResort())
}

// moveStranded gives each partition of the dead to the server that choose returns, if any.
func (e *edit) moveStranded(t *takeover, choose placement.Chooser) error {
	if choose == nil {
		return t.err
	}
	for _, name := range t.fleet.Stranded() {
		err := e.eachOf(keys.OwnerSection, name, func(r *api.Record) {
			if r.Owner == name {
				t.move(r, choose)
			}
		})
		if err != nil {
			return err
		}
	}
	return t.err
}

// failOverEach is the moves of failOver, for a job that goes through the records one by one.
// It also names the dead servers that own something.
func (a *applier) failOverEach(m *mapState) (_ func(*api.Record) error, owners []string, _ error) {
	f, err := a.fleet(m, nil)
	stranded, owners := map[string]bool{}, f.Stranded()
	for _, name := range owners {
		stranded[name] = true
	}
	t := &takeover{ledger{a: a, m: m}, f}
	standby, lastResort := f.BestStandby(m.Failover, t.allows), t.lastResort()
	return func(r *api.Record) error {
		if stranded[r.Owner] && !t.move(r, standby) && lastResort != nil {
			t.move(r, lastResort)
		}
		return t.err
	}, owners, err
}

// setFleetAlarms notes the size of a fleet that has just lost an owner, and times
// the waits that failover is in. They run only while some server could take over.
func (a *applier) setFleetAlarms(m *mapState, f *placement.Fleet, ended []string) (err error) {
	if slices.ContainsFunc(ended, f.Counts) {
		m.peak, m.dirty = max(m.peak, f.Size()), true
		// Each server that failover empties is remembered for the whole wait. A loss
		// that the brake holds does not prolong it, so a pause still ends in time.
		if !f.Brakes(m.peak) {
			a.deleteLease(peakAlarm.key(m.Name))
		}
	}
	if m.peak > 0 && f.AnyLive() {
		err = a.setAlarm(peakAlarm, m.Name, peakWait)
	}
	if f.AnySpared() && f.AnyLive() && err == nil {
		err = a.setAlarm(sparedAlarm, m.Name, sparedWait)
	}
	return err
}

// forgetPeak keeps it for a fleet that is wholly down, whose first server to return must not get everything.
func (a *applier) forgetPeak(mapName string) error {
	m, err := a.openMap(mapName)
	if err != nil {
		return err
	}
	f, err := a.fleet(m, nil)
	if f.AnyLive() || f.Size() == 0 {
		m.peak, m.dirty = 0, true
		a.settleNext(m)
	}
	return err
}

func (a *applier) stopSparing(mapName string) error {
	m, err := a.openMap(mapName)
	if err != nil {
		return err
	}
	a.settleNext(m)
	return a.eachServerOf(m, func(s server) {
		if s.spared {
			s.spared = false
			a.writeServer(m, s)
		}
	})
}
