package api

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Update is the fields of a record that a write sets. The others are kept.
type Update struct {
	Owner    Optional[Owner]             `json:"owner,omitzero"`
	Standbys Optional[[]string]          `json:"standbys,omitzero"`
	InSync   Optional[[]string]          `json:"in_sync,omitzero"`
	Meta     Optional[map[string]string] `json:"meta,omitzero"`
	// The size and the [Rules] need level 2. A zero value, which is null in JSON, clears one.
	Size  Optional[*int64]   `json:"size,omitzero"`
	Zones Optional[[]string] `json:"zones,omitzero"`
	Apart Optional[string]   `json:"apart,omitzero"`
	Pool  Optional[string]   `json:"pool,omitzero"`
	Pin   Optional[string]   `json:"pin,omitzero"`
}

// Conditions must all hold for a change to apply.
type Conditions struct {
	// IfOwner set to Nobody holds for an unowned partition, or an absent one.
	IfOwner Optional[Owner]    `json:"if_owner,omitzero"`
	IfEpoch Optional[Revision] `json:"if_epoch,omitzero"`
	// IfRevision set to 0 holds for an absent partition.
	IfRevision Optional[Revision] `json:"if_revision,omitzero"`
	// IfExists is "If-Match: *", which has no form in a batch.
	IfExists bool `json:"-"`
}

// Guards protect a write from acting on what it no longer knows. They need level 2.
type Guards struct {
	// Force takes a partition from a live owner in a map with HandoffOnly, or gives it to a server against a rule.
	Force bool `json:"force,omitzero"`
	// Lease holds while it is the present lease of the partition's owner.
	Lease string `json:"lease,omitzero"`
	// IfLiveSince holds if each server that the write adds to InSync has held one
	// lease since that revision, or has never held any.
	IfLiveSince Optional[Revision] `json:"if_live_since,omitzero"`
}

// Change updates, creates or deletes one partition.
type Change struct {
	Partition string `json:"partition"`
	Update
	Delete bool `json:"delete,omitzero"`
	Conditions
	Guards
}

// Move returns the change that gives a partition to an owner.
func Move(partition, owner string) Change {
	return Change{Partition: partition, Update: Update{Owner: Some(Owner(owner))}}
}

// Batch is changes that apply in order, under one revision.
type Batch struct {
	Changes []Change `json:"changes"`
	Reason  string   `json:"reason,omitzero"`
	// IfUnchangedSince holds if nothing in the map changed after that revision.
	IfUnchangedSince Optional[Revision] `json:"if_unchanged_since,omitzero"`
	// Lock holds while that token holds the lock.
	Lock *Fence `json:"lock,omitzero"`
	// Atomic, when false, lets each change stand alone. Left out, it is true.
	Atomic *bool `json:"atomic,omitzero"`
	// Force is [Guards.Force] for every change.
	Force bool `json:"force,omitzero"`
	// DryRun answers as the batch would, and changes nothing.
	DryRun bool `json:"dry_run,omitzero"`
}

// IsAtomic reports whether the changes apply all or none.
func (b Batch) IsAtomic() bool { return b.Atomic == nil || *b.Atomic }

// BatchResult is the answer to a batch.
type BatchResult struct {
	Revision Revision `json:"revision"`
	// Changed counts the partitions that differ afterwards.
	Changed int `json:"changed"`
	// Results has one outcome for each change of a batch that is not atomic.
	Results []ChangeResult `json:"results,omitzero"`
	// Diff is what a dry run would change, in natural order. Revision is then the one that it was tried on.
	Diff []RecordDiff `json:"diff,omitzero"`
	// Warnings, of a dry run, name the new owners that are unlikely to serve.
	Warnings []Warning `json:"warnings,omitempty"`
}

// UnfitOwner is the warning of a dry run that gives a partition to a server that is dead, not active, or unknown.
const UnfitOwner WarningCode = "unfit_owner"

// RecordDiff is one partition before and after, with nil for an absent one.
type RecordDiff struct {
	Partition string  `json:"partition"`
	Before    *Record `json:"before"`
	After     *Record `json:"after"`
}

// ChangeResult is what a lone PUT or DELETE of the change would have answered.
type ChangeResult struct {
	Status int      `json:"status"`
	Record *Record  `json:"record,omitzero"`
	Error  *Problem `json:"error,omitzero"`
}

