package main

import (
	"slices"
	"testing"
)

func TestEveryMoveIsARealChange(t *testing.T) {
	for _, size := range []int{usualPartitions, serverCount, 10_000} {
		keys, owners := newKeyspace(size), map[string]string{}
		for _, change := range slices.Concat(slices.Collect(keys.firstOwners(999))...) {
			owners[change.Partition] = string(change.Owner.Value)
		}
		for lap := range 3 {
			moved := map[string]bool{}
			for range size {
				partition, owner := keys.nextMove()
				if moved[partition] || owners[partition] == owner {
					t.Fatalf("of %d partitions, lap %d repeats %s or leaves it with %s", size, lap, partition, owner)
				}
				moved[partition], owners[partition] = true, owner
			}
		}
	}
}

func TestASeriesShowsItsMedianAndRange(t *testing.T) {
	for want, values := range map[string]series{
		"0.123":       {0.1234},
		"2 (1–12346)": {12345.6, 1, 2},
		"2.5 (1–100)": {100, 3, 1, 2},
	} {
		if got := values.String(); got != want {
			t.Errorf("%v shows as %q, want %q", []float64(values), got, want)
		}
	}
}
