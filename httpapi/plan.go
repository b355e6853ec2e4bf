package httpapi

import (
	"net/http"

	"github.com/partmap/partmap/api"
)

// planBody is a request whose lists stop being decoded at their limit.
type planBody struct {
	api.PlanRequest
	Add    boundedList[api.AddedServer] `json:"add"`
	Remove boundedList[string]          `json:"remove"`
}

func (b planBody) request() api.PlanRequest {
	b.PlanRequest.Add, b.PlanRequest.Remove = b.Add, b.Remove
	return b.PlanRequest
}

func (b planBody) Check() error { return b.request().Check() }

func (c *call) plan() error {
	body := optional[planBody](c, `{"max_moves":100,"add":[{"server":"s9"}],"remove":["s4"]}`)
	read, err := c.read()
	if err != nil {
		return err
	}
	plan, asOf, err := c.catalog.Plan(c.r.Context(), read, body.request())
	return reply(c, http.StatusOK, plan, asOf, err)
}

func (c *call) rebalance() error {
	request := optional[api.RebalanceRequest](c, `{"max_moves":100,"handoff":true}`)
	request.Reason = c.eitherReason(request.Reason)
	c.checkFence(request.Lock)
	write, err := c.write()
	if err != nil {
		return err
	}
	plan, asOf, err := c.catalog.Rebalance(c.r.Context(), write, request)
	return reply(c, http.StatusOK, plan, asOf, err)
}
