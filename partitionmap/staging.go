package partitionmap

import (
	"cmp"
	"encoding/binary"
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

// StageRecords stages one piece of a large write, and renews the hold. It
// gives [Result.Replan] if the hold was lost.
type StageRecords struct {
	Map, Holder string
	Piece
	// Packed is the next part of an answer that is too large for [Publish.Packed].
	Packed string
}

// Piece is what one step of publishing writes. It is staged under a single key.
type Piece struct {
	// Records are in natural order, and follow those of the piece before.
	Records []Staged
	// Gains are net changes to the servers' counts, from all of the write. Counting
	// with each piece of records would write nearly as many keys again.
	Gains []Gain
}

// Staged is either a partition to delete, or what one is to become. The record's
// revision and epoch, and the ID of a new handoff, are yet to be given.
type Staged struct {
	Deleted string
	Record  *api.Record
	// New says that the map lacks the partition, which spares every node the search for it.
	New bool
}

// Gain is how many more partitions a server is to own, or with Loses how many fewer.
type Gain struct {
	Server     string
	Partitions int
	Loses      bool
}

func (s Staged) partition() string {
	if s.Record == nil {
		return s.Deleted
	}
	return s.Record.Partition
}

func codePiece(c *codec.Coder, p *Piece) {
	for i := range codec.SparseList(c, &p.Records) {
		c.String(&p.Records[i].Deleted)
		c.NamedRecord(&p.Records[i].Record)
		c.Flags(&p.Records[i].New)
	}
	for i := range codec.SparseList(c, &p.Gains) {
		c.String(&p.Gains[i].Server)
		c.Int(&p.Gains[i].Partitions)
		c.Flags(&p.Gains[i].Loses)
	}
}

func (op StageRecords) code(c *codec.Coder) Operation {
	c.String(&op.Map, &op.Holder, &op.Packed)
	codePiece(c, &op.Piece)
	return op
}

func (op StageRecords) apply(a *applier) (Result, error) {
	m, err := a.openHeld(op.Map, op.Holder)
	if m == nil || err != nil {
		return Result{Replan: true}, err
	}
	for _, staged := range op.Records {
		if err := api.CheckName("partition", staged.partition()); err != nil {
			return Result{}, err
		}
	}
	if a.pieces++; len(op.Records)+len(op.Gains) > 0 {
		codePiece(a.scratch.Reset(), &op.Piece)
		a.set(binary.BigEndian.AppendUint64(m.id.StagedPieces(), a.pieces), a.scratch.Bytes())
	}
	if op.Packed != "" {
		a.scratch.Reset().String(&op.Packed)
		a.set(binary.BigEndian.AppendUint64(m.id.StagedAnswer(), a.pieces), a.scratch.Bytes())
	}
	a.deleteLease(holdAlarm.key(m.Name))
	return Result{}, a.setAlarm(holdAlarm, m.Name, HoldTime)
}

// takeAnswer removes the staged parts of an answer, and returns them joined with its last.
func (a *applier) takeAnswer(m *mapState, last string) (string, error) {
	var parts []string
	prefix := m.id.StagedAnswer()
	err := engine.ScanReader(a.batch, prefix, func(_ []byte, c *codec.Coder) {
		parts = append(parts, "")
		c.String(&parts[len(parts)-1])
	})
	if len(parts) > 0 {
		a.deleteRange(prefix, keys.PrefixEnd(prefix))
	}
	return strings.Join(append(parts, last), ""), err
}

// nextStaged gives the next staged records the open revision, and writes the counts that come with them.
func (a *applier) nextStaged(m *mapState, j *job) (slots []slot, done bool, err error) {
	piece, done, err := a.nextStagedPiece(m, j)
	for _, gain := range piece.Gains {
		if gain.Loses {
			gain.Partitions = -gain.Partitions
		}
		err = cmp.Or(err, a.writeCount(inMap{m.id, gain.Server}, gain.Partitions))
	}
	if err != nil {
		return nil, false, err
	}
	prefix := m.id.RecordPrefix(nil)
	records, err := a.batch.NewIter(&pebble.IterOptions{LowerBound: prefix, UpperBound: keys.PrefixEnd(prefix)})
	if err != nil {
		return nil, false, err
	}
	defer func() { err = errors.Join(err, records.Close()) }()
	slots = make([]slot, 0, len(piece.Records))
	for _, staged := range piece.Records {
		s := slot{partition: staged.partition(), next: staged.Record}
		if !staged.New {
			a.key = m.id.Record(a.key, s.partition)
			if s.stored, err = a.readRecord(engine.Seeks{Iterator: records}, a.key, s.partition); err != nil {
				return nil, false, err
			}
		}
		if s.next != nil {
			if h := s.next.Handoff; h != nil && h.ID != handoffOf(s.stored).ID {
				h.ID = m.Revision
			}
			s.next = stamp(s.stored, s.next, m.Revision)
		}
		if s.next != s.stored {
			slots = append(slots, s)
		}
	}
	return slots, done, nil
}

// nextStagedPiece moves the job past the piece that it returns.
func (a *applier) nextStagedPiece(m *mapState, j *job) (_ Piece, last bool, err error) {
	prefix := m.id.StagedPieces()
	it, err := a.batch.NewIter(&pebble.IterOptions{LowerBound: append(m.id.StagedPieces(), j.after+"\x00"...), UpperBound: keys.PrefixEnd(prefix)})
	if err != nil {
		return Piece{}, false, err
	}
	defer func() { err = errors.Join(err, it.Close()) }()
	if !it.First() {
		return Piece{}, true, nil
	}
	piece, err := engine.Decode(it.Key(), string(it.Value()), codePiece)
	if err != nil {
		return Piece{}, false, err
	}
	j.after = string(it.Key()[len(prefix):])
	return *piece, !it.Next(), nil
}
