package planner

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/placement"
)

// shortfall is what a plan leaves undone.
type shortfall struct {
	moves, standbyChanges int // that are past its limit
	// Of partitions: waiting for a copy on the next owner, being handed over, and moving from a dead owner.
	waiting, handedOver, rescued sample
	// Of partitions: waiting for others to make room, and hotter than a share.
	noRoomYet, hot sample
	// Of partitions with no other place, by the rule in the way, and of those that are not where they are pinned.
	unplaceable, misplacedStandbys [placement.Full + 1]explained
	pinUnmet                       explained
	// Of partitions: with an old standby that cannot go yet, and those of the other warnings.
	kept, tooFew, sharedZone, noCopy sample
	// retiring says that a kept standby is sure to go in the next round.
	retiring bool
}

func (left *shortfall) cutShort() bool { return left.moves+left.standbyChanges > 0 }

// sample is the partitions or the servers that a warning is about.
type sample struct{ api.Tally }

func (s *sample) addIf(condition bool, name string) {
	if condition {
		s.Add(name)
	}
}

// explained is a sample, with what is wrong with the first in it.
type explained struct {
	sample
	first string
}

func (e *explained) add(name string, explain func() string) {
	if e.addIf(true, name); e.Count == 1 {
		e.first = name + ": " + explain()
	}
}

// remedies say what to do about each rule.
var remedies = map[placement.Obstacle]string{
	placement.WrongPool: "add an active server to the pool, or change the partition's",
	placement.WrongZone: "add an active server in one of the zones, or change them",
	placement.NotApart:  "add a server, or make the group smaller",
	placement.Full:      "add a server, or raise a capacity",
}

func (f *fleet) ruleWarnings() (warnings []api.Warning) {
	for rule := placement.WrongPool; rule <= placement.Full; rule++ {
		warn := func(about explained, message, alternative string) {
			if about.Count > 0 {
				warnings = append(warnings, api.Warning{Code: api.Unplaceable,
					Message: fmt.Sprintf(message, about.sample, rule.Rule(), about.first) + "; " + remedies[rule] + alternative})
			}
		}
		warn(f.left.unplaceable[rule], "the plan cannot place %v, for the rule %q (%s)", "")
		warn(f.left.misplacedStandbys[rule], "a standby of %v stays against the rule %q (%s)", ", or set the standbys by hand")
	}
	if unmet := f.left.pinUnmet; unmet.Count > 0 {
		warnings = append(warnings, api.Warning{Code: api.PinUnmet, Message: fmt.Sprintf(
			"the pin of %v has no effect for now (%s); plan again when that server can take it, or change the pin", unmet.sample, unmet.first)})
	}
	return warnings
}

func (f *fleet) warnings(roundsLeft int) []api.Warning {
	left, warnings := f.left, []api.Warning{}
	warn := func(code api.WarningCode, about sample, message string) {
		if about.Count > 0 {
			warnings = append(warnings, api.Warning{Code: code, Message: fmt.Sprintf(message, about)})
		}
	}

	var stranded, handoffs, barred, capped, deadOwners sample
	nowhere := !f.anyReceiver()
	for _, s := range f.servers {
		stranded.addIf(nowhere && s.role < eligible && s.held > s.anchored, cmp.Or(s.Name, api.NobodyText))
		handoffs.addIf(s.role < eligible && s.incoming > 0 || s.role == eligible && s.incoming > s.target, s.Name)
		barred.addIf(s.role == unregistered && s.owner, s.Name)
		capped.addIf(s.capped, s.Name)
		deadOwners.addIf(s.role == cordoned && s.Dead() && s.owner, s.Name)
	}
	warn(api.NoEligibleServer, stranded, "the partitions of %v have nowhere to go, since no registered server is active and alive; register one, or make one active")
	warn(api.NoCopy, left.noCopy, "the owner of %v is dead and no live standby is in sync, so the data would be lost by a move; start the owner again, or go on without the data by accept_loss")
	warn(api.UnregisteredOwners, barred, "this map takes only registered servers, so these owners get no share: %v; register those that should keep partitions")
	warn(api.UnregisteredOwners, capped, `owners that are not registered keep up to a share of weight 1, and gain nothing: %v; register each with "partmap server add", or empty it with "partmap drain"`)
	warn(api.DeadOwners, deadOwners, "dead but cordoned servers keep their partitions: %v; set them to draining to empty them")
	warn(api.HandoffsRunning, handoffs, "running handoffs take %v above their share; plan again when they have ended")
	if f.ledger == nil {
		warn(api.TooFewServers, left.tooFew, "too few servers are eligible for all the standbys of %v; add servers, or lower the map's standbys")
	} else {
		warn(api.TooFewServers, left.tooFew, "too few eligible servers have the pool, the zone and the capacity for all the standbys of %v; add servers, or lower the map's standbys")
	}
	warn(api.SharedZone, left.sharedZone, "copies of %v share a zone; add eligible servers in other zones, or uncordon those that hold the copies")
	warn(api.StandbyKept, left.kept, "an old standby of %v stays until its replacement is in sync; plan again then")
	warn(api.HotPartition, left.hot, "%v: more load than a server's whole share, so each gets a server to itself; only splitting its keys, or a stronger server, relieves that one")
	if f.lacksLoad {
		warnings = append(warnings, api.Warning{Code: api.NoLoad, Message: "no server has reported its load lately, so this plan evens out the counts; have the servers report, or set the map's balance to count"})
	}
	if left.cutShort() {
		warnings = append(warnings, api.Warning{Code: api.CutShort, Message: fmt.Sprintf(
			"the plan stops at its limit, with %d moves and %d standby changes left; plan again once it is applied", left.moves, left.standbyChanges)})
	}
	awaited := left.awaited()
	if awaited == "" && f.searches() && !left.cutShort() {
		awaited = "its moves are made"
	}
	if roundsLeft > 0 && awaited != "" {
		warnings = append(warnings, api.Warning{Code: api.MoreRounds, Message: "this is not the last round; plan again once " + awaited})
	}
	return warnings
}

// awaited says what the next round waits for, or "" if nothing.
func (left *shortfall) awaited() string {
	var events []string
	add := func(about sample, event string) {
		if about.Count > 0 {
			events = append(events, fmt.Sprintf(event, about))
		}
	}
	add(left.waiting, "the next owners of %v are in sync")
	add(left.noRoomYet, "other moves have made room for %v")
	add(left.kept, "the new standbys of %v are in sync")
	add(left.handedOver, "the handoffs of %v have ended")
	add(left.rescued, "the new owners of %v have taken over")
	return strings.Join(events, ", and ")
}

// unevenCopies judges the copies that are meant to stay, if this round has settled them.
// By size or by load, their numbers are not meant to be even.
func (f *fleet) unevenCopies() (warnings []api.Warning) {
	if !f.ownersSettled() || f.by != api.ByCount {
		return nil
	}
	for _, pool := range f.pools() {
		holdings := make([]placement.Holding, len(pool))
		for i, s := range pool {
			holdings[i] = placement.Holding{Server: s.ServerRecord, Owned: s.owned, Standbys: s.standing}
		}
		warnings = append(warnings, placement.UnevenCopies(holdings)...)
	}
	return warnings
}
