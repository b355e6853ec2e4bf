package browsertest

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/partmap/partmap/auth"
)

// firstCellIsAtStep compares it with the legend, whose steps count from 1.
func (p *page) firstCellIsAtStep(step int) {
	p.t.Helper()
	p.firstCellMatches(fmt.Sprintf("#heat > :nth-child(%d) .swatch", step))
}

// lightnessSteps returns the contrast of each step of the legend to the one before: above 1 if it is lighter.
func (p *page) lightnessSteps() []float64 {
	return evaluate[[]float64](p, `[...document.querySelectorAll("#heat .swatch")]
		.map(e => getComputedStyle(e).backgroundColor.match(/\d+/g).reduce((sum, c, i) => sum + [0.2126, 0.7152, 0.0722][i] * (c / 255) ** 2.2, 0.05))
		.map((light, i, all) => light / all[i - 1]).slice(1)`)
}

func TestLoadColorsTheMapAndMeasuresTheServers(t *testing.T) {
	p := newPage(t)
	node := serve(p)
	node.send("POST /v1/changes", deal(0, 12, "s1", "s2", "s3"))
	node.send("PUT /v1/servers/s2", `{"weight":3}`)
	for _, server := range []string{"s1", "s2", "s3"} {
		node.lease(server)
	}
	node.send("POST /v1/servers/s3/leave", "")
	node.send("PUT /v1/servers/s1/load", `{"load":{"p0":500,"p3":10,"p6":60,"p9":130}}`)
	node.send("PUT /v1/servers/s2/load", `{"load":{"p1":20,"p4":30,"p7":40,"p10":210}}`)
	node.send("PUT /v1/servers/s3/load", `{"load":{"p2":50,"p5":25,"p8":25}}`)
	p.open(node.url)
	p.see("#servers", "owns / fair share", "s1 live 4 / 3", "s3 leaving live 4 / 0")
	p.firstCellHasTheColorOf("s1")

	p.click("#by-load")
	p.see("#heat", "to 0.5×", "over 4×", "the mean load of 100")
	p.see("#servers", "load / fair share", "s1 live 700 / 300 233% of its share · 4 partitions", "s2 live 300 / 900", "s3 leaving live 200 / none")
	p.firstCellIsAtStep(5)
	p.focus("#cells")
	p.see("#readout", "p0 is owned by s1, with a load of 500")
	p.press(kb.End)
	p.see("#readout", "p11 is owned by s3, with a load of ~100")
	p.picture("load")
	darker := p.lightnessSteps()
	p.look(laptop, "dark")
	p.await("the dark legend", `getComputedStyle(document.querySelector("#heat .swatch")).backgroundColor.match(/\d+/)[0] < 128`)
	p.firstCellIsAtStep(5)
	for i, lighter := range p.lightnessSteps() {
		if lighter < 1.25 || darker[i] > 1/1.25 {
			t.Errorf("step %d is too like the next in lightness: %v in the dark, %v in the light", i+1, lighter, darker[i])
		}
	}
	p.fitsAPhone()

	// The choice outlasts a selection, and a report shows though it makes no revision.
	p.click(`#servers [href$="server=s2"]`)
	p.see("#inspector", "Load 300; its share is 900")
	p.click("#inspector header button")
	node.send("PUT /v1/servers/s2/load", `{"load":{"p1":100000}}`)
	p.firstCellIsAtStep(1)
	p.click("#by-owner")
	p.firstCellHasTheColorOf("s1")
}

func TestTheAutopilotSaysWhyItWaitsAndAnAdminSwitchesIt(t *testing.T) {
	p := newPage(t, "/v1/")
	tokens := filepath.Join(t.TempDir(), "tokens")
	admin, err := auth.Create(tokens, auth.Token{Name: "operator", Role: auth.Admin})
	must(t, err)
	writer, err := auth.Create(tokens, auth.Token{Name: "deployer", Role: auth.Write})
	must(t, err)
	node := serve(p, "--auth-file", tokens).with("Authorization", "Bearer "+admin)
	node.send("PUT /v1/maps/default", `{"partitions":4}`)
	p.open(node.url)
	p.giveToken(writer)
	p.see("#autopilot", "Autopilot off")
	p.click("#switch")
	p.click("#confirm")
	p.see("dialog", "deployer has the role write")

	evaluate[bool](p, fmt.Sprintf(`sessionStorage.setItem("partmap-token", %q), true`, admin))
	p.click("#confirm")
	p.see("#autopilot", "blocked", "no_servers no active server holds a lease; start one", "60 moves left in the budget")
	p.picture("autopilot-blocked")
	node.lease("s1")
	p.see("#autopilot", "moving", "4 handoffs under way")
	p.fitsAPhone()
	p.click("#switch")
	p.click("#confirm")
	p.see("#autopilot", "Autopilot off Turn on")
	node.want("GET /v1/autopilot", `"state":"off"`)
}

func TestLoadIsAskedForOnlyWhenItCanBeSeen(t *testing.T) {
	p := newPage(t)
	node := serve(p)
	node.send("PUT /v1/partitions/p0", "s1")
	p.open(node.url + "/#color=load")
	p.await("an answer about load", `performance.getEntriesByType("resource").some(r => r.name.includes("/load?"))`)
	p.see("#servers", "owns / fair share")
	p.firstCellHasTheColorOf("s1")
	p.count("#colorings[hidden]", 1)

	asked := evaluate[[]bool](p, `import("./ui/gauges.js").then(async ({Gauges}) => {
		const gauges = new Gauges({name: "default", map: {}, size: 1, unowned: 0});
		const atLevel1 = await gauges.update({level: 1});
		Object.defineProperty(document, "hidden", {value: true, configurable: true});
		const whileHidden = await gauges.update({level: 2});
		delete document.hidden;
		return [atLevel1, whileHidden, await gauges.update({level: 2}), await gauges.update({level: 2})];
	})`)
	if got := fmt.Sprint(asked); got != "[false false true false]" {
		t.Errorf("at level 1, while hidden, when visible and again at once, it asked: %s", got)
	}

	p.see("#autopilot", "off")
	evaluate[bool](p, `const real = fetch;
		fetch = async (url, options) => {
			const response = await real(url, options);
			return url.startsWith("v1/cluster") ? Response.json({...await response.json(), level: 1}) : response;
		}, true`)
	p.count("#autopilot[hidden]", 1)
}
