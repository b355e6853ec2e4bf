package timers

import (
	"slices"
	"time"

	"github.com/partmap/partmap/partitionmap"
)

const (
	// leastNote is the least unrecorded time that is worth a note.
	leastNote = 250 * time.Millisecond
	// maxNoted bounds the leases and handoffs in one command.
	maxNoted = 1000
)

// Notes follows a Step with the same leases and handoffs. It returns what a
// leader should propose so that the time it has counted outlives its process.
//
// A leader notes ages when it begins to lead, and again each time that its tenure
// has doubled. So a steady cluster hardly ever does, and yet a restart loses at
// most half of the time that a leader had counted.
func (k *Keeper) Notes(leads bool, leases []partitionmap.Lease, handoffs []partitionmap.HandoffTimer) (notes []partitionmap.Operation) {
	if leads && !k.leading {
		k.ledFrom, k.nextNote = k.counted, 0
	}
	tenure := k.counted - k.ledFrom
	if k.leading = leads; !leads || !k.confirmed || tenure < k.nextNote {
		return nil
	}
	k.nextNote = max(2*tenure, leastNote)

	var leaseAges []partitionmap.LeaseAge
	for i, lease := range leases {
		if age := k.counted - k.leases.running[i].start; age >= lease.Age+leastNote {
			leaseAges = append(leaseAges, partitionmap.LeaseAge{LeaseRef: lease.LeaseRef, Age: age})
		}
	}
	for some := range slices.Chunk(leaseAges, maxNoted) {
		notes = append(notes, partitionmap.NoteAges{Leases: some})
	}
	var handoffAges []partitionmap.HandoffAge
	for i, handoff := range handoffs {
		if age := k.counted - k.handoffs.running[i].start; age >= handoff.Age+leastNote {
			handoffAges = append(handoffAges, partitionmap.HandoffAge{ID: handoff.ID, Age: age})
		}
	}
	for some := range slices.Chunk(handoffAges, maxNoted) {
		notes = append(notes, partitionmap.NoteAges{Handoffs: some})
	}
	return notes
}
