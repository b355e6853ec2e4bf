package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
)

// etcdCommand, as its first argument, makes this program etcd.
const etcdCommand = "run-etcd"

type etcd struct{ binary string }

// bothSystems puts etcd first, as the base of ratios.
func bothSystems(s settings) ([]system, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return matching[system]("-systems", &s.systems, etcd{self}, partmap{s.partmap})
}

func (etcd) String() string { return "etcd" }

func (e etcd) command(n *node, founders []*node) []string {
	var members []string
	for _, founder := range founders {
		members = append(members, founder.name+"=http://"+founder.advertised)
	}
	return []string{e.binary, etcdCommand, "--name", n.name, "--data-dir", n.dir,
		"--listen-client-urls", "http://" + n.client, "--advertise-client-urls", "http://" + n.client,
		"--listen-peer-urls", "http://" + n.peer, "--initial-advertise-peer-urls", "http://" + n.advertised,
		"--initial-cluster", strings.Join(members, ",")}
}

func (etcd) probe(ctx context.Context, n *node) (standing, error) {
	c, err := newEtcdStore(n)
	if err != nil {
		return standing{}, err
	}
	defer c.Close()
	if _, err := c.Get(ctx, "ready"); err != nil {
		return standing{}, err
	}
	status, err := c.Status(ctx, n.client)
	if err != nil {
		return standing{}, err
	}
	return standing{leads: status.Leader == status.Header.MemberId, term: status.RaftTerm}, nil
}

// connect always gives gRPC, since etcd's HTTP gateway is slower.
func (etcd) connect(n *node, _ clientKind) (store, error) { return newEtcdStore(n) }

func (etcd) fill(ctx context.Context, n *node, keys *keyspace) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	c, err := newEtcdStore(n)
	if err != nil {
		return err
	}
	defer c.Close()
	for changes := range keys.firstOwners(int(embed.DefaultMaxTxnOps)) {
		var puts []clientv3.Op
		for _, change := range changes {
			puts = append(puts, clientv3.OpPut(change.Partition, string(change.Owner.Value)))
		}
		if _, err := c.Txn(ctx).Then(puts...).Commit(); err != nil {
			return err
		}
	}
	return nil
}

type etcdStore struct{ *clientv3.Client }

func newEtcdStore(n *node) (etcdStore, error) {
	c, err := clientv3.New(clientv3.Config{Endpoints: []string{n.client}, Logger: zap.NewNop()})
	return etcdStore{c}, err
}

func (s etcdStore) set(ctx context.Context, partition, owner string) error {
	_, err := s.Put(ctx, partition, owner)
	return err
}

func (s etcdStore) get(ctx context.Context, partition string) error {
	answer, err := s.Get(ctx, partition)
	if err == nil && len(answer.Kvs) != 1 {
		return fmt.Errorf("etcd has no partition %s", partition)
	}
	return err
}
