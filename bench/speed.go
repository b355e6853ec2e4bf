package main

import (
	"context"
	"fmt"
)

func speed(ctx context.Context, s settings) error {
	systems, err := bothSystems(s)
	if err != nil {
		return err
	}
	var contenders []contender
	for _, sys := range systems {
		contenders = append(contenders, contender{sys.String(), sys, layout{nodes: 3}})
	}
	fmt.Println("\nThree nodes each. In every row etcd has its best client, clientv3 over gRPC.")
	return compare(ctx, s, contenders)
}
