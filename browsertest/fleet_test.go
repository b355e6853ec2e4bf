package browsertest

import (
	"fmt"
	"sync/atomic"
	"testing"
)

// fleet is one test's map in the shared cluster. Its site reaches the map at
// another node than the page does, by paths such as "/servers".
type fleet struct {
	site
	name   string
	page   *page
	proxy  *proxy
	leases map[string]string
}

// fleets tells the maps of repeated runs apart.
var fleets atomic.Int64

func newFleet(t *testing.T, settings string) (*page, *fleet) {
	t.Helper()
	p := newPage(t, "/v1/")
	must(t, shared.start())
	f := &fleet{site: shared.node(p, 1), name: fmt.Sprint("orders-", fleets.Add(1)), page: p, proxy: newProxy(p), leases: map[string]string{}}
	f.url += "/v1/maps/" + f.name
	f.send("PUT ", settings)
	return p, f
}

// open takes the rest of an address, such as "&server=s1".
func (f *fleet) open(selection string) {
	f.t.Helper()
	f.page.open(f.proxy.url + "/#map=" + f.name + selection)
	f.page.giveToken(shared.admin)
}

// show changes the address of the open page.
func (f *fleet) show(selection string) {
	f.t.Helper()
	evaluate[string](f.page, fmt.Sprintf("location.hash = %q", "map="+f.name+selection))
}

func (f *fleet) start(servers ...string) {
	f.t.Helper()
	for _, server := range servers {
		f.leases[server] = answerOf[struct {
			Lease string `json:"lease"`
		}](f.site, "POST /servers/"+server+"/lease", `{"ttl":"1h"}`).Lease
	}
}

func (f *fleet) kill(servers ...string) {
	f.t.Helper()
	for _, server := range servers {
		shared.node(f.page, 1).send("DELETE /v1/leases/"+f.leases[server], "")
	}
}

func broker(number int) string {
	return fmt.Sprintf("kafka-broker-%d.kafka-headless.production.svc.cluster.local:9092", number)
}

func brokers(count int) (names []string) {
	for i := range count {
		names = append(names, broker(i))
	}
	return names
}
