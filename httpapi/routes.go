package httpapi

import (
	"net/http"
	"strings"
)

// inMap starts a pattern that is served for a named map and for the default one.
const inMap = "{in map}"

// route is one method on one path, and all that a request to it may carry.
type route struct {
	method  string
	pattern string
	params  []string // query parameters, besides timeout
	traits  traits
	handle  func(*call) error
}

type traits uint8

const (
	takesBody       traits = 1 << iota
	takesConditions        // If-Match and If-None-Match
	uncounted              // not held to maxRequests: a probe, or bounded elsewhere
)

// routes returns every route. A GET also serves HEAD.
func routes() []route {
	const get, put, post, del = http.MethodGet, http.MethodPut, http.MethodPost, http.MethodDelete
	read := func(params ...string) []string { return append(params, "consistency", "min_revision") }
	change := []string{"if_owner", "if_epoch", "reason"}
	return []route{
		{get, inMap + "/partitions/{partition}", read(), takesConditions, (*call).getPartition},
		{put, inMap + "/partitions/{partition}", change, takesBody | takesConditions, (*call).putPartition},
		{del, inMap + "/partitions/{partition}", change, takesConditions, (*call).deletePartition},
		{get, inMap + "/partitions", read("owner", "unassigned", "prefix", "limit", "after"), 0, (*call).listPartitions},
		{post, inMap + "/lookup", read(), takesBody, (*call).lookup},
		{get, inMap + "/locate", read("key"), 0, (*call).locate},
		{post, inMap + "/changes", []string{"reason"}, takesBody, (*call).applyChanges},
		{get, inMap + "/watch", []string{"since", "owner", "partition"}, uncounted, (*call).watch},
		{get, inMap + "/history", read("partition", "owner", "since", "before", "limit"), 0, (*call).history},

		{get, "/v1/maps", read(), 0, (*call).listMaps},
		{get, "/v1/maps/{map}", read(), 0, (*call).getMap},
		{put, "/v1/maps/{map}", nil, takesBody, (*call).putMap},
		{del, "/v1/maps/{map}", []string{"force"}, 0, (*call).deleteMap},

		{get, "/v1/status", nil, uncounted, (*call).status},
		{get, "/v1/cluster", nil, uncounted, (*call).cluster},
		{get, "/livez", nil, uncounted, (*call).livez},
		{get, "/readyz", nil, 0, (*call).readyz},
		{get, "/openapi.yaml", nil, 0, (*call).openAPI},
	}
}

func (r *route) patterns() []string {
	if rest, found := strings.CutPrefix(r.pattern, inMap); found {
		return []string{"/v1" + rest, "/v1/maps/{map}" + rest}
	}
	return []string{r.pattern}
}

func (r *route) is(trait traits) bool { return r.traits&trait != 0 }
