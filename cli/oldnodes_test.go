package cli

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/partmap/partmap/api"
)

func refuse(w http.ResponseWriter, code api.Code) {
	w.WriteHeader(code.Status())
	fmt.Fprintf(w, `{"code":%q,"detail":"refused"}`, code)
}

func TestWhatTheFirstReleaseLacksAsksForNewNodes(t *testing.T) {
	t.Parallel()
	node := onFake(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.Method == http.MethodGet:
			fmt.Fprint(w, `{"server":"s1"}`) // and so no level
		case strings.HasSuffix(r.URL.Path, "/drain"):
			refuse(w, api.NotFound)
		case string(body) == "{}":
			fmt.Fprint(w, `{"lower_bound":7}`)
		default:
			refuse(w, api.InvalidRequest)
		}
	})
	file := t.TempDir() + "/moves"
	must(t, os.WriteFile(file, []byte("p0 -> s1"), 0o600))
	wantRun(t, node, exitDone, "lower bound of 7", "plan", "--handoff")
	for _, line := range []string{
		"drain s1", "set p0 s1 --dry-run", "plan --drain s1", "plan --accept-loss", "rebalance --accept-loss", "set p0 s1 --force", "delete p0 --force",
		"map set m --handoff-only", "apply --dry-run " + file, "apply --force " + file,
	} {
		wantRun(t, node, exitFailed, "needs the new version on the nodes", strings.Fields(line)...)
	}
	wantRun(t, node, exitUsage, "refused", "apply", file)
}

func TestTheFirstReleaseIsShownWithoutItsHealth(t *testing.T) {
	t.Parallel()
	node := onFake(t, func(w http.ResponseWriter, r *http.Request) {
		switch last := path.Base(r.URL.Path); {
		case last == "health", last == "handoffs":
			refuse(w, api.NotFound)
		case r.URL.Query().Has("health"):
			refuse(w, api.InvalidRequest)
		case last == "partitions":
			fmt.Fprint(w, `{"partitions":[{"partition":"p0","owner":"s1"}]}`)
		default:
			fmt.Fprint(w, `{"map":"default","maps":[{"map":"default"}],"servers":[{"server":"s1","live":false}]}`)
		}
	})
	wantRun(t, node, exitDone, "The maps' health is not known: the node that answered runs the first release", "status")
	wantRun(t, node, exitDone, `"maps":{"healthy":false,"checked":0,"unchecked":1`, "status", "--json")
	wantRun(t, node, exitDone, "Its health is not known: the node that answered runs the first release", "map", "show")
	wantRun(t, node, exitDone, "dead_owner", "list")
	for _, line := range []string{"list --health unowned", "server list --health dead_servers", "handoff list"} {
		wantRun(t, node, exitFailed, "needs the new version on the nodes", strings.Fields(line)...)
	}
}

func TestABusyClusterIsNotBlamedOnTheEndpoints(t *testing.T) {
	t.Parallel()
	node := onFake(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			fmt.Fprint(w, "{}")
			return
		}
		refuse(w, api.Overloaded)
	})
	var out strings.Builder
	status := Run(t.Context(), []string{"rebalance", "--endpoints", node, "--timeout", "2s"}, nil, &out, &out)
	if said := out.String(); status != exitUnavailable || !strings.Contains(said, "too busy") || strings.Contains(said, "--endpoints") {
		t.Errorf("status %d: %s", status, said)
	}
}
