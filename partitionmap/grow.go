package partitionmap

import (
	"cmp"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

// Grow multiplies a fixed set of partitions. It gives [Result.Map].
//
// A key's partition is its hash modulo the count. If the new count is a multiple
// of the old, then a key of the new p<n> was in p<n modulo the old count>. So each
// new partition starts as a copy of that one, and no key changes its owner.
type Grow struct {
	Map     string
	Request api.GrowRequest
}

// bytesPerGrown is the most by which a new partition's record is larger than its parent's: a longer name, and the parent's.
const bytesPerGrown = 16

func (op Grow) code(c *codec.Coder) Operation {
	c.String(&op.Map)
	c.Int(&op.Request.Partitions)
	c.Reshape(&op.Request.Reshape)
	return op
}

func (op Grow) apply(a *applier) (Result, error) {
	m, err := op.judge(a)
	if err != nil {
		return Result{}, err
	}
	j := job{growsFrom: m.Partitions}
	m.Partitions = op.Request.Partitions
	if m.Partitions > a.pieceSize() {
		err := a.open(&draft{target: m, settings: true}, op.Request.Reason, j, m.Partitions)
		return Result{Map: new(m.info())}, err
	}
	d := draft{target: m, settings: true}
	for done := false; !done && err == nil; {
		var slots []slot
		slots, done, err = a.nextGrown(m, a.revision+1, &j)
		d.slots = append(d.slots, slots...)
	}
	if err == nil {
		_, err = a.commit(&d, op.Request.Reason)
	}
	return Result{Map: new(m.Map)}, err
}

// judge returns the map if it may grow so. It writes nothing, so a dry run calls it too.
func (op Grow) judge(a *applier) (*mapState, error) {
	request := op.Request
	if err := cmp.Or(request.Check(), a.checkFence(request.Lock)); err != nil {
		return nil, err
	}
	m, err := a.openMap(op.Map)
	switch {
	case err != nil:
		return nil, err
	case m.Kind() != api.Hashed:
		return nil, api.Errorf(api.Conflict, "map %s has no fixed set of partitions to grow; split its ranges, or write the names that it needs", m.Name)
	case m.Hash == api.RedisCRC16:
		return nil, api.Errorf(api.Conflict, "map %s agrees with Redis, which always has %d slots, so it cannot grow", m.Name, api.RedisSlots)
	case request.Partitions <= m.Partitions || request.Partitions%m.Partitions != 0:
		return nil, api.Errorf(api.Conflict, "map %s has %d partitions, and keys keep their owners only if it grows by a whole factor; give %d, %d or another multiple",
			m.Name, m.Partitions, 2*m.Partitions, 3*m.Partitions)
	}
	// Sizes are rounded up, so each partition may add one to their sum.
	factor, after := request.Partitions/m.Partitions, m.usage()
	after.bytes, after.sizes.Sum = factor*(m.bytes+bytesPerGrown*m.Count), after.sizes.Sum+int64(factor*m.sized)
	if problem := after.check(m.Name, a.level); problem != nil {
		return nil, problem
	}
	return m, op.checkFleet(a, m)
}

// checkFleet refuses while a handoff runs, or a server that knows nothing of growing.
func (op Grow) checkFleet(a *applier, m *mapState) (refusal error) {
	running, err := a.countHandoffs(m, 1)
	if err != nil {
		return err
	}
	if running > 0 {
		return api.Errorf(api.Conflict, "map %s has handoffs under way; turn its autopilot off, and wait for them to end or cancel them", m.Name)
	}
	err = a.withIterator(func(it *pebble.Iterator) error {
		return engine.Scan(it, append(m.id.Prefix(nil), keys.ServerSection), eachServer(func(s server) {
			refusal = cmp.Or(refusal, s.checkKnowsRanges(op.Request.Reshape))
		}))
	})
	return cmp.Or(err, refusal)
}

// nextGrown returns the next partitions of a map that grows, and moves the job past them.
func (a *applier) nextGrown(m *mapState, revision api.Revision, j *job) (slots []slot, done bool, _ error) {
	factor := int64(m.Partitions / j.growsFrom)
	for size := 0; j.grown < m.Partitions && len(slots) < a.pieceSize() && size < pieceBytes; j.grown++ {
		name := api.SlotName(j.grown % j.growsFrom)
		parent, err := engine.Read(a.source, m.id.Record(nil, name), codeStoredRecord)
		if parent == nil || err != nil {
			return nil, false, cmp.Or(err, fmt.Errorf("map %s lacks %s", m.Name, name))
		}
		parent.Partition = name
		next := new(parent.Record)
		// An earlier piece may have shared out the parent's size already.
		if next.Size != nil && parent.Revision != revision {
			next.Size = new((*next.Size + factor - 1) / factor)
		}
		next.Epoch, next.Revision = revision, revision
		if size += recordBytes(next); j.grown < j.growsFrom {
			slots = append(slots, slot{name, &parent.Record, next})
		} else {
			next.Partition, next.Parents = api.SlotName(j.grown), []string{name}
			slots = append(slots, slot{next.Partition, nil, next})
		}
	}
	return slots, j.grown == m.Partitions, nil
}
