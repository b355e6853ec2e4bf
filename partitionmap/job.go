package partitionmap

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/journal"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

// A revision that changes many records would hold up every other command. So it
// only opens: it takes its number, can no longer fail, and leaves a job. The
// leader then has the job write it piece by piece, with other commands in between.
// Until the last piece the map is being published: it can be neither read nor
// changed, so nobody sees a part. The job is in the replicated state, and goes on
// after any crash or election.

const (
	// defaultPieceSize is the most records that one command changes.
	defaultPieceSize = 2000
	// pieceBytes ends a piece of large records sooner.
	pieceBytes = 512 << 10
	// scansPerChange is how many records a piece may read for each that it may change.
	scansPerChange = 4
)

// ErrPublishing comes from reading a map while a large revision of it is being
// written. Wait for [Store.Progressed], and read again.
var ErrPublishing = errors.New("a large change to the map is being written")

// job writes the rest of a map's last revision, in one of four ways.
type job struct {
	// staged takes the records from the map's staged section.
	staged bool
	// creates makes the partitions that the map starts with.
	creates bool
	// growsFrom is how many the map had before a [Grow], and grown how many of the new set are done.
	growsFrom, grown int
	// Otherwise every record follows the cause, and then fails over if failsOver is set.
	cause     cause
	failsOver bool

	after string // the last partition that is done, or the number of the last staged piece
}

func codeJob(c *codec.Coder, j *job) {
	c.Flags(&j.staged, &j.creates, &j.failsOver)
	codeCause(c, &j.cause)
	c.String(&j.after)
	c.Int(&j.growsFrom)
	c.Int(&j.grown)
}

// SetPieceSize sets how many records one command may change, or with 0 the
// default. Simulations use it to make small changes take the path of large ones.
type SetPieceSize struct{ Records int }

func (op SetPieceSize) code(c *codec.Coder) Operation {
	c.Int(&op.Records)
	return op
}

func (op SetPieceSize) apply(a *applier) (Result, error) {
	a.piece = min(max(op.Records, 0), defaultPieceSize)
	return Result{}, nil
}

// pieceSize has no limit at the first level.
func (g *globals) pieceSize() int {
	if g.level < level.Pieces {
		return math.MaxInt
	}
	return cmp.Or(g.piece, defaultPieceSize)
}

// open begins the draft's revision without its records, and leaves those to the
// job. Count is how many partitions the map will have.
func (a *applier) open(d *draft, reason string, j job, count int) error {
	// The job writes the index by owner itself, so the tail must hold nothing older.
	if err := a.indexOwners(); err != nil {
		return err
	}
	m := d.target
	a.beginRevision(m, reason)
	a.journal.InPieces()
	for _, change := range d.servers {
		a.journal.AddServer(change)
	}
	m.publishing, m.finalCount = true, count
	if d.settings {
		a.announceSettings(m)
	}
	a.journal.End(&a.history)
	a.jobs++
	a.pieces++
	a.writeJob(m, j)
	return nil
}

func (a *applier) writeJob(m *mapState, j job) {
	codeJob(a.scratch.Reset(), &j)
	a.set(keys.Named(keys.JobSpace, m.Name), a.scratch.Bytes())
}

// Advance writes one more piece of a revision that is open, taking the maps in
// turn. [Store.Cleanup] says when it is due.
type Advance struct{}

func (op Advance) code(*codec.Coder) Operation { return op }

