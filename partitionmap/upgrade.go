package partitionmap

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

// Upgrade raises the level, unless it is that high already. It raises no
// revision. Its proposer must know that every member supports the level: it is
// the one command that the level in force does not cover, and it stops a node
// that is too old.
type Upgrade struct{ To level.Level }

func (op Upgrade) code(c *codec.Coder) Operation {
	if codec.Number(c, &op.To); op.To > level.Newest {
		c.Fail()
	}
	return op
}

func (op Upgrade) apply(a *applier) (Result, error) {
	if op.To <= a.level {
		return Result{}, nil
	}
	a.level, a.upgraded = op.To, a.revision
	if err := a.takeClockFromHistory(); err != nil {
		return Result{}, err
	}
	if a.revision == 0 && a.founded == 0 {
		a.founded = uint64(a.command.Time.UnixMicro())
	}
	// Failover has new rules, which may move what the old ones left.
	a.finish()
	var failure error
	err := engine.ScanReader(a.batch, []byte{keys.MapSpace}, func(_ []byte, c *codec.Coder) {
		var m mapState
		if codeMapState(c, &m); m.servers > 0 {
			failure = cmp.Or(failure, a.settleLater(&m))
		}
		if m.mayHaveMarks() {
			opened, err := a.openBusyMap(m.Name)
			if failure = cmp.Or(failure, err); err == nil {
				a.inspectAgain(opened)
			}
		}
	})
	return Result{}, cmp.Or(err, failure)
}

// Level returns the level as of what was applied so far.
func (s *Store) Level() level.Level { return s.current.Load().level }

// Founding tells this cluster from others that were founded with the same id, whose
// revisions are not comparable. It is fixed before the first revision, and is empty
// for a cluster that was founded at the first level, or restored.
func (s *Store) Founding() string {
	if founded := s.current.Load().founded; founded != 0 {
		return strconv.FormatUint(founded, 36)
	}
	return ""
}

// UpgradeNeeded is the refusal of a command that needs a higher level than the cluster's.
func UpgradeNeeded(needed, inForce level.Level) *api.Problem {
	return api.Errorf(api.UpgradeNeeded,
		`the request needs level %d, and the cluster is at level %d, so nothing was changed; run the new version on every node, and then "partmap upgrade"`, needed, inForce)
}

// prepareFor comes before a state is written, and tells the node if its level is a higher one.
func (s *Store) prepareFor(next *globals) error {
	if next.level <= s.Level() || s.beforeLevel == nil {
		return nil
	}
	if err := s.beforeLevel(next.level); err != nil {
		return fmt.Errorf("prepare for level %d: %w", next.level, err)
	}
	return nil
}
