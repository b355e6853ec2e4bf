package browsertest

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/auth"
)

// deal gives the partitions from one number up to another to the owners, in turn.
func deal(from, to int, owners ...string) string {
	var arrows strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&arrows, "p%d -> %s\n", i, owners[i%len(owners)])
	}
	return arrows.String()
}

func (p *page) firstCellHasTheColorOf(server string) {
	p.t.Helper()
	p.firstCellMatches(fmt.Sprintf(`#servers [href$="server=%s"] .swatch`, server))
}

// firstCellMatches reads the canvas itself.
func (p *page) firstCellMatches(swatch string) {
	p.t.Helper()
	p.await("the first cell to have the colour of "+swatch, fmt.Sprintf(`(() => {
		const [cells, swatch] = ["#cells", %q].map(s => document.querySelector(s));
		const copy = new OffscreenCanvas(40, 40).getContext("2d", {willReadFrequently: true});
		copy.drawImage(cells, 0, 0);
		return swatch !== null && getComputedStyle(swatch).backgroundColor === "rgb(" + copy.getImageData(39, 39, 1, 1).data.slice(0, 3).join(", ") + ")";
	})()`, swatch))
}

// search uses the shortcut. The driver types the slash even if the page has taken the key, so that is erased.
func (p *page) search(keys string) { p.t.Helper(); p.press("/" + kb.Backspace + keys) }

func TestTheMapFollowsWritesAndWorksFromTheKeyboard(t *testing.T) {
	p := newPage(t)
	node := serve(p)
	p.open(node.url)
	p.see("#map", "No partitions yet")
	p.see("#link", "Live")
	p.picture("empty")

	node.send("POST /v1/changes?reason=first+deal", "p10 -> s2\np2 -> s2\np1 -> s1\np3 -> (nobody)")
	p.see("#map", "4 partitions", "1 unowned")
	p.see("#servers", "s1 1 / 2", "s2 2 / 2")
	p.see("#feed", "first deal", "and 1 more")
	p.firstCellHasTheColorOf("s1")

	node.send("PUT /v1/partitions/p1?reason=disk+full", "s3")
	p.see("#feed li:first-child", "p1 moved from s1 to s3", "disk full")
	p.firstCellHasTheColorOf("s3")
	node.send("DELETE /v1/partitions/p2", "")
	node.send("POST /v1/partitions/p10/handoff", `{"to":"s3"}`)
	p.see("#map", "3 partitions", "1 in handoff")

	p.focus("#plan")
	p.press(kb.Tab + kb.ArrowRight)
	p.see("#readout", "p3 is unowned")
	p.press(kb.ArrowRight)
	p.see("#readout", "p10 is owned by s2, in handoff to s3")
	p.press(kb.Enter)
	p.see("#inspector", "p10", "Handoff to s3, preparing")
	p.picture("small")
	p.press(kb.Escape)
	p.await("the focus to return", `document.activeElement.id === "cells" && document.querySelector("#inspector").hidden`)
}

func TestSearchFindsPartitionsServersAndKeys(t *testing.T) {
	p := newPage(t, "/orders/watch", "/orders/servers", "/orders/revisions", "/orders/routers", "/orders/health")
	node := serve(p, "--zone", "east")
	const orders = " /v1/maps/orders"
	node.send("PUT"+orders, `{"partitions":256}`)
	for server, settings := range map[string]string{"db1": `{"zone":"a"}`, "db2": `{"zone":"a","weight":2}`, "db3": `{"zone":"b"}`, "db4": `{"state":"cordoned"}`} {
		node.send("PUT"+orders+"/servers/"+server, settings)
	}
	node.send("POST"+orders+"/changes?reason=first+deal", deal(0, 240, "db1", "db2", "db3", "db2", "db4"))
	node.send("PUT"+orders+"/partitions/p20?reason=hot+spot", `{"owner":"db3","standbys":["db1"],"meta":{"range":"a-f"}}`)
	node.send("POST"+orders+"/partitions/p40/handoff", `{"to":"db3"}`)
	p.open(node.url)
	p.count("#maps option", 2)
	p.focus("#maps")
	p.press(kb.ArrowDown)
	p.see("#cluster", "Zone east", "leader", "one voter")
	p.see("#servers", "db2 zone a 96 / 104", "db4 cordoned 48 / 48")

	p.search("user:42")
	p.see("#results", fmt.Sprintf("key · in p%d ", api.XXHash.Slot("user:42", 256)))
	p.press(kb.Enter)
	p.see("#inspector h2", fmt.Sprintf("p%d", api.XXHash.Slot("user:42", 256)))
	p.search("DB" + kb.ArrowDown + kb.Enter)
	p.see("#inspector", "Server db2", "96 partitions")
	p.search("p20" + kb.Enter)
	p.see("#inspector", "Owner db3", "db1 not in sync", "range a-f", "moved from db1 to db3", "hot spot", "given to db1")
	p.picture("dashboard")
	p.fitsAPhone()

	node.send("PUT"+orders+"/partitions/p20?reason=cooled+down", "db2")
	p.see("#inspector", "Owner db2", "cooled down")
	node.send("DELETE"+orders+"?force=true", "")
	p.see("#map", "This map cannot be shown")
	p.count("#changes[hidden], #servers[hidden], #inspector[hidden]", 3)
}