func (Advance) apply(a *applier) (Result, error) {
	if a.jobs == 0 {
		return Result{}, nil
	}
	var name string
	var j job
	turn := int(a.pieces % uint64(a.jobs))
	err := engine.ScanReader(a.batch, []byte{keys.JobSpace}, func(key []byte, c *codec.Coder) {
		var each job
		if codeJob(c, &each); turn == 0 {
			name, j = keys.NameOf(key), each
		}
		turn--
	})
	if err != nil {
		return Result{}, err
	}
	a.pieces++
	m, err := a.openBusyMap(name)
	if err != nil {
		return Result{}, fmt.Errorf("a job has lost its map: %s", err.Error()) // not a refusal
	}
	slots, done, err := a.nextPiece(m, &j)
	if err == nil {
		err = a.writePiece(m, slots, j.staged)
	}
	if err != nil {
		return Result{}, err
	}
	if !done {
		a.writeJob(m, j)
		return Result{}, nil
	}
	a.delete(keys.Named(keys.JobSpace, name))
	a.jobs--
	m.publishing, m.finalCount = false, 0
	if j.staged {
		a.dropStaged(m)
		err = a.countHandoff(m.Revision, -1) // see Publish
	}
	a.settleNext(m)
	return Result{}, cmp.Or(err, a.yield(m))
}

// nextPiece returns the job's next changes, in natural order, and moves it past them.
func (a *applier) nextPiece(m *mapState, j *job) (slots []slot, done bool, err error) {
	switch {
	case j.creates:
		for n := m.Count; n < m.finalCount && len(slots) < a.pieceSize(); n++ {
			slots = append(slots, m.newSlot(n, m.Revision))
		}
		return slots, m.Count+len(slots) == m.finalCount, nil
	case j.growsFrom > 0:
		return a.nextGrown(m, m.Revision, j)
	case j.staged:
		return a.nextStaged(m, j)
	default:
		return a.nextFollowers(m, m.Revision, j)
	}
}

// nextFollowers does to the next records what the edit that left the job would have done.
func (a *applier) nextFollowers(m *mapState, revision api.Revision, j *job) (slots []slot, done bool, err error) {
	e := a.newEdit(m)
	e.revision, e.cause = revision, j.cause
	failOver, dead := func(*api.Record) error { return nil }, []string(nil)
	if j.failsOver {
		failOver, dead, err = a.failOverEach(m)
	}
	if err = cmp.Or(err, a.indexOwners()); err != nil {
		return nil, false, err
	}
	done, err = a.scanPiece(m, j.cause.indexes(m.id, dead), j, func(partition string, key, value []byte) (bool, error) {
		stored, err := decodeRecord(key, string(value), partition)
		next := new(*stored)
		e.follow(next)
		err = cmp.Or(err, failOver(next))
		if next = e.stamp(stored, next); next != stored {
			slots = append(slots, slot{partition, stored, next})
		}
		return next != stored, err
	})
	return slots, done, err
}

// writePiece adds changes to the map's open revision, and to the owners' counts unless they are counted apart.
func (a *applier) writePiece(m *mapState, slots []slot, countedApart bool) error {
	if err := a.journal.Resume(a.source, m.Revision, a.set); err != nil {
		return err
	}
	moves := make([]journal.Transfer, 0, len(slots))
	for _, s := range slots {
		if err := a.replace(m, s.partition, s.stored, s.next); err != nil {
			return err
		}
		if from, to := ownerOf(s.stored), ownerOf(s.next); from != to {
			moves = append(moves, journal.Transfer{MapID: m.id, Partition: s.partition, From: from, To: to})
		}
	}
	a.journal.End(&a.history)
	m.dirty = true
	if a.writeOwnerIndex(moves); countedApart {
		return nil
	}
	return a.writeCounts(moves)
}

// Publishing reports whether any map's last revision is still being written.
func (s *Store) Publishing() bool { return s.current.Load().jobs > 0 }

// Availability says what a large change lets others do to a map now. A map that does not exist allows all.
func (s *Store) Availability(mapName string) (readable, writable bool, err error) {
	if err := s.enter(); err != nil {
		return false, false, err
	}
	defer s.leave()
	m, err := readMap(engine.Lookups{Reader: s.db}, mapName)
	if _, refused := errors.AsType[*api.Problem](err); refused {
		return true, true, nil
	} else if err != nil {
		return false, false, err
	}
	return !m.publishing, !m.busy(), nil
}
