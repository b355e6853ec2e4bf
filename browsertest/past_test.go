package browsertest

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/partmap/partmap/auth"
)

// offersNoChange checks every button that leads to a write.
func (p *page) offersNoChange() {
	p.t.Helper()
	p.await("nothing to offer a change", `![...document.querySelectorAll("#plan, #move, #drain, #activate, #register, #cancel-handoff, #switch, #undo")].some(e => e.checkVisibility())`)
}

func TestABadRebalanceIsFoundOnTheTimelineAndUndone(t *testing.T) {
	p := newPage(t, "/watch", "/maps?", "/status", "/cluster", "/health") // until it has the token
	tokens := filepath.Join(t.TempDir(), "tokens")
	token, err := auth.Create(tokens, auth.Token{Name: "bob", Role: auth.Admin})
	must(t, err)
	node := serve(p, "--auth-file", tokens).with("Authorization", "Bearer "+token)
	for _, server := range []string{"s1", "s2", "s3"} {
		node.send("PUT /v1/servers/"+server, "{}")
	}
	node.send("POST /v1/changes?reason=first+deal", deal(0, 90, "s1", "s2", "s3")) // revision 4
	node.send("PUT /v1/servers/s1?reason=a+typo", `{"weight":0.001}`)
	node.send("POST /v1/rebalance", `{"reason":"nightly"}`) // 6
	node.send("PUT /v1/maps/other", "{}")
	node.send("PUT /v1/partitions/p1", `{"meta":{"tier":"gold"}}`) // 8
	p.open(node.url)
	p.see("dialog", "needs a token")
	p.giveToken(token)
	p.see("#servers", "s1 1 / 0")
	p.see("#feed", "moved 29 partitions", "nightly · by bob · revision 6", "server s1: weight 1 → 0.001", "a typo")
	p.picture("timeline")

	p.focus("#slider")
	p.press(kb.ArrowLeft) // past the other map's revision
	p.see("#timeline", "The past: revision 6", "moved 29 partitions", "by bob", "nightly")
	p.see("#link", "The past")
	p.press(kb.ArrowLeft)
	p.see("#map", "as it was at revision 5")
	p.see("#servers", "s1 30 / 0")
	p.firstCellHasTheColorOf("s1")
	p.press(kb.ArrowLeft)
	p.see("#servers", "s1 30 / 30") // its weight is of then too
	p.click(`#servers [href$="server=s1"]`)
	p.see("#inspector", "Weight 1")
	p.offersNoChange()
	p.search("p0" + kb.Enter)
	p.see("#inspector", "Owner s1")
	p.offersNoChange()

	p.focus("#slider")
	p.press(kb.ArrowRight + kb.ArrowRight)
	p.see("#inspector", "moved from s1")
	p.await("the slider to keep the focus", `document.activeElement.id === "slider"`)
	p.see("#timeline", "Diff of 6")
	p.click("#see-diff")
	p.see("#inspector", "Revision 6", "By bob", "Reason nightly", "p0 owner s1 →", "1 to 12 of 29")
	p.offersNoChange()
	p.picture("past")
	p.fitsAPhone()
	p.click("#diff-next")
	p.see("#inspector", "p36 owner s1 →", "13 to 24 of 29")
	p.click("#diff-next")
	p.see("#inspector", "p84 owner s1 →", "25 to 29 of 29")
	p.count(".diff li", 5)
	p.click("#diff-previous")
	p.see("#inspector", "p36 owner s1 →", "13 to 24 of 29")

	p.click("#live")
	p.see("#link", "Live")
	p.click("#undo")
	p.see("dialog", "Map default Undo revision 6", "changes 29 partitions", "may lack their data: s1", "→ s1")
	node.want("GET /v1/servers/s1", `"partitions":1}`)
	p.picture("undo")
	p.fitsAPhone()
	p.fill("#reason", "the weight was a typo")
	p.click("#confirm")
	p.see("#toast", "Undid revision 6 of default, as revision 9")
	p.see("#servers", "s1 30 / 0")
	p.see("#feed li:first-child", "the weight was a typo", "revision 9")
	node.want("GET /v1/partitions/p1", `"tier":"gold"`)

	p.click(`#feed [href$="revision=5"]`)
	p.see("#inspector", "Servers s1 weight 1 → 0.001")
	p.click("#undo")
	p.see("dialog", "changes 1 server", "weight 0.001 → 1")
	p.click("#confirm")
	p.see("#servers", "s1 30 / 30")
}

