package raftnode

import (
	"errors"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
)

func TestRecoveryFinishesWhatIsSafeAndRefusesLoss(t *testing.T) {
	state := func(term, vote, commit uint64) *pb.HardState {
		return &pb.HardState{Term: &term, Vote: &vote, Commit: &commit}
	}
	// log returns entries 2 to 5, of term 2, with changes of voters at the given indexes.
	log := func(changes ...uint64) (entries []*pb.Entry) {
		for index := range uint64(4) {
			entries = append(entries, &pb.Entry{Index: new(index + 2), Term: new(uint64(2))})
		}
		for _, index := range changes {
			entries[index-2].Type = pb.EntryConfChange.Enum()
		}
		return entries
	}
	base := EntryID{1, 1}
	for name, test := range map[string]struct {
		saved   Saved
		applied position
		want    *pb.HardState // nil for damage
	}{
		"commit behind applied":     {Saved{base, state(2, 3, 2), log()}, position{EntryID: EntryID{4, 2}}, state(2, 3, 4)},
		"term lost in a torn tail":  {Saved{base, state(1, 3, 1), log()}, position{EntryID: base}, state(2, 0, 1)},
		"two changes of voters":     {Saved{base, state(2, 3, 1), log(3, 5)}, position{EntryID: base}, state(2, 3, 3)},
		"install without its cut":   {Saved{base, state(3, 0, 2), log()}, position{EntryID: EntryID{9, 3}, installed: true}, state(3, 0, 9)},
		"install over another term": {Saved{base, state(3, 0, 2), log()}, position{EntryID: EntryID{4, 3}, installed: true}, state(3, 0, 4)},
		"log ends below applied":    {Saved{base, state(2, 0, 2), log()}, position{EntryID: EntryID{9, 2}}, nil},
		"log ends below commit":     {Saved{base, state(2, 0, 9), log()}, position{EntryID: base}, nil},
		"state ends below log":      {Saved{EntryID{7, 2}, state(2, 0, 7), nil}, position{EntryID: base}, nil},
		"install with term lost":    {Saved{base, state(1, 0, 1), nil}, position{EntryID: EntryID{9, 3}, installed: true}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			disk := &fakeDisk{}
			_, err := recoverStorage(disk, test.saved, &test.applied)
			if test.want == nil {
				if !errors.Is(err, ErrDamaged) || disk.saved.State != nil {
					t.Fatalf("got %v, having saved %v; want damage, with nothing touched", err, disk.saved.State)
				}
			} else if err != nil || disk.saved.State.String() != test.want.String() {
				t.Fatalf("got %v and %v, want %v", disk.saved.State, err, test.want)
			}
			if err == nil && test.applied.installed && disk.saved.Base != test.applied.EntryID {
				t.Errorf("the log starts after %v, want %v", disk.saved.Base, test.applied.EntryID)
			}
		})
	}
}
