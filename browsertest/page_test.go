package browsertest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/css"
	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// page is one window. Its test fails if it throws, logs, or breaks its policy.
type page struct {
	t   *testing.T
	ctx context.Context

	screen  screen
	scheme  string
	pointer [2]float64 // where it last clicked
}

// newPage takes the prefixes of the paths whose requests the test will make fail.
func newPage(t *testing.T, mayFail ...string) *page {
	t.Helper()
	if browser == nil {
		t.Skip("there is no chromium, chromium-browser or google-chrome on the PATH")
	}
	t.Parallel()
	must(t, launch())
	ctx, closePage := chromedp.NewContext(browser)
	messages := chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			expected := message.Source == "network" && slices.ContainsFunc(mayFail, func(path string) bool { return strings.Contains(message.URL, path) })
			if !expected && message.Type != chromedp.ConsoleDebug {
				t.Errorf("the console says %s (%s:%d)", message, message.URL, message.Line+1)
			}
		}
	})
	// The test's context ends before its nodes do, so the page never sees them go.
	context.AfterFunc(t.Context(), closePage)
	t.Cleanup(listening.Wait)
	p := &page{t: t, ctx: ctx}
	p.look(laptop, "light")
	// The driver would be told of every request and every change of the page, at more cost than the tests themselves.
	call(p, network.Disable, cdp.Empty{})
	call(p, css.Disable, cdp.Empty{})
	call(p, dom.Disable, cdp.Empty{})
	return p
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if err := check(); err == nil || time.Now().After(deadline) {
			must(t, err)
			return
		}
	}
}

func (p *page) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	must(p.t, chromedp.Do(ctx, actions...))
}

func call[P, R any](p *page, command cdp.Command[P, R], params P) R {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	result, err := chromedp.Call(ctx, command, params)
	must(p.t, err)
	return result
}

func (p *page) open(url string) {
	p.t.Helper()
	if failure := call(p, cdppage.Navigate, cdppage.NavigateParams{URL: url}).ErrorText; failure != "" {
		p.t.Fatalf("open %s: %s", url, failure)
	}
	p.await(url+" to load", `document.readyState === "complete"`)
}

func (p *page) press(keys string) { p.t.Helper(); p.do(chromedp.KeyEvent(keys)) }

// paste costs one event, where typing costs three for each key.
func (p *page) paste(text string) {
	p.t.Helper()
	call(p, input.InsertText, input.InsertTextParams{Text: text})
}

// click aims again if a live update has moved the element, and keeps the click that missed from the page.
func (p *page) click(selector string) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		p.awaitShown(selector)
		p.pointer = evaluate[[2]float64](p, fmt.Sprintf(`(() => {
			const element = document.querySelector(%q) ?? document.body;
			element.scrollIntoView({block: "nearest"});
			if (!element.contains(document.elementFromPoint(...middle(element)))) element.scrollIntoView({block: "center"});
			window.missed = true;
			removeEventListener("click", window.judge, true);
			addEventListener("click", window.judge = event => {
				if (!(missed = !event.target.closest(%[1]q))) return;
				event.preventDefault();
				event.stopPropagation();
			}, {capture: true, once: true});
			return middle(element);
			function middle(element) {
				const {x, y, width, height} = element.getClientRects()[0] ?? new DOMRect();
				return [x + width / 2, y + height / 2];
			}
		})()`, selector))
		p.do(chromedp.MouseClickXY(p.pointer[0], p.pointer[1]))
		// Only a click that hit can have led to another page, where this may fail.
		if missed, _ := tryEvaluate[bool](p, "window.missed === true"); !missed {
			return
		}
	}
	p.t.Fatalf("no click reached %s", selector)
}

// clickAgain makes the last click a double one, whatever has come under the pointer since.
func (p *page) clickAgain() {
	p.t.Helper()
	p.do(chromedp.MouseClickXY(p.pointer[0], p.pointer[1], chromedp.ClickCount(2)))
}

func (p *page) awaitShown(selector string) {
	p.t.Helper()
	p.await(selector+" to show", fmt.Sprintf("document.querySelector(%q)?.checkVisibility() === true", selector))
}

func (p *page) fill(selector, text string) { p.t.Helper(); p.click(selector); p.press(text) }

// retype replaces what a field holds.
func (p *page) retype(selector, text string) {
	p.t.Helper()
	p.focus(selector)
	evaluate[bool](p, "document.activeElement.select(), true")
	p.press(text)
}

// back does not wait, since within one page there is no load to wait for.
func (p *page) back() {
	p.t.Helper()
	history := call(p, cdppage.GetNavigationHistory, cdp.Empty{})
	call(p, cdppage.NavigateToHistoryEntry, cdppage.NavigateToHistoryEntryParams{EntryID: history.Entries[history.CurrentIndex-1].ID})
}

func (p *page) focus(selector string) {
	p.t.Helper()
	p.await(selector+" to take the focus", fmt.Sprintf("(document.querySelector(%q)?.focus(), document.activeElement.matches(%[1]q))", selector))
}

func tryEvaluate[T any](p *page, expression string) (T, error) {
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

func evaluate[T any](p *page, expression string) T {
	p.t.Helper()
	result, err := tryEvaluate[T](p, expression)
	must(p.t, err)
	return result
}

// await polls within the page, a second at a time. It outlasts an error, such as that of a page that is being left.
func (p *page) await(what, condition string) {
	p.t.Helper()
	polling := fmt.Sprintf(`(async () => {
		for (const end = Date.now() + 1000; Date.now() < end; await new Promise(resolve => setTimeout(resolve, 30))) {
			if (%s) return true;
		}
		return false;
	})()`, condition)
	for deadline := time.Now().Add(patience); ; {
		holds, err := tryEvaluate[bool](p, polling)
		if holds {
			return
		}
		if time.Now().After(deadline) || p.ctx.Err() != nil {
			p.t.Fatalf("gave up waiting for %s (error: %v); the page says:\n%s", what, err, evaluate[string](p, "document.body.innerText"))
		}
	}
}

// see waits until the element visibly holds all the texts, whatever white space is within them.
func (p *page) see(selector string, texts ...string) {
	p.t.Helper()
	var holds []string
	for _, text := range texts {
		holds = append(holds, fmt.Sprintf(`e.innerText.replace(/\s+/g, " ").includes(%q)`, text))
	}
	p.await(fmt.Sprintf("%q in %s", texts, selector),
		fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && %s)", selector, strings.Join(holds, " && ")))
}

// lacks waits until the element does not hold the text.
func (p *page) lacks(selector, text string) {
	p.t.Helper()
	p.await(fmt.Sprintf("%q to leave %s", text, selector), fmt.Sprintf("!document.querySelector(%q).innerText.includes(%q)", selector, text))
}

func (p *page) count(selector string, want int) {
	p.t.Helper()
	p.await(fmt.Sprintf("%d of %s", want, selector), fmt.Sprintf("document.querySelectorAll(%q).length === %d", selector, want))
}

func (p *page) giveToken(token string) {
	p.t.Helper()
	p.focus("#token")
	p.paste(token)
	p.press(kb.Enter)
}
