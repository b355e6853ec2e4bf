package sim

import (
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/partmap/partmap/raftnode"
)

const maxNodesEver = 10

// startFaults strikes with a random subset of the faults, so that some seeds
// dwell on combinations that all of them together would drown out.
func (r *run) startFaults() {
	var faults []func(*Node)
	for _, fault := range []func(*Node){
		r.kill, r.powerOff, r.crashSoon, r.crashAll, r.pause, r.split, r.splitOneWay,
		r.suspectWrongly, r.transferLeader, r.changeMembers, r.flushUnasked,
	} {
		if r.Chance(0.5) {
			faults = append(faults, fault)
		}
	}
	if len(faults) > 0 {
		r.repeat(pick(r.Rand, electionTimeout/2, 2*electionTimeout, 4*electionTimeout), func() {
			fault := pick(r.Rand, faults...)
			if leader := r.Leader(); leader != nil && r.Chance(0.5) {
				fault(leader)
			} else {
				r.withRunningNode(fault)
			}
		})
	}
	r.repeat(2*electionTimeout, func() {
		for _, n := range r.Nodes {
			if r.Chance(0.7) {
				n.Start()
			}
		}
		r.withRunningNode(func(n *Node) { r.Join(n.Status().Membership) })
	})
	if r.Chance(0.3) {
		r.OnSend(r.rebootVoter)
	}
}

// calm ends the storm, and brings every node back.
func (r *run) calm() {
	r.stormy = false
	r.Heal()
	r.Network = Network{MaxDelay: r.Network.MaxDelay}
	r.ElectionJitter = electionTimeout / 3 // near-fixed timeouts promise no progress
	for _, n := range r.Nodes {
		n.CrashAtStep(0)
		n.Start()
		if n.Up() {
			n.Pause(0)
			n.core.ElectionJitter = r.ElectionJitter
		}
	}
}

// outage is how long a fault lasts: from an instant to several elections.
func (r *run) outage() time.Duration {
	return r.Between(0, pick(r.Rand, electionTimeout/50, electionTimeout, 4*electionTimeout))
}

func (r *run) kill(n *Node) {
	n.Kill()
	r.After(r.outage(), n.Start)
}

func (r *run) powerOff(n *Node) {
	n.PowerOff()
	r.After(r.outage(), n.Start)
}

func (r *run) crashSoon(n *Node) { n.CrashAtStep(1 + r.Rand.IntN(8)) }

func (r *run) crashAll(*Node) {
	for _, n := range r.Nodes {
		r.powerOff(n)
	}
}

func (r *run) pause(n *Node) { n.Pause(r.outage()) }

// rebootVoter restarts a node just after it voted, while the election is still on.
func (r *run) rebootVoter(m *pb.Message) {
	if voter := r.Nodes[m.GetFrom()-1]; r.stormy && m.GetType() == pb.MsgVoteResp && r.Chance(0.5) {
		r.After(r.Between(0, r.Network.MaxDelay), func() {
			voter.PowerOff()
			voter.Start()
		})
	}
}

func (r *run) split(n *Node) {
	side := []*Node{n}
	for _, other := range r.Nodes {
		if r.Chance(0.25) {
			side = append(side, other)
		}
	}
	r.Isolate(side...)
	r.After(r.Between(0, 4*electionTimeout), r.Heal)
}

func (r *run) splitOneWay(n *Node) {
	outward := r.Chance(0.5)
	for _, other := range r.Nodes {
		switch {
		case r.Chance(0.3):
		case outward:
			r.Cut(n, other)
		default:
			r.Cut(other, n)
		}
	}
	r.After(r.Between(0, 4*electionTimeout), r.Heal)
}

// suspectWrongly has nodes take a live one for dead, which must cost only time.
func (r *run) suspectWrongly(n *Node) {
	for _, other := range r.runningNodes() {
		if other != n && r.Chance(0.8) {
			other.Suspect(n, r.delay())
		}
	}
}

func (r *run) transferLeader(n *Node) { n.TransferLeader(pick(r.Rand, r.Nodes...).ID) }

// flushUnasked does what Pebble does when its memory table fills.
func (r *run) flushUnasked(n *Node) { r.check(n.Machine().Flush()) }

// changeMembers adds or removes a member, heedless of who is up.
func (r *run) changeMembers(n *Node) {
	membership := n.Status().Membership
	change := raftnode.MemberChange{Op: raftnode.Remove, Member: pick(r.Rand, membership.Members...), IfVersion: membership.Version}
	if len(membership.Members) < 7 && membership.NextID <= maxNodesEver && r.Chance(0.5) {
		change.Op, change.Member = raftnode.AddLearner, raftnode.Member{Name: Name(membership.NextID)}
	}
	r.Tracef("%s is asked to %s %s", n, change.Op, change.Member.Name)
	n.Propose(raftnode.NewMemberProposal(change), 2*electionTimeout, func([]byte, error) {})
}
