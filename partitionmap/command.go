package partitionmap

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/partitionmap/codec"
)

// commandVersion has never changed: commands grow by new kinds and new flags.
const commandVersion = 1

// Command is one entry of the Raft log.
type Command struct {
	// Time is shown in history, to the microsecond, and decides nothing.
	Time  time.Time
	Actor string
	// IdempotencyKey, unless empty, makes a repeat by the same actor return the first result.
	IdempotencyKey string
	Operation      Operation
}

// Operation is what a command does. Each has its type, its encoding and its rule
// in one file, and a line in [kinds].
type Operation interface {
	// code shows the operation's fields to the coder, and returns the operation.
	code(*codec.Coder) Operation
	// apply returns an *api.Problem, having changed nothing, to refuse the
	// command. Any other error stops the node.
	apply(*applier) (Result, error)
}

type kind struct {
	zero  Operation
	since level.Level
}

// kinds lists every operation under the number that logs on disk have for it: only append.
var kinds = []kind{
	1:  {Write{}, level.First},
	2:  {WriteBatch{}, level.First},
	3:  {PutMap{}, level.First},
	4:  {DeleteMap{}, level.First},
	5:  {Tick{}, level.First},
	6:  {Sweep{}, level.First},
	7:  {Trim{}, level.First},
	8:  {Verify{}, level.First},
	9:  {Report{}, level.First},
	10: {PutServer{}, level.First},
	11: {DeleteServer{}, level.First},
	12: {GrantLease{}, level.First},
	13: {GrantLock{}, level.First},
	14: {Renew{}, level.First},
	15: {EndLease{}, level.First},
	16: {Expire{}, level.First},
	17: {Settle{}, level.First},
	18: {StartHandoff{}, level.First},
	19: {HandoffReady{}, level.First},
	20: {HandoffReleased{}, level.First},
	21: {CancelHandoff{}, level.First},
	22: {ExpireHandoff{}, level.First},
	23: {Rebalance{}, level.First},
	24: {Upgrade{}, level.First},
	25: {NoteAges{}, level.Ages},
	26: {JoinLockQueue{}, level.LockQueues},
	27: {LeaveLockQueue{}, level.LockQueues},
	28: {Hold{}, level.Pieces},
	29: {StageRecords{}, level.Pieces},
	30: {Release{}, level.Pieces},
	31: {Publish{}, level.Pieces},
	32: {Advance{}, level.Pieces},
	33: {SetPieceSize{}, level.Pieces},
	34: {KeepAnswer{}, level.MemberKeys},
	35: {Leave{}, level.Leaving},
	36: {Steer{}, level.Autopilot},
	37: {Split{}, level.Ranges},
	38: {Merge{}, level.Ranges},
	39: {Grow{}, level.Ranges},
	40: {ListRouter{}, level.Routers},
	41: {UnlistRouter{}, level.Routers},
	42: {DoubtRouters{}, level.Routers},
	43: {Inspect{}, level.Health},
	44: {NoteBackup{}, level.Health},
}

// codeOperation writes an operation after its kind's number, or reads one if given nil.
func codeOperation(c *codec.Coder, op Operation) Operation {
	number := slices.IndexFunc(kinds, func(k kind) bool { return reflect.TypeOf(k.zero) == reflect.TypeOf(op) })
	if c.Int(&number); c.Reading() {
		if number <= 0 || number >= len(kinds) {
			c.Fail()
			return nil
		}
		op = kinds[number].zero
	}
	c.Needs(kinds[number].since)
	return op.code(c)
}

func (command *Command) codeHeader(c *codec.Coder) {
	c.Time(&command.Time)
	c.String(&command.Actor, &command.IdempotencyKey)
}

// Encode returns the command as [Store.Apply] takes it.
func (command Command) Encode() []byte {
	encoded, _ := command.EncodeWithLevel()
	return encoded
}

// EncodeWithLevel also returns the lowest level that knows all that the command
// uses. It must not enter the log of a cluster that is below that level.
func (command Command) EncodeWithLevel() ([]byte, level.Level) {
	c := codec.NewWriter(make([]byte, 0, 128))
	c.Int(new(commandVersion))
	command.codeHeader(&c)
	codeOperation(&c, command.Operation)
	return c.Bytes(), c.Level()
}

// DecodeCommand is the inverse of [Command.Encode].
func DecodeCommand(data []byte) (Command, error) {
	decoded, err := decodeCommand(data)
	return decoded.Command, err
}

type decodedCommand struct {
	Command
	operation []byte // its part of the data
	needs     level.Level
}

func decodeCommand(data []byte) (d decodedCommand, err error) {
	c := codec.NewReader(string(data))
	var version int
	if c.Int(&version); version != commandVersion && !c.Failed() {
		return d, fmt.Errorf("a command has version %d, and this partmap knows only version %d; upgrade it", version, commandVersion)
	}
	d.codeHeader(&c)
	d.operation = data[len(data)-len(c.Unread()):]
	d.Operation = codeOperation(&c, nil)
	if err := c.End(); err != nil {
		return decodedCommand{}, fmt.Errorf("decode a command: %w", err)
	}
	d.needs = c.Level()
	return d, nil
}
