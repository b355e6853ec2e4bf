package main

import (
	"context"
	"fmt"
)

func sizes(ctx context.Context, s settings) error {
	var contenders []contender
	for _, nodes := range []int{3, 5, 7} {
		contenders = append(contenders, contender{fmt.Sprint(nodes, " nodes"), partmap{s.partmap}, layout{nodes: nodes}})
	}
	return compare(ctx, s, contenders)
}
