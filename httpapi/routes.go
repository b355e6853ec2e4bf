package httpapi

import (
	"net/http"
	"slices"
	"strings"

	"github.com/partmap/partmap/auth"
	"github.com/partmap/partmap/internal/httpapi/limits"
)

// inMap starts a pattern that is served for a named map and for the default one.
const inMap = "{in map}"

// route is one method on one path, who may use it, and all that a request to it may carry.
type route struct {
	method  string
	pattern string
	access  access
	params  []string // query parameters, besides timeout
	traits  traits
	handle  func(*call) error
}

type traits uint8

const (
	takesBody       traits = 1 << iota
	takesConditions        // If-Match and If-None-Match
	takesDryRun            // with ?dry_run=true it changes nothing, and needs only the role read
	uncounted              // see [limits.Uncounted]
	forLeases              // see [limits.Leases]
	forOperators           // see [limits.Operators]
	lasting                // meant to take long, so left out of the latency metrics
)

// routes returns every route. A GET also serves HEAD.
func routes() []route {
	const get, put, post, del = http.MethodGet, http.MethodPut, http.MethodPost, http.MethodDelete
	var (
		anyone                         = access{scope: public}
		reader, writer                 = access{auth.Read, anyMaps}, access{auth.Write, anyMaps}
		lockReader, lockWriter         = access{auth.Read, oneLock}, access{auth.Write, oneLock}
		mapReader, mapWriter, mapAdmin = access{auth.Read, oneMap}, access{auth.Write, oneMap}, access{auth.Admin, oneMap}
		monitor, admin                 = access{auth.Read, wholeCluster}, access{auth.Admin, wholeCluster}
	)
	read := func(params ...string) []string { return append(params, "consistency", "min_revision") }
	change := []string{"if_owner", "if_epoch", "reason"}
	forced := append(slices.Clone(change), "force")
	tried := append(slices.Clone(forced), "dry_run")
	return []route{
		{get, inMap + "/partitions/{partition}", mapReader, read("at"), takesConditions, (*call).getPartition},
		{put, inMap + "/partitions/{partition}", mapWriter, forced, takesBody | takesConditions, (*call).putPartition},
		{del, inMap + "/partitions/{partition}", mapWriter, forced, takesConditions, (*call).deletePartition},
		{get, inMap + "/partitions", mapReader, read("owner", "unassigned", "health", "prefix", "from", "to", "limit", "after", "at"), 0, (*call).listPartitions},
		{post, inMap + "/lookup", mapReader, read("at"), takesBody, (*call).lookup},
		{get, inMap + "/locate", mapReader, read("key", "at"), 0, (*call).locate},
		{post, inMap + "/changes", mapWriter, []string{"reason", "force", "dry_run"}, takesBody | takesDryRun, (*call).applyChanges},
		{post, inMap + "/partitions/{partition}/split", mapWriter, tried, takesBody | takesConditions | takesDryRun, (*call).split},
		{post, inMap + "/partitions/{partition}/merge", mapWriter, tried, takesBody | takesConditions | takesDryRun, (*call).merge},
		{post, inMap + "/grow", mapAdmin, []string{"reason", "force", "dry_run"}, takesBody | takesDryRun, (*call).grow},
		{get, inMap + "/watch", mapReader, []string{"since", "owner", "partition"}, uncounted | lasting, (*call).watch},
		{get, inMap + "/history", mapReader, read("partition", "owner", "since", "before", "limit"), 0, (*call).history},
		{get, inMap + "/revisions", mapReader, read("since", "before", "actor", "limit"), 0, (*call).revisions},
		{get, inMap + "/diff", mapReader, read("from", "to", "limit", "after"), 0, (*call).diff},
		{post, inMap + "/undo", mapWriter, []string{"reason", "force", "dry_run"}, takesBody | takesDryRun, (*call).undo},
		{get, inMap + "/routers", mapReader, []string{"revision", "wait"}, 0, (*call).listRouters},
		{put, inMap + "/routers/{router}", mapReader, nil, takesBody, (*call).reportRouter},
		{del, inMap + "/routers/{router}", mapReader, nil, 0, (*call).signOffRouter},

		{get, inMap + "/servers", mapReader, read("health"), 0, (*call).listServers},
		{get, inMap + "/servers/{server}", mapReader, read(), 0, (*call).getServer},
		{put, inMap + "/servers/{server}", mapWriter, []string{"reason"}, takesBody | takesConditions, (*call).putServer},
		{del, inMap + "/servers/{server}", mapWriter, []string{"reason"}, 0, (*call).deleteServer},
		{post, inMap + "/servers/{server}/lease", mapWriter, nil, takesBody, (*call).grantLease},
		{post, inMap + "/partitions/{partition}/handoff", mapWriter, change, takesBody | takesConditions, (*call).startHandoff},
		{del, inMap + "/partitions/{partition}/handoff", mapWriter, change, takesBody | takesConditions, (*call).cancelHandoff},
		{post, inMap + "/partitions/{partition}/handoff/ready", mapWriter, nil, takesBody, (*call).handoffReady},
		{post, inMap + "/partitions/{partition}/handoff/released", mapWriter, nil, takesBody, (*call).handoffReleased},
		{post, inMap + "/plan", mapReader, read(), takesBody, (*call).plan},
		{post, inMap + "/rebalance", mapWriter, []string{"reason"}, takesBody, (*call).rebalance},
		{post, inMap + "/servers/{server}/drain", mapWriter, []string{"reason"}, takesBody, (*call).drain},
		{post, inMap + "/servers/{server}/leave", mapWriter, nil, takesBody, (*call).leave},
		{put, inMap + "/servers/{server}/load", mapWriter, nil, takesBody, (*call).reportLoad},
		{get, inMap + "/load", mapReader, read("limit"), 0, (*call).getLoad},
		{get, inMap + "/autopilot", mapReader, read(), 0, (*call).getAutopilot},
		{get, inMap + "/health", mapReader, read(), 0, (*call).getHealth},
		{get, inMap + "/handoffs", mapReader, read("limit", "after"), 0, (*call).listHandoffs},

		{get, "/v1/locks", reader, read(), 0, (*call).listLocks},
		{get, "/v1/locks/{lock}", lockReader, read(), 0, (*call).getLock},
		{post, "/v1/locks/{lock}", lockWriter, []string{"wait"}, takesBody, (*call).acquireLock},
		// Only a lease's holder knows its id, so no map needs checking.
		{put, "/v1/leases/{lease}", writer, nil, forLeases, (*call).renewLease},
		{del, "/v1/leases/{lease}", writer, nil, forLeases, (*call).endLease},

		{get, "/v1/maps", reader, read(), 0, (*call).listMaps},
		{get, "/v1/maps/{map}", mapReader, read(), 0, (*call).getMap},
		{put, "/v1/maps/{map}", mapAdmin, []string{"reason"}, takesBody, (*call).putMap},
		{del, "/v1/maps/{map}", mapAdmin, []string{"force"}, 0, (*call).deleteMap},

		{get, "/v1/status", reader, nil, uncounted, (*call).status},
		{get, "/v1/cluster", reader, nil, uncounted, (*call).cluster},
		{get, "/v1/cluster/health", reader, []string{"ignore"}, forOperators, (*call).checkup},
		{post, "/v1/cluster/members", admin, nil, takesBody | forOperators, (*call).addMember},
		{put, "/v1/cluster/members/{node}", admin, nil, takesBody | forOperators, (*call).readdressMember},
		{del, "/v1/cluster/members/{node}", admin, []string{"id"}, forOperators, (*call).removeMember},
		{post, "/v1/cluster/leader", admin, nil, takesBody | forOperators, (*call).transferLeader},
		{post, "/v1/cluster/upgrade", admin, nil, forOperators, (*call).upgrade},
		{post, "/v1/cluster/verify", admin, nil, forOperators | lasting, (*call).verify},
		{get, "/v1/backup", access{auth.Backup, wholeCluster}, read(), forOperators | lasting, (*call).backup},

		{get, "/livez", anyone, nil, uncounted, (*call).livez},
		{get, "/readyz", anyone, nil, 0, (*call).readyz},
		{get, "/openapi.yaml", reader, nil, 0, (*call).openAPI},
		{get, "/metrics", monitor, nil, forOperators, (*call).scrape},
		{get, "/debug/pprof/", admin, nil, forOperators, (*call).profile},
		{get, "/debug/pprof/{profile}", admin, []string{"seconds", "debug", "gc"}, forOperators | lasting, (*call).profile},
	}
}

func (r *route) patterns() []string {
	if rest, found := strings.CutPrefix(r.pattern, inMap); found {
		return []string{"/v1" + rest, "/v1/maps/{map}" + rest}
	}
	return []string{r.pattern}
}

func (r *route) is(trait traits) bool { return r.traits&trait != 0 }

func (r *route) limitClass() limits.Class {
	switch {
	case r.is(uncounted):
		return limits.Uncounted
	case r.is(forLeases):
		return limits.Leases
	case r.is(forOperators):
		return limits.Operators
	default:
		return limits.Ordinary
	}
}

// isUrgent reports whether the route may use the connections that are kept for
// renewals, operators and probes.
func (r *route) isUrgent() bool {
	return r.is(forLeases|forOperators) || r.is(uncounted) && !r.is(lasting)
}

func (r *route) paramList() string {
	return strings.Join(slices.Concat(r.params, []string{"timeout"}), ", ")
}
