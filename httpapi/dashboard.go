package httpapi

import (
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/partmap/partmap/httpapi/ui"
)

// mountDashboard adds the dashboard's files. They hold no state, so they need no
// token, and a link on any other site may lead to them.
func mountDashboard(router chi.Router, playground http.HandlerFunc) {
	routes := ui.Routes(playground != nil)
	if playground != nil {
		routes["/playground"] = playground
	}
	for path, handler := range routes {
		router.Get(path, handler)
		router.Head(path, handler)
	}
}

// CheckBrowser refuses what a server of this configuration would refuse as
// coming from another site's page.
func (c Config) CheckBrowser(r *http.Request) error { return c.browserGuard().check(r) }

func (c Config) browserGuard() *browserGuard {
	return &browserGuard{hosts: c.Hosts, anyHost: c.AnyHost || c.Tokens != nil}
}
