package browsertest

import (
	"net/http"
	"strings"
	"testing"
)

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
	p.see("#journal", "A cannot confirm p7 → s9", "504 outcome_unknown", "A steps down")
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
	p.fitsAPhone("playground-phone")

	p.click("#next")
	p.see("#lesson", "p7 → s9 is gone")
	p.see("#journal", "A follows", "A drops p7 → s9")
	p.count(".node .committed", 10)
	p.count(".node .pending", 0)
	p.click("#next")
	p.see("#lesson", "A answers s10")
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
	p.click("#split")
	p.see("#journal", "The network splits: A | B and C")
	p.see("#summary", "No majority")

	playground.with("Origin", "http://elsewhere.example").wantStatus("POST /nodes/A/stop", http.StatusForbidden)
	playground.with("Host", "elsewhere.example").wantStatus("POST /nodes/A/stop", http.StatusForbidden)
	playground.wantStatus("POST /nodes/Z/stop", http.StatusNotFound)
	playground.want("GET /nodes", `"apart":true,"running":true`)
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
