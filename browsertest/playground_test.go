package browsertest

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
)

// takeStep presses the guide's button once it has that title.
func (p *page) takeStep(title string) {
	p.t.Helper()
	p.see("#next", title)
	p.click("#next")
}

func TestTheStoryOfASplit(t *testing.T) {
	p := newPage(t)
	nodes, playground := dev(p, "5")
	p.open(nodes[0].url)
	p.click(`nav [href="playground"]`)
	p.await("the playground", `location.origin === "`+playground.url+`"`)
	p.click("#next")
	p.see("#lesson", "A leads in term")
	p.picture("playground-whole")
	term := evaluate[string](p, `document.querySelector("#summary h2").innerText.split(" ").at(-1)`)

	p.click("#next")
	p.see("#lesson", "A logged p7 → s9", "never committed", "A stepped down")
	p.see("#journal", "A cannot confirm p7 → s9", "504 outcome_unknown", "A steps down", "p7 → s9 will never commit")
	p.await("the other side to lead in a later term", `+document.querySelector("#summary h2").innerText.match(/^[CDE] leads in term (\d+)$/)?.[1] > `+term)
	p.count(":is(#node-A, #node-B) .pending", 2)
	p.count(".wire.lost", 6)
	nodes[0].want("GET /v1/cluster", "this node reaches 2 of 5 voters")

	p.click("#next")
	p.see("#lesson", "C, D and E committed p7 → s10")
	p.see("#node-A", "p7 → s8", "term "+term)
	p.click("#read-A")
	p.see("#journal", "A gives no owner for p7", "503 no_quorum")
	p.picture("playground")
	p.fitsAPhone()

	// A write of the visitor's own changes the answer, and a stopped node holds the story up.
	p.click("#write-D")
	p.see("#journal", "D confirms p7 → s11")
	p.click("#stop-B")
	p.see("#lesson", "B is stopped")
	p.picture("playground-obstacle")
	p.takeStep("Start B")
	p.takeStep("Heal the network")
	p.see("#lesson", "p7 → s9 is gone")
	p.see("#journal", "A follows", "A drops p7 → s9")
	p.count(".node .committed", 15)
	p.count(".node .pending", 0)
	p.takeStep("Read from A")
	p.see("#lesson", "A answers s11")
	if history := nodes[0].send("GET /v1/history?partition=p7", ""); strings.Contains(history, `"s9"`) {
		t.Errorf("the write to A was applied: %s", history)
	}
}

func TestThePlaygroundOutlivesItsNodes(t *testing.T) {
	p := newPage(t)
	_, playground := dev(p, "3")
	p.open(playground.url)
	for _, name := range []string{"A", "B", "C"} {
		p.click("#stop-" + name)
		p.see("#journal", name+" stops")
	}
	p.open(playground.url)
	p.see("#summary", "No majority")
	p.click("#start-A")
	p.click("#start-C")
	p.see("#summary", "leads in term")
	p.click("#write-C")
	p.see("#journal", "C confirms p7 → s8")

	// The leader alone logs a write, so only it can be elected once the network heals, and the write commits.
	leader := evaluate[string](p, `document.querySelector(".node.leader strong").innerText`)
	evaluate[bool](p, fmt.Sprintf(`import("./static/actions.js").then(({ write }) => !write(%q, ["A"]))`, leader)) // sooner than two clicks
	p.see("#journal", "The network splits: A | B and C", "cannot confirm p7 → s9. 504")
	p.see("#summary", "No majority")

	playground.with("Origin", "http://elsewhere.example").wantStatus("POST /nodes/A/stop", http.StatusForbidden)
	playground.with("Host", "elsewhere.example").wantStatus("POST /nodes/A/stop", http.StatusForbidden)
	playground.wantStatus("POST /nodes/Z/stop", http.StatusNotFound)
	playground.want("GET /nodes", `"apart":true,"running":true`)

	p.click("#split")
	p.see("#journal", "p7 → s9 has committed after all")
}

func TestTheGuideStartsAgainOnceItsStoryIsNoLongerTrue(t *testing.T) {
	p := newPage(t)
	// One address leads to one run of partmap dev and then to another, as across a restart.
	var current atomic.Pointer[url.URL]
	restart := func(size string) {
		_, playground := dev(p, size)
		address, err := url.Parse(playground.url)
		must(t, err)
		current.Store(address)
	}
	front := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:  func(r *httputil.ProxyRequest) { r.SetURL(current.Load()); r.Out.Host = r.In.Host },
		ErrorLog: log.New(io.Discard, "", 0),
	})
	t.Cleanup(front.Close)
	restart("4")
	p.open(front.URL)
	startsAgain := func(why string) {
		t.Helper()
		p.see("#lesson", why, "The guide starts again")
		p.count("#story .done", 0)
	}

	p.takeStep("Make A the leader")
	p.see("#lesson", "A leads in term")
	restart("3")
	startsAgain("partmap dev was restarted")
	p.count(".node", 3)

	p.takeStep("Make A the leader")
	p.takeStep("Cut A off")
	p.see("#split", "Heal")
	p.click("#split")
	startsAgain("The network was healed")
	p.fitsAPhone()
	// The write may end either way, and the journal must say which.
	p.await("the write's end", `/confirms p7 → s10|s10 has committed|s10 will never commit/.test(document.querySelector("#journal").innerText)`)
	lost := evaluate[bool](p, `document.querySelector("#journal").innerText.includes("s10 will never commit")`)

	p.takeStep("Make A the leader")
	p.see("#lesson", "A leads in term")
	if logged := evaluate[string](p, `document.querySelector("#node-A .log").innerText`); strings.Contains(logged, "s10") == lost {
		t.Errorf("the journal says that s10 is lost: %v, but the leader has %q", lost, logged)
	}
	p.takeStep("Cut A off")
	p.see("#lesson", "never committed")
	p.click("#split")
	startsAgain("The network was healed")
}

func TestHealingByHandIsTheFourthStep(t *testing.T) {
	p := newPage(t)
	_, playground := dev(p, "3")
	p.open(playground.url)
	p.takeStep("Make A the leader")
	p.takeStep("Cut A off")
	p.takeStep("Write to the majority")
	p.see("#lesson", "B and C committed p7 → s10")
	p.click("#split")
	p.see("#lesson", "now follows", "p7 → s9 is gone")
	p.lacks("#lesson", "follows A")
	p.count("#story .done", 4)
	p.takeStep("Read from A")
	p.see("#lesson", "A answers s10")
}

func TestServeHasNoPlayground(t *testing.T) {
	p := newPage(t)
	node := serve(p)
	for _, line := range []string{"GET /playground", "GET /static/story.js", "GET /nodes", "PUT /split", "POST /nodes/A/stop"} {
		node.wantStatus(line, http.StatusNotFound)
	}
	p.open(node.url)
	p.see("#link", "Live")
	p.count(`[href="playground"]:not([hidden])`, 0)
}
