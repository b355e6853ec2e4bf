package partitionmap

import (
	"fmt"

	"github.com/partmap/partmap/api"
)

// Try answers as the batch would if it were applied to the view, and changes
// nothing. The result has the view's revision, and says what would differ.
func (v *View) Try(op WriteBatch) (result *api.BatchResult, err error) {
	err = v.try(op.Map, func(a *applier) error {
		var d draft
		if d, result, err = op.draft(a); err != nil {
			return err
		}
		result.Revision, result.Diff = v.Revision(), d.diff()
		result.Changed = len(result.Diff)
		return nil
	})
	if err == nil {
		result.Warnings, err = v.warnOfOwners(op.Map, result.Diff)
	}
	return result, err
}

// warnOfOwners judges the servers that would gain a partition.
func (v *View) warnOfOwners(mapName string, diff []api.RecordDiff) (warnings []api.Warning, err error) {
	m, err := v.Map(mapName)
	if err != nil {
		return nil, err
	}
	owners, err := m.counts("")
	var dead, draining, cordoned, unknown api.Tally
	judged := map[string]bool{"": true}
	for i := 0; i < len(diff) && err == nil; i++ {
		name := ownerOf(diff[i].After)
		if judged[name] || name == ownerOf(diff[i].Before) {
			continue
		}
		var s api.ServerRecord
		judged[name] = true
		switch s, err = m.ServerRecord(name); {
		case s.Dead():
			dead.Add(name)
		case s.StateInForce() == api.Draining:
			draining.Add(name)
		case s.State == api.Cordoned:
			cordoned.Add(name)
		// In a map that knows no server yet, every name is new.
		case !s.Registered && (m.state.servers > 0 || len(owners) > 0 && owners[name] == 0):
			unknown.Add(name)
		}
	}
	warn := func(about api.Tally, message string) {
		if about.Count > 0 {
			warnings = append(warnings, api.Warning{Code: api.UnfitOwner, Message: fmt.Sprintf(message, about)})
		}
	}
	warn(dead, "%v: dead, so nobody would serve what goes there; start it first, or choose a live server")
	warn(draining, "%v: draining, so the next plan would empty it again; make it active, or choose another server")
	warn(cordoned, "%v: cordoned, and meant to get nothing new; make it active, or choose another server")
	warn(unknown, "%v: not a registered server of this map; check the spelling, or register it")
	return warnings, err
}

func (d *draft) diff() []api.RecordDiff {
	diff := []api.RecordDiff{}
	for _, s := range d.slots {
		if s.next != s.stored {
			diff = append(diff, api.RecordDiff{Partition: s.partition, Before: s.stored, After: s.next})
		}
	}
	return diff
}

// TryReshape returns the ranges that a split or a merge in that map would make.
func (v *View) TryReshape(mapName string, op Reshape) (ranges []api.Record, err error) {
	err = v.try(mapName, func(a *applier) error {
		d, err := op.draft(a)
		ranges = d.created()
		return err
	})
	return ranges, err
}

// TryGrow returns the map as it would be.
func (v *View) TryGrow(op Grow) (info api.Map, err error) {
	err = v.try(op.Map, func(a *applier) error {
		m, err := op.judge(a)
		if err == nil {
			info = m.Map
			info.Partitions, info.Count = op.Request.Partitions, op.Request.Partitions
		}
		return err
	})
	return info, err
}

func (v *View) try(mapName string, judge func(*applier) error) error {
	return v.use(func() error {
		a := v.reader()
		if m, err := a.openBusyMap(mapName); err == nil && m.publishing {
			return ErrPublishing
		} else if err == nil {
			m.holder = "" // in this reader's copy: a hold keeps only writes out
		}
		return judge(a)
	})
}

// reader returns an applier that has no batch, and so can only judge. It is for use while the view is in use.
func (v *View) reader() *applier {
	return &applier{globals: new(*v.globals), source: v.source(), records: v.records, maps: map[string]*mapState{}}
}
