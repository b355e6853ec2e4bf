package cli

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/partmap/partmap/api"
)

func TestStatusIsBriefAboutManyMapsAndNeedsNoMajority(t *testing.T) {
	t.Parallel()
	var maps []string
	for i := range maxMapsGlanced + 5 {
		maps = append(maps, fmt.Sprintf(`{"map":"m%d"}`, i))
	}
	node := onFake(t, func(w http.ResponseWriter, r *http.Request) {
		switch last := path.Base(r.URL.Path); {
		case last == "status", last == "cluster":
			fmt.Fprint(w, `{"level":2}`)
		case r.URL.Query().Get("consistency") != "stale":
			refuse(w, api.NoQuorum)
		case last == "maps":
			fmt.Fprintf(w, `{"maps":[%s]}`, strings.Join(maps, ","))
		default:
			name := path.Base(path.Dir(r.URL.Path))
			severity := map[bool]api.Severity{true: api.SeverityCritical, false: api.SeverityWarning}[name == "m150"]
			fmt.Fprintf(w, `{"findings":[{"map":%q,"severity":%q,"message":"amiss"}]}`, name, severity)
		}
	})
	wantRun(t, node, exitDone, "200 findings in 200 maps, in a copy that may be out of date.\nCritical: map m150: amiss\nWarning: map m204: amiss\n", "status", "--map", "m204")
	wantRun(t, node, exitDone, "map m8: amiss\nThe health of 5 more maps is not known", "status")
}
