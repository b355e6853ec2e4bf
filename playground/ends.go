package playground

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/partmap/partmap/api"
)

// end is what became of a write whose node could not say.
type end string

const (
	endOpen      end = "open"
	endCommitted end = "committed"
	endLost      end = "lost"
)

// endOf asks a node about the write of ?owner=, which was sent after revision ?since= and is no longer being retried.
// Logs alone cannot tell: a write that one drops may have been logged again, by a later leader.
func (p *Playground) endOf(r *http.Request, name string) (end, error) {
	ctx, owner := r.Context(), r.URL.Query().Get("owner")
	if err := api.CheckName("server", owner); err != nil {
		return endOpen, err
	}
	status := ask[api.Status](ctx, p, name, http.MethodGet, "/v1/status", nil).Answer
	query := url.Values{"partition": {partition}, "owner": {owner}, "since": {r.URL.Query().Get("since")}}
	history := ask[api.History](ctx, p, name, http.MethodGet, "/v1/history"+majorityWait+"&"+query.Encode(), nil).Answer
	switch {
	case status == nil || history == nil:
		return endOpen, nil
	case slices.ContainsFunc(history.Entries, func(entry api.HistoryEntry) bool { return entry.Reason == reasonFor(owner) }):
		return endCommitted, nil
	// The read shows that a leader has committed in that term or a later one. An entry
	// of an earlier term that had not committed by then never can.
	case p.logs.holdSince(owner, status.Term):
		return endOpen, nil
	default:
		return endLost, nil
	}
}
