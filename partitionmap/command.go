package partitionmap

import (
	"fmt"

	"github.com/partmap/partmap/api"
)

const commandVersion = 1

// The kinds of operation. Their numbers are in logs on disk: only append.
const (
	kindWrite = iota + 1
	kindWriteBatch
	kindPutMap
	kindDeleteMap
	kindTick
	kindSweep
	kindTrim
	kindVerify
	kindReport
	kindPutServer
	kindDeleteServer
	kindGrantLease
	kindGrantLock
	kindRenew
	kindEndLease
	kindExpire
	kindSettle
	kindStartHandoff
	kindHandoffReady
	kindHandoffReleased
	kindCancelHandoff
	kindExpireHandoff
	kindRebalance
)

// Encode returns the command as [Store.Apply] takes it.
func (c Command) Encode() []byte {
	e := encoder{bytes: make([]byte, 0, 128)}
	e.uint(commandVersion)
	e.time(c.Time)
	e.string(c.Actor)
	e.string(c.IdempotencyKey)
	c.Operation.encode(&e)
	return e.bytes
}

// DecodeCommand is the inverse of [Command.Encode].
func DecodeCommand(data []byte) (Command, error) {
	command, _, err := decodeCommand(data)
	return command, err
}

// decodeCommand also returns the part of data that is the operation.
func decodeCommand(data []byte) (c Command, operation []byte, err error) {
	d := newDecoder(data)
	if version := d.uint(); version != commandVersion && !d.failed {
		return Command{}, nil, fmt.Errorf("a command has version %d, and this partmap knows only version %d; upgrade it", version, commandVersion)
	}
	c = Command{Time: d.time(), Actor: d.string(), IdempotencyKey: d.string()}
	operation = data[len(data)-len(d.rest):]
	c.Operation = d.operation()
	if err := d.end(); err != nil {
		return Command{}, nil, fmt.Errorf("decode a command: %w", err)
	}
	return c, operation, nil
}

func (d *decoder) operation() Operation {
	switch kind := d.uint(); kind {
	case kindWrite:
		return Write{Map: d.string(), Reason: d.string(), Change: d.change()}
	case kindWriteBatch:
		return WriteBatch{Map: d.string(), Batch: d.batch()}
	case kindPutMap:
		op := PutMap{Map: d.string()}
		s := &op.Settings
		d.flags(&s.Partitions.Set, &s.Standbys.Set, &s.RegisteredOnly.Set, &s.RegisteredOnly.Value)
		s.Partitions.Value, s.Hash, s.Standbys.Value, s.Failover = d.int(), api.Hash(d.string()), d.int(), api.Failover(d.string())
		return op
	case kindDeleteMap:
		op := DeleteMap{Map: d.string()}
		d.flags(&op.Force)
		return op
	case kindTick:
		return Tick{After: d.uint(), QuotaBytes: d.uint()}
	case kindSweep:
		return Sweep{}
	case kindTrim:
		return Trim{Keep: d.uint()}
	case kindVerify:
		return Verify{}
	case kindReport:
		return d.report()
	default:
		return d.placement(kind)
	}
}

func (op Write) encode(e *encoder) {
	e.uint(kindWrite)
	e.string(op.Map)
	e.string(op.Reason)
	e.change(&op.Change)
}

func (op WriteBatch) encode(e *encoder) {
	e.uint(kindWriteBatch)
	e.string(op.Map)
	e.flags(!op.Batch.IsAtomic(), op.Batch.IfUnchangedSince.Set, op.Batch.Lock != nil)
	if op.Batch.Lock != nil {
		e.fence(op.Batch.Lock)
	}
	if op.Batch.IfUnchangedSince.Set {
		e.revision(op.Batch.IfUnchangedSince.Value)
	}
	e.string(op.Batch.Reason)
	e.int(len(op.Batch.Changes))
	for i := range op.Batch.Changes {
		e.makeRoom()
		e.change(&op.Batch.Changes[i])
	}
}

func (d *decoder) batch() (b api.Batch) {
	var separate, fenced bool
	d.flags(&separate, &b.IfUnchangedSince.Set, &fenced)
	if fenced {
		b.Lock = d.fence()
	}
	if separate {
		b.Atomic = new(false)
	}
	if b.IfUnchangedSince.Set {
		b.IfUnchangedSince.Value = d.revision()
	}
	b.Reason = d.string()
	b.Changes = make([]api.Change, d.count())
	for i := range b.Changes {
		b.Changes[i] = d.change()
	}
	return b
}

func (op PutMap) encode(e *encoder) {
	e.uint(kindPutMap)
	e.string(op.Map)
	s := op.Settings
	e.flags(s.Partitions.Set, s.Standbys.Set, s.RegisteredOnly.Set, s.RegisteredOnly.Value)
	e.int(s.Partitions.Value)
	e.string(string(s.Hash))
	e.int(s.Standbys.Value)
	e.string(string(s.Failover))
}

func (op DeleteMap) encode(e *encoder) {
	e.uint(kindDeleteMap)
	e.string(op.Map)
	e.flags(op.Force)
}

func (op Tick) encode(e *encoder) {
	e.uint(kindTick)
	e.uint(op.After)
	e.uint(op.QuotaBytes)
}

func (Sweep) encode(e *encoder) { e.uint(kindSweep) }

func (op Trim) encode(e *encoder) {
	e.uint(kindTrim)
	e.uint(op.Keep)
}

func (Verify) encode(e *encoder) { e.uint(kindVerify) }

func (op Report) encode(e *encoder) {
	e.uint(kindReport)
	e.report(op)
}

func (e *encoder) change(c *api.Change) {
	e.flags(c.Owner.Set, c.IfOwner.Set, c.IfEpoch.Set, c.IfRevision.Set, c.Delete, c.InSync.Set, c.Standbys.Set, c.Meta.Set, c.IfExists)
	e.string(c.Partition)
	if c.Owner.Set {
		e.string(string(c.Owner.Value))
	}
	if c.IfOwner.Set {
		e.string(string(c.IfOwner.Value))
	}
	if c.IfEpoch.Set {
		e.revision(c.IfEpoch.Value)
	}
	if c.IfRevision.Set {
		e.revision(c.IfRevision.Value)
	}
	if c.InSync.Set {
		e.strings(c.InSync.Value)
	}
	if c.Standbys.Set {
		e.strings(c.Standbys.Value)
	}
	if c.Meta.Set {
		e.meta(c.Meta.Value)
	}
}

func (d *decoder) change() (c api.Change) {
	d.flags(&c.Owner.Set, &c.IfOwner.Set, &c.IfEpoch.Set, &c.IfRevision.Set, &c.Delete, &c.InSync.Set, &c.Standbys.Set, &c.Meta.Set, &c.IfExists)
	c.Partition = d.string()
	if c.Owner.Set {
		c.Owner.Value = api.Owner(d.string())
	}
	if c.IfOwner.Set {
		c.IfOwner.Value = api.Owner(d.string())
	}
	if c.IfEpoch.Set {
		c.IfEpoch.Value = d.revision()
	}
	if c.IfRevision.Set {
		c.IfRevision.Value = d.revision()
	}
	if c.InSync.Set {
		c.InSync.Value = d.strings()
	}
	if c.Standbys.Set {
		c.Standbys.Value = d.strings()
	}
	if c.Meta.Set {
		c.Meta.Value = d.meta()
	}
	return c
}
