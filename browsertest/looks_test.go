package browsertest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/partmap/partmap/api"
)

type screen struct{ width, height int64 }

var laptop, phone = screen{1320, 860}, screen{375, 760}

func (p *page) look(s screen, scheme string) {
	p.t.Helper()
	p.screen, p.scheme = s, scheme
	p.do(chromedp.EmulateViewport(s.width, s.height))
	call(p, emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
}

// fitsAPhone checks that nothing makes a narrow page, or its dialog, scroll sideways,
// that no number is broken across lines, and that every control has a name.
func (p *page) fitsAPhone() {
	p.t.Helper()
	defer p.look(p.screen, p.scheme)
	p.look(phone, "dark")
	p.await("the page to fit", fmt.Sprintf(
		`innerWidth === %d && [...document.querySelectorAll("html, dialog, #inspector")].every(e => e.scrollWidth <= e.clientWidth)`, phone.width))
	p.await("no number to wrap", `[...document.querySelectorAll("dialog, #inspector, #servers, #readout, #toast")].every(part => {
		const texts = document.createTreeWalker(part, NodeFilter.SHOW_TEXT), range = new Range();
		for (let text; (text = texts.nextNode()); ) {
			if (text.parentElement.closest(".key")) continue; // which may break anywhere
			for (const {index, 0: digits} of text.data.matchAll(/\d[\d,]*\d/g)) {
				range.setStart(text, index);
				range.setEnd(text, index + digits.length);
				if (new Set([...range.getClientRects()].map(r => Math.round(r.bottom))).size > 1) return false;
			}
		}
		return true;
	})`)
	p.await("every control to have a name",
		`[...document.querySelectorAll("button, input, select, canvas, a")].every(e => e.ariaLabel || e.labels?.length || e.textContent)`)
}

// picture saves the page in light, in dark and on a phone, if pictures were asked for.
func (p *page) picture(name string) {
	p.t.Helper()
	if *screenshots == "" {
		return
	}
	defer p.look(p.screen, p.scheme)
	for _, view := range []struct {
		suffix string
		screen screen
		scheme string
	}{{"", laptop, "light"}, {"-dark", laptop, "dark"}, {"-phone", phone, "light"}} {
		p.look(view.screen, view.scheme)
		time.Sleep(500 * time.Millisecond) // only for looks: the next redraw
		// What lies over the page has its place in the window, which a picture of the whole page would lose.
		capture := chromedp.FullScreenshot(100)
		if evaluate[bool](p, `[...document.querySelectorAll("dialog, #inspector:not([hidden])")].some(e => getComputedStyle(e).position === "fixed")`) {
			capture = chromedp.CaptureScreenshot()
		}
		png, err := chromedp.Run(p.ctx, capture)
		must(p.t, err)
		must(p.t, os.WriteFile(filepath.Join(*screenshots, name+view.suffix+".png"), png, 0o644))
	}
}

func TestEveryScreenFitsAPhoneWithLongNames(t *testing.T) {
	p, f := newFleet(t, "{}")
	names := brokers(24)
	f.start(names...)
	f.send("POST /changes?reason=first+deal", deal(0, 230, names[:22]...)+deal(230, 235, api.NobodyText)+deal(235, 240, broker(99)))
	f.send("PUT /servers/"+broker(5), `{"state":"cordoned","zone":"europe-west4-a"}`)
	f.send("PUT /partitions/p1", fmt.Sprintf(`{"standbys":[%q,%q]}`, broker(2), broker(3)))
	moved := answerOf[api.Record](f.site, "PUT /partitions/p7?reason=disk+full", broker(22)).Revision
	f.send("POST /partitions/p1/handoff", fmt.Sprintf(`{"to":%q,"timeout":"24h"}`, broker(23)))
	f.kill(broker(3))
	f.open("")
	fits := func(name string) {
		t.Helper()
		p.fitsAPhone()
		p.picture("long-" + name)
	}
	p.see("#health", "needs attention")
	fits("overview")
	for _, c := range []struct{ name, selection, details, button, dialog string }{
		{"handoff", "&health=handoffs", "preparing", "#inspector li button", "is preparing"},
		{"drain", "&server=" + broker(4), "11 partitions", "#drain", "11 moves"},
		{"activate", "&server=" + broker(5), "cordoned", "#activate", "It is cordoned"},
		{"register", "&server=" + broker(99), "not registered", "#register", "only a name"},
		{"undo", fmt.Sprint("&revision=", moved), "disk full", "#undo", "changes 1 partition"},
		{"plan", "&health=dead_owner", "p3", "#plan", "the fewest that will do"},
		{"autopilot", "&find=broker-1", "11 servers", "#switch", "It may start at once"},
		{"move", "&partition=p1", "not in sync", "#move", "is handing it to"},
	} {
		f.show(c.selection)
		p.see("#inspector", c.details)
		fits(c.name + "-details")
		p.click(c.button)
		p.see("dialog", c.dialog)
		fits(c.name + "-dialog")
		p.press(kb.Escape)
		p.count("dialog", 0)
	}

	f.show("&partition=p7")
	p.see("#inspector", "disk full")
	p.click("#move")
	p.paste(broker(3))
	p.press(kb.Enter)
	p.see("dialog", "Warning:", "kafka-broker-3…")
	fits("move-warning")
}
