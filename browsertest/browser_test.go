package browsertest

import (
	"context"
	"flag"
	"os/exec"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

const patience = time.Minute

var screenshots = flag.String("screenshots", "", "save pictures of the pages in this `directory`")

// browser is shared by all tests, and is nil if none is installed.
var browser context.Context

// shared starts with the first test that needs it.
var shared *cluster

func TestMain(m *testing.M) {
	// Tests spend much of their time waiting for the page's next poll. The command line overrides this.
	err := flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0)))
	if err != nil {
		panic(err)
	}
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
