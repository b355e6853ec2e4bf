package lab

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	barWidth    = 40
	shownRounds = 6
)

// bar draws value as a share of whole. Anything above zero shows.
func bar(value, whole int) string {
	filled := (value*barWidth + whole - 1) / max(whole, 1)
	return strings.Repeat("█", filled) + strings.Repeat("·", barWidth-filled)
}

// String returns the report for people to read.
func (r Report) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "Election lab, seed %d: %d nodes of partmap's own Raft core, on a simulated network.\n", r.Seed, nodes)
	fmt.Fprintf(&b, "A heartbeat every %d ticks, timeouts of %d to %d, and %d to %d ticks for each message.\n",
		heartbeat, timeout, timeout+randomJitter, minDelay, maxDelay)

	b.WriteString("\n1. The leader dies\n\n")
	longest := max(r.GapTicks, r.Killed.GapTicks)
	r.describe(&b, "falls silent, and the others wait out their timeouts", longest)
	r.Killed.describe(&b, "is killed, and the others see its connections close", longest)

	fmt.Fprintf(&b, "2. Why timeouts are random: %d cold starts each way\n\n", coldStarts)
	r.Fixed.describe(&b, "Near-fixed", nearFixedJitter)
	r.Randomized.describe(&b, "Random", randomJitter)
	b.WriteString(`   A round is one expiry of the timers: a pre-vote, then a vote if that succeeds.
   It elects nobody when several nodes stand before they hear of each other, and
   each keeps its own vote. PreVote does not prevent that, since a node grants any
   number of pre-votes: only timeouts that differ by more than a message's delay do.

`)

	b.WriteString("3. A majority must be up\n\n")
	for down, elected := range r.ElectedByDown {
		fmt.Fprintf(&b, "   %d of %d down  %s %3d of %d runs elect a leader\n", down, nodes, bar(elected, seedsPerDown), elected, seedsPerDown)
	}
	b.WriteString("\n   nodes  majority  failures survived\n")
	for _, size := range slices.Sorted(maps.Keys(r.Tolerates)) {
		fmt.Fprintf(&b, "   %5d  %8d  %d %s\n", size, r.Majority[size], r.Tolerates[size], strings.Repeat("█", r.Tolerates[size]))
	}
	b.WriteString("\n   A fourth node raises the majority as much as the size, so four survive no more than three.\n")
	return b.String()
}

func (f Failover) describe(b *strings.Builder, death string, longest int) {
	fmt.Fprintf(b, "   %s leads term %d and %s.\n", f.OldLeader, f.OldTerm, death)
	fmt.Fprintf(b, "   %s wins term %d with %d of %d votes.\n", f.Winner, f.Term, f.Votes, nodes)
	fmt.Fprintf(b, "   no leader    %s %d ticks\n\n", bar(f.GapTicks, longest), f.GapTicks)
}

func (c ColdStarts) describe(b *strings.Builder, name string, jitter int) {
	fmt.Fprintf(b, "   %s, %d to %d: %.1f%% of rounds elect nobody; %.2f rounds to a leader, at worst %d.\n",
		name, timeout, timeout+jitter, 100*c.SplitRate, c.MeanRounds, c.WorstRounds)
	later := coldStarts
	for i, runs := range c.RunsByRounds[:min(len(c.RunsByRounds), shownRounds)] {
		fmt.Fprintf(b, "   in round %d   %s %d\n", i+1, bar(runs, coldStarts), runs)
		later -= runs
	}
	if later > 0 {
		fmt.Fprintf(b, "   later        %s %d\n", bar(later, coldStarts), later)
	}
	b.WriteString("\n")
}
