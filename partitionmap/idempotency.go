package partitionmap

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/partmap/partmap/api"
)

// A keyed command costs one lookup and one write. Its result is stored with the
// current tick, and expires when that falls below the ledger's oldest: all of a
// tick's keys at once, with no work. Sweeps reclaim the space afterwards.

const (
	// A key stored just before a tick has aged by nothing when that tick comes,
	// so it is n intervals old only once more than n ticks have passed.
	keepTicks      = uint64(10 * time.Minute / TickInterval)
	protectedTicks = uint64(2 * time.Minute / TickInterval)

	defaultQuotaBytes = 1 << 30
	hashBytes         = 16
	// partBytes is where a large result goes on under another key.
	partBytes = 256 << 10

	// How much one Sweep reads.
	sweepKeys  = 8192
	sweepBytes = 8 << 20
)

// keyLedger accounts for the stored results.
type keyLedger struct {
	tick, oldestTick uint64
	buckets          [keepTicks + 1]uint64 // bytes stored in each tick from the oldest on
	liveBytes        uint64                // their sum
	deadBytes        uint64                // expired, and not yet swept
	quotaBytes       uint64
	sweepFrom        string // the key at which a pass goes on, or "" between passes
}

func (k *keyLedger) bucket(tick uint64) *uint64 { return &k.buckets[tick%(keepTicks+1)] }

func (k *keyLedger) expireOldest() {
	oldest := k.bucket(k.oldestTick)
	k.liveBytes -= *oldest
	k.deadBytes += *oldest
	*oldest = 0
	k.oldestTick++
}

func (k *keyLedger) quota() uint64 {
	if k.quotaBytes == 0 {
		return defaultQuotaBytes
	}
	return k.quotaBytes
}

// makeRoom reports whether another result may be stored. Its size is not known
// until the command has run, so the last one admitted may pass the quota.
func (k *keyLedger) makeRoom() bool {
	for k.liveBytes >= k.quota() && k.tick-k.oldestTick > protectedTicks {
		k.expireOldest()
	}
	return k.liveBytes < k.quota()
}

// sweepDue starts a pass, which reads every key, only when a good share is dead.
func (k *keyLedger) sweepDue() bool {
	return k.deadBytes > 0 && (k.sweepFrom != "" || k.deadBytes >= k.liveBytes/4)
}

func (op Tick) apply(a *applier) (Result, error) {
	k := &a.keys
	if op.After != k.tick {
		return Result{}, nil
	}
	if k.tick-k.oldestTick == keepTicks {
		k.expireOldest()
	}
	k.tick++
	k.quotaBytes = op.QuotaBytes
	return Result{}, nil
}

// part is a piece of a stored result.
type part struct {
	tick        uint64
	fingerprint string // of the operation
	more        bool
	result      string
}

func (e *encoder) part(p part) {
	e.uint(p.tick)
	e.flags(p.more)
	e.string(p.fingerprint)
	e.string(p.result)
}

func decodePart(key []byte, value string) (part, error) {
	d := decoder{rest: value}
	p := part{tick: d.uint()}
	d.flags(&p.more)
	p.fingerprint, p.result = d.string(), d.string()
	return p, d.endValue(key)
}

// readPart leaves the part's key in a.key. Its size is 0 if it is absent.
func (a *applier) readPart(id *[sha256.Size]byte, number int) (p part, size uint64, err error) {
	a.key = append(append(a.key[:0], idempotencySpace), id[:hashBytes]...)
	a.key = binary.AppendUvarint(a.key, uint64(number))
	value, found, err := a.value(a.key)
	if !found || err != nil {
		return part{}, 0, err
	}
	p, err = decodePart(a.key, value)
	return p, uint64(len(a.key) + len(value)), err
}

// executeOnce runs the command, unless its key has a result already.
func (a *applier) executeOnce(operation []byte) ([]byte, error) {
	a.scratch.reset().string(a.command.Actor)
	a.scratch.string(a.command.IdempotencyKey)
	id, sum := sha256.Sum256(a.scratch.bytes), sha256.Sum256(operation)
	fingerprint := string(sum[:hashBytes])

	first, size, err := a.readPart(&id, 0)
	switch live := size > 0 && first.tick >= a.keys.oldestTick; {
	case err != nil:
		return nil, err
	case live && first.fingerprint == fingerprint:
		return a.replay(&id, first)
	case live:
		return a.refuse(api.Errorf(api.IdempotencyMismatch,
			"this Idempotency-Key was already used for a different request; give each request a key of its own")), nil
	case !a.keys.makeRoom():
		return a.refuse(api.Errorf(api.Overloaded,
			"the results kept for idempotency keys have reached their limit of %d bytes, and none is two minutes old yet; retry later",
			a.keys.quota())), nil
	}
	a.keys.deadBytes -= size
	key := slices.Clone(a.key)
	result, err := a.execute()
	if err != nil {
		return nil, err
	}
	rest := a.writePart(key, fingerprint, result)
	for number := 1; len(rest) > 0; number++ {
		// What is there belongs to an expired use of the same key.
		if _, size, err = a.readPart(&id, number); err != nil {
			return nil, err
		}
		a.keys.deadBytes -= size
		rest = a.writePart(a.key, "", rest)
	}
	return result, nil
}

func (a *applier) writePart(key []byte, fingerprint string, result []byte) (rest []byte) {
	n := min(len(result), partBytes)
	a.scratch.reset().part(part{tick: a.keys.tick, fingerprint: fingerprint, more: n < len(result), result: string(result[:n])})
	a.set(key, a.scratch.bytes)
	size := uint64(len(key) + len(a.scratch.bytes))
	*a.keys.bucket(a.keys.tick) += size
	a.keys.liveBytes += size
	return result[n:]
}

func (a *applier) replay(id *[sha256.Size]byte, p part) (result []byte, err error) {
	result = []byte(p.result)
	for number := 1; p.more; number++ {
		var size uint64
		if p, size, err = a.readPart(id, number); err != nil {
			return nil, err
		}
		if size == 0 {
			return nil, errors.New("a stored result lacks a part")
		}
		result = append(result, p.result...)
	}
	return result, nil
}

func (Sweep) apply(a *applier) (_ Result, err error) {
	k := &a.keys
	it, err := a.batch.NewIter(&pebble.IterOptions{LowerBound: []byte{idempotencySpace}, UpperBound: []byte{idempotencySpace + 1}})
	if err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, it.Close()) }()

	keys, bytes := 0, 0
	for it.SeekGE([]byte(k.sweepFrom)); it.Valid() && keys < sweepKeys && bytes < sweepBytes; it.Next() {
		value, err := it.ValueAndErr()
		if err != nil {
			return Result{}, err
		}
		size := len(it.Key()) + len(value)
		if tick, _ := binary.Uvarint(value); tick < k.oldestTick {
			a.delete(it.Key())
			k.deadBytes -= uint64(size)
		}
		keys, bytes = keys+1, bytes+size
	}
	k.sweepFrom = string(validKey(it))
	return Result{}, nil
}
