package catalog

import (
	"time"

	"github.com/go-json-experiment/json"

	"github.com/partmap/partmap/internal/checkup"
	"github.com/partmap/partmap/internal/load"
	"github.com/partmap/partmap/internal/routers"
)

// note is a report that never enters the log. The node that takes it passes it to the
// others, once and with no answer: one that is lost is made up for by the next.
type note struct {
	Load   *load.Report    `json:"load,omitzero"`
	Router *routers.Note   `json:"router,omitzero"`
	Vitals *checkup.Report `json:"vitals,omitzero"`
}

func (c *Catalog) broadcast(n note) error {
	encoded, err := json.Marshal(n)
	if err == nil {
		c.config.Broadcast(encoded)
	}
	return err
}

// ReceiveNote takes what another node has given to its [Config.Broadcast]. It does not keep the bytes.
func (c *Catalog) ReceiveNote(encoded []byte) {
	var n note
	switch {
	case json.Unmarshal(encoded, &n) != nil:
	case n.Load != nil && n.Load.Window > 0:
		c.load.Add(c.uptime(), *n.Load)
	case n.Router != nil:
		c.routers.Hear(time.Now(), *n.Router)
	case n.Vitals != nil:
		c.reports.Hear(time.Now(), *n.Vitals)
	}
}
