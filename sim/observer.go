package sim

import (
	"bytes"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/partmap/partmap/raftnode"
)

// observer checks Raft's own promises after every step of every node.
type observer struct {
	leaders   map[uint64]raftnode.ID // by term
	votes     map[ballot]raftnode.ID
	committed map[uint64]*pb.Entry // by index
	// onSend, unless nil, sees every message that leaves a node.
	onSend func(*pb.Message)
}

type ballot struct {
	voter raftnode.ID
	term  uint64
}

func newObserver() observer {
	return observer{leaders: map[uint64]raftnode.ID{}, votes: map[ballot]raftnode.ID{}, committed: map[uint64]*pb.Entry{}}
}

// OnSend has the world show every message to see, as it leaves its sender.
func (w *World) OnSend(see func(*pb.Message)) { w.observer.onSend = see }

func (w *World) observeSend(m *pb.Message) {
	if w.observer.onSend != nil {
		w.observer.onSend(m)
	}
	voter, candidate := raftnode.ID(m.GetFrom()), raftnode.ID(m.GetTo())
	if m.GetType() == pb.MsgVote {
		candidate = voter
	} else if m.GetType() != pb.MsgVoteResp || m.GetReject() {
		return
	}
	cast := ballot{voter, m.GetTerm()}
	if earlier, voted := w.observer.votes[cast]; voted && earlier != candidate {
		w.Failf("%s voted for both %s and %s in term %d", Name(voter), Name(earlier), Name(candidate), cast.term)
	}
	w.observer.votes[cast] = candidate
}

// observeStep looks at a node whose status was before, until its last step.
func (w *World) observeStep(n *Node, before raftnode.Status) {
	now := n.Status()
	if now.Role != before.Role || now.Term != before.Term {
		w.Tracef("%s is %s in term %d", n, now.Role, now.Term)
	}
	if now.Role == raftnode.Leader {
		if other, led := w.observer.leaders[now.Term]; led && other != n.ID {
			w.Failf("both %s and %s led term %d", Name(other), n, now.Term)
		}
		w.observer.leaders[now.Term] = n.ID
	}
	for index := before.Commit + 1; index <= now.Commit; index++ {
		entry := n.disk.log.entry(index)
		if entry == nil {
			continue // it came in a snapshot
		}
		first, seen := w.observer.committed[index]
		if !seen {
			w.observer.committed[index] = entry
		} else if first.GetTerm() != entry.GetTerm() || !bytes.Equal(first.GetData(), entry.GetData()) {
			w.Failf("entry %d was committed in term %d, but %s committed another, of term %d", index, first.GetTerm(), n, entry.GetTerm())
		}
	}
}
