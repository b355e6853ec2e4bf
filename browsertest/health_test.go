package browsertest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/partmap/partmap/api"
)

func TestEachTroubleOfAFleetShowsEverywhereAndClears(t *testing.T) {
	p, f := newFleet(t, "{}")
	f.start("s1", "s2", "s3")
	f.send("POST /changes", deal(0, 4, "s1", "s2"))
	f.open("")
	p.see("#health h2", f.name+" is healthy")
	clears := func(trouble api.Trouble, metric string) {
		t.Helper()
		p.see("#figure-"+string(trouble)+" strong", "0")
		p.see("#inspector", "None now")
		p.count(".finding", 0)
		p.see("#health h2", f.name+" is healthy")
		eventually(t, func() error { return f.reports(trouble, metric, 0) })
	}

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
		c.cause()
		p.see("#health h2", f.name+" needs attention")
		p.seeFindingsOf(f)
		figure := "#figure-" + string(c.trouble)
		p.see(figure+" strong", fmt.Sprint(c.count))
		p.click(figure)
		p.see("#inspector", c.listed)
		eventually(t, func() error { return f.reports(c.trouble, string(c.trouble), c.count) })
		p.picture("health-" + string(c.trouble))
		c.amend()
		clears(c.trouble, string(c.trouble))
	}

	p.click("#figure-handoffs")
	p.seeAStuckHandoff(f)
	f.try("DELETE /partitions/p0/handoff", "") // unless it has timed out
	clears(api.TroubleHandoffs, stuckMetric)

	// A node that does not answer vouches for nothing.
	f.proxy.meddle(endingIn("/health"), dropRequest)
	p.see("#health h2", "is unknown")
	p.picture("health-unknown")
	f.proxy.behave()
	p.see("#health h2", "is healthy")
}

const stuckMetric = "stuck_handoffs"

// Nothing makes a revision when a handoff gets stuck. It is so from half of its timeout until all
// of it, and if a busy machine lets that pass unseen, this starts one with twice as long.
func (p *page) seeAStuckHandoff(f *fleet) {
	p.t.Helper()
	const shown = `Object.entries({"#health h2": "needs attention", ".finding": "stuck", "#figure-handoffs": "1 stuck", "#inspector li": "p0 stuck"})
		.every(([selector, text]) => document.querySelector(selector)?.innerText.includes(text))`
	for try, timeout := 1, 10*time.Second; timeout < patience; try, timeout = try+1, 2*timeout {
		timedOut := fmt.Sprintf(`document.querySelector("#feed").innerText.split("timed out").length > %d`, try)
		f.send("POST /partitions/p0/handoff", fmt.Sprintf(`{"to":"s2","timeout":%q}`, timeout))
		p.await("the stuck handoff", fmt.Sprintf(`(window.seen = %s) || %s`, shown, timedOut))
		seen, err := evaluate[bool](p, "seen"), f.reports(api.TroubleHandoffs, stuckMetric, 1)
		if seen && err == nil {
			return
		}
		p.t.Logf("with a timeout of %s, the page showed it: %v, and elsewhere: %v", timeout, seen, err)
		p.await("the handoff to time out", timedOut)
	}
	p.t.Fatal("no handoff was seen to be stuck")
}

// reports returns an error unless the metric has that count, and the doctor finds the trouble just if there is any.
func (f *fleet) reports(trouble api.Trouble, metric string, count int) error {
	f.t.Helper()
	line := fmt.Sprintf("partmap_map_health{figure=%q,map=%q} %d\n", metric, f.name, count)
	if !strings.Contains(shared.node(f.page, 1).send("GET /metrics", ""), line) {
		return fmt.Errorf("the metrics lack %s", line)
	}
	var checkup api.Checkup
	out, complaint := shared.command(f.t, "doctor", "--json")
	if err := json.Unmarshal([]byte(out), &checkup); err != nil {
		return fmt.Errorf("the doctor says %s%s: %w", out, complaint, err)
	}
	found := slices.ContainsFunc(checkup.Findings, func(one api.Finding) bool { return one.Map == f.name && string(one.Code) == string(trouble) })
	if !checkup.HasMajority || found != (count > 0) {
		return fmt.Errorf("with %s at %d in %s, the doctor says %s", trouble, count, f.name, out)
	}
	return nil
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
