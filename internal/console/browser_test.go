//go:build e2e

package console

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// browser is Chromium, signed in to a site. Whatever it complains of, such as
// a script's error or a breach of the content policy, fails the test.
type browser struct {
	*site
	tab context.Context
}

func openBrowser(t *testing.T, s *site) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(cmp.Or(os.Getenv("STEMMA_CHROMIUM"), "chromium")), chromedp.DisableGPU, chromedp.StartTimeout(2*time.Minute),
		chromedp.NoInheritEnv, chromedp.Env("HOME="+t.TempDir(), "PATH="+os.Getenv("PATH"), "TZ=America/New_York"), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stop := context.WithTimeout(context.WithoutCancel(t.Context()), 8*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)

	var (
		mu         sync.Mutex
		complaints []string
	)
	tab, stop := chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			complaints = append(complaints, e.ExceptionDetails.Exception.Description)
		case *log.EventEntryAdded:
			if e.Entry.Level == "error" && e.Entry.Source != "network" {
				complaints = append(complaints, e.Entry.Text)
			}
		}
	}))
	t.Cleanup(stop)
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		assert.Empty(t, complaints)
	})

	b := browser{s, tab}
	b.do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(s.url))
	b.snap("login")
	b.load(chromedp.SendKeys("[name=token]", token+kb.Enter))
	return b
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.tab, actions...))
}

// load does what leads to another page, and waits for that to show. One that
// Back brings from the browser's cache is concealed until its sign-in is checked.
func (b browser) load(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.eval(`window.left = true, addEventListener("pageshow", ({ persisted }) => (window.left &&= !persisted))`)
	b.do(actions...)
	b.until(`!window.left && !document.querySelector(".concealed")`)
}

// run is load for a script.
func (b browser) run(script string) {
	b.t.Helper()
	b.load(chromedp.Evaluate[chromedp.Void](`void setTimeout(() => ` + script + `)`))
}

// open loads a page afresh. From that same page, an address with a fragment would only scroll.
func (b browser) open(path string) {
	b.t.Helper()
	if strings.Contains(path, "#") {
		b.open("/missing")
	}
	b.run(`location.assign(` + quoted(b.url+path) + `)`)
}

func (b browser) eval(script string) string {
	b.t.Helper()
	return must(chromedp.Run(b.tab, chromedp.Evaluate[string]("String("+script+")")))(b.t)
}

// until waits for a condition to hold, on this page or a later one.
func (b browser) until(condition string) {
	b.t.Helper()
	require.Eventually(b.t, func() bool {
		met, _ := chromedp.Run(b.tab, chromedp.Evaluate[bool](`document.readyState === "complete" && !!(`+condition+`)`)) // it fails between pages
		return met
	}, 40*time.Second, 25*time.Millisecond, condition)
}

// snap saves a screenshot in $STEMMA_SCREENSHOTS, if that is set.
func (b browser) snap(name string) {
	if dir := os.Getenv("STEMMA_SCREENSHOTS"); dir != "" {
		png := must(chromedp.Run(b.tab, chromedp.CaptureScreenshot()))(b.t)
		require.NoError(b.t, os.WriteFile(filepath.Join(dir, name+".png"), png, 0o644))
	}
}

// click returns a real click, where the first element is that matches a selector and has a text.
// A page may move between the aim and the click, as when it is live. Such a click is stopped, and made again.
func (b browser) click(selector, text string) chromedp.Action[chromedp.Void] {
	element := with(selector, text)
	return chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		for range 10 {
			b.until(inView(element) + ` || ` + element + `?.scrollIntoView({block: "center"})`)
			var x, y float64
			must(fmt.Sscan(b.eval(aimAt(element)), &x, &y))(b.t)
			b.do(chromedp.MouseClickXY(x, y))
			missed, _ := chromedp.Run(ctx, chromedp.Evaluate[bool](`window.missed === true`)) // it fails if the click has left the page
			if !missed {
				return nil
			}
		}
		return fmt.Errorf("every click missed %s", element)
	})
}

// aimAt is a script that gives a point in an element, and has the next click do nothing unless it lands there.
func aimAt(element string) string {
	return `((e) => {
		window.missed = true;
		removeEventListener("click", window.checkClick, true);
		window.checkClick = (event) => {
			window.missed = !e.contains(event.target);
			if (window.missed) event.preventDefault(), event.stopPropagation();
		};
		addEventListener("click", window.checkClick, { capture: true, once: true });
		const box = e.getClientRects()[0];
		return (box.left + Math.min(box.width / 2, 20)) + " " + (box.top + box.height / 2);
	})(` + element + `)`
}

func (b browser) follow(text string) {
	b.t.Helper()
	b.load(b.click("a, button", text))
}

func (b browser) text() string { return b.eval("document.body.innerText") }

func (b browser) look(scheme string, width int64) {
	b.do(chromedp.EmulateViewport(width, 800))
	must(chromedp.Call(b.tab, emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}))(b.t)
}

// with is a script for the first element that matches a selector and has a text.
func with(selector, text string) string {
	return `[...document.querySelectorAll(` + quoted(selector) + `)].find((e) => e.textContent.includes(` + quoted(text) + `))`
}

// inView is a script that says whether an element's start is what the reader sees at its place on the screen.
func inView(element string) string {
	return `((e) => { const box = e?.getClientRects()[0];
		return !!box && e.contains(document.elementFromPoint(box.left + Math.min(box.width / 2, 20), box.top + Math.min(box.height / 2, 8))) })(` + element + `)`
}
