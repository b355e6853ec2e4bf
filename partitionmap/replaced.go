package partitionmap

import (
	"bytes"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/cockroachdb/pebble/v2"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/journal"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

// The past is read backwards from the present, so each revision keeps what it
// replaces. A record goes into its change in history, which links to the change
// before it. About one change in milestoneGap also gets a key of its own, so that
// a reader can start near any revision, however long the chain. Servers and settings
// change seldom, and always get such a key.

const (
	milestoneGap = 16
	// Only a revision's first changes may have milestones, so that trimming it is quick.
	// History holds few larger revisions, so their chains are short anyway.
	changesWithMilestones = 16384
)

// milestone returns the key that a change has or would have.
func milestone(key []byte, id keys.MapID, partition string, revision api.Revision) (_ []byte, has bool) {
	key = id.Dated(key, keys.MilestoneSection, partition, revision)
	return key, xxhash.Sum64(key)%milestoneGap == 0
}

func (a *applier) keepRecord(m *mapState, t *Transition, stored *api.Record) {
	if a.level < level.Past {
		return
	}
	a.scratch.Reset().Record(stored)
	t.Replaced = string(a.scratch.Bytes())
	var has bool
	if a.key, has = milestone(a.key, m.id, t.Partition, m.Revision); has && a.journal.Header.Changes() < changesWithMilestones {
		a.set(a.key, nil)
	}
}

// changeServer stores or deletes a server, as a part of the next revision.
func (a *applier) changeServer(m *mapState, s server) (api.ServerChange, error) {
	if a.level >= level.Past {
		stored, err := readServer(a.source, m.id, s.Name)
		if err != nil {
			return api.ServerChange{}, err
		}
		if err := a.noticeServer(m, stored, s); err != nil {
			return api.ServerChange{}, err
		}
		if a.scratch.Reset(); stored.Registered {
			a.scratch.Server(&stored.ServerRecord)
		}
		a.set(m.id.Dated(nil, keys.ReplacedSection, s.Name, a.revision+1), a.scratch.Bytes())
	}
	if !s.Registered {
		a.delete(m.id.Named(nil, keys.ServerSection, s.Name))
		a.fleets.put(m.id, unregistered(s.Name))
		return api.ServerChange{Server: s.Name}, nil
	}
	a.writeServer(m, s)
	return api.ServerChange{Server: s.Name, Record: &s.ServerRecord}, nil
}

// announceSettings adds them to the revision that has begun.
func (a *applier) announceSettings(m *mapState) {
	if a.level >= level.Past {
		if a.scratch.Reset(); m.announced.Name != "" {
			a.scratch.Map(&m.announced)
		}
		a.set(m.id.Dated(nil, keys.ReplacedSection, "", m.Revision), a.scratch.Bytes())
	}
	a.journal.Header.Settings, m.announced = new(m.info()), m.Map
}

// forgetReplaced removes the keys that go with a revision that is being trimmed.
func (a *applier) forgetReplaced(it *pebble.Iterator, entry *journal.Entry) error {
	if a.level < level.Past {
		return nil
	}
	if entry.Revision > a.upgraded {
		a.pastFrom = entry.Time.UnixMicro()
	}
	if entry.Settings != nil {
		a.delete(entry.MapID.Dated(nil, keys.ReplacedSection, "", entry.Revision))
	}
	servers, err := entry.Servers(it)
	for _, change := range servers {
		a.delete(entry.MapID.Dated(nil, keys.ReplacedSection, change.Server, entry.Revision))
	}
	return err
}

// startClock notes the first time that a cluster learns after an upgrade or a restore.
func (a *applier) startClock() {
	if a.level >= level.Past && a.pastFrom == 0 {
		a.pastFrom = a.revisionTime().UnixMicro()
	}
}

// takeClockFromHistory starts the clock of a cluster that has kept none so far.
func (a *applier) takeClockFromHistory() error {
	defer a.startClock()
	return a.withIterator(func(it *pebble.Iterator) error {
		last, err := journal.AtOrBelow(it, a.revision)
		if last != nil {
			a.clock = max(a.clock, last.Time.UnixMicro())
		}
		return err
	})
}

// revisionTime stands still while a proposer's clock is behind an earlier one's.
func (a *applier) revisionTime() time.Time {
	if a.level < level.Past {
		return a.command.Time
	}
	a.clock = max(a.clock, a.command.Time.UnixMicro())
	return time.UnixMicro(a.clock)
}

// replacedAfter returns what the first revision after the given one replaced of a
// server or the settings, and which revision that was, or 0 if there was none.
func replacedAfter[T any](m *MapView, name string, revision api.Revision, code func(*codec.Coder, *T)) (*T, api.Revision, error) {
	by := m.datedAfter(keys.ReplacedSection, name, revision)
	if by == 0 {
		return nil, 0, m.view.it.Error()
	}
	value, err := m.view.it.ValueAndErr()
	if len(value) == 0 || err != nil {
		return nil, by, err
	}
	replaced, failure := engine.Decode(m.view.it.Key(), string(value), code)
	return replaced, by, failure
}

// datedAfter puts the iterator at a name's first key after a revision, and returns its revision, or 0.
func (m *MapView) datedAfter(section byte, name string, revision api.Revision) api.Revision {
	v := m.view
	v.key = m.state.id.Dated(v.key, section, name, revision+1)
	v.it.SeekGE(v.key)
	if stem, _ := keys.SplitDated(v.key); !bytes.HasPrefix(engine.ValidKey(v.it), stem) {
		return 0
	}
	_, found := keys.SplitDated(v.it.Key())
	return found
}
