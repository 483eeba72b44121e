//go:build e2e

package console

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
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

	"github.com/stemma-store/stemma/store"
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
		chromedp.NoInheritEnv, chromedp.Env("HOME="+t.TempDir(), "PATH="+os.Getenv("PATH"), "TZ=Asia/Tokyo"), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stop := context.WithTimeout(context.WithoutCancel(t.Context()), 4*time.Minute)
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
	b.do(chromedp.EmulateViewport(1200, 760), chromedp.Navigate(s.url))
	b.snap("login")
	b.load(chromedp.SendKeys("[name=token]", token+kb.Enter))
	return b
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.tab, actions...))
}

// load does what leads to another page, and waits for that.
func (b browser) load(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(chromedp.RunResponse(b.tab, actions...))(b.t)
}

func (b browser) open(path string) { b.do(chromedp.Navigate(b.url + path)) }

func (b browser) eval(script string) string {
	b.t.Helper()
	return must(chromedp.Run(b.tab, chromedp.Evaluate[string]("String("+script+")")))(b.t)
}

// until waits for the page to change so that a condition holds.
func (b browser) until(condition string) {
	b.t.Helper()
	must(chromedp.Run(b.tab, chromedp.Poll[bool]("!!("+condition+")", chromedp.WithPollingMutation(), chromedp.WithPollingTimeout(time.Minute))))(b.t)
}

// snap saves a screenshot in $STEMMA_SCREENSHOTS, if that is set.
func (b browser) snap(name string) {
	if dir := os.Getenv("STEMMA_SCREENSHOTS"); dir != "" {
		png := must(chromedp.Run(b.tab, chromedp.CaptureScreenshot()))(b.t)
		require.NoError(b.t, os.WriteFile(filepath.Join(dir, name+".png"), png, 0o644))
	}
}

func TestBrowserShowsEveryPage(t *testing.T) {
	b := openBrowser(t, seededSite(t))
	assert.Empty(t, b.eval("document.cookie"))
	backgrounds := map[string]string{}
	for _, look := range []struct {
		scheme string
		width  int64
	}{{"light", 1200}, {"dark", 360}} {
		b.do(chromedp.EmulateViewport(look.width, 800))
		must(chromedp.Call(b.tab, emulation.SetEmulatedMedia,
			emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}}}))(t)
		for name, path := range map[string]string{
			"sessions": "/", "empty": "/?archived=only", "search": "/search?q=refund", "transcript": "/session?id=checkout-keys", "family": "/family?id=checkout-keys",
			"fork": "/fork?id=checkout-keys", "channels": "/channels", "story": "/channel?name=support", "cron": "/cron", "sql": "/sql?recipe=forgot",
		} {
			b.open(path)
			b.snap(name + "-" + look.scheme)
			assert.Equal(t, fmt.Sprint(look.width), b.eval("document.documentElement.scrollWidth"), "%s is too wide", path)
		}
		backgrounds[b.eval("getComputedStyle(document.body).backgroundColor")] = look.scheme
	}
	assert.Len(t, backgrounds, 2)

	b.open("/cron?session=checkout-keys")
	assert.Contains(t, b.eval(`document.querySelector("time.absolute").textContent`), "16:00", "07:00 UTC, in Tokyo")
}

func TestBrowserByKeyboard(t *testing.T) {
	b := openBrowser(t, seededSite(t))
	b.load(chromedp.KeyEvent("gc"))
	b.load(chromedp.KeyEvent("jjk" + kb.Enter))
	assert.Contains(t, b.eval(`[...document.querySelectorAll(".forgot")].at(-1).innerText`), "someone typed /new")

	b.load(chromedp.KeyEvent("/reverted" + kb.Enter))
	b.load(chromedp.KeyEvent("j" + kb.Enter))
	assert.Contains(t, b.eval(`document.querySelector(".target").innerText`), "I have reverted it.")

	b.open("/session?id=checkout")
	b.do(chromedp.KeyEvent("jj" + kb.Enter))
	assert.Contains(t, b.eval(`document.querySelector("details[open]").innerText`), "checkout/pay.go:88")
	b.load(chromedp.KeyEvent("jjf"))
	b.load(chromedp.SendKeys("[name=fork_id]", "third-way"+kb.Enter))
	assert.Equal(t, int64(6), must(b.store.Session(b.ctx, "third-way"))(t).InheritedEntries)
	assert.Equal(t, "Forked here from checkout", b.eval(`document.getElementById("boundary").innerText`))

	b.do(chromedp.KeyEvent("?"), chromedp.WaitVisible("#keys"), chromedp.KeyEvent(kb.Escape))
	b.load(chromedp.KeyEvent("gq"))
	b.load(chromedp.SendKeys("textarea", "SELECT 6 * 7"), chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(kb.ModifierCtrl)))
	assert.Equal(t, "42", b.eval(`document.querySelector("td").innerText`))
}

func TestBrowserFollowsASession(t *testing.T) {
	b := openBrowser(t, newSite(t))
	first := b.append("a", store.UserMessage("build it"), store.ToolCall("1", "Bash", "make"))[0]
	b.open("/session?id=a")
	b.do(chromedp.Click("#e2 summary"), chromedp.Focus("#e1"))

	b.append("a", store.ToolResult("1", "Bash", "built"))
	b.until(`document.querySelector("#e2[open] .result")?.innerText === "built"`)
	b.append("a", numbered(4, 40)...)
	b.until(`document.getElementById("e40")`)
	assert.Equal(t, "e1", b.eval("document.activeElement.id"), "what has not changed is left alone")
	assert.Equal(t, "true", b.eval(`document.getElementById("e40").getBoundingClientRect().bottom <= innerHeight`), "it keeps the end in view")

	must(b.store.Rewind(b.ctx, store.RewindParams{SessionID: "a", EntryID: first.ID}))(t)
	b.until(`document.querySelectorAll("[data-stop]").length === 1`)
	require.NoError(t, b.store.DeleteSession(b.ctx, store.DeleteSessionParams{SessionID: "a"}))
	b.until(`document.getElementById("live").innerText.includes("deleted")`)
}

func TestBrowserKeepsStoredTextAsText(t *testing.T) {
	b := openBrowser(t, newSite(t))
	storeMarkup(b.site)
	for _, path := range []string{"/", "/cron", "/search?q=onerror", link("/story", "id", markup), "/session?id=.."} {
		b.open(path)
		assert.Contains(t, b.eval("document.body.innerText"), "<img src=x onerror=alert(1)>", path)
		assert.Equal(t, "0", b.eval(`document.querySelectorAll("main img").length`), path)
	}
}
