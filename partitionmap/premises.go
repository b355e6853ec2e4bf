package partitionmap

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/placement"
)

// Premises are what a plan took for granted, of only the partitions that it
// changes. It may be applied for as long as they hold, whatever else has changed.
type Premises struct {
	// ByHandoff says that the plan counts on its moves being handoffs.
	ByHandoff bool
	// Partitions has one for each move, and then one for each other change of standbys.
	Partitions []Premise
	Takers     Takers
}

// Takers are the registered servers that some changes give something to. One that is
// removed leaves a mere name, which the rules alone would still let have it.
type Takers []string

func takersOf(changes []api.Change, servers []api.ServerRecord) (found Takers) {
	named := map[string]bool{}
	for _, change := range changes {
		named[string(change.Owner.Value)] = true
		for _, name := range change.Standbys.Value {
			named[name] = true
		}
	}
	for _, s := range servers {
		if named[s.Name] {
			found = append(found, s.Name)
		}
	}
	return found
}

func (t Takers) anyRemoved(d *draft) bool {
	return slices.ContainsFunc(t, func(name string) bool { return !d.known[name].Registered })
}

// Premise is how a plan found one partition.
type Premise struct {
	Owner            string
	OwnerDead        bool
	Standbys, InSync []string
}

func codePremises(c *codec.Coder, p *Premises) {
	c.Flags(&p.ByHandoff)
	for i := range codec.SparseList(c, &p.Partitions) {
		codePremise(c, &p.Partitions[i])
	}
	c.Strings((*[]string)(&p.Takers))
}

func codePremise(c *codec.Coder, p *Premise) {
	c.Flags(&p.OwnerDead)
	c.String(&p.Owner)
	c.Strings(&p.Standbys)
	c.Strings(&p.InSync)
}

// Premises returns those of a plan that was made from this view.
func (m *MapView) Premises(plan api.Plan, byHandoff bool) (*Premises, error) {
	servers, err := m.Registered()
	if err != nil {
		return nil, err
	}
	dead := map[string]bool{}
	for _, s := range servers {
		dead[s.Name] = s.Dead()
	}
	changes := changesOf(plan)
	premises := &Premises{ByHandoff: byHandoff, Takers: takersOf(changes, servers)}
	for _, change := range changes {
		r, err := m.Get(change.Partition)
		if r == nil || err != nil {
			return nil, cmp.Or(err, fmt.Errorf("the plan names %s, which map %s does not hold", change.Partition, m.state.Name))
		}
		premises.Partitions = append(premises.Partitions, Premise{r.Owner, dead[r.Owner], r.Standbys, r.InSync})
	}
	return premises, nil
}

// hold is given the plan's changes, and a draft that has yet to try them.
func (p *Premises) hold(d *draft, changes []api.Change) bool {
	if len(p.Partitions) != len(changes) || d.target.HandoffOnly && !p.ByHandoff || p.Takers.anyRemoved(d) {
		return false
	}
	for i, premise := range p.Partitions {
		r := d.slotOf[i].stored
		if r == nil || r.Handoff != nil || !premise.holds(r, d.known[r.Owner]) || !d.mayStillTake(r, &changes[i]) {
			return false
		}
	}
	return true
}

// holds lets more standbys be in sync than were, which makes no plan unsafe.
func (p Premise) holds(r *api.Record, owner server) bool {
	fellBehind := func(name string) bool { return !slices.Contains(r.InSync, name) }
	return r.Owner == p.Owner && owner.Dead() == p.OwnerDead && slices.Equal(r.Standbys, p.Standbys) && !slices.ContainsFunc(p.InSync, fellBehind)
}

// mayStillTake asks the rule again for each server that a change gives something
// to. What the planner allowed of a server without a copy, it allows too. The
// user's rules are judged later, by the whole plan's effect.
func (d *draft) mayStillTake(r *api.Record, c *api.Change) bool {
	anyone := placement.Move{Failover: d.target.Failover, RegisteredOnly: d.target.RegisteredOnly, AcceptLoss: true, RulesAside: true}
	for _, name := range c.Standbys.Value {
		if anyone.To = d.known[name].ServerRecord; name != r.Owner && !slices.Contains(r.Standbys, name) && anyone.Obstacle() != placement.None {
			return false
		}
	}
	if !c.Owner.Set {
		return true
	}
	move := anyone
	move.To = d.known[string(c.Owner.Value)].ServerRecord
	if d.known[r.Owner].Dead() {
		move.From, move.InSync = placement.OwnerDead, slices.Contains(r.InSync, move.To.Name)
		move.OtherCopy = slices.ContainsFunc(r.InSync, func(name string) bool { return name != move.To.Name && !d.known[name].Dead() })
	}
	return move.Obstacle() == placement.None
}
