package httpapi_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
	"github.com/go-chi/chi/v5"

	"github.com/partmap/partmap/api"
)

// maxCheckedBytes keeps the validator, which is slow, off the largest bodies.
const maxCheckedBytes = 20 << 10

var document = sync.OnceValues(func() (*openapi3.T, routers.Router) {
	document := value(openapi3.NewLoader().LoadFromData([]byte(api.OpenAPI)))
	document.Servers = nil // so that any host matches
	return document, value(legacy.NewRouter(document))
})

// checkAgainstOpenAPI checks every answer, and every request that succeeded.
func checkAgainstOpenAPI(t testing.TB, request *http.Request, body string, a answer) {
	t.Helper()
	if a.header.Get("X-Content-Type-Options") != "nosniff" {
		t.Errorf("%s: a browser may sniff the answer", a.line)
	}
	_, router := document()
	route, params, err := router.FindRoute(request)
	if request.Method == http.MethodHead || err != nil && a.status >= 400 || len(body)+len(a.body) > maxCheckedBytes {
		return
	}
	must(t, err)
	input := &openapi3filter.RequestValidationInput{Request: request, PathParams: params, Route: route}
	if a.status < 400 {
		request.Header.Set("Content-Type", "text/plain")
		if json.Valid([]byte(body)) {
			request.Header.Set("Content-Type", "application/json")
		}
		request.Body = io.NopCloser(strings.NewReader(body))
		input.Options = &openapi3filter.Options{SkipSettingDefaults: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}
		if err := openapi3filter.ValidateRequest(context.Background(), input); err != nil {
			t.Errorf("%s: the request breaks the document: %v", a.line, err)
		}
	}
	if err := openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: a.status, Header: a.header, Body: io.NopCloser(strings.NewReader(a.body)),
	}); err != nil {
		t.Errorf("%s: the answer breaks the document: %v", a.line, err)
	}
}

func checkSchema(t testing.TB, name, data string) {
	t.Helper()
	if document, _ := document(); len(data) <= maxCheckedBytes {
		must(t, document.Components.Schemas[name].Value.VisitJSON(parse[any](t, data)))
	}
}

type servedRoute struct{ method, pattern string }

// routes returns all that the router serves, but for the dashboard's files.
func (r *rig) routes() (routes []servedRoute) {
	must(r.t, chi.Walk(r.server.Handler.(chi.Routes), func(method, pattern string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		if pattern != "/" && !strings.HasPrefix(pattern, "/ui/") {
			routes = append(routes, servedRoute{method, pattern})
		}
		return nil
	}))
	return routes
}

// line is a request to the route, with the given name for its map or its lock.
func (s servedRoute) line(name string) string {
	return s.method + " " + strings.NewReplacer("{map}", name, "{lock}", name, "{", "", "}", "").Replace(s.pattern)
}

func TestOpenAPIListsEveryRouteAndItsParameters(t *testing.T) {
	r := start(t, options{})
	r.do("GET /openapi.yaml", "").is(200, strings.TrimSuffix(api.OpenAPI, "\n"))
	document, _ := document()
	var served, described []string
	for _, route := range r.routes() {
		if route.method != http.MethodHead {
			// The refusal of an unknown parameter lists the known ones.
			refusal := r.do(route.line("m")+"?unknown=1", "").want(400)
			_, params, _ := strings.Cut(parse[api.Problem](t, refusal.body).Detail, "this route takes ")
			served = append(served, signature(route.method, route.pattern, strings.Split(params, ", ")))
		}
	}
	for pattern, path := range document.Paths.Map() {
		for method, operation := range path.Operations() {
			params := []string{"timeout"}
			for _, param := range operation.Parameters {
				if param.Value.In == "query" {
					params = append(params, param.Value.Name)
				}
			}
			described = append(described, signature(method, pattern, params))
		}
	}
	for _, route := range slices.Concat(served, described) {
		if inServer, inDocument := slices.Contains(served, route), slices.Contains(described, route); inServer != inDocument {
			t.Errorf("%s: served %t, described %t", route, inServer, inDocument)
		}
	}
}

func signature(method, pattern string, params []string) string {
	slices.Sort(params)
	return method + " " + pattern + "?" + strings.Join(slices.Compact(params), "&")
}
