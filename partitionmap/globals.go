package partitionmap

import (
	"errors"
	"fmt"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/journal"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

var errNoGlobals = errors.New("the state has no revision")

// globals is the state that belongs to no map.
type globals struct {
	// level is stored first, as the version of the whole state: a partmap that
	// does not know it reads no further.
	level level.Level
	// upgraded is the revision at which the level last rose.
	upgraded api.Revision
	// founded is when a new cluster first raised its level, in Unix microseconds, or 0.
	founded uint64

	revision api.Revision
	history  journal.Ledger
	keys     keyLedger
	// unindexed is what the index by owner leaves out: see ownerindex.go.
	unindexed journal.Tail
	// restored is the revision to which the last restore jumped, or 0.
	restored  api.Revision
	locks     int // that are held
	unsettled int // maps that wait for a Settle
	// These count all that there have been.
	verifications, reports, alarms uint64
	// queueChanges makes a change to a lock's queue, which takes no revision, fire [Store.Changed].
	queueChanges uint64
	jobs         int // maps that are being published
	// pieces counts the steps of all large changes, and piece is a [SetPieceSize].
	pieces uint64
	piece  int
	// pilotTerm is the latest Raft term in which a leader has steered.
	pilotTerm uint64
	// clock is the latest time that history has, and pastFrom the time from which it can
	// show the past, or 0 until a command has brought one. Both are in Unix microseconds.
	clock, pastFrom int64
	// listings counts all the times that a router has been listed.
	listings uint64
	// inspecting is false while no map's inspection is under way, and none is before the map inspectFrom.
	inspecting  bool
	inspectFrom string
	// lastBackup is in Unix microseconds, or 0.
	lastBackup int64
	// ahead is how many commands past the position have been applied: see [Store.Apply].
	ahead int
}

func codeGlobals(c *codec.Coder, g *globals) {
	if codec.Number(c, &g.level); g.level >= level.Upgrades {
		c.Revision(&g.upgraded)
	}
	hasTail := g.unindexed.Weight > 0
	more := c.Flags(&hasTail)
	if hasTail {
		c.Revision(&g.unindexed.From)
		c.Uint(&g.unindexed.Weight)
	}
	c.Revision(&g.revision)
	c.Revision(&g.history.Trimmed)
	c.Uint(&g.history.Weight)
	c.Uint(&g.history.OldestWeight)
	c.Revision(&g.restored)
	c.Int(&g.locks)
	c.Int(&g.unsettled)
	c.Uint(&g.verifications)
	c.Uint(&g.reports)
	if c.Int(&g.ahead); g.ahead < 0 {
		c.Fail()
	}
	codeKeyLedger(c, &g.keys)
	codec.AddedNumber(&more, level.Alarms, &g.alarms)
	codec.AddedNumber(&more, level.Pieces, &g.jobs)
	codec.AddedNumber(&more, level.Pieces, &g.pieces)
	codec.AddedNumber(&more, level.Pieces, &g.piece)
	codec.AddedNumber(&more, level.LockQueues, &g.queueChanges)
	codec.AddedNumber(&more, level.Foundings, &g.founded)
	codec.AddedNumber(&more, level.Autopilot, &g.pilotTerm)
	codec.AddedNumber(&more, level.Past, &g.clock)
	codec.AddedNumber(&more, level.Past, &g.pastFrom)
	codec.AddedNumber(&more, level.Routers, &g.listings)
	more.Flag(level.Health, &g.inspecting)
	more.String(level.Health, &g.inspectFrom)
	codec.AddedNumber(&more, level.Health, &g.lastBackup)
}

func decodeGlobals(value string) (*globals, error) {
	var version level.Level
	c := codec.NewReader(value)
	if codec.Number(&c, &version); version < level.First || version > level.Newest {
		return nil, fmt.Errorf("the state has format %d, and this partmap reads only up to %d; run the newer version that wrote it", version, level.Newest)
	}
	return engine.Decode([]byte(keys.Globals), value, codeGlobals)
}

func readGlobals(from engine.Source) (*globals, error) {
	value, found, err := from.Value([]byte(keys.Globals))
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, errNoGlobals
	}
	return decodeGlobals(value)
}
