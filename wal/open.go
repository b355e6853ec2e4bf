package wal

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"sync"

	etcdwal "go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"

	"github.com/partmap/partmap/raftnode"
)

// segmentBytes is the size past which a new segment is started.
const segmentBytes = 4 << 20

// etcd takes the size only from a variable of its package.
var setSegmentSize = sync.OnceFunc(func() { etcdwal.SegmentSizeBytes = segmentBytes })

// ErrDamaged means that the log has lost or changed something that may have
// been acknowledged. Its files were left as they were.
var ErrDamaged = errors.New("the Raft log is damaged")

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// Create makes an empty log in dir, which must be absent or empty, and not a
// mount point. Otherwise the error is [fs.ErrExist].
func Create(dir string, logger *slog.Logger) (*Log, error) {
	if err := create(dir, logger); err != nil {
		return nil, fmt.Errorf("create the Raft log in %s: %w", dir, err)
	}
	log, _, err := Open(dir, logger)
	return log, err
}

func create(dir string, logger *slog.Logger) error {
	setSegmentSize()
	// etcd would delete whatever is there.
	if files, err := os.ReadDir(dir); len(files) > 0 {
		return fs.ErrExist
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	writer, err := etcdwal.Create(etcdLogger(logger), dir, []byte(formatName))
	if err != nil {
		return err
	}
	return writer.Close()
}

// Open checks the whole log in dir, and returns what it holds. A write that a
// crash left unfinished is trimmed, and logged. Any other fault is [ErrDamaged].
//
// The saved commit may lie below the base, or below what was applied.
func Open(dir string, logger *slog.Logger) (*Log, raftnode.Saved, error) {
	setSegmentSize()
	log, saved, err := open(dir, logger)
	if err != nil && !errors.Is(err, ErrDamaged) {
		err = fmt.Errorf("open the Raft log in %s: %w", dir, err)
	}
	return log, saved, err
}

func open(dir string, logger *slog.Logger) (*Log, raftnode.Saved, error) {
	segments, err := findSegments(dir)
	if err != nil {
		return nil, raftnode.Saved{}, err
	}
	found, err := replaySegments(segments)
	if err != nil {
		return nil, raftnode.Saved{}, err
	}

	// Nothing was changed up to here.
	if err := segments.removeSpares(); err != nil {
		return nil, raftnode.Saved{}, err
	}
	// At the highest index etcd opens only the newest segment, and keeps no entries.
	writer, err := etcdwal.Open(etcdLogger(logger), dir, &walpb.Snapshot{Index: new(uint64(math.MaxUint64))})
	if err != nil {
		return nil, raftnode.Saved{}, err
	}
	log := &Log{writer: writer, segments: segments, written: found.end, base: found.Base, held: found.places, stamp: found.stamp}
	if err := log.resume(found, logger); err != nil {
		_ = writer.Close() // the first error is the cause
		return nil, raftnode.Saved{}, err
	}
	return log, found.Saved, nil
}

// resume readies the newest segment for appending.
func (l *Log) resume(found *replay, logger *slog.Logger) error {
	if found.tornBytes > 0 {
		path := l.segments.path(l.segments.newest())
		if err := zeroFrom(path, l.written); err != nil {
			return err
		}
		logger.Warn("trimmed an unfinished write from the end of the Raft log",
			"file", path, "offset", l.written, "bytes", found.tornBytes, "index", l.lastIndex())
	}
	if _, _, _, err := l.writer.ReadAll(); err != nil && !errors.Is(err, etcdwal.ErrSnapshotNotFound) {
		return err
	}
	if l.stamp.counting() {
		l.stamp.number++ // for any entries that were kept of an unfinished write
	}
	// A killed process may have written what was just read without syncing it.
	if err := errors.Join(l.sync(), l.segments.syncDir()); err != nil {
		return err
	}
	if err := l.segments.flagNewest(); err != nil {
		return err
	}
	// etcd has forgotten the state, and would start the next segment without it.
	return l.write(found.State, nil)
}

func zeroFrom(path string, offset int64) error {
	if err := os.Truncate(path, offset); err != nil {
		return err
	}
	return os.Truncate(path, max(offset, etcdwal.SegmentSizeBytes))
}
