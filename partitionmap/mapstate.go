package partitionmap

import (
	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

// mapState is what is kept of a map besides its partitions.
type mapState struct {
	api.Map
	id keys.MapID
	// bytes is the sum of recordBytes.
	bytes int
	// sized partitions have a size, and sizeSum is the sum of those.
	sized   int
	sizeSum int64
	// everLimited is false while no server can have a pool or a capacity.
	everLimited bool
	// everConfined is false while no partition can have zones or a pool.
	everConfined bool
	inspection   inspection
	// ruledOut says that a rule has kept failover from moving something, so that any change may let it.
	ruledOut bool
	// everDeleted is false while no partition can have a deletedKey.
	everDeleted bool
	// journaled is the map's last revision in history: Revision, unless a restore raised that.
	journaled api.Revision
	servers   int // that are registered

	// peak is how many servers the fleet had when it lately lost one, or 0: see peakWait.
	peak int

	// firstRanges is how many ranges the map started with, or 0 if it has none.
	firstRanges int
	// everAway is false while no partition can have a home: see homes.go.
	everAway bool
	// charged counts the autopilot's changes of the last minute, and gathered the newcomers that it is waiting after.
	charged, gathered int

	// everInSync says that some standby has been in sync, since the level began to note that.
	everInSync bool
	// holder has the map held: see hold.go.
	holder string
	// publishing says that its last revision is still being written, and finalCount what Count will be then: see job.go.
	publishing bool
	finalCount int
	// expiryWaits says that one was turned away while the map was busy in either way.
	expiryWaits bool

	routers int // that are listed

	// These are not stored.
	dirty     bool    // changed by this Apply
	announced api.Map // the settings as history last had them
}

func newMapState(name string, id keys.MapID) *mapState {
	return &mapState{Map: api.Map{Name: name, Hash: api.XXHash, Failover: api.FailoverOff}, id: id, dirty: true}
}

func codeMapState(c *codec.Coder, m *mapState) {
	more := c.Flags(&m.everDeleted)
	codec.Number(c, &m.id)
	c.Int(&m.bytes)
	c.Int(&m.servers)
	gap := m.Revision - m.journaled
	c.Revision(&gap)
	if c.Map(&m.Map); c.Reading() {
		m.journaled = m.Revision - gap
	}
	codec.AddedNumber(&more, level.Alarms, &m.peak)
	more.Flag(level.SafePlans, &m.everInSync)
	more.String(level.Pieces, &m.holder)
	more.Flag(level.Pieces, &m.publishing)
	codec.AddedNumber(&more, level.Pieces, &m.finalCount)
	more.Flag(level.Pieces, &m.expiryWaits)
	codec.AddedNumber(&more, level.Rules, &m.sized)
	codec.AddedNumber(&more, level.Rules, &m.sizeSum)
	more.Flag(level.Rules, &m.everLimited)
	more.Flag(level.Rules, &m.ruledOut)
	more.Flag(level.Homes, &m.everAway)
	codec.AddedNumber(&more, level.Autopilot, &m.charged)
	codec.AddedNumber(&more, level.Autopilot, &m.gathered)
	codec.AddedNumber(&more, level.Ranges, &m.firstRanges)
	codec.AddedNumber(&more, level.Routers, &m.routers)
	more.Flag(level.Health, &m.everConfined)
	more.Flag(level.Health, &m.inspection.underWay)
	more.String(level.Health, &m.inspection.upTo)
	codec.AddedNumber(&more, level.Health, &m.inspection.short)
	codec.AddedNumber(&more, level.Health, &m.inspection.misplaced)
}

func readMap(from engine.Source, name string) (*mapState, error) {
	if err := api.CheckName("map", name); err != nil {
		return nil, err
	}
	m, err := engine.Read(from, keys.Map(make([]byte, 0, 32), name), codeMapState)
	if m == nil && err == nil {
		return nil, api.Errorf(api.MapNotFound, "there is no map %s; create it with PUT /v1/maps/%[1]s, or list the maps with GET /v1/maps", name)
	}
	return m, err
}

func (m *mapState) busy() bool { return m.holder != "" || m.publishing }

// info describes the map as of its last revision, even while that is being written.
func (m *mapState) info() api.Map {
	info := m.Map
	if m.publishing {
		info.Count = m.finalCount
	}
	return info
}

// openMap returns a map that may be changed. A command calls it before it writes anything.
func (a *applier) openMap(name string) (*mapState, error) {
	m, err := a.openBusyMap(name)
	if err == nil && m.busy() {
		return nil, busyError{name}
	}
	return m, err
}

// openBusyMap is openMap for the few commands that go on during a large change.
func (a *applier) openBusyMap(name string) (*mapState, error) {
	if m := a.maps[name]; m != nil {
		return m, nil
	}
	m, err := readMap(a.source, name)
	if err == nil {
		a.maps[name], m.announced = m, m.Map
	}
	return m, err
}
