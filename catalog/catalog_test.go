package catalog

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/raftnode"
)

func TestOnlyTheLeaderAgesKeysAndKeepsThemTenMinutes(t *testing.T) {
	onFakeClock(t, func(t *testing.T, c *Catalog, node *loneNode) {
		remembered := func(owner string) bool {
			_, _, err := c.Change(t.Context(), Write{Map: api.DefaultMap, IdempotencyKey: "k", Timeout: time.Second}, api.Move("p7", owner), "")
			return errors.Is(err, api.IdempotencyMismatch)
		}
		if time.Sleep(time.Hour); node.applied.Load() > 0 {
			t.Error("an idle leader proposes")
		}
		remembered("s1")
		if time.Sleep(10 * time.Minute); !remembered("s2") {
			t.Error("the key was forgotten early")
		}
		if time.Sleep(time.Minute); remembered("s2") {
			t.Error("the key was never forgotten")
		}
		node.follows.Store(true)
		before := node.applied.Load()
		if time.Sleep(time.Hour); node.applied.Load() != before {
			t.Error("a follower proposes")
		}
	})
}

func TestOnlyAnOpenOutcomeIsReportedAsOne(t *testing.T) {
	for err, want := range map[error]api.Code{
		raftnode.ErrOutcomeUnknown: api.OutcomeUnknown,
		raftnode.ErrNoQuorum:       api.NoQuorum,
		raftnode.ErrStopped:        api.ShuttingDown,
		raftnode.ErrOverloaded:     api.Overloaded,
	} {
		if got := explain(err); !errors.Is(got, want) {
			t.Errorf("%v became %v", err, got)
		}
	}
}

func TestClusterSaysWhatItSurvives(t *testing.T) {
	// A member is its zone or "-", with "!" if it is unreachable and "?" if it does not vote.
	for members, want := range map[string]string{
		"a":            "0 [no_spare]",
		"- -":          "0 [even_size no_spare]",
		"- - -":        "1 []",
		"- - - -?":     "1 []",
		"a b c!":       "0 [no_spare]",
		"a b! c!":      "0 [no_spare]",
		"a a b":        "1 [zone_holds_majority]",
		"a a b c":      "1 [even_size zone_holds_majority]",
		"a a b b c":    "2 []",
		"a a b b! c":   "1 []",
		"a a a b c c?": "2 [zone_holds_majority]",
	} {
		var list []api.Member
		for member := range strings.FieldsSeq(members) {
			list = append(list, api.Member{Zone: strings.Trim(member, "-!?"), Reachable: !strings.Contains(member, "!"), Voter: !strings.Contains(member, "?")})
		}
		cluster := assess(list)
		var codes []api.WarningCode
		for _, warning := range cluster.Warnings {
			codes = append(codes, warning.Code)
		}
		if got := fmt.Sprint(cluster.Tolerates, codes); got != want {
			t.Errorf("%s: got %s, want %s", members, got, want)
		}
	}
}