func TestUsersTextStaysText(t *testing.T) {
	p := newPage(t)
	node := serve(p)
	const hostile = `<img src=x onerror=alert(1)><script>alert(2)</script>&amp;`
	write := func(owner string) {
		node.send("PUT /v1/partitions/p1?reason="+url.QueryEscape(owner+hostile), fmt.Sprintf(`{"owner":%q,"meta":{%q:%[2]q}}`, owner, hostile))
	}
	write("s1") // reaches the page from history, and the next from the watch
	p.open(node.url + "/#partition=p1")
	p.see("#feed", "s1"+hostile)
	write("s2")
	p.see("#feed", "s2"+hostile)
	p.see("#inspector", "Meta "+hostile+" "+hostile, "s2"+hostile)
	p.count("main img, main script", 0)
	p.fitsAPhone()

	_, header, _ := node.try("GET /", "")
	if policy := header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
}

func TestAMoveThatHasGoneStaleMovesNothing(t *testing.T) {
	p := newPage(t, "/changes?dry_run")
	node := serve(p)
	node.send("POST /v1/changes", deal(0, 8, "s1", "s4")+"p8 -> s9")
	p.open(node.url + "/#partition=p7")
	p.click("#move")
	p.see("dialog", "s4 owns it")
	p.press("s9")
	p.fill("#reason", "by hand")

	node.send("PUT /v1/partitions/p7", "s5")
	p.see("#inspector", "Owner s5")
	p.click("#confirm")
	p.see("dialog", "Nothing was done", "s5 owns it now")
	node.want("GET /v1/partitions/p7", `"owner":"s5"`)
	p.picture("move")

	p.confirmsNothing()
	p.click("#agree")
	p.click("#confirm")
	p.see("#toast", "Moved p7 to s9")
	node.want("GET /v1/history?partition=p7&limit=1", `"reason":"by hand"`)

	p.see("#inspector", "Owner s9")
	p.click("#move")
	p.press("s1")
	p.click("#handoff")
	p.click("#confirm")
	p.see("#inspector", "Owner s9", "Handoff to s1")
}

func TestOnlyThePlanThatWasShownIsApplied(t *testing.T) {
	p := newPage(t, "/rebalance")
	node := serve(p)
	node.send("POST /v1/changes", deal(0, 10, "s1")+"p10 -> s2\np11 -> s3")
	p.open(node.url)
	p.click("#plan")
	p.see("dialog", "6 moves", "s1 10 4")

	node.send("PUT /v1/partitions/p0", "s2")
	p.click("#confirm")
	p.see("dialog", "Nothing was done", "5 moves", "s1 9 4")
	node.want("GET /v1/servers/s1", `"partitions":9`)
	p.picture("plan")
	p.click("#agree")
	p.click("#confirm")
	p.see("#servers", "s1 4 / 4", "s2 4 / 4", "s3 4 / 4")

	p.count("dialog", 0)
	p.click(`#servers [href$="server=s3"]`)
	p.click("#drain")
	p.see("dialog", "4 moves", "s3 4 0")
	node.want("GET /v1/servers/s3", `"state":"active"`)
	p.click("#confirm")
	p.see("#servers", "s1 6 / 6", "s2 6 / 6", "s3 draining 0 / 0")

	p.count("dialog", 0)
	p.click("#activate")
	p.click("#confirm")
	p.see("#servers", "s3 0 / 4")
}