// Check returns a problem if the batch is malformed or past a limit.
func (b Batch) Check() error {
	if len(b.Changes) > MaxBatch {
		return Errorf(TooLarge, "the batch has %d changes, and the limit is %d; split it", len(b.Changes), MaxBatch)
	}
	if err := cmp.Or(CheckReason(b.Reason), b.Lock.Check()); err != nil {
		return err
	}
	seen := map[string]bool{}
	for i, change := range b.Changes {
		if err := change.Check(); err != nil {
			return atIndex(i, err)
		}
		if b.IsAtomic() {
			continue
		}
		if seen[change.Partition] {
			return atIndex(i, Errorf(InvalidRequest,
				"%s appears twice in a batch that is not atomic; name it once, or make the batch atomic", change.Partition))
		}
		seen[change.Partition] = true
	}
	return nil
}

// Check returns a problem if the change is malformed or past a limit.
func (c Change) Check() error {
	if err := CheckName("partition", c.Partition); err != nil {
		return err
	}
	updates := c.Owner.Set || c.Standbys.Set || c.InSync.Set || c.Meta.Set || c.Size.Set || c.Zones.Set || c.Apart.Set || c.Pool.Set || c.Pin.Set
	switch {
	case c.Delete && updates:
		return Errorf(InvalidRequest, "the change both deletes %s and sets its fields; do one or the other", c.Partition)
	case !c.Delete && !updates:
		return Errorf(InvalidRequest, "the change sets nothing for %s; give owner, standbys, in_sync or meta", c.Partition)
	}
	for _, owner := range []Owner{c.Owner.Value, c.IfOwner.Value} {
		if owner == Nobody {
			continue
		}
		if err := CheckName("server", string(owner)); err != nil {
			return err
		}
	}
	if err := checkServers("standbys", c.Standbys.Value); err != nil {
		return err
	}
	if err := checkServers("in_sync", c.InSync.Value); err != nil {
		return err
	}
	if slices.Contains(c.Standbys.Value, string(c.Owner.Value)) {
		return Errorf(InvalidRequest, "%s cannot both own %s and stand by for it; take it out of standbys", c.Owner.Value, c.Partition)
	}
	return cmp.Or(checkMeta(c.Meta.Value), checkLeaseID(c.Lease), c.checkRules())
}

func checkServers(field string, servers []string) error {
	if len(servers) > MaxStandbys {
		return Errorf(TooLarge, "%s has %d servers, and the limit is %d; list fewer", field, len(servers), MaxStandbys)
	}
	for i, server := range servers {
		if err := CheckName("server", server); err != nil {
			return err
		}
		if slices.Contains(servers[:i], server) {
			return Errorf(InvalidRequest, "%s lists %s twice; list it once", field, server)
		}
	}
	return nil
}

func checkMeta(meta map[string]string) error {
	size := 0
	for key, value := range meta {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return Errorf(InvalidRequest, "meta is not valid UTF-8; encode binary values as text")
		}
		size += len(key) + len(value)
	}
	if size > MaxMetaBytes {
		return Errorf(TooLarge, "meta has %d bytes of strings, and the limit is %d; keep less in it", size, MaxMetaBytes)
	}
	return nil
}

// CheckReason returns a problem if the reason for a write is too long, or not text.
func CheckReason(reason string) error { return checkText("reason", reason, MaxReasonBytes) }

// CheckKey returns a problem if a key to locate is too long, or not text, as it must be in JSON.
func CheckKey(key string) error { return checkText("key", key, MaxKeyBytes) }

// CheckKeyBytes is [CheckKey] for a key in a query, which may be any bytes.
func CheckKeyBytes(key string) error { return checkLength("key", key, MaxKeyBytes) }

func checkLength(field, text string, maxBytes int) error {
	if len(text) > maxBytes {
		return Errorf(TooLarge, "the %s has %d bytes, and the limit is %d; shorten it", field, len(text), maxBytes)
	}
	return nil
}

func checkText(field, text string, maxBytes int) error {
	if err := checkLength(field, text, maxBytes); err != nil {
		return err
	}
	if !utf8.ValidString(text) {
		return Errorf(InvalidRequest, "the %s is not valid UTF-8; send it as UTF-8 text", field)
	}
	return nil
}

// checkLine is checkText for what is shown in one cell of a table.
func checkLine(field, text string, maxBytes int) error {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return Errorf(InvalidRequest, "the %s has a line break or another control character; remove it", field)
	}
	return checkText(field, text, maxBytes)
}

func atIndex(index int, err error) error {
	if problem, ok := errors.AsType[*Problem](err); ok {
		problem.Index = Some(index)
	}
	return err
}
