package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/client"
)

// exampleCluster stands in for "partmap dev".
func exampleCluster() (endpoints []string, stop func()) {
	dir := value(os.MkdirTemp("", "partmap-example-"))
	cluster := value(startNodes(dir, 1))
	return cluster.Addresses(), func() {
		if err := errors.Join(cluster.Stop(), os.RemoveAll(dir)); err != nil {
			log.Fatal(err)
		}
	}
}

func Example() {
	endpoints, stop := exampleCluster()
	defer stop()
	ctx := context.Background()

	c, err := client.New(client.Config{Endpoints: endpoints})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	if _, err := c.Set(ctx, "p7", "s4"); err != nil {
		log.Fatal(err)
	}

	_, err = c.Set(ctx, "p7", "s9", client.IfOwner("s1"))
	if errors.Is(err, client.ErrConditionFailed) {
		current, _ := client.Current(err)
		fmt.Println(current.Owner, "still owns it")
	}
	// Output: s4 still owns it
}

func ExampleClient_Router() {
	endpoints, stop := exampleCluster()
	defer stop()
	ctx := context.Background()
	c, err := client.New(client.Config{Endpoints: endpoints})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	router, err := c.Router(ctx)
	if err != nil {
		log.Fatal(err)
	}
	record, err := c.Set(ctx, "p7", "s4")
	if err != nil {
		log.Fatal(err)
	}
	if err := router.WaitFor(ctx, record.Revision); err != nil {
		log.Fatal(err)
	}
	route, ok := router.Lookup("p7")
	fmt.Println(route.Owner, ok)
	// Output: s4 true
}

func ExampleClient_List() {
	endpoints, stop := exampleCluster()
	defer stop()
	ctx := context.Background()
	c, err := client.New(client.Config{Endpoints: endpoints})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	moves := []api.Change{api.Move("p10", "s4"), api.Move("p2", "s4"), api.Move("p3", "s9")}
	if _, err := c.Apply(ctx, api.Batch{Changes: moves, Reason: "first placement"}); err != nil {
		log.Fatal(err)
	}
	for record, err := range c.List(ctx, client.Filter{Owner: "s4"}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(record.Partition)
	}
	// Output:
	// p2
	// p10
}

func ExampleClient_Watch() {
	endpoints, stop := exampleCluster()
	defer stop()
	ctx := context.Background()
	c, err := client.New(client.Config{Endpoints: endpoints})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	for event, err := range c.Watch(ctx, client.WatchOptions{Owner: "s4"}) {
		switch {
		case err != nil:
			log.Fatal(err)
		case event.Snapshot != nil:
			fmt.Println("s4 has", len(event.Snapshot.Partitions), "partitions")
			if _, err := c.Set(ctx, "p7", "s4"); err != nil {
				log.Fatal(err)
			}
		case event.Change != nil:
			fmt.Println("s4 got", event.Change.Changes[0].Partition)
			return
		}
	}
	// Output:
	// s4 has 0 partitions
	// s4 got p7
}
