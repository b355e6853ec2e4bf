// Package level lists what each level brings. A level is a number in the
// replicated state that says which commands, stored forms and rules of apply are
// in force. Behaviour follows the cluster's level and never the binary, so nodes
// of two releases can work together until the level is raised.
//
// To change a command, a stored form or a rule of apply, name the change below,
// under the level that is not released yet, and test for that name where it
// matters. What a released level means never changes.
package level

// Level is also the format of a data directory, and the version of a snapshot's state.
type Level int

const (
	// First is the first release, which knows nothing of levels.
	First Level = 1
	// Newest is the highest level that this binary supports.
	Newest Level = 2
)

// What level 2 brings.
const (
	// Upgrades is the level itself: the state notes when it was raised, and a
	// node must say which level it supports to join.
	Upgrades Level = 2

	// MemberKeys keeps the answer to a change of membership under its idempotency
	// key, by a command that travels in the change's own log entry.
	MemberKeys Level = 2
	// HandoffOnly is the map setting of that name, and force on a write.
	HandoffOnly Level = 2
	// NamedLeases lets a write or a handoff's step name the lease that it acts for.
	NamedLeases Level = 2
	// OneLifeInSync keeps a server whose lease has ended out of in_sync, however
	// late the write, and adds the condition if_live_since.
	OneLifeInSync Level = 2
	// FailoverFollowsState decides failover again after every command that could
	// change the answer, also over a handoff whose target is still preparing. It
	// waits for a silent copy, and prefers a standby to an empty server.
	FailoverFollowsState Level = 2
	// SafePlans applies a plan if only the partitions that it changes are as it
	// found them, and makes a drain one revision. A handoff can insist on a live
	// owner, and one to a standby leaves the old owner as a standby if one is lacking.
	SafePlans Level = 2
	// Pieces writes a large revision over many commands, with others in between.
	Pieces Level = 2
	// Alarms are waits that the cluster sets itself: for a deleted map's leases,
	// for a fleet that is stopping, and for servers after a restore.
	Alarms Level = 2
	// RestoreWait grants no lock or lease after a restore until the lost cluster's have run out.
	RestoreWait Level = 2
	// Foundings notes when a cluster was founded, which tells it from an earlier one with the same id.
	Foundings Level = 2
	// Ages keeps the time that leases and handoffs have run across restarts.
	Ages Level = 2
	// LockQueues serves those who wait for a lock in order, on whichever node they wait.
	LockQueues Level = 2
	// Rules are sizes, capacities, zones, groups, pools and pins, and the refusal of what breaks them.
	Rules Level = 2
	// SavedPlans lets a rebalance name the moves that it is to make.
	SavedPlans Level = 2
	// Policies are a map's settings for balance, grace and the autopilot.
	Policies Level = 2
	// Leaving lets a server count as draining until its lease ends.
	Leaving Level = 2
	// Homes notes which servers a partition had to leave, so that plans can bring it back.
	Homes Level = 2
	// Ranges are maps whose partitions split and merge, the growing of hashed maps, and leases that allow both.
	Ranges Level = 2
	// LoadReports are passed from node to node, in a frame that the first level does not know.
	LoadReports Level = 2
	// Autopilot is the leader's own moves, with their budget and their waits.
	Autopilot Level = 2
	// Past keeps all that each revision replaces, and times that never fall. With it come undo, and reasons for changes of servers and settings.
	Past Level = 2
	// Routers are listed while they report which revision they route by.
	Routers Level = 2
	// Health marks the partitions that lack standbys or break a rule, and notes the last backup.
	// With it comes the change of a server on condition that it is registered.
	Health Level = 2
	// LargeMaps hold ten million partitions, and not one.
	LargeMaps Level = 2
)
