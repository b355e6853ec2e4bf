package browsertest

import (
	"fmt"
	"testing"
	"time"

	"github.com/partmap/partmap/api"
)

func TestEachTroubleOfAFleetShowsAndClears(t *testing.T) {
	p, f := newFleet(t, "{}")
	f.start("s1", "s2", "s3")
	f.send("POST /changes", deal(0, 4, "s1", "s2"))
	f.open("")
	send := func(line, body string) func() { return func() { f.send(line, body) } }
	for _, c := range []struct {
		trouble      api.Trouble
		count        int
		listed       string
		cause, amend func()
	}{
		{api.TroubleUnowned, 1, "p3", send("PUT /partitions/p3", api.NobodyText), send("PUT /partitions/p3", "s2")},
		{api.TroubleDeadOwner, 2, "p1 s2 down p3 s2 down", func() { f.kill("s2") }, func() { shared.changeLeader(p); f.start("s2") }},
		{api.TroubleShortOfCopies, 4, "p0 s1", send("PUT ", `{"standbys":1}`), send("PUT ", `{"standbys":0}`)},
		{api.TroubleRulesBroken, 1, "p2 s1", send("PUT /partitions/p2", `{"zones":["west"]}`), send("PUT /servers/s1", `{"zone":"west"}`)},
		{api.TroubleDeadServers, 1, "s3 down", func() { f.kill("s3") }, func() { f.start("s3") }},
	} {
		p.see("#health h2", f.name+" is healthy")
		c.cause()
		p.see("#health h2", f.name+" needs attention")
		p.seeFindingsOf(f)
		figure := "#figure-" + string(c.trouble)
		p.see(figure+" strong", fmt.Sprint(c.count))
		p.click(figure)
		p.see("#inspector", c.listed)
		p.picture("health-" + string(c.trouble))
		c.amend()
		p.see(figure+" strong", "0")
		p.see("#inspector", "None now")
		p.count(".finding", 0)
	}

	// A node that does not answer vouches for nothing.
	p.see("#health h2", "is healthy")
	f.proxy.meddle(endingIn("/health"), dropRequest)
	p.see("#health h2", "is unknown")
	f.proxy.behave()
	p.see("#health h2", "is healthy")
}

// Nothing makes a revision when a handoff gets stuck. It is so from half of its timeout until all
// of it, and if a busy machine lets that pass unseen, the test starts one with twice as long.
func TestAStuckHandoffShowsAndClears(t *testing.T) {
	p, f := newFleet(t, "{}")
	f.start("s1", "s2")
	f.send("PUT /partitions/p0", "s1")
	f.open("&health=handoffs")
	p.see("#health h2", "is healthy")
	const shown = `Object.entries({"#health h2": "needs attention", ".finding": "stuck", "#figure-handoffs": "1 stuck", "#inspector li": "p0 stuck"})
		.every(([selector, text]) => document.querySelector(selector)?.innerText.includes(text))`
	for try, timeout := 1, 10*time.Second; !evaluate[bool](p, "window.seen === true"); try, timeout = try+1, 2*timeout {
		f.send("POST /partitions/p0/handoff", fmt.Sprintf(`{"to":"s2","timeout":%q}`, timeout))
		p.await("the stuck handoff", fmt.Sprintf(`(window.seen = %s) || document.querySelector("#feed").innerText.split("timed out").length > %d`, shown, try))
	}
	f.try("DELETE /partitions/p0/handoff", "") // unless it has timed out
	p.see("#health h2", "is healthy")
	p.see("#inspector", "None now")
}

// seeFindingsOf wants the cluster's own words, but for the first letter's case.
func (p *page) seeFindingsOf(f *fleet) {
	p.t.Helper()
	findings := answerOf[struct {
		Findings []api.Finding `json:"findings"`
	}](f.site, "GET /health", "").Findings
	p.count(".finding", len(findings))
	for _, finding := range findings {
		p.see(".finding", finding.Message[1:])
	}
}
