package server

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/config"
	"github.com/partmap/partmap/datadir"
	"github.com/partmap/partmap/partitionmap"
	"github.com/partmap/partmap/raftnode"
	"github.com/partmap/partmap/transport"
	"github.com/partmap/partmap/wal"
)

func cannotStart(cfg config.Node, err error) error {
	return fmt.Errorf("cannot start %s: %w", cfg.Name, withRemedy(cfg, err))
}

// withRemedy adds what to do about a bad disk, which the stores cannot know.
func withRemedy(cfg config.Node, err error) error {
	err = oneLine{err}
	isAny := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	_, rival := errors.AsType[*transport.RivalError](err)
	switch {
	case rival: // a wrong setting, which no restart mends
		return api.Errorf(api.InvalidRequest, "%v", err)
	case isAny(syscall.ENOSPC, syscall.EDQUOT):
		return fmt.Errorf("%w; free some space on the disk that holds %s, and start the node again", err, cfg.DataDir)
	case isAny(datadir.ErrDamaged, wal.ErrDamaged, raftnode.ErrDamaged, partitionmap.ErrDamaged, partitionmap.ErrMissing):
		return fmt.Errorf(`%w; to replace this node, move %s aside, run "partmap member remove %s", and start it with --join; `+
			`if no majority is left, use "partmap restore"`, err, cfg.DataDir, cfg.Name)
	case isAny(syscall.EIO, syscall.EROFS):
		return fmt.Errorf("%w; check the disk that holds %s, and start the node again", err, cfg.DataDir)
	}
	return err
}

// oneLine shows the first of joined errors, such as Pebble's one for each
// missing table, so that a node's last line holds both the cause and the remedy.
type oneLine struct{ err error }

func (o oneLine) Unwrap() error { return o.err }

func (o oneLine) Error() string {
	first, _, more := strings.Cut(o.err.Error(), "\n")
	if more {
		return first + " (and more)"
	}
	return first
}