func TestAPlanByLoadIsConfirmedByItsMoves(t *testing.T) {
	p := newPage(t)
	node := serve(p)
	node.send("POST /v1/changes", deal(0, 10, "s1")+"p10 -> s2\np11 -> s3")
	node.send("PUT /v1/maps/default", `{"balance":"load"}`)
	p.open(node.url)
	p.click("#plan")
	p.see("dialog", "6 moves", "s1 10 4")
	node.send("POST /v1/changes", deal(12, 18, "s2")) // which changes the plan, and none of its partitions
	p.click("#confirm")
	p.count("dialog", 0)
	node.want("GET /v1/servers/s1", `"partitions":4`)
}

func TestAHugeMapIsSummarised(t *testing.T) {
	if testing.Short() {
		t.Skip("it writes 100,000 partitions")
	}
	p := newPage(t)
	node := serve(p)
	node.send("POST /v1/changes", deal(0, 50_000, "s1")+deal(50_000, 99_000, "s2", "s3", "s4")+deal(99_000, 100_000, api.NobodyText))
	node.send("POST /v1/partitions/p30300/handoff", `{"to":"s3"}`)
	p.open(node.url)
	p.see("#map", "100,000 partitions", "1,000 unowned", "Choose a partition")
	p.firstCellHasTheColorOf("s1")
	p.see("#feed", "and many more")
	p.picture("huge")

	node.send("PUT /v1/partitions/a0", "s2")
	p.see("#map", "100,001 partitions", "Each cell is 2 partitions")
	p.focus("#cells")
	p.press(kb.Enter)
	p.see("#inspector", "2 partitions", "a0 p0")
}

func TestThePageSaysWhenItMayBeOldAndReconnects(t *testing.T) {
	p := newPage(t, "/v1/")
	nodes, playground := dev(p, "3")
	p.open(nodes[0].url)
	p.see("#cluster", "Survives 1 more failure", "a majority is 2 of 3")
	p.see("#link", "Live")
	p.picture("dev")

	playground.send("PUT /split?apart=A", "")
	p.see("#notice", "Node A has no majority", "may be old")
	p.count(".member.unreachable", 2)
	nodes[1].send("PUT /v1/partitions/p7?reason=during+the+split", "s8")
	// Even a page that is opened now shows what the node last knew.
	p.open(nodes[0].url + "/?again#partition=p7")
	p.see("#inspector", "Owner s4")
	p.see("#notice", "Node A has no majority")
	p.picture("no-majority")
	playground.send("PUT /split", "")
	p.see("#inspector", "Owner s8", "during the split")
	p.see("#link", "Live")

	playground.send("POST /nodes/A/stop", "")
	p.see("#notice", "Node A does not answer", "may be old")
	p.click("#move")
	p.press("s2" + kb.Enter)
	p.see("dialog", "That did not work", "does not answer")
	nodes[1].send("PUT /v1/partitions/p0?reason=while+A+was+down", "s8")
	playground.send("POST /nodes/A/start", "")
	p.see("#feed", "while A was down")
	p.see("#link", "Live")
	p.count("#notice *", 0)
	p.click("#confirm")
	p.see("#inspector", "Owner s2")
}

func TestThePageAsksForAToken(t *testing.T) {
	p := newPage(t, "/v1/")
	tokens := filepath.Join(t.TempDir(), "tokens")
	deployer, err := auth.Create(tokens, auth.Token{Name: "deployer", Role: auth.Write})
	must(t, err)
	onlyDeployer, err := os.ReadFile(tokens)
	must(t, err)
	viewer, err := auth.Create(tokens, auth.Token{Name: "viewer", Role: auth.Read})
	must(t, err)
	node := serve(p, "--auth-file", tokens)
	node.with("Authorization", "Bearer "+deployer).send("POST /v1/changes", deal(0, 2, "s2", "s1"))

	p.open(node.url + "/#partition=p1")
	p.see("dialog", "needs a token")
	p.press("wrong" + kb.Enter)
	p.see("dialog", "That token was refused")
	p.picture("token")
	p.giveToken(viewer)
	p.see("#feed", "by deployer")
	p.click("#move")
	p.press("s2" + kb.Enter)
	p.see("dialog", "viewer has the role read")
	p.press(kb.Escape)

	must(t, os.WriteFile(tokens, onlyDeployer, 0o600))
	p.see("dialog", "That token was refused")
	p.giveToken(deployer)
	p.see("#link", "Live")
	p.count("dialog", 0)
	node.wantStatus("GET /v1/partitions", http.StatusUnauthorized)
}
