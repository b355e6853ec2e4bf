package main

import (
	"context"
	"fmt"
	"time"
)

const regionRoundTrip = 30 * time.Millisecond

func regions(ctx context.Context, s settings) error {
	zones := []string{"east", "east", "west", "west", "north"}
	var contenders []contender
	for _, roundTrip := range []time.Duration{0, regionRoundTrip} {
		shape := layout{nodes: len(zones), zones: zones, roundTrip: roundTrip}
		contenders = append(contenders, contender{fmt.Sprint(roundTrip.Milliseconds(), " ms apart"), partmap{s.partmap}, shape})
	}
	fmt.Printf("\nPlaced 2-2-1, with proxies on the peer links that add a round trip of %v between regions, or none.\n"+
		"With that delay, a closed loop of %d clients cannot pass %.0f ops/s.\n", regionRoundTrip, s.clients, float64(s.clients)/regionRoundTrip.Seconds())
	return compare(ctx, s, contenders)
}
