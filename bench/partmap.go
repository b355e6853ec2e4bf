package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/client"
)

const maxIdleConnections = 1 << 16 // more than there are clients

type partmap struct{ binary string }

func (partmap) String() string { return "partmap" }

func (p partmap) command(n *node, founders []*node) []string {
	var members []string
	for _, founder := range founders {
		members = append(members, founder.name+"="+founder.advertised)
	}
	return append(p.serve(n), "--cluster", strings.Join(members, ","))
}

func (p partmap) serve(n *node) []string {
	return []string{p.binary, "serve", "--name", n.name, "--zone", n.zone, "--data-dir", n.dir, "--listen", n.client, "--peer-listen", n.peer}
}

func (partmap) probe(ctx context.Context, n *node) (standing, error) {
	plain := newHTTPStore(n)
	defer plain.Close()
	if err := plain.call(ctx, http.MethodGet, "/readyz", nil, drain); err != nil {
		return standing{}, err
	}
	var status api.Status
	err := plain.call(ctx, http.MethodGet, "/v1/status", nil, decodeInto(&status))
	return standing{leads: status.Role == api.Leader, term: status.Term}, err
}

func (partmap) connect(n *node, kind clientKind) (store, error) {
	if kind == plainHTTP {
		return newHTTPStore(n), nil
	}
	return newGoStore(n)
}

func (partmap) fill(ctx context.Context, n *node, keys *keyspace) error {
	c, err := newGoStore(n)
	if err != nil {
		return err
	}
	defer c.Close()
	return c.fill(ctx, keys)
}

type goStore struct{ *client.Client }

func newGoStore(n *node) (goStore, error) {
	c, err := client.New(client.Config{Endpoints: []string{n.client}})
	return goStore{c}, err
}

func (s goStore) set(ctx context.Context, partition, owner string) error {
	_, err := s.Set(ctx, partition, owner)
	return err
}

func (s goStore) get(ctx context.Context, partition string) error {
	_, err := s.Get(ctx, partition)
	return err
}

func (s goStore) fill(ctx context.Context, keys *keyspace) error {
	for changes := range keys.firstOwners(api.MaxBatch) {
		if err := s.apply(ctx, changes); err != nil {
			return err
		}
	}
	return nil
}

// apply makes one atomic batch, all of which must be real changes.
func (s goStore) apply(ctx context.Context, changes []api.Change) error {
	result, err := s.Apply(ctx, api.Batch{Changes: changes})
	if err == nil && result.Changed != len(changes) {
		return fmt.Errorf("a batch of %d moves changed %d partitions", len(changes), result.Changed)
	}
	return err
}

// httpStore makes one request for each call, on a keep-alive connection, and repeats none that was answered.
type httpStore struct {
	base   string
	client *http.Client
}

func newHTTPStore(n *node) httpStore {
	transport := &http.Transport{MaxIdleConnsPerHost: maxIdleConnections, DisableCompression: true, ExpectContinueTimeout: patience}
	return httpStore{base: "http://" + n.client, client: &http.Client{Transport: transport}}
}

func (s httpStore) Close() error {
	s.client.CloseIdleConnections()
	return nil
}

func (s httpStore) set(ctx context.Context, partition, owner string) error {
	return s.call(ctx, http.MethodPut, "/v1/partitions/"+partition, strings.NewReader(owner), drain)
}

func (s httpStore) get(ctx context.Context, partition string) error {
	return s.call(ctx, http.MethodGet, "/v1/partitions/"+partition, nil, drain)
}

// call gives the body of a successful answer to read, and returns a refusal as an [api.Problem].
func (s httpStore) call(ctx context.Context, method, path string, body io.Reader, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, method, s.base+path, body)
	if err != nil {
		return err
	}
	if request.ContentLength > 1<<20 { // as curl does, so that a refusal is not lost in a broken pipe
		request.Header.Set("Expect", "100-continue")
	}
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusMultipleChoices {
		return read(response.Body)
	}
	problem := new(api.Problem)
	if err := json.NewDecoder(response.Body).Decode(problem); err != nil {
		return fmt.Errorf("%s %s: %s: %w", method, path, response.Status, err)
	}
	return problem
}

func drain(body io.Reader) error {
	_, err := io.Copy(io.Discard, body)
	return err
}

func decodeInto[T any](value *T) func(io.Reader) error {
	return func(body io.Reader) error { return json.NewDecoder(body).Decode(value) }
}
