package partitionmap

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/partitionmap/codec"
)

// The part of an undo that concerns partitions.

// concerns is false for a change of nothing that an undo restores, such as of an epoch or of in_sync.
func (r *reversal) concerns(done api.RecordDiff) bool {
	if done.Before == nil || done.After == nil || handoffOf(done.After).ID > r.done.From {
		return true
	}
	// Against the record as it was before, each field that differs counts as changed.
	return revertFields(&api.Change{}, done.Before, done.After, done.Before) != ""
}

// revertRecords fills in the changes, which so far only name their partitions.
func (r *reversal) revertRecords(a *applier, d *draft, changes []api.Change) error {
	for i, done := range r.done.Changes {
		name, now := done.Partition, d.slotOf[i].stored
		if d.target.Kind() == api.Ranged && (done.Before == nil || now == nil) {
			return api.Errorf(api.Conflict, "%s was made or ended by a split or a merge after revision %d, and no undo goes back across that; move the ranges as they are now", name, r.done.From)
		}
		if err := a.learn(d, ownerOf(now)); err != nil {
			return err
		}
		switch {
		case now == nil && done.After != nil:
			r.conflict(name, nil, name+" has been deleted")
		case now != nil && done.After == nil:
			r.conflict(name, now, name+" has been made again")
		case done.After == nil:
			revertFields(&changes[i], done.Before, &api.Record{}, &api.Record{})
		default:
			if field := r.revertRecord(d, &changes[i], done, now); field != "" {
				r.conflict(name, now, fmt.Sprintf("the %s of %s has changed", field, name))
			}
		}
	}
	return nil
}

func (r *reversal) revertRecord(d *draft, c *api.Change, done api.RecordDiff, now *api.Record) (changedSince string) {
	after := *done.After
	if done.Before == nil {
		if c.Delete = true; handoffOf(now).ID > r.done.To {
			return "handoff"
		}
		return revertFields(&api.Change{}, now, &after, now)
	}
	// A handoff that it started, and that has completed, counts as its move.
	if h := handoffOf(&after); h.ID > r.done.From && now.Owner == h.To {
		giveTo(&after, h.To)
		// The old owner may have filled the gap that a standby left.
		if slices.Contains(done.After.Standbys, h.To) && slices.Equal(now.Standbys, append(after.Standbys, done.After.Owner)) {
			after.Standbys = now.Standbys
		}
	}
	if done.Before.Owner != after.Owner && r.handsOff(d, now, done.Before.Owner) {
		after.Standbys = done.Before.Standbys // which leaves them as they are now
	}
	changedSince = revertFields(c, done.Before, &after, now)
	switch {
	case c.Owner.Set && handoffOf(now).ID > r.done.To:
		return "handoff"
	case !c.Owner.Set && slices.Contains(c.Standbys.Value, now.Owner):
		return "owner"
	default:
		return changedSince
	}
}

// handsOff reports whether a partition goes back to its old owner by a handoff.
func (r *reversal) handsOff(d *draft, now *api.Record, to string) bool {
	if to == "" || ownerOf(now) == "" {
		return false
	}
	// A dead owner has nothing to release, and a standby in sync nothing to prepare.
	needless := d.known[now.Owner].Dead() && slices.Contains(now.InSync, to)
	return !needless && (r.Request.Handoff || d.target.HandoffOnly && !r.Request.Force)
}

// revertFields sets each field in which before and after differ, and names one that is no longer as after has it.
func revertFields(c *api.Change, before, after, now *api.Record) (changedSince string) {
	text := func(x, y string) bool { return x == y }
	return cmp.Or(
		revertField("owner", &c.Owner, func(x, y api.Owner) bool { return x == y }, api.Owner(before.Owner), api.Owner(after.Owner), api.Owner(now.Owner)),
		revertField("list of standbys", &c.Standbys, slices.Equal, before.Standbys, after.Standbys, now.Standbys),
		revertField("meta", &c.Meta, maps.Equal, before.Meta, after.Meta, now.Meta),
		revertField("list of zones", &c.Zones, slices.Equal, before.Zones, after.Zones, now.Zones),
		revertField("group", &c.Apart, text, before.Apart, after.Apart, now.Apart),
		revertField("pool", &c.Pool, text, before.Pool, after.Pool, now.Pool),
		revertField("pin", &c.Pin, text, before.Pin, after.Pin, now.Pin),
	)
}

func revertField[T any](name string, field *api.Optional[T], equal func(T, T) bool, before, after, now T) (changedSince string) {
	if equal(before, after) {
		return ""
	}
	if *field = api.Some(before); !equal(now, after) {
		return name
	}
	return ""
}

