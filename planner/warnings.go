package planner

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/partmap/partmap/api"
)

// maxNamed bounds the names in one warning.
const maxNamed = 5

// shortfall is what a plan leaves undone.
type shortfall struct {
	moves, standbyChanges        int
	tooFew, sharedZone, guarding sample // of partitions
}

// sample counts names, and keeps the first few.
type sample struct {
	count int
	names []string
}

func (s *sample) addIf(condition bool, name string) {
	if !condition {
		return
	}
	if s.count++; s.count <= maxNamed {
		s.names = append(s.names, name)
	}
}

func (s sample) String() string {
	if s.count > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(s.names, ", "), s.count-maxNamed)
	}
	return strings.Join(s.names, ", ")
}

// note records what is amiss with a placement that ends with so many standbys listed.
func (left *shortfall) note(p *placement, want, listed int) {
	left.sharedZone.addIf(want > 0 && p.crowded(), p.Name)
	left.tooFew.addIf(len(p.copies) <= want, p.Name)
	extra := listed > len(p.copies[1:])
	inPlace := want == api.MaxStandbys && p.guard != nil && p.guard.role < eligible
	left.guarding.addIf(extra || inPlace, p.Name)
}

func (f *fleet) warnings(left shortfall) []api.Warning {
	warnings := []api.Warning{}
	warn := func(code api.WarningCode, about sample, message string) {
		if about.count > 0 {
			warnings = append(warnings, api.Warning{Code: code, Message: fmt.Sprintf(message, about)})
		}
	}

	var stranded, handoffs, strangers, deadOwners sample
	for _, s := range f.servers {
		stranded.addIf(len(f.eligible) == 0 && s.role < eligible && s.held > s.pinned, cmp.Or(s.Name, api.NobodyText))
		handoffs.addIf(s.role < eligible && s.pinned > 0 || s.role == eligible && s.pinned > s.target, s.Name)
		strangers.addIf(s.role == unregistered && s.held > 0, s.Name)
		deadOwners.addIf(s.role == cordoned && s.Dead() && s.held > 0, s.Name)
	}
	warn(api.NoEligibleServer, stranded, "the partitions of %v have nowhere to go, since no server is active and alive; register one, or make one active")
	warn(api.UnregisteredOwners, strangers, "once any server is registered, owners that are not get no share: %v; register those that should keep partitions")
	warn(api.DeadOwners, deadOwners, "dead but cordoned servers keep their partitions: %v; set them to draining to empty them")
	warn(api.HandoffsRunning, handoffs, "running handoffs take %v above their share; plan again when they have ended")
	warn(api.TooFewServers, left.tooFew, "too few servers are eligible for all the standbys of %v; add servers, or lower the map's standbys")
	warn(api.SharedZone, left.sharedZone, "copies of %v share a zone; add eligible servers in other zones, or uncordon those that hold the copies")
	warn(api.StandbyKept, left.guarding, "the last in-sync standby of %v stays until another is in sync; plan again then")
	if left.moves+left.standbyChanges > 0 {
		warnings = append(warnings, api.Warning{Code: api.CutShort, Message: fmt.Sprintf(
			"the plan stops at its limit, with %d moves and %d standby changes left; plan again once it is applied", left.moves, left.standbyChanges)})
	}
	return warnings
}
