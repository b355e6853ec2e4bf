package browsertest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/partmap/partmap/api"
)

// turn goes to a list's next page.
func (p *page) turn(list, rows string) {
	p.t.Helper()
	p.click("#" + list + "-next")
	p.see("#"+list+"-pager", rows)
}

func TestTroubleComesFirstInALargeFleetWithLongNames(t *testing.T) {
	p, f := newFleet(t, `{"failover":"any"}`)
	names := brokers(60)
	f.start(names...)
	f.send("POST /changes", deal(0, 60, names...))
	f.send("PUT /servers/"+broker(41), `{"state":"cordoned"}`)
	f.kill(broker(57))
	f.open("")
	p.see("#servers header", "60", "1 down", "1 cordoned")
	p.see("#servers li:nth-child(1)", "kafka-broker-57… down 0 / 0")
	p.see("#servers li:nth-child(2)", "kafka-broker-41… cordoned")
	p.turn("servers", "21 to 40 of 60")
	p.turn("servers", "41 to 60 of 60")
	p.click("#servers-previous")
	p.see("#servers-pager", "21 to 40 of 60")

	evaluate[bool](p, `window.painted = new Set();
		const {fillText} = CanvasRenderingContext2D.prototype;
		CanvasRenderingContext2D.prototype.fillText = function(text, ...rest) { painted.add(text); fillText.call(this, text, ...rest); }, true`)
	f.send("PUT ", `{"failover":"off"}`)
	f.kill(broker(0))
	p.await("each cell to show the part of its owner's name that differs",
		`[0, 12, 59].every(n => [...painted].some(text => new RegExp("(^|[-…])" + n + "…$").test(text))) && ![...painted].some(text => text.includes("9092"))`)
	p.see("#legend", "on a dead owner")
	p.firstCellMatches("#legend .swatch.dead_owner")
	p.focus("#cells")
	p.see("#readout", "p0 is owned by "+broker(0)+", which is down")
	p.press(kb.Enter)
	p.see("#inspector", "Owner kafka-broker-0… down")
	p.picture("fleet")
	p.fitsAPhone()

	p.click("#plan")
	p.see("dialog table", "kafka-broker-0…")
	p.fitsAPhone()
}

func TestEveryListIsPagedAndAHandoffCanBeCancelled(t *testing.T) {
	p, f := newFleet(t, "{}")
	f.start("s1", "s2", "s3")
	f.send("POST /changes", deal(0, 667, "s1")+deal(667, 700, api.NobodyText))
	oldest := answerOf[api.Record](f.site, "POST /partitions/p600/handoff", `{"to":"s3","timeout":"24h"}`)
	f.send("POST /partitions/p600/handoff/ready", fmt.Sprintf(`{"id":%d}`, oldest.Handoff.ID))
	var moves []string
	for i := range 60 {
		moves = append(moves, fmt.Sprintf(`{"partition":"p%d","from":"s1","to":"s2"}`, i))
	}
	f.send("POST /rebalance", `{"handoff":true,"handoff_timeout":"24h","moves":[`+strings.Join(moves, ",")+`]}`)
	f.open("")
	p.click("#figure-handoffs")
	p.see("#inspector li:first-child", "p600", "s1 → s3", "releasing ·", "s old · timeout 1 d")
	p.see("#inspector li:nth-child(2)", "p0", "s1 → s2", "preparing")
	p.picture("handoffs")
	p.fitsAPhone()
	for first := 11; first <= 61; first += 10 {
		p.turn("list", fmt.Sprintf("%d to %d of 61", first, min(first+9, 61)))
	}

	// It is cancelled only as it was shown.
	p.click("#inspector li button")
	p.see("dialog", "p59", "preparing")
	f.send("POST /partitions/p59/handoff/ready", fmt.Sprintf(`{"id":%d}`, answerOf[api.Record](f.site, "GET /partitions/p59", "").Handoff.ID))
	p.click("#confirm")
	p.see("dialog", "Nothing was done", "releasing")
	p.confirmsNothing()
	p.picture("cancel-handoff")
	p.click("#agree")
	p.confirm("Cancelled the handoff of p59")
	p.see("#list-pager", "51 to 60 of 60")
	p.see("#feed li:first-child", "p59 handoff to s2 cancelled, still on s1")

	p.click("#figure-unowned")
	p.turn("list", "21 to 33 of 33")
	p.click(`#inspector [href$="partition=p699"]`)
	p.see("#inspector h2", "p699")
	p.back()
	p.see("#list-pager", "21 to 33 of 33")

	p.click(`#servers [href$="server=s1"]`)
	p.turn("chips", "49 to 96 of 667")
	p.see("#inspector .chips", "p48", "p95")
	p.search("p6")
	p.click("#results li:last-child")
	p.turn("chips", "49 to 96 of 111")

	p.click("#plan")
	p.click("dialog summary")
	p.turn("moves", "51 to 100 of")
	p.press(kb.Escape)
	p.click("#feed .more")
	p.see("#inspector", "1 to 12 of 60")
}

func TestChangesAreCalledWhatTheyAre(t *testing.T) {
	p, f := newFleet(t, `{"failover":"in_sync"}`)
	f.start("s1", "s2", "s3", "s4")
	f.send("POST /changes", deal(0, 4, "s1", "s2", "s3", "s4"))
	f.send("POST /partitions/p0/handoff", `{"to":"s2"}`)
	f.send("DELETE /partitions/p0/handoff", "")
	f.send("PUT /partitions/p0", `{"standbys":["s4"]}`)
	f.open("&partition=p0") // so those come from history, and the rest from the watch
	p.see("#feed", "p0 handoff to s2 cancelled, still on s1")
	p.see("#inspector", "standbys changed, still on s1", "handoff to s2 cancelled, still on s1")
	f.send("PUT /partitions/p1", `{"standbys":["s4"]}`)
	p.see("#feed li:first-child", "changed the standbys of p1")

	f.kill("s1", "s2", "s3")
	p.see("#feed li:first-child", "failover paused", "server s3 went down")
	p.see("#health", "Failover is paused")
	p.picture("failover-paused")
	f.start("s1")
	p.see("#feed li:first-child", "failover resumed", "server s1 is live", "p0 has a new epoch")
	p.lacks("#health", "Failover is paused")
	f.send("POST /servers/s4/leave", "")
	p.see("#feed li:first-child", "server s4 is leaving")
	p.lacks("#feed", "settings")
	p.lacks("#feed", "updated")
}
