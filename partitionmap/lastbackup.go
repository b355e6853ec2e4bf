package partitionmap

import (
	"time"

	"github.com/partmap/partmap/internal/partitionmap/codec"
)

// NoteBackup records that a node has just sent a whole backup. It raises no revision.
type NoteBackup struct{}

func (op NoteBackup) code(*codec.Coder) Operation { return op }

func (NoteBackup) apply(a *applier) (Result, error) {
	a.lastBackup = a.command.Time.UnixMicro()
	return Result{}, nil
}

// LastBackup returns the time of the last [NoteBackup], or the zero time.
func (s *Store) LastBackup() time.Time {
	if at := s.current.Load().lastBackup; at > 0 {
		return time.UnixMicro(at).UTC()
	}
	return time.Time{}
}
