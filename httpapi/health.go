package httpapi

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/catalog"
)

const (
	defaultHandoffPage = 100
	maxHandoffPage     = 10_000
)

func (c *call) getHealth() error {
	read, err := c.read()
	if err != nil {
		return err
	}
	health, asOf, err := c.catalog.Health(c.r.Context(), read)
	return reply(c, http.StatusOK, health, asOf, err)
}

// healthParam reads the filter of a list, and gives "" if there is none.
func (c *call) healthParam(check func(api.Trouble) error) api.Trouble {
	trouble, given := c.param("health")
	if given {
		c.check(check(api.Trouble(trouble)))
	}
	return api.Trouble(trouble)
}

func (c *call) listHandoffs() error {
	asked, _ := c.numberParam("limit", 1, maxHandoffPage)
	limit, after := cmp.Or(int(asked), defaultHandoffPage), c.handoffCursorParam()
	read, err := c.read()
	if err != nil {
		return err
	}
	handoffs, asOf, err := c.catalog.Handoffs(c.r.Context(), read, after, limit+1)
	list := api.HandoffList{Revision: asOf.Value, Handoffs: handoffs}
	if len(handoffs) > limit {
		last := handoffs[limit-1]
		list.Handoffs, list.Next = handoffs[:limit], fmt.Sprintf("%d:%s", last.ID, last.Partition)
	}
	return reply(c, http.StatusOK, list, asOf, err)
}

func (c *call) handoffCursorParam() catalog.HandoffCursor {
	text, _ := c.param("after")
	if text == "" {
		return catalog.HandoffCursor{}
	}
	digits, partition, _ := strings.Cut(text, ":")
	id, err := strconv.ParseUint(digits, 10, 53)
	if err != nil || api.CheckName("partition", partition) != nil {
		c.refuse(`after is %+.60q; give the "next" of the page before`, text)
	}
	return catalog.HandoffCursor{ID: api.Revision(id), Partition: partition}
}
