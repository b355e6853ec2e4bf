package browsertest

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/partmap/partmap/api"
)

// proxy stands between one page and a node of the shared cluster.
type proxy struct {
	url      string
	node     http.Handler
	meddling atomic.Pointer[meddling]
}

// meddling is what a proxy does to some requests, in place of passing them on.
type meddling struct {
	picks func(*http.Request) bool
	fault fault
}

type fault func(w http.ResponseWriter, r *http.Request, node http.Handler)

func newProxy(p *page) *proxy {
	target := &url.URL{Scheme: "https", Host: shared.nodes.Addresses()[0]}
	silent := log.New(io.Discard, "", 0) // a page that closes breaks its connections
	x := &proxy{node: &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: shared, ErrorLog: silent}}
	front := httptest.NewUnstartedServer(x)
	front.EnableHTTP2, front.TLS, front.Config.ErrorLog = true, &tls.Config{Certificates: []tls.Certificate{shared.certificate}}, silent
	front.StartTLS()
	p.t.Cleanup(func() {
		<-p.ctx.Done()
		front.CloseClientConnections()
		front.Close()
	})
	x.url = front.URL
	return x
}

func (x *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if m := x.meddling.Load(); m != nil && m.picks(r) {
		m.fault(w, r, x.node)
		return
	}
	x.node.ServeHTTP(w, r)
}

func (x *proxy) meddle(picks func(*http.Request) bool, f fault) {
	x.meddling.Store(&meddling{picks, f})
}

func (x *proxy) behave() { x.meddling.Store(nil) }

func writes(r *http.Request) bool { return r.Header.Get("Idempotency-Key") != "" }

func endingIn(suffix string) func(*http.Request) bool {
	return func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, suffix) }
}

// dropAnswer lets the node do all that was asked.
func dropAnswer(_ http.ResponseWriter, r *http.Request, node http.Handler) {
	node.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

func dropRequest(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

func holdUntil(released <-chan struct{}) fault {
	return func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		select {
		case <-released:
			node.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	}
}

// refuse answers as a node would in a state into which the shared cluster cannot be put.
func refuse(code api.Code, detail string) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(code.Status())
		_ = json.MarshalWrite(w, api.Errorf(code, "%s", detail)) // the page may be gone
	}
}
