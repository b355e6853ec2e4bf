package httpapi

import (
	"net/http"
	"strings"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/catalog"
)

func (c *call) status() error {
	status := c.catalog.Status()
	c.setRevision(api.Some(status.Revision))
	return sendJSON(c, http.StatusOK, status)
}

func (c *call) cluster() error { return reply(c, http.StatusOK, c.catalog.Cluster(), c.present(), nil) }

func (c *call) checkup() error {
	var scope catalog.CheckupScope
	if c.token != nil {
		scope.Maps = c.token.Maps
	}
	if codes, given := c.param("ignore"); given {
		for code := range strings.SplitSeq(codes, ",") {
			scope.Ignore = append(scope.Ignore, api.FindingCode(code))
		}
	}
	if c.check(scope.Check()); c.invalid != nil {
		return c.invalid
	}
	found, asOf, err := c.catalog.Checkup(c.r.Context(), c.timeout, scope)
	return reply(c, http.StatusOK, found, asOf, err)
}

// present is the revision of this node's copy.
func (c *call) present() api.Optional[api.Revision] { return api.Some(c.catalog.Status().Revision) }

func (c *call) livez() error { return c.send(http.StatusOK, textType, []byte("ok\n")) }

func (c *call) readyz() error {
	if err := c.catalog.Ready(c.r.Context(), c.timeout); err != nil {
		return err
	}
	return c.livez()
}

func (c *call) openAPI() error { return c.send(http.StatusOK, "application/yaml", []byte(api.OpenAPI)) }
