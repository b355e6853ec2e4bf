package wal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
)

const (
	segmentPattern = "%016x-%016x.wal" // etcd's: a sequence number, and an index that we ignore
	// An empty file is named after the newest segment, so that the loss of that
	// segment shows. Renaming it is atomic and takes no space.
	flagPattern = "%016x.newest"
)

// segments is the log's directory: files numbered without gaps.
type segments struct {
	dir    string
	oldest uint64
	names  []string
	flag   string // the flag file's name, if there is one
}

func findSegments(dir string) (*segments, error) {
	files, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, damaged("its directory %s is missing", dir)
	} else if err != nil {
		return nil, err
	}
	s := &segments{dir: dir}
	var flagged uint64
	for _, file := range files {
		name := file.Name()
		var number, index uint64
		switch filepath.Ext(name) {
		case ".wal":
			if _, err := fmt.Sscanf(name, segmentPattern, &number, &index); err != nil {
				continue
			}
			if len(s.names) == 0 {
				s.oldest = number
			} else if number != s.newest()+1 {
				return nil, damaged("in %s, segment %d is followed by %d, not %d", dir, s.newest(), number, s.newest()+1)
			}
			s.names = append(s.names, name)
		case ".newest":
			if _, err := fmt.Sscanf(name, flagPattern, &number); err == nil {
				s.flag, flagged = name, number
			}
		}
	}
	if len(s.names) == 0 {
		return nil, damaged("%s holds none of its segments", dir)
	}
	if flagged > s.newest() {
		return nil, damaged("its newest segment, number %d, is missing from %s", flagged, dir)
	}
	return s, nil
}

func (s *segments) newest() uint64 { return s.oldest + uint64(len(s.names)) - 1 }

func (s *segments) path(number uint64) string { return filepath.Join(s.dir, s.names[number-s.oldest]) }

// noticeNew reports whether a segment was added to the directory, and flags it.
func (s *segments) noticeNew() (bool, error) {
	now, err := findSegments(s.dir)
	if err != nil || now.newest() == s.newest() {
		return false, err
	}
	*s = *now
	return true, s.flagNewest()
}

// flagNewest needs no sync: a flag that lags only notices less.
func (s *segments) flagNewest() error {
	old := s.flag
	s.flag = fmt.Sprintf(flagPattern, s.newest())
	if old == "" {
		return os.WriteFile(filepath.Join(s.dir, s.flag), nil, fileutil.PrivateFileMode)
	}
	return os.Rename(filepath.Join(s.dir, old), filepath.Join(s.dir, s.flag))
}

// purgeBelow deletes oldest first, and durably each time, so that no crash leaves a gap.
func (s *segments) purgeBelow(number uint64) error {
	for s.oldest < number {
		if err := os.Remove(s.path(s.oldest)); err != nil {
			return err
		}
		s.oldest, s.names = s.oldest+1, s.names[1:]
		if err := s.syncDir(); err != nil {
			return err
		}
	}
	return nil
}

// removeSpares deletes the files that etcd prepares as its next segments. A
// crash can leave records in one, and etcd would reuse it without emptying it.
func (s *segments) removeSpares() error {
	// The lock shows that no open log is about to use them.
	lock, err := fileutil.TryLockFile(s.path(s.newest()), os.O_RDWR, fileutil.PrivateFileMode)
	if err != nil {
		return err
	}
	defer lock.Close()
	for _, name := range []string{"0.tmp", "1.tmp"} {
		if err := os.Remove(filepath.Join(s.dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (s *segments) syncDir() error {
	dir, err := os.Open(s.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
