package api_test

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/partmap/partmap/api"
)

func TestArrowsAreReadAsPeopleTypeThem(t *testing.T) {
	got, err := api.ParseArrows("# rack 3\r\n\r\n  a-1 → s-1\r\nb->s2 # why not\n\tc\u00a0→s3\nd -> (nobody)")
	want := []api.Change{api.Move("a-1", "s-1"), api.Move("b", "s2"), api.Move("c", "s3"), api.Move("d", "")}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestBadArrowLineIsNamed(t *testing.T) {
	for line, want := range map[string]string{
		"p1 s1":          "no arrow",
		"p1 => s1":       "no arrow",
		"p1 ->":          "no owner",
		"p1 -> # later":  "no owner",
		"-> s1":          "partition name is empty",
		"p 1 -> s1":      "not a valid partition name",
		"p1 -> s1 -> s2": "not a valid server name",
		"p1 -> \x1b[2J":  `\x1b`,
	} {
		changes, err := api.ParseArrows("p0 -> s0\n\n" + line + "\n")
		if problem, _ := errors.AsType[*api.Problem](err); changes != nil || problem == nil || problem.Line != 3 || !strings.Contains(problem.Detail, want) {
			t.Errorf("%q gave %v, %v", line, changes, err)
		}
	}
}

func FuzzParseArrows(f *testing.F) {
	f.Add("p1 → s1\n# note\np2->(nobody)\r\n")
	f.Add("p1 -->s1 →\n")
	f.Fuzz(func(t *testing.T, text string) {
		changes, err := api.ParseArrows(text)
		if err != nil {
			if problem, _ := errors.AsType[*api.Problem](err); problem == nil || problem.Line < 1 || problem.Line > strings.Count(text, "\n")+1 {
				t.Fatalf("the error has no line of the text: %#v", err)
			}
			return
		}
		var clean strings.Builder
		for _, change := range changes {
			if err := change.Check(); err != nil {
				t.Fatal(err)
			}
			fmt.Fprintf(&clean, "%s -> %s\n", change.Partition, cmp.Or(change.Owner.Value, api.NobodyText))
		}
		if again, err := api.ParseArrows(clean.String()); err != nil || !reflect.DeepEqual(again, changes) {
			t.Fatalf("%v came back as %v, %v", changes, again, err)
		}
	})
}
