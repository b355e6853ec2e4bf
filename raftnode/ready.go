package raftnode

import (
	"fmt"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// handle does what a Ready asks, in the one order that is safe.
func (c *Core) handle(ready raft.Ready) error {
	c.confirmReads(ready.ReadStates)

	// Most messages vouch only for our term, so unless that is new they can
	// travel while we sync. A vote or an acknowledgement must wait: forgotten
	// in a crash, it would give a term two leaders, or lose a committed write.
	// So must the news that a voter is removed: it then votes no more, and a
	// node that forgot the commit would wait for it.
	changesVoters := slices.ContainsFunc(ready.CommittedEntries, isConfChange)
	settled := !changesVoters && c.term == c.storage.state.GetTerm() && c.vote == c.storage.state.GetVote()
	mustWait := func(m *pb.Message) bool { return !settled || vouchesForLog(m) }
	for _, m := range ready.Messages {
		if !mustWait(m) {
			c.send(m)
		}
	}

	// Likewise, entries that were saved before can be applied meanwhile.
	applyEarly := !changesVoters && savedBefore(ready.CommittedEntries, ready.Entries)
	if applyEarly {
		if err := c.apply(ready.CommittedEntries); err != nil {
			return err
		}
	}

	if err := c.save(ready); err != nil {
		return err
	}
	if changesVoters {
		if err := c.Log.Sync(); err != nil {
			return fmt.Errorf("sync the log: %w", err)
		}
	}

	for _, m := range ready.Messages {
		if mustWait(m) {
			c.send(m)
		}
	}
	if applyEarly {
		return nil
	}
	return c.apply(ready.CommittedEntries)
}

func savedBefore(committed, unsaved []*pb.Entry) bool {
	return len(committed) == 0 || len(unsaved) == 0 || committed[len(committed)-1].GetIndex() < unsaved[0].GetIndex()
}

func (c *Core) save(ready raft.Ready) error {
	if !raft.IsEmptySnap(ready.Snapshot) {
		if err := c.install(); err != nil {
			return fmt.Errorf("install snapshot %d: %w", ready.Snapshot.GetMetadata().GetIndex(), err)
		}
	}
	if ready.HardState == nil && len(ready.Entries) == 0 {
		return nil
	}
	if err := c.Log.Save(ready.HardState, ready.Entries); err != nil {
		return fmt.Errorf("save to the log: %w", err)
	}
	if ready.HardState != nil {
		c.storage.state = ready.HardState
	}
	return c.storage.Append(ready.Entries)
}

func (c *Core) send(m *pb.Message) {
	if m.GetType() == pb.MsgPreVoteResp && !m.GetReject() {
		c.giveWay(ID(m.GetTo()))
	}
	if m.GetType() == pb.MsgSnap {
		c.sendSnapshot(m)
	} else if !c.repeatsProbe(m) && !c.holdNotice(m) {
		c.Transport.Send(m)
	}
}
