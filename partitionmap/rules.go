package partitionmap

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
	"github.com/partmap/partmap/internal/partitionmap/codec"
	"github.com/partmap/partmap/internal/placement"
)

// The rules for one record, in which nil stands for an absent one. No record
// is changed in place.

// holds reports whether the conditions hold for a record.
func holds(c *api.Conditions, r *api.Record) bool {
	if r == nil {
		return !c.IfExists && !c.IfEpoch.Set && c.IfRevision.Value == 0 && c.IfOwner.Value == api.Nobody
	}
	return (!c.IfOwner.Set || string(c.IfOwner.Value) == r.Owner) &&
		(!c.IfEpoch.Set || c.IfEpoch.Value == r.Epoch) &&
		(!c.IfRevision.Set || c.IfRevision.Value == r.Revision)
}

func conditionFailed(partition string, c *api.Conditions, r *api.Record) *api.Problem {
	problem := api.Errorf(api.ConditionFailed, "%s was not changed: %s; read it again before you retry", partition, explainFailure(c, r))
	problem.Current = api.Some(r)
	return problem
}

// explainFailure says why the conditions do not hold.
func explainFailure(c *api.Conditions, r *api.Record) string {
	switch {
	case r == nil:
		return "you expected it to exist, but it does not"
	case c.IfOwner.Set && string(c.IfOwner.Value) != r.Owner:
		expected := "no owner"
		if c.IfOwner.Value != api.Nobody {
			expected = "owner " + string(c.IfOwner.Value)
		}
		return fmt.Sprintf("you expected %s, but %s has owned it since revision %d", expected, ownerName(r), r.Epoch)
	case c.IfEpoch.Set && c.IfEpoch.Value != r.Epoch:
		return fmt.Sprintf("you expected epoch %d, but %s owns it with epoch %d", c.IfEpoch.Value, ownerName(r), r.Epoch)
	case c.IfRevision.Value == 0:
		return fmt.Sprintf("you expected it not to exist, but it does, and %s owns it", ownerName(r))
	default:
		return fmt.Sprintf("you expected revision %d, but it last changed at revision %d", c.IfRevision.Value, r.Revision)
	}
}

func ownerName(r *api.Record) string { return cmp.Or(r.Owner, "nobody") }

func ownerOf(r *api.Record) string {
	if r == nil {
		return ""
	}
	return r.Owner
}

func standbysOf(r *api.Record) []string {
	if r == nil {
		return nil
	}
	return r.Standbys
}

// handoffOf returns the zero value if no handoff is under way.
func handoffOf(r *api.Record) api.Handoff {
	if r == nil || r.Handoff == nil {
		return api.Handoff{}
	}
	return *r.Handoff
}

func without(servers []string, server string) []string {
	return slices.DeleteFunc(slices.Clone(servers), func(s string) bool { return s == server })
}

// giveTo is every change of owner, made to a copy of the record.
func giveTo(r *api.Record, owner string) {
	r.Owner, r.Standbys, r.InSync, r.Handoff = owner, without(r.Standbys, owner), nil, nil
}

// updated returns the record with the change's fields, yet to be stamped.
func updated(from *api.Record, c *api.Change) (*api.Record, *api.Problem) {
	r := &api.Record{Partition: c.Partition}
	if from != nil {
		*r = *from
	}
	if owner := string(c.Owner.Value); c.Owner.Set && owner != r.Owner {
		giveTo(r, owner)
	}
	if c.Standbys.Set {
		if slices.Contains(c.Standbys.Value, r.Owner) {
			return nil, api.Errorf(api.Conflict, "%s owns %s, so it cannot stand by for it; take it out of standbys, or set another owner", r.Owner, r.Partition)
		}
		r.Standbys = c.Standbys.Value
		r.InSync = slices.DeleteFunc(slices.Clone(r.InSync), func(s string) bool { return !slices.Contains(c.Standbys.Value, s) })
	}
	if c.InSync.Set {
		for _, server := range c.InSync.Value {
			if !slices.Contains(r.Standbys, server) {
				return nil, api.Errorf(api.Conflict, "%s is not a standby of %s, so it cannot be in sync; add it to standbys, or take it out of in_sync", server, r.Partition)
			}
		}
		r.InSync = c.InSync.Value
	}
	if c.Meta.Set {
		r.Meta = c.Meta.Value
	}
	r.Size, r.Zones = valueOr(c.Size, r.Size), valueOr(c.Zones, r.Zones)
	r.Apart, r.Pool, r.Pin = valueOr(c.Apart, r.Apart), valueOr(c.Pool, r.Pool), valueOr(c.Pin, r.Pin)
	return r, nil
}

// stamp gives next its revision and epoch, or returns stored if they are the
// same. Only the net effect counts: an owner that a batch takes away and puts
// back never lost the partition in anyone's sight, and keeps its epoch.
func stamp(stored, next *api.Record, revision api.Revision) *api.Record {
	next.Revision, next.Epoch = revision, revision
	if stored == nil || stored.Owner != next.Owner {
		return next
	}
	next.Revision, next.Epoch = stored.Revision, stored.Epoch
	if codec.SameRecord(stored, next) {
		return stored
	}
	next.Revision = revision
	return next
}

// usage is what counts against a map's limits.
type usage struct {
	sizes placement.Sizes
	bytes int
}

func (m *mapState) usage() usage {
	return usage{placement.Sizes{Sum: m.sizeSum, Sized: m.sized, Count: m.Count}, m.bytes}
}

// replacing returns the usage with next in the place of previous.
func (u usage) replacing(previous, next *api.Record) usage {
	if previous != nil {
		u.sizes.Add(previous.Size, -1)
		u.bytes -= recordBytes(previous)
	}
	if next != nil {
		u.sizes.Add(next.Size, +1)
		u.bytes += recordBytes(next)
	}
	return u
}

func mostPartitions(inForce level.Level) int {
	if inForce < level.LargeMaps {
		return api.MaxPartitions
	}
	return api.MaxMapPartitions
}

func (u usage) check(mapName string, inForce level.Level) *api.Problem {
	switch {
	case u.sizes.Count > mostPartitions(inForce):
		return api.Errorf(api.TooLarge, "map %s would have %d partitions, and the limit is %d; delete some, or use another map", mapName, u.sizes.Count, mostPartitions(inForce))
	case u.bytes > api.MaxMapBytes:
		return api.Errorf(api.TooLarge, "map %s would have %d bytes of records, and the limit is %d; keep less in meta, or use another map", mapName, u.bytes, api.MaxMapBytes)
	case u.sizes.Sum > api.MaxMapSize:
		return api.Errorf(api.TooLarge, "the sizes in map %s would add up to over 10^18, which is the limit; give them in a larger unit", mapName)
	default:
		return nil
	}
}

// recordBytes is close to a record's stored size, but does not grow with the
// revision. Each standby counts as if it were in sync, and a handoff as nothing,
// so that neither is ever refused for its size, and a restore changes no sum.
func recordBytes(r *api.Record) int {
	size := 16 + len(r.Partition) + len(r.Owner) + len(r.Apart) + len(r.Pool) + len(r.Pin) + len(r.End)
	if r.Start != nil {
		size += len(*r.Start)
	}
	for _, parent := range r.Parents {
		size += len(parent)
	}
	for _, zone := range r.Zones {
		size += 1 + len(zone)
	}
	for _, server := range r.Standbys {
		size += 2 * (1 + len(server))
	}
	for key, value := range r.Meta {
		size += 2 + len(key) + len(value)
	}
	return size
}
