package httpapi

import (
	"context"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/catalog"
)

func (c *call) startHandoff() error {
	conditions, request := c.conditions(), required[api.HandoffRequest](c, `{"to":"s9"}`)
	request.Reason = c.eitherReason(request.Reason)
	c.checkFence(request.Lock)
	write, err := c.write()
	if err != nil {
		return err
	}
	return c.replyRecord(c.catalog.StartHandoff(c.r.Context(), write, c.partition, conditions, request))
}

func (c *call) cancelHandoff() error {
	conditions, request := c.conditions(), optional[api.HandoffCancel](c, `{"reason":"s9 is too slow"}`)
	request.Reason = c.eitherReason(request.Reason)
	c.checkFence(request.Lock)
	write, err := c.write()
	if err != nil {
		return err
	}
	return c.replyRecord(c.catalog.CancelHandoff(c.r.Context(), write, c.partition, conditions, request))
}

func (c *call) handoffReady() error { return c.stepHandoff(c.catalog.HandoffReady) }

func (c *call) handoffReleased() error { return c.stepHandoff(c.catalog.HandoffReleased) }

func (c *call) stepHandoff(take func(context.Context, catalog.Write, string, api.HandoffStep) (*api.Record, catalog.AsOf, error)) error {
	step := required[api.HandoffStep](c, `{"id":47}`)
	write, err := c.write()
	if err != nil {
		return err
	}
	return c.replyRecord(take(c.r.Context(), write, c.partition, step))
}