func TestOnlyTheUndoThatWasSeenIsApplied(t *testing.T) {
	p := newPage(t, "/undo")
	node := serve(p)
	node.send("POST /v1/changes", deal(0, 4, "s1"))
	node.send("POST /v1/changes", deal(0, 4, "s2"))
	p.open(node.url + "/#revision=2")
	p.click("#undo")
	p.see("dialog", "changes 4 partitions")
	p.fill("#reason", "oops")

	node.send("DELETE /v1/leases/"+node.lease("s1"), "")
	p.press(kb.Enter)
	p.see("dialog", "Nothing was done", "leases have ended", "I have read the new preview")
	p.press(kb.Enter)
	p.count("#confirm[hidden]:not([aria-disabled=true])", 1)
	p.picture("undo-changed")
	p.click("#agree")
	evaluate[bool](p, `document.querySelector("#confirm").dispatchEvent(new MouseEvent("click", {detail: 2, bubbles: true, cancelable: true}))`)
	p.count("#confirm:not([aria-disabled=true])", 1)
	node.want("GET /v1/partitions/p0", `"owner":"s2"`)

	node.send("PUT /v1/partitions/p3", "s3")
	p.click("#confirm")
	p.see("dialog", "It cannot be undone", "the owner of p3 has changed since")
	p.count("#confirm[hidden]", 1)
	p.picture("undo-conflict")
	node.want("GET /v1/partitions/p0", `"owner":"s2"`)
}

func TestAnUndoOfLiveServersHandsOverWhileRoutersLag(t *testing.T) {
	p := newPage(t)
	node := serve(p)
	node.lease("s1")
	node.lease("s2")
	node.send("POST /v1/changes", deal(0, 4, "s1"))
	const hostile = `<img src=x onerror=alert(1)>`
	node.send("POST /v1/changes?reason="+url.QueryEscape(hostile), fmt.Sprintf(`{"changes":[{"partition":"p0","owner":"s2","meta":{"m":%q}}]}`, hostile))
	report := func(router string, revision int) {
		node.send("PUT /v1/routers/"+router, fmt.Sprintf(`{"revision":%d,"ttl":"1h"}`, revision))
	}
	report("web-1", 4)
	report("web-2", 3)
	p.open(node.url + "/#revision=4")
	p.see("#routers", "1 behind", "2 routers", "web-2", "routes by revision 3")
	p.count("#routers li", 1)
	p.see("#inspector", "Reason "+hostile, `meta none → {"m":"`+hostile)
	p.picture("routers")

	p.click("#undo")
	p.see("dialog", "It starts 1 handoff", "handoff none → to s1")
	p.count("img:not(h1 img)", 0)
	p.click("#handoff")
	p.see("dialog", "owner s2 → s1", "may lack their data")
	p.click("#handoff")
	p.see("dialog", "It starts 1 handoff")
	p.click("#confirm")
	p.see("#map", "1 in handoff")
	p.see("#routers", "2 behind")
	report("web-1", 5)
	report("web-2", 5)
	p.see("#routers", "up to date")
}

func TestTheTimelineEndsWhereHistoryDoes(t *testing.T) {
	p := newPage(t, "/diff")
	node := serve(p, "--history-limit", "60")
	for i := 1; i <= 64; i++ {
		node.send("PUT /v1/partitions/p0", fmt.Sprint("s", i))
	}
	for deadline := time.Now().Add(patience); !strings.Contains(node.send("GET /v1/revisions?limit=1", ""), `"oldest":4`); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("history was not trimmed")
		}
	}
	p.open(node.url + "/#at=2")
	p.see("#map", "cannot be shown", "history has been trimmed")
	p.focus("#slider")
	p.press(kb.ArrowRight + kb.Home)
	p.see("#map", "as it was at revision 4")
	p.see("#servers", "s4 1 / 1")
	evaluate[bool](p, `document.querySelector("#live").click(), document.querySelector("#slider").max++, true`) // as a write just then would
	p.see("#link", "Live")
	p.count("#feed li", 12)
	p.click("#older")
	p.count("#feed li", 60)
	p.count("#older", 0)

	evaluate[bool](p, `const real = fetch;
		fetch = async (url, options) => {
			const response = await real(url, options);
			return url.startsWith("v1/cluster") ? Response.json({...await response.json(), level: 1}) : response;
		}, true`)
	p.see("#timeline", "need level 2", "partmap upgrade")
	p.count("#travel[hidden]", 1)
}
