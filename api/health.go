package api

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// MaxNamesShown is how many names a [Tally] lists.
const MaxNamesShown = 10

// Trouble is one of the figures of a map's [Health]. As "health", it is also a filter of a list.
type Trouble string

// The troubles of partitions, and then the one of servers.
const (
	TroubleUnowned       Trouble = "unowned"
	TroubleDeadOwner     Trouble = "dead_owner"
	TroubleShortOfCopies Trouble = "short_of_copies"
	TroubleRulesBroken   Trouble = "rules_broken"
	TroubleHandoffs      Trouble = "handoffs"
	TroubleDeadServers   Trouble = "dead_servers"
)

// CheckOfPartitions returns a problem unless a list of partitions can be filtered by it.
func (t Trouble) CheckOfPartitions() error {
	if slices.Contains([]Trouble{TroubleUnowned, TroubleDeadOwner, TroubleShortOfCopies, TroubleRulesBroken, TroubleHandoffs}, t) {
		return nil
	}
	return Errorf(InvalidRequest, "%+.40q is no health of partitions; give unowned, dead_owner, short_of_copies, rules_broken or handoffs", t)
}

// CheckOfServers returns a problem unless a list of servers can be filtered by it.
func (t Trouble) CheckOfServers() error {
	if t == TroubleDeadServers {
		return nil
	}
	return Errorf(InvalidRequest, "%+.40q is no health of servers; give dead_servers", t)
}

// Tally is how many there are of something, and the first few by name.
type Tally struct {
	Count int      `json:"count"`
	Names []string `json:"names"`
}

// TallyOf counts the names.
func TallyOf(names []string) (t Tally) {
	for _, name := range names {
		t.Add(name)
	}
	return t
}

// Add counts one more, and keeps its name if it is among the first.
func (t *Tally) Add(name string) {
	if t.Count++; t.Count <= MaxNamesShown {
		t.Names = append(t.Names, name)
	}
}

// String names a few for a sentence, such as "p1, p2, p3, p4, p5 and 7 more". Answers that the
// replicated state keeps hold such sentences, so the wording must stay.
func (t Tally) String() string {
	const inASentence = 5
	named := t.Names[:min(len(t.Names), inASentence)]
	if more := t.Count - len(named); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(named, ", "), more)
	}
	return strings.Join(named, ", ")
}

// HandoffTally is a [Tally] of the partitions that are being handed off, oldest first.
type HandoffTally struct {
	Tally
	OldestAge Age `json:"oldest_age"`
	// Stuck counts those of which [RunningHandoff.Stuck] is true.
	Stuck int `json:"stuck"`
}

// Health is what is amiss in one map.
type Health struct {
	Map      string   `json:"map"`
	Revision Revision `json:"revision"`
	// Healthy says that there are no Findings. A handoff is none until it is stuck.
	Healthy bool  `json:"healthy"`
	Unowned Tally `json:"unowned"`
	// DeadOwner is the partitions whose owner's lease has ended.
	DeadOwner Tally `json:"dead_owner"`
	// ShortOfCopies is the owned partitions with fewer standbys than the map wants. A
	// dead standby does not count, nor under FailoverInSync one that is not in sync.
	ShortOfCopies Tally `json:"short_of_copies"`
	// RulesBroken is the partitions with a copy in the wrong pool or zone, or on a server
	// that is past its capacity, and those whose owner has another of their group.
	RulesBroken    Tally        `json:"rules_broken"`
	DeadServers    Tally        `json:"dead_servers"`
	Handoffs       HandoffTally `json:"handoffs"`
	FailoverPaused bool         `json:"failover_paused,omitzero"`
	// Findings say the same in words, the gravest first.
	Findings []Finding `json:"findings"`
}

// Severity says how soon a [Finding] needs a person.
type Severity string

// The severities.
const (
	SeverityCritical Severity = "critical" // something is not being served, or is about not to be
	SeverityWarning  Severity = "warning"
)

// FindingCode says what a [Finding] is about. Each [Trouble] is one, and so is each [WarningCode] of a cluster.
type FindingCode string

// FindingFailoverPaused is the one finding about a map that is no [Trouble].
const FindingFailoverPaused FindingCode = "failover_paused"

// Finding is one thing that is wrong, and what to do about it. The wording may change.
type Finding struct {
	Code     FindingCode `json:"code"`
	Severity Severity    `json:"severity"`
	// Map or Node says where, unless it is the whole cluster.
	Map     string `json:"map,omitzero"`
	Node    string `json:"node,omitzero"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

// RunningHandoff is one row of a [HandoffList].
type RunningHandoff struct {
	Partition string `json:"partition"`
	Owner     Owner  `json:"owner"`
	Handoff
	Age     Age      `json:"age"`
	Timeout Duration `json:"timeout"`
	// Stuck says that it has run for half of its timeout, or for StuckAfter.
	Stuck bool `json:"stuck"`
}

// StuckAfter is the age at which a handoff counts as stuck, however long its timeout.
const StuckAfter = time.Hour

// HandoffList is a page of a map's running handoffs, oldest first.
type HandoffList struct {
	Revision Revision         `json:"revision"`
	Handoffs []RunningHandoff `json:"handoffs"`
	// Next is the "after" of the next page, or "" on the last one.
	Next string `json:"next,omitzero"`
}
