package httpapi

import (
	"cmp"
	"math"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/catalog"
	"github.com/partmap/partmap/internal/httpapi/decode"
)

func (c *call) getPartition() error {
	read, err := c.read()
	if err != nil {
		return err
	}
	record, asOf, err := c.catalog.Get(c.r.Context(), read, c.partition)
	c.setRevision(asOf)
	if err != nil {
		return err
	}
	if record == nil {
		return api.Errorf(api.NotFound, "map %s has no partition %s; check the name, or assign it first", c.mapName, c.partition)
	}
	if err := c.checkIfMatch(record); err != nil {
		return err
	}
	if c.isUnmodified(record) {
		c.setValidators(record)
		return c.send(http.StatusNotModified, "", nil)
	}
	return c.sendRecord(http.StatusOK, record)
}

func (c *call) replyRecord(record *api.Record, asOf catalog.AsOf, err error) error {
	if c.setRevision(asOf); err != nil {
		return err
	}
	return c.sendRecord(http.StatusOK, record)
}

func (c *call) sendRecord(status int, record *api.Record) error {
	c.setValidators(record)
	if prefersText(c.r.Header.Get("Accept")) {
		return c.send(status, textType, []byte(record.Owner+"\n"))
	}
	return c.send(status, jsonType, append(record.AppendJSON(make([]byte, 0, 128)), '\n'))
}

// prefersText reports whether an Accept header ranks text/plain above JSON.
func prefersText(accept string) bool {
	if !strings.Contains(accept, "text/plain") {
		return false
	}
	quality := map[string]float64{}
	for item := range strings.SplitSeq(accept, ",") {
		mediaType, params, _ := mime.ParseMediaType(item)
		q, err := strconv.ParseFloat(params["q"], 64)
		if err != nil {
			q = 1
		}
		quality[mediaType] = q
	}
	return quality["text/plain"] > quality[jsonType]
}

func (c *call) locate() error {
	key, given := c.param("key")
	if !given {
		c.refuse("there is no key to locate; add one, such as ?key=user:42")
	}
	c.check(api.CheckKeyBytes(key))
	read, err := c.read()
	if err != nil {
		return err
	}
	// There is no 304 here, since the owner's address can change under the same ETag.
	record, asOf, err := c.catalog.Locate(c.r.Context(), read, key)
	if err == nil {
		err = c.checkIfMatch(record)
	}
	return c.replyRecord(record, asOf, err)
}

func (c *call) listPartitions() error {
	limit, _ := c.numberParam("limit", 1, math.MaxInt32)
	filter := catalog.Filter{Limit: int(limit), Prefix: c.boundParam("prefix"), Span: c.spanParams()}
	if filter.Trouble = c.healthParam(api.Trouble.CheckOfPartitions); filter.Trouble != "" && (filter.Span != nil || c.query.Has("at")) {
		c.refuse("health is judged now, and listed by name; leave out at, from and to")
	}
	if filter.Span == nil {
		filter.After = c.boundParam("after")
	}
	switch owner, unassigned := c.nameParam("owner", "server"), c.boolParam("unassigned"); {
	case owner != "" && unassigned:
		c.refuse("no partition both has an owner and is unassigned; give one of the two")
	case owner != "" || unassigned:
		filter.Owner = api.Some(api.Owner(owner))
	}
	read, err := c.read()
	if err != nil {
		return err
	}
	list := &listWriter{call: c, name: "partitions"}
	next, asOf, err := c.catalog.List(c.r.Context(), read, filter, list)
	switch {
	case err != nil:
		c.setRevision(asOf)
		return err
	case next != "":
		quoted, err := jsontext.AppendQuote([]byte(`,"next":`), next)
		return cmp.Or(err, list.finish(string(quoted)))
	default:
		return list.finish("")
	}
}

// boundParam reads a name, or the start of one. Empty, it bounds nothing.
func (c *call) boundParam(param string) string {
	name, _ := c.param(param)
	if name != "" {
		c.check(api.CheckName("partition", name))
	}
	return name
}

func (c *call) lookup() error {
	read, err := c.read()
	if err != nil {
		return err
	}
	body, err := c.body()
	if err != nil {
		return err
	}
	lookup, err := decode.Lookup(body)
	if err != nil {
		return err
	}
	list := &listWriter{call: c, name: "results"}
	if asOf, err := c.catalog.Lookup(c.r.Context(), read, lookup, list); err != nil {
		c.setRevision(asOf)
		return err
	}
	return list.finish("")
}