// try adds the changes to the draft, with handoffs in the place of moves if those are wanted.
func (r *reversal) try(d *draft, changes []api.Change) (*api.Undone, error) {
	targets, doubts := make([]string, len(changes)), doubts{}
	for i := range changes {
		c, now := &changes[i], d.slotOf[i].stored
		to := d.known[string(c.Owner.Value)]
		if to.Name == "" {
			continue
		}
		inSync := now != nil && slices.Contains(now.InSync, to.Name)
		if r.handsOff(d, now, to.Name) {
			targets[i], c.Owner = to.Name, api.Optional[api.Owner]{}
		}
		doubts.note(api.OwnerDead, to.Name, to.Dead())
		doubts.note(api.OwnerGone, to.Name, !to.Registered && d.target.servers > 0)
		doubts.note(api.CopyUnknown, to.Name, targets[i] == "" && !inSync)
	}
	d.force = r.Request.Force
	if problem := d.tryTogether(changes); problem != nil {
		return nil, problem
	}
	undone := &api.Undone{}
	for i, target := range targets {
		if err := r.setHandoff(d, d.slotOf[i], target); err != nil {
			return nil, err
		}
		if target != "" {
			undone.Handoffs++
		}
		holder, dropped := d.lastCopyDropped(d.slotOf[i], target)
		doubts.note(api.NoCopy, holder, dropped)
	}
	diff := d.diff()
	undone.Changed, undone.Warnings = len(diff), doubts.warnings()
	if autopilot := cmp.Or(r.settings, &api.MapDiff{After: d.target.Map}).After.Autopilot; autopilot && len(diff) > 0 {
		undone.Warnings = append(undone.Warnings, api.Warning{Code: api.MayMoveBack,
			Message: "the autopilot is on, and will move these partitions again if its plan wants that; pin them, undo what made it move them, or turn it off"})
	}
	if undone.ID = r.identify(diff, undone.Warnings); r.Request.Force {
		return undone, d.ledger.err
	}
	return undone, d.checkRules()
}

// lastCopyDropped names a server that is to lose a partition whose data no other
// is known to have or to get. A move that is made at once has warnings of its own.
func (d *draft) lastCopyDropped(s *slot, target string) (server string, dropped bool) {
	switch owner := ownerOf(s.stored); {
	case owner == "":
		return "", false
	case ownerOf(s.next) == "":
		return owner, true
	case s.next.Owner != owner || !d.known[owner].Dead():
		return "", false
	case target != "": // it has nobody to copy from
		return owner, true
	case len(s.stored.InSync) > 0 && len(s.next.InSync) == 0:
		return s.stored.InSync[0], true
	default:
		return "", false
	}
}

// setHandoff cancels a handoff that is among what is undone, and starts one to the target, if there is one.
func (r *reversal) setHandoff(d *draft, s *slot, target string) error {
	id := handoffOf(s.next).ID
	if id > r.done.From && id <= r.done.To {
		s.next = new(*s.next)
		s.next.Revision, s.next.Handoff = d.revision, nil
	}
	if target == "" {
		return nil
	}
	if err := checkTarget(d.target, s.next, d.known[target]); err != nil {
		return err
	}
	s.next = new(*s.next)
	s.next.Revision, s.next.Handoff = d.revision, &api.Handoff{ID: d.revision, To: target, Phase: api.Preparing}
	return nil
}

// identify leaves out what changes by itself, such as revisions and in_sync.
func (r *reversal) identify(diff []api.RecordDiff, warnings []api.Warning) string {
	var c codec.Coder
	for _, change := range diff {
		after := *cmp.Or(change.After, &api.Record{})
		c.String(&change.Partition, &after.Partition, new(ownerOf(change.Before)), new(handoffOf(&after).To))
		c.Record(&api.Record{Owner: after.Owner, Standbys: after.Standbys, Meta: after.Meta, Rules: after.Rules})
	}
	for _, s := range r.servers {
		c.String(new(describeServer(s)))
	}
	if r.settings != nil {
		c.String(new(describeFields(r.settings.Fields)))
	}
	for i := range warnings {
		c.String(&warnings[i].Message)
	}
	sum := sha256.Sum256(c.Bytes())
	return hex.EncodeToString(sum[:8])
}

// doubts has the servers that each warning is about.
type doubts map[api.WarningCode]map[string]bool

func (d doubts) note(code api.WarningCode, server string, applies bool) {
	if applies && d[code] == nil {
		d[code] = map[string]bool{}
	}
	if applies {
		d[code][server] = true
	}
}

func (d doubts) warnings() []api.Warning {
	warnings := []api.Warning{}
	for _, w := range []api.Warning{
		{Code: api.OwnerDead, Message: "partitions go back to servers whose leases have ended, where nobody will serve them: %s; start those first"},
		{Code: api.OwnerGone, Message: "partitions go back to servers that are not registered, and may be gone: %s; check that those run"},
		{Code: api.CopyUnknown, Message: "partitions go back to servers that are not in sync for them, and may lack their data: %s; undo by handoff, so that those can fetch it"},
		{Code: api.NoCopy, Message: "partitions leave servers that may have the last copy of their data: %s; save that data first, if you need it"},
	} {
		if names := api.TallyOf(inNaturalOrder(d[w.Code])); names.Count > 0 {
			warnings = append(warnings, api.Warning{Code: w.Code, Message: fmt.Sprintf(w.Message, names)})
		}
	}
	return warnings
}
