package transport

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestSilenceIsJudgedByThePeersRecentPauses(t *testing.T) {
	t.Parallel()
	quiet, steady := func(steps int) string { return strings.Repeat(".", steps) }, func(steps int) string { return strings.Repeat("x.", steps/2) }
	for _, c := range []struct {
		name string
		// Steps has an x where something was heard. Want has, for each report, the length of the silence.
		steps string
		want  []int
	}{
		{"never heard", quiet(100), nil},
		{"steady", steady(5000), nil},
		{"frozen", steady(20) + quiet(100), []int{10}},
		{"frozen twice", steady(20) + quiet(100) + steady(20) + quiet(100), []int{10, 10}},
		{"slow lately", "x" + quiet(5) + steady(20) + quiet(100), []int{15}},
		{"too slow to judge", "x" + quiet(9) + steady(20) + quiet(100), nil},
		{"a false alarm is not repeated", "x" + quiet(12) + "x" + quiet(12) + "x", []int{10}},
		{"slow long ago", "x" + quiet(9) + steady(3000) + quiet(100), []int{10}},
	} {
		var got []int
		watch := newSilenceWatch(time.Second, 50*time.Millisecond)
		for i, step := range c.steps {
			if watch.step(step == 'x') {
				got = append(got, i-strings.LastIndexByte(c.steps[:i], 'x'))
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: reported after %v steps, want %v", c.name, got, c.want)
		}
	}
}
