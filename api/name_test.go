package api_test

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/partmap/partmap/api"
)

const namePattern = `[A-Za-z0-9_][A-Za-z0-9._:@-]{0,127}`

func TestNamesFollowTheRule(t *testing.T) {
	rule := regexp.MustCompile(`^` + namePattern + `$`)
	candidates := rapid.OneOf(rapid.String(), rapid.StringMatching(`[ -~]{0,3}`), rapid.StringMatching(`p[a-z.]{125,130}`), rapid.StringMatching(namePattern))
	rapid.Check(t, func(t *rapid.T) {
		name := candidates.Draw(t, "name")
		if err := api.CheckName("partition", name); (err == nil) != rule.MatchString(name) {
			t.Fatalf("%q: %v", name, err)
		}
	})
}

func TestNamesSortNaturally(t *testing.T) {
	want := []string{"9", "10", "P3", "p", "p0", "p00", "p01", "p1", "p1-2", "p1-10", "p1a", "p2", "p10", "p" + strings.Repeat("9", 40), "pa"}
	got := slices.Clone(want)
	slices.Reverse(got)
	if slices.SortFunc(got, api.CompareNames); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestNumbersInNamesCompareByValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		prefix := rapid.StringMatching(`([a-z0-9]{0,4}[a-z-])?`).Draw(t, "prefix")
		a, b := rapid.Uint64().Draw(t, "a"), rapid.Uint64().Draw(t, "b")
		if got := api.CompareNames(prefix+strconv.FormatUint(a, 10), prefix+strconv.FormatUint(b, 10)); got != cmp.Compare(a, b) {
			t.Fatalf("got %d", got)
		}
	})
}

func TestOrderOfNamesIsTotal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOf(rapid.StringMatching(`[p01][p012.]{0,4}`)).Draw(t, "names")
		slices.SortFunc(names, api.CompareNames)
		for i, a := range names {
			for _, b := range names[i:] {
				if order := api.CompareNames(a, b); order > 0 || (order == 0) != (a == b) || api.CompareNames(b, a) != -order {
					t.Fatalf("%s and %s compare as %d", a, b, order)
				}
			}
		}
	})
}
