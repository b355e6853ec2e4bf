package partitionmap

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/keys"
	"github.com/partmap/partmap/snapshot"
)

// ErrRevisionTooLow means that a restore would hand out revisions again.
var ErrRevisionTooLow = errors.New("the revision to restore to is not above the backup's")

// WriteBackup writes the state as a backup file. It leaves out the results kept
// for idempotency keys, which a restore has no use for, and with them every lease's ID.
func (v *View) WriteBackup(out io.Writer, clusterID string, at time.Time) error {
	header := snapshot.BackupHeader{ClusterID: clusterID, Revision: uint64(v.Revision()), Time: at}
	return snapshot.WriteBackup(out, header, func(w *snapshot.Writer) error {
		if err := v.eachPair(keys.Globals, string(rune(keys.IdempotencySpace)), w.Add); err != nil {
			return err
		}
		return v.eachPair(string(rune(keys.IdempotencySpace+1)), keys.End, w.Add)
	})
}

// Restore fills a new store from a backup, durably and in constant memory, and
// leaves it without a position. It changes nothing unless the backup is whole.
//
// The state is at the newest level, and jumps to the revision, which must be above any that the old cluster
// can have reached, and so does every record's epoch. Handoffs, in_sync and
// idempotency keys are cleared, and leases and locks end without failover.
// History stays, but no earlier cursor can go on.
func (s *Store) Restore(backup io.Reader, revision api.Revision) (snapshot.BackupHeader, error) {
	return s.restore(backup, revision, nil)
}

// RestoreAndWait is [Store.Restore] for a cluster whose holders may still run. The state
// grants no lock or lease for the time that it returns: the longest TTL in the
// backup, or longestTTL, which stands for those granted since, if that is longer.
func (s *Store) RestoreAndWait(backup io.Reader, revision api.Revision, longestTTL time.Duration) (time.Duration, error) {
	wait := restoreWait{length: longestTTL}
	_, err := s.restore(backup, revision, &wait)
	return wait.length, err
}

func (s *Store) restore(backup io.Reader, revision api.Revision, wait *restoreWait) (snapshot.BackupHeader, error) {
	if position, err := s.Position(); position != nil || s.Revision() > 0 || err != nil {
		return snapshot.BackupHeader{}, cmp.Or(err, errors.New("restore a backup: the partition map is not a new one"))
	}
	r := restorer{staged: s.newStaged(), revision: revision, wait: wait}
	header, err := snapshot.ReadBackup(backup, r.begin, r.receive)
	if err = r.install(err); err == nil && r.unfinished {
		err = s.finishRestore(revision, wait)
	}
	if err != nil {
		return snapshot.BackupHeader{}, fmt.Errorf("restore a backup: %w", err)
	}
	return header, nil
}

// finishRestore is for a backup that was taken in the middle of a large revision,
// and has been installed as it is. It writes the rest, and restores from that.
func (s *Store) finishRestore(revision api.Revision, wait *restoreWait) error {
	for s.Publishing() {
		if _, err := s.Apply([][]byte{Command{Operation: Advance{}}.Encode()}, nil); err != nil {
			return err
		}
	}
	v, err := s.View()
	if err != nil {
		return err
	}
	// Finishing may have led to a failover, which takes a revision.
	r := restorer{staged: s.newStaged(), revision: max(revision, v.Revision()+1), wait: wait}
	return r.install(errors.Join(v.eachPair(keys.Globals, keys.End, r.receive), v.Close()))
}

// install takes the error of reading the pairs, and installs them unless there is one.
func (r *restorer) install(err error) error {
	if err == nil && r.staged.globals == nil {
		err = errNoGlobals
	}
	if err == nil && !r.unfinished {
		err = r.writeAlarm()
	}
	if err = errors.Join(err, r.staged.tables.Sync()); err == nil {
		err = r.staged.Install()
	}
	return errors.Join(err, r.staged.Close())
}

// restorer turns each pair of a backup into one of the restored state, or drops it.
type restorer struct {
	staged   *staged
	revision api.Revision
	value    codec.Coder
	wait     *restoreWait // nil if grants may start at once
	// unfinished says that a revision is open, and that the pairs are therefore left as they are.
	unfinished bool
}

func (r *restorer) begin(header snapshot.BackupHeader) error {
	switch {
	case uint64(r.revision) <= header.Revision:
		return fmt.Errorf("%w: %d against %d", ErrRevisionTooLow, r.revision, header.Revision)
	case r.revision >= api.MaxRevision:
		return fmt.Errorf("revision %d leaves no room below the limit of %d", r.revision, api.MaxRevision)
	default:
		return nil
	}
}

func (r *restorer) receive(key, value []byte) error {
	if r.unfinished {
		return r.staged.receive(key, value)
	}
	if key[0] == keys.LeaseSpace && r.wait != nil {
		return r.wait.cover(key, value)
	}
	if key[0] > keys.LeaseSpace {
		if err := r.writeAlarm(); err != nil {
			return err
		}
	}
	c := r.value.Reset()
	switch key[0] {
	case keys.Globals[0]:
		g, err := decodeGlobals(string(value))
		if err != nil {
			return err
		}
		if r.unfinished = g.jobs > 0; r.unfinished {
			return r.staged.receive(key, value)
		}
		codeGlobals(c, &globals{level: level.Newest, upgraded: r.revision, revision: r.revision, restored: r.revision, history: g.history, unindexed: g.unindexed, clock: g.clock, listings: g.listings, inspecting: true})
	case keys.MapSpace:
		m, err := engine.Decode(key, string(value), codeMapState)
		if err != nil {
			return err
		}
		m.Revision, m.FailoverPaused, m.peak, m.holder, m.expiryWaits = r.revision, false, 0, "", false
		m.charged, m.gathered, m.inspection = 0, 0, inspection{underWay: m.mayHaveMarks()}
		codeMapState(c, m)
	case keys.RouterSpace:
		router, err := engine.Decode(key, string(value), codeRouter)
		if err != nil {
			return err
		}
		router.Doubted = false // its alarm is dropped
		codeRouter(c, router)
	case keys.PartitionSpace:
		return r.receiveOfMap(key, value)
	case keys.IdempotencySpace, keys.LeaseSpace, keys.TimerSpace, keys.UnsettledSpace, keys.VerificationSpace, keys.QueueSpace, keys.LockSpace:
		return nil
	default:
		return r.staged.receive(key, value)
	}
	return r.staged.receive(key, c.Bytes())
}

func (r *restorer) receiveOfMap(key, value []byte) error {
	c := r.value.Reset()
	switch keys.SectionOf(key) {
	case keys.RecordSection:
		record, err := engine.Decode(key, string(value), codeStoredRecord)
		if err != nil {
			return err
		}
		record.Epoch, record.Revision, record.InSync, record.Handoff = r.revision, r.revision, nil, nil
		codeStoredRecord(c, record)
	case keys.ServerSection:
		s, err := engine.Decode(key, string(value), codeServer)
		if err != nil {
			return err
		}
		if s.Live != nil {
			s.Live, s.silent, s.spared = new(false), false, true
			s.Leaving, s.inGrace, s.backedOff, s.timeouts = false, false, false, 0
		}
		codeServer(c, s)
	case keys.ChargeSection, keys.HandoffSection, keys.TargetSection, keys.IncomingSection, keys.InspectedSection, keys.StagedSection:
		return nil
	default:
		return r.staged.receive(key, value)
	}
	return r.staged.receive(key, c.Bytes())
}
