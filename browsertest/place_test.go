package browsertest

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/partmap/partmap/api"
)

func TestSearchWaitsForTheMapAndTellsAKeyFromAName(t *testing.T) {
	p, f := newFleet(t, `{"partitions":1000}`)
	loaded := make(chan struct{})
	f.proxy.meddle(endingIn("/watch"), holdUntil(loaded))
	f.open("")
	p.count("dialog", 0)
	p.search("p777")
	p.see("#results", "Loading the map")
	p.press(kb.Enter)
	close(loaded)
	p.see("#inspector h2", "p777")

	home := fmt.Sprint("p", api.XXHash.Slot("42", 1000))
	p.search("42")
	p.see("#results li:nth-child(1)", `"42" key · in `+home+" ")
	p.see("#results li:nth-child(2)", "p42 partition")
	p.picture("search")
	p.press(kb.Enter)
	p.see("#inspector", "Partition "+home+" ")
	p.search("42" + kb.ArrowDown + kb.Enter)
	p.see("#inspector", "Partition p42 ")
}

func TestPeopleKeepTheirPlace(t *testing.T) {
	p, f := newFleet(t, "{}")
	f.start("s1", "s2")
	f.send("POST /changes", deal(0, 200, "s1", "s2"))
	p.look(phone, "light")
	f.open("&partition=p7")
	p.see("#inspector", "Owner s2")
	p.see("#health h2", "is healthy")
	p.await("the details to be on the screen", `["#inspector h2", "#move"].every(s => {
		const box = document.querySelector(s).getBoundingClientRect();
		return box.top >= 0 && box.bottom <= innerHeight;
	})`)
	p.picture("shared-link")
	p.look(laptop, "light")

	p.press(kb.Escape)
	p.see("#readout", "p7 is")
	p.press(kb.ArrowRight + kb.Enter)
	p.see("#inspector h2", "p8")
	p.press(kb.Escape)
	p.see("#readout", "p8 is")
	f.send("PUT /partitions/a0", "s1") // which sorts before it
	p.see("#map", "201 partitions")
	p.see("#readout", "p8 is")

	hasFocus := func(link string) {
		t.Helper()
		p.await("the focus on "+link, fmt.Sprintf("document.activeElement.matches(%q)", link))
	}
	const inFeed, inServers = `#feed [href$="partition=a0"]`, `#servers [href$="server=s2"]`
	p.see("#feed li:first-child", "a0")
	p.focus(inFeed)
	shared.changeLeader(p)
	f.send("PUT /partitions/p0", "s2")
	p.see("#feed li:first-child", "p0 moved")
	hasFocus(inFeed)

	p.focus(inServers)
	f.kill("s2")
	p.see("#servers li:first-child", "s2 down")
	hasFocus(inServers)
	p.press(kb.Enter)
	p.see("#inspector h2", "s2")
	p.press(kb.Escape)
	hasFocus(inServers)
}

func TestBackWorksWithATokenForOneMap(t *testing.T) {
	p, f := newFleet(t, "{}")
	shared.node(p, 1).send("PUT /v1/maps/"+limitedMap, "{}")
	p.open("about:blank")
	p.open(f.proxy.url)
	p.giveToken(shared.limited)
	p.see("#health h2", limitedMap+" is healthy")
	f.show("")
	p.see("#map", "Token guest is only for the maps limited", "Forget token")
	p.lacks("body", "/v1/")
	p.back()
	p.see("#map h2", limitedMap)
	p.back()
	p.await("the page before", `location.href === "about:blank"`)
}

// A browser changes the address at once and says so later, and a redraw may come in between.
func TestARedrawDoesNotOvertakeAChangeOfAddress(t *testing.T) {
	p, f := newFleet(t, `{"partitions":2}`)
	f.open("")
	p.see("#health h2", "needs attention")
	evaluate[bool](p, `new Promise(resolve => {
		history.pushState(null, "", location.hash + "&health=unowned"); // which fires no event
		const real = requestAnimationFrame;
		requestAnimationFrame = draw => real(() => { resolve(true); draw(); });
	})`)
	evaluate[bool](p, `dispatchEvent(new Event("hashchange"))`)
	p.see("#inspector", "Unowned", "p0", "p1")
}
