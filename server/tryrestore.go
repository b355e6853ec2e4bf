package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/partitionmap"
	"github.com/partmap/partmap/snapshot"
)

// TryRestore restores a backup into a temporary directory, which it removes again, and
// returns the maps that came of it. It reads the backup once, so that may be a pipe.
func TryRestore(backup io.Reader) (snapshot.BackupHeader, []api.Map, error) {
	dir, err := os.MkdirTemp("", "partmap-inspect-")
	if err != nil {
		return snapshot.BackupHeader{}, nil, fmt.Errorf("%w; set TMPDIR to a directory with room for a trial restore", err)
	}
	defer os.RemoveAll(dir)
	failed, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	var header snapshot.BackupHeader
	var maps []api.Map
	err = untilFatal(failed, func() error {
		store, err := partitionmap.Open(dir, partitionmap.Options{Logger: slog.New(slog.DiscardHandler), Fatal: fail})
		if err != nil {
			return err
		}
		defer store.Close()
		if header, err = store.Restore(backup, api.MaxRevision-1); err != nil {
			return err
		}
		view, err := store.View()
		if err != nil {
			return err
		}
		defer view.Close()
		maps, err = view.Maps()
		return err
	})
	switch {
	case err == nil:
		return header, maps, nil
	case errors.Is(err, snapshot.ErrForeign), errors.Is(err, snapshot.ErrVersion), errors.Is(err, snapshot.ErrCutOff), errors.Is(err, snapshot.ErrDamaged):
		// The store's own words in front would say that something was being restored.
		return snapshot.BackupHeader{}, nil, badBackup(errors.Unwrap(err))
	default:
		return snapshot.BackupHeader{}, nil, oneLine{err}
	}
}
