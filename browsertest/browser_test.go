package browsertest

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

const patience = time.Minute

var screenshots = flag.String("screenshots", "", "save pictures of the pages in this `directory`")

// browser is shared by all tests, and is nil if none is installed.
var browser context.Context

// shared starts with the first test that needs it.
var shared *cluster

func TestMain(m *testing.M) {
	var err error
	if shared, err = newCluster(); err != nil {
		panic(err)
	}
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
			chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
			// Each window would otherwise load pages of the browser's own, which cost as much as a short test.
			chromedp.Flag("disable-features", "Translate,BlinkGenPropertyTrees,InitialWebUI,WebUIReloadButton,WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI"),
			chromedp.Flag("ignore-certificate-errors-spki-list", shared.keyHash()))...)
		defer stop()
		browser, stop = chromedp.NewContext(allocator)
		defer stop()
		break
	}
	m.Run()
	if err := shared.stop(); err != nil {
		panic(err)
	}
}

var launch = sync.OnceValue(func() error { return chromedp.Do(browser) })

// page is one window. Its test fails if it throws, logs, or breaks its policy.
type page struct {
	t   *testing.T
	ctx context.Context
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
	p := &page{t, ctx}
	p.look(laptop, "light")
	return p
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (p *page) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	must(p.t, chromedp.Do(ctx, actions...))
}

func (p *page) open(url string) { p.t.Helper(); p.do(chromedp.Navigate(url)) }

func (p *page) press(keys string) { p.t.Helper(); p.do(chromedp.KeyEvent(keys)) }

func (p *page) click(selector string) {
	p.t.Helper()
	p.await(selector+" to show", fmt.Sprintf("document.querySelector(%q)?.checkVisibility() === true", selector))
	p.do(chromedp.Click(chromedp.CSS(selector)))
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
	history, err := chromedp.Run(p.ctx, chromedp.NavigationEntries())
	must(p.t, err)
	_, err = chromedp.Call(p.ctx, cdppage.NavigateToHistoryEntry, cdppage.NavigateToHistoryEntryParams{EntryID: history.Entries[history.CurrentIndex-1].ID})
	must(p.t, err)
}

func (p *page) focus(selector string) { p.t.Helper(); p.do(chromedp.Focus(chromedp.CSS(selector))) }

func evaluate[T any](p *page, expression string) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	must(p.t, err)
	return result
}

func (p *page) await(what, condition string) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); !evaluate[bool](p, condition); time.Sleep(40 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("gave up waiting for %s; the page says:\n%s", what, evaluate[string](p, "document.body.innerText"))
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

type screen struct{ width, height int64 }

var laptop, phone = screen{1320, 860}, screen{375, 760}

func (p *page) look(s screen, scheme string) {
	p.t.Helper()
	p.do(chromedp.EmulateViewport(s.width, s.height))
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	must(p.t, err)
}

// fitsAPhone checks that nothing makes a narrow page scroll sideways, and that every control has a name.
func (p *page) fitsAPhone(picture string) {
	p.t.Helper()
	p.look(phone, "dark")
	p.await("the page to fit", fmt.Sprintf("innerWidth === %d && document.documentElement.scrollWidth <= innerWidth", phone.width))
	p.await("every control to have a name",
		`[...document.querySelectorAll("button, input, select, canvas, a")].every(e => e.ariaLabel || e.labels?.length || e.textContent)`)
	p.picture(picture)
	p.look(laptop, "light")
}

func (p *page) picture(name string) {
	p.t.Helper()
	if *screenshots == "" {
		return
	}
	time.Sleep(500 * time.Millisecond) // only for looks: the next redraw
	png, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
	must(p.t, err)
	must(p.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), png, 0o644))
}
