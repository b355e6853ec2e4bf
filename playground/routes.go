package playground

import (
	"embed"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/go-chi/chi/v5"
	"github.com/go-json-experiment/json"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/httpapi"
	"github.com/partmap/partmap/httpapi/ui"
)

//go:embed static
var static embed.FS

//go:embed index.html
var page string

func (p *Playground) routes() http.Handler {
	mux := chi.NewRouter()
	for path, handler := range ui.PageRoutes(page, static) {
		mux.Get(path, handler)
	}
	control(p, mux, http.MethodGet, "/nodes", func(r *http.Request, _ string) (view, error) { return p.view(r.Context()), nil })
	control(p, mux, http.MethodPut, "/split", p.split)
	control(p, mux, http.MethodPost, "/nodes/{node}/stop", p.stop)
	control(p, mux, http.MethodPost, "/nodes/{node}/start", p.start)
	control(p, mux, http.MethodPost, "/nodes/{node}/lead", p.lead)
	control(p, mux, http.MethodPost, "/nodes/{node}/read", p.read)
	control(p, mux, http.MethodPost, "/nodes/{node}/write", p.write)
	control(p, mux, http.MethodGet, "/nodes/{node}/end", p.endOf)
	return mux
}

type done struct{}

// control serves a route that pages of other origins may not use. If its path has a node, that exists.
func control[T any](p *Playground, mux chi.Router, method, pattern string, handle func(r *http.Request, node string) (T, error)) {
	guard := httpapi.Config{Hosts: []string{p.endpoint.Advertise.Host, p.endpoint.Listen.Host}, AnyHost: !p.endpoint.Listen.Loopback()}
	mux.MethodFunc(method, pattern, func(w http.ResponseWriter, r *http.Request) {
		var answer T
		name := r.PathValue("node")
		err := guard.CheckBrowser(r)
		if err == nil && name != "" {
			err = p.checkNodes(name)
		}
		if err == nil {
			answer, err = handle(r, name)
		}
		w.Header().Set("Cache-Control", "no-store")
		if err == nil {
			w.Header().Set("Content-Type", "application/json")
			_ = json.MarshalWrite(w, answer) // fails only if the browser has gone
			return
		}
		problem, ok := errors.AsType[*api.Problem](err)
		if !ok {
			problem = api.Errorf(api.Conflict, "%v", err)
		}
		w.Header().Set("Content-Type", "application/problem+json")
		w.WriteHeader(problem.Status)
		_ = json.MarshalWrite(w, problem) // likewise
	})
}

func (p *Playground) checkNodes(names ...string) error {
	for _, name := range names {
		if !slices.Contains(p.cluster.Names(), name) {
			return api.Errorf(api.NotFound, "there is no node %+.20q; the nodes are %v", name, p.cluster.Names())
		}
	}
	return nil
}

// split cuts the nodes named by ?apart= off from the rest. Naming none heals the network.
func (p *Playground) split(r *http.Request, _ string) (done, error) {
	apart := r.URL.Query()["apart"]
	err := p.checkNodes(apart...)
	if err == nil {
		p.network.split(apart)
	}
	return done{}, err
}

func (p *Playground) stop(_ *http.Request, name string) (done, error) {
	p.switching.Lock()
	defer p.switching.Unlock()
	p.stopped.Store(name, true)
	return done{}, p.cluster.StopNode(name)
}

func (p *Playground) start(_ *http.Request, name string) (done, error) {
	p.switching.Lock()
	defer p.switching.Unlock()
	if p.running(name) {
		return done{}, nil
	}
	err := p.cluster.StartNode(name)
	if err == nil {
		p.stopped.Delete(name)
	}
	return done{}, err
}

func (p *Playground) lead(r *http.Request, name string) (outcome[api.Cluster], error) {
	body, err := json.Marshal(api.LeaderTransfer{To: name})
	if err != nil {
		return outcome[api.Cluster]{}, err
	}
	return ask[api.Cluster](r.Context(), p, name, http.MethodPost, "/v1/cluster/leader"+majorityWait, body), nil
}

func (p *Playground) read(r *http.Request, name string) (outcome[api.Record], error) {
	return ask[api.Record](r.Context(), p, name, http.MethodGet, partitionPath+majorityWait, nil), nil
}

// write gives the partition to ?owner=. With ?apart=, it splits the network
// first, and so reaches a leader that has had no time to notice.
func (p *Playground) write(r *http.Request, name string) (outcome[api.Record], error) {
	owner := r.URL.Query().Get("owner")
	err := api.CheckName("server", owner)
	if err == nil && r.URL.Query().Has("apart") {
		_, err = p.split(r, name)
	}
	if err != nil {
		return outcome[api.Record]{}, err
	}
	path := partitionPath + majorityWait + "&reason=" + url.QueryEscape(reasonFor(owner))
	return ask[api.Record](r.Context(), p, name, http.MethodPut, path, []byte(owner)), nil
}
