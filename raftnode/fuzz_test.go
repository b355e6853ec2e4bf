package raftnode

import (
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

func FuzzBundleSurvivesRoundTrip(f *testing.F) {
	for _, seed := range []bundle{
		{},
		{nonce: 7, sequence: 1, commands: [][]byte{[]byte("p7"), {}}},
		{change: &MemberChange{Op: Announce, Member: Member{ID: 1, Zone: "east"}}},
		{change: &MemberChange{Op: Remove, Member: Member{ID: 2}, IfVersion: 3}},
	} {
		entry := seed.entry(1)
		if got, err := decodeBundle(entry); err != nil || !reflect.DeepEqual(got, seed) {
			f.Fatalf("%+v came back as %+v, %v", seed, got, err)
		}
		f.Add(entry.GetData(), int32(entry.GetType()))
		f.Add(entry.GetData()[:len(entry.GetData())-2], int32(entry.GetType()))
	}
	f.Fuzz(func(t *testing.T, data []byte, kind int32) {
		first, err := decodeBundle(&pb.Entry{Type: pb.EntryType(kind).Enum(), Data: data})
		if err != nil {
			return
		}
		if second, err := decodeBundle(first.entry(1)); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%+v came back as %+v, %v", first, second, err)
		}
	})
}

func FuzzPositionHasSoundMembership(f *testing.F) {
	_, disk := foundedConfig(f, 3)
	f.Add(disk.position)
	f.Add(disk.position[:20])
	f.Add(append(disk.position[:positionHeaderBytes:positionHeaderBytes], `{"members":[{"id":0,"voter":true}]}`...))
	f.Fuzz(func(t *testing.T, data []byte) {
		if p, err := decodePosition(data); err == nil && (len(p.membership.Voters()) == 0 || p.membership.Voters()[0] == 0) {
			t.Errorf("accepted %+v", p.membership)
		}
	})
}

// inline is a Worker that runs each task at once.
type inline struct{ err error }

func (w *inline) Submit(task func() error) { w.err = task() }
func (w *inline) Wait() error              { return w.err }

// Whatever one peer sends, a node goes on or stops with an error. It never panics.
func FuzzPeerMessageNeverPanics(f *testing.F) {
	number := func(n uint64) *uint64 { return &n }
	for kind := range pb.MessageType_name {
		for term := range uint64(4) {
			for _, m := range []*pb.Message{
				{},
				{Index: number(99), Commit: number(99), Entries: []*pb.Entry{{Data: []byte("x"), Type: pb.EntryConfChange.Enum()}}},
				{Index: number(1), LogTerm: number(1), Commit: number(9), Entries: []*pb.Entry{{Index: number(7), Term: number(2)}}},
				{Index: number(1), Context: []byte("odd"), Snapshot: &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: number(9)}}},
			} {
				m.Type, m.Term = pb.MessageType(kind).Enum(), number(term)
				data, _ := proto.Marshal(m)
				f.Add(data)
			}
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, leading := range []bool{false, true} {
			m := &pb.Message{}
			if proto.Unmarshal(data, m) != nil {
				return
			}
			m.From, m.To = number(2), number(1) // the transport checks these
			core := newCoreOfThree(t, leading)
			core.Step(m)
			_ = settle(core)
		}
	})
}

func settle(core *Core) error {
	err := core.Process()
	for err == nil && core.HasWork() {
		err = core.Process()
	}
	return err
}

func newCoreOfThree(t *testing.T, leading bool) *Core {
	t.Helper()
	config, _ := foundedConfig(t, 3)
	core, err := NewCore(config, rand.New(rand.NewPCG(1, 1)), &inline{}, &inline{})
	if err != nil {
		t.Fatal(err)
	}
	if !leading {
		return core
	}
	core.SetTime(2 * time.Second)
	for _, grant := range []pb.MessageType{pb.MsgPreVoteResp, pb.MsgVoteResp} {
		_ = settle(core)
		core.Step(&pb.Message{Type: grant.Enum(), From: new(uint64(2)), To: new(uint64(1)), Term: new(uint64(2))})
	}
	if err := settle(core); err != nil || !core.isLeader() {
		t.Fatalf("not elected: %v", err)
	}
	return core
}
