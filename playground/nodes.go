package playground

import (
	"bytes"
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/partmap/partmap/api"
)

const (
	// partition is the one that the page writes and reads.
	partition     = "p7"
	partitionPath = "/v1/partitions/" + partition
	// majorityWait is short, so that a visitor soon sees a request fail.
	majorityWait = "?timeout=3s"
	nodePatience = 15 * time.Second
)

// view is one look at the whole playground.
type view struct {
	Run       string `json:"run"`
	Rewirings int    `json:"rewirings"`
	Nodes     []node `json:"nodes"`
}

// node is all that the page shows of one node.
type node struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	Apart   bool   `json:"apart"`
	Running bool   `json:"running"`
	// Status is nil unless the node answered. Record is from its own copy.
	Status  *api.Status   `json:"status"`
	Record  *api.Record   `json:"record"`
	Reaches []string      `json:"reaches"`
	Log     []loggedWrite `json:"log"`
}

func (p *Playground) running(name string) bool {
	_, stopped := p.stopped.Load(name)
	return !stopped
}

func (p *Playground) view(ctx context.Context) view {
	apart, rewirings := p.network.wiring()
	names, addresses := p.cluster.Names(), p.cluster.Addresses()
	nodes := make([]node, len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		n := &nodes[i]
		*n = node{Name: name, Address: addresses[i], Apart: slices.Contains(apart, name), Running: p.running(name)}
		asking.Go(func() {
			n.Status = ask[api.Status](ctx, p, name, http.MethodGet, "/v1/status", nil).Answer
			n.Record = ask[api.Record](ctx, p, name, http.MethodGet, partitionPath+"?consistency=stale", nil).Answer
			if cluster := ask[api.Cluster](ctx, p, name, http.MethodGet, "/v1/cluster", nil).Answer; cluster != nil {
				for _, member := range cluster.Members {
					if member.Reachable {
						n.Reaches = append(n.Reaches, member.Name)
					}
				}
			}
			n.Log = p.logs.of(name)
		})
	}
	asking.Wait()
	return view{p.run, rewirings, nodes}
}

// outcome has a node's answer or its refusal, and neither if it gave none.
type outcome[T any] struct {
	Answer  *T           `json:"answer,omitzero"`
	Problem *api.Problem `json:"problem,omitzero"`
}

// ask makes one attempt at one node. Package client would retry, and so hide what the page is there to show.
func ask[T any](ctx context.Context, p *Playground, name, method, path string, body []byte) (result outcome[T]) {
	if !p.running(name) {
		return result // some other program may have its port by now
	}
	ctx, cancel := context.WithTimeout(ctx, nodePatience)
	defer cancel()
	address := p.cluster.Addresses()[slices.Index(p.cluster.Names(), name)]
	request, err := http.NewRequestWithContext(ctx, method, "http://"+address+path, bytes.NewReader(body))
	if err != nil {
		return result
	}
	response, err := p.client.Do(request)
	if err != nil {
		return result
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		err = json.UnmarshalRead(response.Body, &result.Problem)
	} else {
		err = json.UnmarshalRead(response.Body, &result.Answer)
	}
	if err != nil {
		return outcome[T]{}
	}
	return result
}
