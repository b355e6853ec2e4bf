package httpapi

import (
	"net/http"

	"github.com/partmap/partmap/api"
)

func (c *call) listMaps() error {
	read, err := c.read()
	if err != nil {
		return err
	}
	maps, asOf, err := c.catalog.Maps(c.r.Context(), read)
	c.setRevision(asOf)
	if err != nil {
		return err
	}
	return sendJSON(c, http.StatusOK, api.MapList{Revision: asOf.Value, Maps: maps})
}

func (c *call) getMap() error {
	read, err := c.read()
	if err != nil {
		return err
	}
	info, asOf, err := c.catalog.Map(c.r.Context(), read)
	c.setRevision(asOf)
	if err != nil {
		return err
	}
	return sendJSON(c, http.StatusOK, info)
}

func (c *call) putMap() error {
	var settings api.MapSettings
	body, err := c.body()
	if err != nil {
		return err
	}
	if len(body) > 0 {
		c.check(decode(body, &settings, `{"partitions":256}`))
	}
	c.check(settings.Check())
	write, err := c.write()
	if err != nil {
		return err
	}
	info, created, asOf, err := c.catalog.PutMap(c.r.Context(), write, settings)
	c.setRevision(asOf)
	switch {
	case err != nil:
		return err
	case created:
		return sendJSON(c, http.StatusCreated, info)
	default:
		return sendJSON(c, http.StatusOK, info)
	}
}

func (c *call) deleteMap() error {
	force := c.boolParam("force")
	write, err := c.write()
	if err != nil {
		return err
	}
	asOf, err := c.catalog.DeleteMap(c.r.Context(), write, force)
	c.setRevision(asOf)
	if err != nil {
		return err
	}
	return c.send(http.StatusNoContent, "", nil)
}
