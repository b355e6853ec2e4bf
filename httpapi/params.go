package httpapi

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/partmap/partmap/api"
)

func (c *call) pathName(kind, otherwise string) string {
	name := c.r.PathValue(kind)
	if name == "" && !strings.Contains(c.r.Pattern, "{"+kind+"}") {
		return otherwise
	}
	// chi matches on the escaped path only where there is a RawPath.
	if c.r.URL.RawPath != "" {
		name, _ = url.PathUnescape(name) // net/http has refused bad escapes
	}
	c.check(api.CheckName(kind, name))
	return name
}

func (c *call) parseQuery() {
	if c.r.URL.RawQuery == "" {
		return
	}
	if count := strings.Count(c.r.URL.RawQuery, "&") + 1; count > maxParameters {
		c.check(api.Errorf(api.TooLarge, "the query has %d parameters, and the limit is %d; name fewer partitions, or watch by owner or the whole map", count, maxParameters))
		return
	}
	var err error
	if c.query, err = url.ParseQuery(c.r.URL.RawQuery); err != nil {
		c.refuse("the query is malformed (%v); percent-encode its values", err)
	}
	for name := range c.query {
		if name != "timeout" && !slices.Contains(c.route.params, name) {
			c.refuse("there is no query parameter %+.60q here; this route takes %s", name, c.route.paramList())
		}
	}
}

// single returns the one value of a parameter or header, if it was given.
func (c *call) single(name string, values []string) (value string, given bool) {
	if len(values) == 0 {
		return "", false
	}
	if len(values) > 1 {
		c.refuse("%s is given %d times; give it once", name, len(values))
	}
	return values[0], true
}

func (c *call) param(name string) (string, bool) { return c.single(name, c.query[name]) }

func (c *call) header(name string) (string, bool) { return c.single(name, c.r.Header[name]) }

func (c *call) nameParam(param, kind string) string {
	name, given := c.param(param)
	if given {
		c.check(api.CheckName(kind, name))
	}
	return name
}

func (c *call) numberParam(name string, least, most uint64) (number uint64, given bool) {
	text, given := c.param(name)
	if !given {
		return 0, false
	}
	number, err := strconv.ParseUint(text, 10, 64)
	if err != nil || number < least || number > most {
		c.refuse("%s is %+.60q; give a whole number from %d to %d", name, text, least, most)
	}
	return number, true
}

func (c *call) revisionParam(name string) api.Optional[api.Revision] {
	number, given := c.numberParam(name, 0, uint64(api.MaxRevision))
	return api.Optional[api.Revision]{Value: api.Revision(number), Set: given}
}

func (c *call) boolParam(name string) bool {
	text, given := c.param(name)
	if !given {
		return false
	}
	value, err := strconv.ParseBool(text)
	if err != nil {
		c.refuse("%s is %+.60q; give true or false", name, text)
	}
	return value
}

func (c *call) reasonParam() string {
	reason, _ := c.param("reason")
	c.check(api.CheckReason(reason))
	return reason
}

// eitherReason returns the reason in the body, or the one in the query.
func (c *call) eitherReason(inBody string) string {
	inQuery := c.reasonParam()
	if inQuery != "" && inBody != "" {
		c.refuse("the query and the body both have a reason; give it once")
	}
	return inQuery + inBody
}

func (c *call) durationParam(name string, otherwise, least, most time.Duration) time.Duration {
	text, given := c.param(name)
	if !given {
		return otherwise
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < least || duration > most {
		c.refuse("%s is %+.60q; give a duration with its unit, such as 500ms or 5s, of at most %gs", name, text, most.Seconds())
	}
	return duration
}
