package browsertest

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/partmap/partmap/api"
)

// confirmsNothing tries the mouse and the keyboard on a dialog that waits for a tick.
func (p *page) confirmsNothing() {
	p.t.Helper()
	p.count("#confirm[hidden]:not([aria-disabled=true])", 1)
	p.focus("#reason")
	p.press(kb.Enter + kb.Enter)
	p.count("#confirm[hidden]:not([aria-disabled=true])", 1)
}

// confirm waits until the dialog has closed, with these words.
func (p *page) confirm(toast ...string) {
	p.t.Helper()
	p.click("#confirm")
	p.see("#toast", toast...)
	p.count("dialog", 0)
}

func TestAChangedPlanNeedsAFreshConfirmation(t *testing.T) {
	p, f := newFleet(t, "{}")
	f.start("s1", "s2", "s3")
	f.send("POST /changes", deal(0, 12, "s1"))
	f.open("")
	p.click("#plan")
	p.see("dialog", "8 moves")
	f.send("PUT /partitions/p0", "s2")
	shared.changeLeader(p)
	p.click("#confirm")
	p.see("dialog", "Nothing was done", "7 moves", "I have read the new preview")
	p.clickAgain()
	p.confirmsNothing()
	f.want("GET /handoffs", `"handoffs":[]`)
	p.picture("plan-changed")

	// A tick is good for one preview.
	p.click("#agree")
	f.send("PUT /partitions/p1", "s2")
	p.focus("#reason")
	p.press(kb.Enter + kb.Enter)
	p.see("dialog", "6 moves")
	p.confirmsNothing()
	p.click("#agree")
	evaluate[bool](p, `document.querySelector("#confirm").dispatchEvent(new MouseEvent("click", {detail: 2, bubbles: true, cancelable: true}))`)
	p.count("#confirm:not([aria-disabled=true])", 1)
	f.want("GET /handoffs", `"handoffs":[]`)
	p.confirm("Handing over 6 partitions")
}

func TestADialogNamesItsMapAndClosesWithIt(t *testing.T) {
	p, f := newFleet(t, "{}")
	f.start("s1", "s2")
	f.send("PUT /partitions/p1", "s1")
	f.send("PUT /servers/s2", `{"state":"cordoned"}`)
	f.send("PUT /partitions/p2", "stray")
	f.send("POST /partitions/p2/handoff", `{"to":"s1"}`)
	last := answerOf[api.Map](f.site, "GET ", "").Revision
	f.open("")
	for _, opens := range []struct{ selection, button string }{
		{"&partition=p1", "#move"}, {"&partition=p2", "#cancel-handoff"}, {"&server=s1", "#drain"}, {"&server=s2", "#activate"},
		{"&server=stray", "#register"}, {fmt.Sprint("&revision=", last), "#undo"}, {"", "#plan"}, {"", "#switch"},
	} {
		evaluate[string](p, `location.hash = "map=default"`)
		p.see("#map h2", "default")
		f.show(opens.selection)
		p.see("#map", f.name, "2 partitions")
		p.click(opens.button)
		p.see("dialog header", "Map "+f.name)
		p.back()
		p.see("#map h2", "default")
		p.count("dialog", 0)
	}

	if now := answerOf[api.Map](f.site, "GET ", "").Revision; now != last {
		t.Errorf("the map went from revision %d to %d", last, now)
	}

	// Setting the switch of a map that is gone would create it.
	f.show("")
	p.see("#map", f.name, "2 partitions")
	p.click("#switch")
	f.send("DELETE ?force=true", "")
	p.see("#map", "There is no map "+f.name+". Choose another")
	p.count("dialog", 0)
	p.lacks("body", "PUT")
}

func TestADoubtfulMoveIsWarnedOfFirst(t *testing.T) {
	p, f := newFleet(t, "{}")
	f.start("s1", "s2", "s3", "s4")
	f.send("PUT /partitions/p7", "s1")
	f.send("PUT /servers/s3", `{"state":"draining"}`)
	f.kill("s2")
	f.open("&partition=p7")
	p.click("#move")
	p.press("s1" + kb.Enter)
	p.see("dialog", "s1 already owns p7")

	for _, server := range []string{"s2", "s3", "s44"} {
		p.retype("#target", server+kb.Enter+kb.Enter)
		p.see("dialog .callout.warn", "Warning:", server)
		p.confirmsNothing()
		f.want("GET /partitions/p7", `"owner":"s1"`)
		p.click("#agree") // which must not count for the next server
	}
	p.picture("move-warning")
	p.fitsAPhone()
	p.confirm("Moved p7 to s44")

	p.see("#inspector", "Owner s44 not registered")
	p.click(`#inspector .facts [href$="server=s44"]`)
	p.see("#servers li", "s44", "not registered")
	p.click("#register")
	p.fill("#zone", "east")
	p.picture("register")
	p.confirm("s44 is registered")
	p.see("#inspector", "State active", "Zone east")
	p.lacks("#servers", "not registered")

	f.send("PUT /partitions/p7", `{"owner":"s1"}`)
	f.send("PUT /partitions/p7", `{"zones":["west"]}`)
	f.show("&partition=p7")
	p.see("#inspector", "Owner s1", "Zones west")
	p.click("#move")
	p.press("s4" + kb.Enter)
	p.see("dialog", "p7 cannot go to s4", "Choose another server, or change the rule.")
	p.lacks("dialog", "force")
}

