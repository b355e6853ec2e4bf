package partitionmap

import (
	"cmp"
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/partitionmap/codec"
)

// surelySmall is how many changes fit a command whatever they hold, which spares most batches the measuring.
const surelySmall = 256

// Bulky is a write that may be too large for one command.
type Bulky interface {
	Operation
	// size returns how many partitions the write names.
	size() int
	mapName() string
	judged
}

type judged interface {
	// judge returns the write's draft and its answer, and fills in what else its Publish needs. It writes nothing.
	judge(*applier, *Publish) (draft, Result, error)
}

// Bulk is the proposer's side of a write that goes through the log in pieces:
//
//  1. Propose [Bulk.Hold], under the request's idempotency key.
//  2. If that gives Held, call [Bulk.Judge] on a view of this node.
//  3. Propose each of [Bulk.Pieces] in turn, with no key.
//  4. Propose [Bulk.Publish] under the key, and pass its result to [Bulk.Answer].
//
// After a failure before the last step, nothing has changed: propose
// [Bulk.Release]. A step that gives Replan has lost the hold. A Bulk has no
// goroutine or clock, and is for one attempt.
type Bulk struct {
	op      judged
	publish Publish
	staged  []Staged
	gains   []Gain
	piece   int
}

// NewBulk returns nil if the write should be proposed as it is. Holder must be new and unguessable.
func (s *Store) NewBulk(op Bulky, holder string) *Bulk {
	g := s.current.Load()
	if g.level < level.Pieces || op.size() <= min(g.pieceSize(), surelySmall) {
		return nil
	}
	var c codec.Coder
	request := Operation(op)
	if varies, is := op.(attempt); is {
		request = varies.request()
	}
	if codeOperation(&c, request); op.size() <= g.pieceSize() && len(c.Bytes()) <= pieceBytes {
		return nil
	}
	return s.newBulk(op, op.mapName(), holder, c.Bytes())
}

func (s *Store) newBulk(op judged, mapName, holder string, request []byte) *Bulk {
	hold := Hold{Map: mapName, Holder: holder, Fingerprint: fingerprintOf(request)}
	return &Bulk{op: op, publish: Publish{Hold: hold}, piece: s.current.Load().pieceSize()}
}

// Hold is the first step.
func (b *Bulk) Hold() Operation { return b.publish.Hold }

// Renewal keeps the hold while Judge takes long.
func (b *Bulk) Renewal() Operation {
	return StageRecords{Map: b.publish.Map, Holder: b.publish.Holder}
}

// Release gives the hold up.
func (b *Bulk) Release() Operation { return Release{Map: b.publish.Map, Holder: b.publish.Holder} }

// Judge works the write out, by the same code as a small one. It reports false
// if the hold was lost, or if the write is a plan that must be made again.
func (b *Bulk) Judge(v *View) (goOn bool, err error) {
	if undo, is := b.op.(*reversal); is {
		undo.recall(v)
	}
	err = v.use(func() error {
		a := v.reader()
		m, err := a.openHeld(b.publish.Map, b.publish.Holder)
		if m == nil || err != nil {
			return err
		}
		m.holder = "" // in this reader's copy, so that the write may open the map
		d, result, err := b.op.judge(a, &b.publish)
		if b.publish.Refusal, goOn = errors.AsType[*api.Problem](err); goOn {
			return nil
		} else if goOn = !result.Replan; !goOn || err != nil {
			return err
		}
		b.gains = d.gains()
		for _, s := range d.slots {
			switch s.next {
			case s.stored:
			case nil:
				b.staged = append(b.staged, Staged{Deleted: s.partition})
			default:
				b.staged = append(b.staged, Staged{Record: s.next, New: s.stored == nil})
			}
		}
		if result.Revision = d.revision; result.Batch != nil {
			result.Batch.Changed = len(b.staged)
		}
		b.publish.Changed, b.publish.Count, b.publish.Packed = len(b.staged), d.usage.sizes.Count, string(result.Encode())
		return nil
	})
	b.op = nil // it may be large
	return goOn && err == nil, err
}

// gains returns what the draft changes of the owners' counts, in natural order.
func (d *draft) gains() (gains []Gain) {
	gained := map[string]int{}
	for _, s := range d.slots {
		gained[ownerOf(s.stored)]--
		gained[ownerOf(s.next)]++
	}
	for _, server := range slices.SortedFunc(maps.Keys(gained), api.CompareNames) {
		if n := gained[server]; server != "" && n != 0 {
			gains = append(gains, Gain{Server: server, Partitions: max(n, -n), Loses: n < 0})
		}
	}
	return gains
}

// Pieces stages the outcome, and most of a large answer if an idempotency key is to keep that.
func (b *Bulk) Pieces(keyed bool) iter.Seq[Operation] {
	return func(yield func(Operation) bool) {
		for rest := b.staged; len(rest) > 0; {
			n, size := 0, 0
			for ; n < min(len(rest), b.piece) && size < pieceBytes; n++ {
				if r := rest[n].Record; r != nil {
					size += recordBytes(r)
				}
			}
			if !yield(StageRecords{Map: b.publish.Map, Holder: b.publish.Holder, Piece: Piece{Records: rest[:n]}}) {
				return
			}
			rest = rest[n:]
		}
		for gains := range slices.Chunk(b.gains, b.piece) {
			if !yield(StageRecords{Map: b.publish.Map, Holder: b.publish.Holder, Piece: Piece{Gains: gains}}) {
				return
			}
		}
		for rest, _ := b.splitAnswer(keyed); rest != ""; rest = rest[pieceBytes:] {
			if !yield(StageRecords{Map: b.publish.Map, Holder: b.publish.Holder, Packed: rest[:pieceBytes]}) {
				return
			}
		}
	}
}

// splitAnswer returns what goes through the log of the answer: whole pieces, and the rest.
func (b *Bulk) splitAnswer(keyed bool) (staged, rest string) {
	if !keyed {
		return "", ""
	}
	packed := b.publish.Packed
	cut := len(packed) - len(packed)%pieceBytes
	return packed[:cut], packed[cut:]
}

// Publish is the last step. It carries the answer only if an idempotency key is to keep that.
func (b *Bulk) Publish(keyed bool) Operation {
	publish := b.publish
	_, publish.Packed = b.splitAnswer(keyed)
	return publish
}

// Answer turns the result of Publish into that of the write.
func (b *Bulk) Answer(published Result) (Result, error) {
	// A plan that is not packed is that of a smaller attempt under the same key, which came first.
	if published.Problem == nil && !published.Replan && published.Plan == nil {
		published.Packed = cmp.Or(published.Packed, b.publish.Packed)
	}
	return published.Unpack()
}

// Unpack returns the result that is in Packed, if any. That was made before its
// revision was known, and has a guess in the place of it.
func (r Result) Unpack() (Result, error) {
	if r.Packed == "" {
		return r, nil
	}
	packed, err := DecodeResult([]byte(r.Packed))
	guess := packed.Revision
	if packed.Revision = r.Revision; packed.Undone != nil {
		packed.Undone.Revision = r.Revision
	}
	if packed.Batch == nil {
		return packed, err
	}
	packed.Batch.Revision = r.Revision
	for _, result := range packed.Batch.Results {
		if record := result.Record; record != nil && record.Revision == guess {
			if record.Revision = r.Revision; record.Epoch == guess {
				record.Epoch = r.Revision
			}
		}
	}
	return packed, nil
}
