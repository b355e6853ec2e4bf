package partitionmap

import (
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/journal"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

// A feed ends with the revision that takes what was read for it past feedBytes,
// or the map's own share of that past ownFeedBytes. As JSON that is about one
// page of a watch, so little is decoded in vain.
const (
	feedBytes    = 256 << 10
	ownFeedBytes = 12 << 10
)

// A revision is large if it has more than smallChanges, or is stored in more
// than smallBytes. Its pages are stored in about changePageBytes.
const (
	smallChanges    = 2048
	smallBytes      = 256 << 10
	changePageBytes = 12 << 10
)

// mostPiecesFed makes a million changes. A client has to hold a whole event, so for a
// larger revision it gets a snapshot, which comes in pages and is hardly any larger.
const mostPiecesFed = api.MaxPartitions / defaultPieceSize

// Why [MapView.Changes] cannot go on from a cursor.
var (
	// ErrCursorTrimmed also stands for a revision that is too large for one event.
	ErrCursorTrimmed = errors.New("history no longer reaches back to the cursor")
	// ErrCursorBeforeMap tells a watcher of an earlier map of that name that it was deleted.
	ErrCursorBeforeMap = errors.New("the map was created after the cursor")
	ErrCursorAhead     = errors.New("the cursor is beyond this node's revision")
)

// Feed is all of a map's changes from a cursor up to Through, which is the next
// cursor. That is below the view's revision if there is more to read.
type Feed struct {
	Events  []Event
	Through api.Revision
}

// Transition is what one revision did to one partition.
type Transition = journal.Transition

// Bookmark is where the changes of a large revision go on.
type Bookmark = journal.Bookmark

// Event is one revision of a map.
type Event struct {
	Revision      api.Revision
	Time          time.Time
	Actor, Reason string
	// Map is set if the revision changed the map's settings, or FailoverPaused.
	Map *api.Map
	// Servers is in natural order.
	Servers []api.ServerChange
	// Changes is in natural order, with each partition once.
	Changes []Transition
	// Rest is where Changes go on, in an event from [MapView.PagedChanges].
	Rest Bookmark
}

// Changes returns the map's next revisions after a cursor, oldest first.
// Each is whole.
func (m *MapView) Changes(after api.Revision) (Feed, error) {
	return m.feed(after, func(*journal.Entry) int { return math.MaxInt })
}

// PagedChanges is [MapView.Changes] in bounded memory: a large revision comes
// with only its first changes, and [View.ChangesAfter] has the rest.
func (m *MapView) PagedChanges(after api.Revision) (Feed, error) {
	return m.feed(after, func(e *journal.Entry) int {
		if e.Weight() > smallChanges {
			return changePageBytes
		}
		return smallBytes
	})
}

// ChangesAfter returns a revision's next page of changes. The bookmark may be
// from an earlier view, and so it may fail with [ErrCursorTrimmed].
func (v *View) ChangesAfter(at Bookmark) (changes []Transition, rest Bookmark, err error) {
	if at.Revision() <= v.globals.history.Trimmed {
		return nil, rest, ErrCursorTrimmed
	}
	err = v.useInTurn(func() (err error) {
		changes, rest, err = at.NextPage(v.it, changePageBytes)
		return err
	})
	return changes, rest, err
}

func (m *MapView) feed(after api.Revision, firstPageBytes func(*journal.Entry) int) (Feed, error) {
	v := m.view
	switch {
	case after > v.Revision():
		return Feed{}, ErrCursorAhead
	case after < api.Revision(m.state.id):
		return Feed{}, ErrCursorBeforeMap
	case after < v.globals.restored:
		return Feed{}, ErrCursorTrimmed
	case after >= m.state.Revision:
		return Feed{Through: v.Revision()}, nil
	case after < v.globals.history.Trimmed:
		return Feed{}, ErrCursorTrimmed
	}
	feed := Feed{Through: after}
	err := v.use(func() error {
		for read, own := 0, 0; read < feedBytes && own < ownFeedBytes && feed.Through < m.state.Revision; {
			v.key = keys.History(v.key, feed.Through+1)
			if v.it.SeekGE(v.key); keys.RevisionOf(engine.ValidKey(v.it)) == 0 {
				return errors.Join(errors.New("history ends before the map's last change"), v.it.Error())
			}
			entry, err := journal.Read(v.it)
			if err == nil && entry.MapID == m.state.id {
				if entry.Changes() > mostPiecesFed*cmp.Or(v.globals.piece, defaultPieceSize) {
					return ErrCursorTrimmed
				}
				err = feed.add(v, &entry, firstPageBytes(&entry))
				own += entry.Bytes
			}
			if err != nil {
				return err
			}
			feed.Through = entry.Revision
			read += entry.Bytes
		}
		return nil
	})
	if err != nil {
		return Feed{}, err
	}
	if feed.Through == m.state.Revision {
		feed.Through = v.Revision()
	}
	return feed, nil
}

func (f *Feed) add(v *View, e *journal.Entry, limit int) (err error) {
	event := Event{Revision: e.Revision, Time: e.Time, Actor: e.Actor, Reason: e.Reason, Map: e.Settings}
	event.Changes, event.Rest, err = e.FirstPage(v.it, limit)
	if err == nil {
		event.Servers, err = e.Servers(v.it)
	}
	f.Events = append(f.Events, event)
	return err
}