func TestALostAnswerIsFollowedByWhatHappened(t *testing.T) {
	p, f := newFleet(t, "{}")
	f.start("s1", "s2", "s3")
	f.send("POST /changes", deal(0, 6, "s1"))
	loseAnswer := func(lose fault) {
		t.Helper()
		f.proxy.meddle(writes, lose)
		p.fill("#reason", "first")
		p.click("#confirm")
		p.see("dialog", "may or may not have been applied")
		f.proxy.behave()
		p.retype("#reason", "second")
	}

	f.open("&partition=p0")
	p.click("#move")
	p.press("s2")
	loseAnswer(dropAnswer)
	p.picture("lost-answer")
	shared.changeLeader(p)
	p.confirm("Moved p0 to s2", "An earlier attempt")
	f.want("GET /history?limit=1", `"reason":"first"`)

	p.see("#inspector", "Owner s2")
	p.click("#move")
	p.press("s3")
	loseAnswer(dropRequest)
	p.confirm("Moved p0 to s3")
	p.lacks("#toast", "An earlier attempt")
	f.want("GET /history?limit=1", `"reason":"second"`)

	// That a later attempt did nothing says nothing of the first.
	f.show("&server=s1")
	p.click("#drain")
	p.see("dialog", "5 moves")
	loseAnswer(dropAnswer)
	f.proxy.meddle(writes, refuse(api.NoQuorum, "this node reached no majority in time, and did nothing; try another node"))
	p.click("#confirm")
	p.see("dialog", "may or may not have been applied", "no majority")
	p.lacks("dialog", "did nothing")
	f.proxy.meddle(writes, refuse(api.OutcomeUnknown,
		"the moves were made, but s1 may not be marked as draining: this node reached no majority in time, and did nothing; repeat the request"))
	p.click("#confirm")
	p.see("dialog", "The moves were made, but s1 may not be marked as draining.")
	p.lacks("dialog", "did nothing")
	f.proxy.behave()
	p.confirm("s1 is marked as draining. Handing over 5 partitions.", "An earlier attempt")

	f.show("&partition=p1")
	p.click("#cancel-handoff")
	p.see("dialog", "preparing")
	loseAnswer(dropAnswer)
	p.confirm("Cancelled the handoff of p1", "An earlier attempt")

	f.send("PUT /partitions/p9", "s2")
	f.show(fmt.Sprint("&revision=", answerOf[api.Record](f.site, "PUT /partitions/p9", "s3").Revision))
	p.see("#inspector", "p9 owner s2 → s3")
	p.click("#undo")
	p.see("dialog", "changes 1 partition")
	loseAnswer(dropAnswer)
	p.confirm("Undid revision", "An earlier attempt")

	p.click("#switch")
	f.proxy.meddle(writes, dropRequest)
	p.click("#confirm")
	p.see("dialog", "may or may not have been applied")
	p.press(kb.Escape)
	p.see("#toast", "Turn the autopilot on", f.name, "may or may not have been applied")
}

func TestARemovedServerIsNotRegisteredAgain(t *testing.T) {
	p, f := newFleet(t, "{}")
	for _, server := range []string{"s1", "s2", "s3"} {
		f.send("PUT /servers/"+server, `{"state":"cordoned"}`)
	}
	f.open("")
	offer := func(server string) {
		t.Helper()
		f.show("&server=" + server)
		p.see("#inspector h2", server)
		p.click("#activate")
	}
	refusesOnceRemoved := func(server string) {
		t.Helper()
		offer(server)
		f.send("DELETE /servers/"+server, "")
		p.click("#confirm")
		p.see("dialog", "Nothing was done", server+" has been removed")
		p.count("#confirm[hidden]", 1)
		f.wantStatus("GET /servers/"+server, http.StatusNotFound)
		p.press(kb.Escape)
		p.count("dialog", 0)
	}
	refusesOnceRemoved("s1")

	f.proxy.meddle(func(r *http.Request) bool { return r.Header.Get("If-Match") == "*" }, refuse(api.UpgradeNeeded, "the request needs level 2"))
	refusesOnceRemoved("s2")
	offer("s3")
	p.confirm("s3 is active")
	f.want("GET /servers/s3", `"state":"active"`)
}
