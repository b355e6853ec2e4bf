package partitionmap

import (
	"slices"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/partitionmap/engine"
	"github.com/partmap/partmap/internal/partitionmap/keys"
)

// To judge a capacity or a group without reading all that a server has, the state
// adds up what partitions claim of each server. Only a partition with a size or a
// group claims anything, so other maps pay nothing for this.

// claim is something that partitions take up on a server: room, or the one place of a group.
type claim struct {
	server string
	group  string // "" for room
	// incoming claims are those of handoffs. They are kept apart, since a restore drops them.
	incoming bool
}

func (c claim) key(id keys.MapID) []byte {
	section := byte(keys.ClaimSection)
	if c.incoming {
		section = keys.IncomingSection
	}
	return append(id.IndexPrefix(nil, section, c.server), c.group...)
}

func (c claim) crowdedKey(id keys.MapID) []byte {
	return append(id.IndexPrefix(nil, keys.CrowdedSection, c.server), c.group...)
}

// tally is how many partitions make a claim, and the sum of their sizes if it is for room.
type tally struct {
	count int
	size  int64
}

func (t tally) plus(other tally) tally { return tally{t.count + other.count, t.size + other.size} }

func codeTally(c *codec.Coder, t *tally) {
	c.Int(&t.count)
	codec.Number(c, &t.size)
}

func readTally(from engine.Source, key []byte) (tally, error) {
	stored, err := engine.Read(from, key, codeTally)
	if stored == nil {
		return tally{}, err
	}
	return *stored, err
}

// eachCopy visits each server that has a copy of the partition, or is being handed one.
func eachCopy(r *api.Record, visit func(server string, incoming bool)) {
	if r == nil {
		return
	}
	if r.Owner != "" {
		visit(r.Owner, false)
	}
	for _, standby := range r.Standbys {
		visit(standby, false)
	}
	if h := r.Handoff; h != nil && !slices.Contains(r.Standbys, h.To) {
		visit(h.To, true)
	}
}

// hasCopy reports whether [eachCopy] would visit the server.
func hasCopy(r *api.Record, server string) bool {
	return r != nil && r.Involves(server)
}

// eachClaim visits what a record adds to the tallies, or with a sign of -1 takes from them.
func eachClaim(r *api.Record, sign int, visit func(claim, tally)) {
	if r == nil {
		return
	}
	if r.Size != nil {
		eachCopy(r, func(server string, incoming bool) {
			visit(claim{server: server, incoming: incoming}, tally{sign, int64(sign) * *r.Size})
		})
	}
	if r.Apart != "" && r.Owner != "" {
		visit(claim{server: r.Owner, group: r.Apart}, tally{count: sign})
	}
	if r.Apart != "" && r.Handoff != nil {
		visit(claim{server: r.Handoff.To, group: r.Apart, incoming: true}, tally{count: sign})
	}
}

// writeClaims brings the tallies from one form of a record to the next.
func (a *applier) writeClaims(m *mapState, stored, next *api.Record) (err error) {
	add := func(c claim, change tally) {
		key := c.key(m.id)
		sum, failure := readTally(a.source, key)
		if sum = sum.plus(change); failure != nil {
			err = failure
		} else if sum.count == 0 {
			a.delete(key)
		} else {
			codeTally(a.scratch.Reset(), &sum)
			a.set(key, a.scratch.Bytes())
		}
		// Health finds the groups that are not apart without reading all the others.
		if wasCrowded := sum.count-change.count > 1; c.group != "" && !c.incoming && wasCrowded != (sum.count > 1) {
			if wasCrowded {
				a.delete(c.crowdedKey(m.id))
			} else {
				a.set(c.crowdedKey(m.id), nil)
			}
		}
	}
	eachClaim(next, +1, add)
	eachClaim(stored, -1, add)
	return err
}
