package browsertest

import (
	"fmt"
	"regexp"
	"testing"
)

// lease makes a server live for the rest of the test, and returns the lease's id.
func (s site) lease(server string) string {
	s.t.Helper()
	return regexp.MustCompile(`"lease":"(\w+)"`).FindStringSubmatch(s.send("POST /v1/servers/"+server+"/lease", `{"ttl":"1h"}`))[1]
}

func TestADrainMovesOnlyWhatItsServerHas(t *testing.T) {
	p := newPage(t)
	node := serve(p)
	node.send("POST /v1/changes", deal(0, 10, "s1")+"p10 -> s2\np11 -> s3")
	p.open(node.url + "/#server=s3")
	p.click("#drain")
	p.see("dialog", "1 move,", "s3 1 0", "s2 1 2")
	p.click("#confirm")
	p.see("#toast", "s3 is marked as draining. Moved 1 partition.")
	p.see("#servers", "s1 10 / 6", "s2 2 / 6", "s3 draining 0 / 0")
	node.want("GET /v1/partitions/p11", `"epoch":2,`) // the mark and the move are one revision
}

func TestOwnersThatAreNotRegisteredShowTheShareThatPlansGiveThem(t *testing.T) {
	p := newPage(t)
	node := serve(p)
	node.send("POST /v1/changes", deal(0, 12, "s1")+"p12 -> s2")
	node.send("PUT /v1/servers/s3", "{}")
	p.open(node.url)
	p.see("#servers", "2 not registered", "s1 not registered 12 / 6", "s2 not registered 1 / 1", "s3 0 / 6")
	node.want("POST /v1/plan", `"after":{"s1":6,"s2":1,"s3":6}`)
}

func TestTheCopiesOfAServerAloneInItsZoneAreSeen(t *testing.T) {
	p := newPage(t)
	node := serve(p)
	node.send("PUT /v1/maps/default", `{"partitions":70,"standbys":2}`)
	for i, zone := range "aaabbbc" {
		node.send(fmt.Sprintf("PUT /v1/servers/s%d", i+1), fmt.Sprintf(`{"zone":"%c"}`, zone))
	}
	p.open(node.url)
	p.click("#plan")
	p.see("dialog", "210 new copies", "Copies s7 0 10 +10 0 → 60 0 → 70", "s7 holds 70 copies, and its share is 30")
	p.picture("plan-copies")
	p.fitsAPhone()
	p.click("#confirm")
	p.see("#servers", "s7 zone c 10 / 10 60 standbys · 70 in all", "s7 holds 70 copies, and its share is 30")
	p.click(`#servers [href$="server=s7"]`)
	p.see("#inspector", "Stands by for 60 partitions")
	p.picture("copies")
}

func TestADrainOfLiveServersOffersHandoffsOrTakesRounds(t *testing.T) {
	p := newPage(t)
	node := serve(p)
	node.send("PUT /v1/maps/default", `{"failover":"in_sync"}`)
	node.lease("s1")
	node.lease("s2")
	node.send("POST /v1/changes", deal(0, 2, "s1"))
	p.open(node.url + "/#server=s1")
	p.click("#drain")
	p.see("dialog", "2 moves", "2 new copies")
	p.count("#handoff:checked", 1)
	p.click("#handoff")
	p.see("dialog", "0 moves of the 2 needed", "more round", "the next owners of p0, p1 are in sync")
	p.picture("drain-rounds")
	p.click("#confirm")
	p.see("#toast", "Changed the standbys of 2 partitions", "Keep s1 running")
	p.see("#servers", "s1 draining live 2 / 0", "2 standbys")

	node.send("PUT /v1/maps/default", `{"handoff_only":true}`)
	p.see("#feed li:first-child", "settings")
	p.click("#drain")
	p.see("dialog", "2 moves", "in no other way")
	p.count("#handoff:checked:disabled", 1)
	p.click("#confirm")
	p.see("#map", "2 in handoff")
}

func TestDataIsLostOnlyIfThatIsAccepted(t *testing.T) {
	p := newPage(t)
	node := serve(p)
	node.send("PUT /v1/maps/default", `{"failover":"in_sync"}`)
	lease := node.lease("s1")
	node.send("PUT /v1/servers/s2", "{}")
	node.send("PUT /v1/partitions/p0", "s1")
	node.send("DELETE /v1/leases/"+lease, "")
	p.open(node.url)
	p.see("#servers", "nobody serves the partitions", "s1 down")
	p.click("#plan")
	p.see("dialog", "Nothing to move yet", "the owner of p0 is dead")
	p.count("#confirm[hidden]", 1)
	p.picture("no-copy")
	p.click("#accept-loss")
	p.see("dialog", "1 move")
	p.click("#confirm")
	p.see("#servers", "s2 1 / 1")
}
