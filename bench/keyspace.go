package main

import (
	"context"
	"io"
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/partmap/partmap/api"
)

const (
	usualPartitions = 4096
	serverCount     = 1000
	// scatter is a prime above any map's size, so its multiples visit each partition once a lap.
	scatter = 2_654_435_761
)

// store is a client of one node. Its reads are linearizable.
type store interface {
	io.Closer
	set(ctx context.Context, partition, owner string) error
	get(ctx context.Context, partition string) error
}

type clientKind int

const (
	plainHTTP clientKind = iota
	goClient
)

type operation func(context.Context) error

// keyspace names a map's partitions, and deals out moves that are all real changes.
type keyspace struct {
	partitions, servers []string
	moves               atomic.Uint64
}

func newKeyspace(partitions int) *keyspace { return newKeyspaceOn(partitions, serverCount) }

func newKeyspaceOn(partitions, servers int) *keyspace {
	return &keyspace{partitions: numbered("p", partitions), servers: numbered("s", servers)}
}

func numbered(prefix string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i)
	}
	return names
}

// firstOwners deals the partitions out, in batches of a size.
func (k *keyspace) firstOwners(size int) iter.Seq[[]api.Change] {
	return func(yield func([]api.Change) bool) {
		dealt := 0
		for partitions := range slices.Chunk(k.partitions, size) {
			changes := make([]api.Change, len(partitions))
			for i, partition := range partitions {
				changes[i] = api.Move(partition, k.servers[(dealt+i)%len(k.servers)])
			}
			if dealt += len(changes); !yield(changes) {
				return
			}
		}
	}
}

// nextMove passes each partition on to the next server, once a lap.
func (k *keyspace) nextMove() (partition, owner string) {
	move, size := k.moves.Add(1)-1, uint64(len(k.partitions))
	index, lap := move%size*scatter%size, move/size+1
	return k.partitions[index], k.servers[(index+lap)%uint64(len(k.servers))]
}

func (k *keyspace) writes(to store) operation {
	return func(ctx context.Context) error {
		partition, owner := k.nextMove()
		return to.set(ctx, partition, owner)
	}
}

func (k *keyspace) reads(from store) operation {
	return func(ctx context.Context) error { return from.get(ctx, k.partitions[rand.N(len(k.partitions))]) }
}

// mixed is half writes and half reads, spread over the stores.
func (k *keyspace) mixed(stores ...store) operation {
	var choices []operation
	for _, s := range stores {
		choices = append(choices, k.writes(s), k.reads(s))
	}
	return func(ctx context.Context) error { return choices[rand.N(len(choices))](ctx) }
}
