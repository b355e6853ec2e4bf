package partitionmap

import (
	"bytes"
	"cmp"
	"fmt"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/journal"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

// HandoffCursor is a place in the list of handoffs. Its zero value is before the first.
type HandoffCursor struct {
	ID        api.Revision
	Partition string
}

// eachHandoff visits the running ones, oldest first. Visit must not use the view.
func (m *MapView) eachHandoff(visit func(id api.Revision, partition string)) error {
	return m.view.scan(append(m.state.id.Prefix(nil), keys.HandoffSection), func(key []byte, _ *codec.Coder) {
		visit(keys.HandoffOf(key), keys.NameOf(key))
	})
}

// Handoffs returns at most limit running handoffs, oldest first. Now is this node's time.
func (m *MapView) Handoffs(after HandoffCursor, limit int, now time.Time) (list []api.RunningHandoff, err error) {
	section := append(m.state.id.Prefix(nil), keys.HandoffSection)
	err = m.view.use(func() (err error) {
		it := m.view.it
		it.SeekGE(append(api.AppendSortKey(m.state.id.HandoffPrefix(nil, after.ID), after.Partition), 0))
		for ; bytes.HasPrefix(engine.ValidKey(it), section) && len(list) < limit; it.Next() {
			list = append(list, api.RunningHandoff{Partition: keys.NameOf(it.Key())})
		}
		if err := it.Error(); err != nil {
			return err
		}
		var h api.RunningHandoff
		for i := range list {
			r, err := m.getIndexed(list[i].Partition)
			if id := handoffOf(&r).ID; err == nil && id != h.ID {
				h, err = m.view.timeHandoff(id, now)
			}
			if err != nil {
				return err
			}
			h.Partition, h.Owner, h.Handoff = r.Partition, api.Owner(r.Owner), handoffOf(&r)
			list[i] = h
		}
		return nil
	})
	return list, err
}

// timeHandoff gives what the handoffs of one revision share. It is for use while the view is in use.
func (v *View) timeHandoff(id api.Revision, now time.Time) (api.RunningHandoff, error) {
	timer, err := engine.Read(v.source(), keys.Numbered(keys.TimerSpace, uint64(id)), codeHandoffTimer)
	if timer == nil {
		return api.RunningHandoff{}, cmp.Or(err, fmt.Errorf("handoff %d has no timer", id))
	}
	// If history has lost the revision, the oldest that it has still bounds the age, as the timer does.
	age := timer.Age
	if v.it.SeekGE(keys.History(nil, id)) && keys.RevisionOf(v.it.Key()) != 0 {
		entry, err := journal.Read(v.it)
		if err != nil {
			return api.RunningHandoff{}, err
		}
		age = max(age, now.Sub(entry.Time).Truncate(time.Millisecond))
	}
	return api.RunningHandoff{Age: api.Age(age), Timeout: api.Duration(timer.Timeout), Stuck: age >= min(timer.Timeout/2, api.StuckAfter)}, v.it.Error()
}

func (m *MapView) tallyHandoffs(now time.Time) (tally api.HandoffTally, err error) {
	running := map[api.Revision]int{}
	err = m.eachHandoff(func(id api.Revision, partition string) {
		tally.Add(partition)
		running[id]++
	})
	for id, count := range running {
		err = cmp.Or(err, m.view.use(func() error {
			h, err := m.view.timeHandoff(id, now)
			if tally.OldestAge = max(tally.OldestAge, h.Age); h.Stuck {
				tally.Stuck += count
			}
			return err
		}))
	}
	return tally, err
}
