//go:build e2e

package console

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

const imagesLoaded = `[...document.querySelectorAll("main img")].map((image) => (image.scrollIntoView(), image.naturalWidth)).join() === "240"`

func TestBrowserReachesEverythingByLinks(t *testing.T) {
	b := openBrowser(t, newSite(t))
	b.importAgents()
	made := b.append("made", store.UserMessage("first"), store.ToolCall("1", "Bash", "seq 200"), store.ToolResult("1", "Bash", counting(61)+"medlar\n"+counting(200)))
	must(b.store.Rewind(b.ctx, store.RewindParams{SessionID: "made", EntryID: made[0].ID}))(t)
	turn := must(b.store.BeginTurn(b.ctx, store.BeginTurnParams{
		Target: store.Target{SessionID: "made"}, Attach: []store.NewAttachment{{Name: "a.png", Content: strings.NewReader(string(picture(t)))}}}))(t)
	must(b.store.EndTurn(b.ctx, store.EndTurnParams{Token: turn.Token, Error: traceback}))(t)

	for _, id := range []string{claudeID, kimiID, "made"} {
		b.open("/session?id=" + id)
		b.until(imagesLoaded)
	}
	b.do(b.click("summary", "KeyError"))
	b.until(`document.body.innerText.includes(` + quoted(traceback) + `)`)
	b.follow("A branch leaves here")
	assert.Contains(t, b.text(), "The branch ends here")

	b.open("/session?id=" + claudeID)
	b.follow("Time each import")
	b.follow("sub-agent")
	b.follow("A branch leaves here")
	b.do(b.click("summary", "seq 1 20000"))
	b.follow("The whole output")
	b.follow("All its files")
	assert.Contains(t, b.text(), "tool-results/b1.txt")

	for _, word := range []string{"medlar", "19999", "abandoned"} {
		b.open("/search?q=" + word)
		b.load(b.click("[data-stop]", ""))
		b.until(inView(with("mark", word)))
	}
}

func TestBrowserPutsTheConversationFirst(t *testing.T) {
	b := openBrowser(t, newSite(t))
	b.importAgents()
	b.append("long", numbered(1, 5000)...)
	b.append("short", append(numbered(1, 30), store.UserMessage("def __init__(self):\n    return 2*3*4"))...)

	for _, width := range []int64{390, 1280} {
		b.look("light", width)
		for _, id := range []string{"long", claudeID, claudeForkID, "short"} {
			b.open("/session?id=" + id)
			b.until(inView(`[...document.querySelectorAll(".message")].at(-1)`))
			for _, control := range []string{with("a.button", "Fork"), with(".tabs a", "Outline")} {
				assert.Equal(t, "true", b.eval(inView(control)), "%s at %d: %s", id, width, control)
			}
		}
	}
	assert.Contains(t, b.text(), "def __init__(self):\n    return 2*3*4")

	b.open("/session?id=long")
	b.follow("word2501")
	b.until(inView(`document.getElementById("e2501")`))
	b.open("/session?id=" + claudeID)
	assert.NotContains(t, b.eval(`document.getElementById("transcript").innerText`), "Other")
	b.do(b.click("#outline a", "__init__.py"))
	b.until(inView(with(".message", claudeName)))
	b.until(with("#outline [aria-current]", "__init__.py"))
	b.eval("history.back()")
	b.until(inView(with(".message", "Check module 7")))
}

func TestBrowserStaysAtTheEndAsImagesLoad(t *testing.T) {
	b := openBrowser(t, newSite(t))
	b.append("a", numbered(1, 30)...)
	for _, width := range []int64{390, 1280} {
		b.look("light", width)
		b.open("/session?id=a")
		var pictures []store.NewAttachment
		for i := range 4 {
			pictures = append(pictures, store.NewAttachment{Name: fmt.Sprint(width, "-", i, ".png"), Content: strings.NewReader(string(picture(t)))})
		}
		turn := must(b.store.BeginTurn(b.ctx, store.BeginTurnParams{Target: store.Target{SessionID: "a"}, Attach: pictures}))(t)
		must(b.store.EndTurn(b.ctx, store.EndTurnParams{Token: turn.Token}))(t)
		b.until(fmt.Sprintf(`[...document.querySelectorAll('img[alt^="%d-"]')].filter((image) => image.naturalWidth).length === 4`, width))
		assert.Equal(t, "true", b.eval(`document.documentElement.scrollHeight - innerHeight - scrollY < 2`), "at %d", width)
	}
}

func TestBrowserNamesZonesAndSessions(t *testing.T) {
	b := openBrowser(t, seededSite(t))
	b.importAgents()
	must(b.store.AddCronTask(b.ctx, store.AddCronTaskParams{SessionID: claudeID, Expr: "0 9 * * *", Zone: "Asia/Tokyo", Prompt: "p"}))(t)
	b.open("/cron?session=" + claudeID)
	assert.Regexp(t, `09:00 JST\s+your time: .*(19:00 EST|20:00 EDT)`, b.text())
	for _, path := range []string{"/session?id=" + claudeID, "/session?id=checkout", "/story?id=support-old", "/outline?id=" + claudeID} {
		b.open(path)
		assert.Regexp(t, `^(.*E[SD]T\n)+$`, b.eval(`[...document.querySelectorAll("time.absolute")].map((time) => time.textContent + "\n").join("")`), path)
	}
	b.follow("Usage")
	assert.Contains(t, b.text(), "Days are in America/New_York")

	for word, name := range map[string]string{"variant": claudeName + " (fork …00a002)", "rarer": "Checkout: a longer timeout"} {
		b.open("/search?q=" + word)
		b.follow(name)
		assert.Equal(t, name+" · Stemma", b.eval("document.title"))
		b.follow("Forks")
		b.load(b.click(".family a", name))
		b.until(inView(`document.querySelector("#boundary span")`))
	}
}

func TestBrowserFormsLoseNothing(t *testing.T) {
	b := openBrowser(t, newSite(t))
	b.importAgents()
	b.append("made", numbered(1, 60)...)
	value := func(name string) string { return b.eval(`document.querySelector("main [name=` + name + `]").value`) }
	// The sign-in ends as the form is sent. Any sooner, and the page might notice first.
	lapse := func() {
		b.eval(`addEventListener("submit", () => { const r = new XMLHttpRequest(); r.open("POST", "/logout", false); r.send() })`)
	}
	signIn := func() { b.load(chromedp.SendKeys("[name=token]", token+kb.Enter)) }

	const query = "SELECT id AS session_id FROM v_sessions WHERE id = 'made'"
	b.open("/sql")
	b.do(chromedp.SendKeys("textarea", query))
	b.run("location.reload()")
	b.follow("Run")
	b.load(b.click("td a", ""))
	b.run("history.back()")
	assert.Equal(t, query, value("q"))
	assert.Contains(t, b.text(), "1 row")
	for _, text := range []string{"SELECT 2", "SELECT 3 -- " + strings.Repeat("long ", maxAddressBytes)} {
		b.eval(`document.querySelector("textarea").value = ` + quoted(text))
		lapse()
		b.follow("Run")
		signIn()
		b.run("location.reload()")
		assert.Equal(t, text, value("q"))
	}

	for _, id := range []string{"made", claudeID} {
		must(b.store.SetChannel(b.ctx, store.SetChannelParams{Channel: "C", SessionID: id}))(t)
		b.open("/fork?id=" + id)
		b.do(chromedp.SendKeys("[name=title]", "Second try"))
		b.eval(`document.querySelector("[name=move]").selectedIndex = 1`)
		must(b.store.ResetChannel(b.ctx, store.ResetChannelParams{Channel: "C"}))(t)
		b.follow("Create the fork")
		assert.Contains(t, b.text(), "C has left the source")
		b.run("location.reload()")
		assert.Equal(t, []string{"Second try", ""}, []string{value("title"), value("move")})

		b.open("/session?id=" + id)
		b.follow("Give it back")
		assert.Equal(t, id, must(b.store.Channel(b.ctx, "", "C"))(t).SessionID)

		b.until(`scrollY > 600`)
		b.eval(`scrollBy(0, -500)`)
		b.until(`history.state?.atEnd === false`)
		place := b.eval("scrollY")
		b.run(with(".tabs a", "Story") + ".click()")
		b.run("history.back()")
		b.until("scrollY === " + place)
	}
}

// Each page is shown at two widths, light and dark. STEMMA_SCREENSHOTS keeps a picture of each.
func TestBrowserShowsEveryPage(t *testing.T) {
	b := openBrowser(t, seededSite(t))
	b.importAgents()
	b.addMonth()
	b.openWork("standup")
	due := must(b.store.AddCronTask(b.ctx, store.AddCronTaskParams{SessionID: claudeID, Name: "每日报告", In: time.Millisecond, Zone: "Asia/Shanghai", Prompt: "汇总昨天的订单。"}))(t)
	fires := must(b.store.ClaimFires(b.ctx, store.ClaimFiresParams{SessionID: due.SessionID, Wait: time.Minute}))(t)
	must(b.store.AckFire(b.ctx, store.AckFireParams{Token: fires[0].Token, Error: traceback}))(t)
	assert.Empty(t, b.eval("document.cookie"))

	pages := map[string]string{
		"sessions": "/", "search": "/search?q=refund&agent=claude", "transcript": "/session?id=checkout-keys", "running": "/session?id=standup",
		"imported": "/session?id=" + claudeID + "&entry=9#found", "chinese": b.page("/search?q=备份").first(`data-stop href="([^"]*)"`),
		"outline": "/outline?id=" + claudeID, "family": "/family?id=checkout-keys", "files": "/files?id=" + kimiID, "fork": "/fork?id=support-old",
		"file": link("/file", "session", claudeID, "path", "tool-results/b1.txt"), "activity": "/activity", "channels": "/channels",
		"story": "/channel?name=C042", "cron": "/cron", "usage": "/usage", "sql": "/sql?recipe=fires", "missing": "/sesions",
	}
	backgrounds := map[string]bool{}
	for _, width := range []int64{1280, 390} {
		for name, path := range pages {
			b.look("light", width)
			b.open(path)
			assert.Equal(t, fmt.Sprint(width), b.eval("document.documentElement.scrollWidth"), "%s is too wide", path)
			for _, scheme := range []string{"light", "dark"} {
				b.look(scheme, width)
				b.snap(fmt.Sprint(name, "-", width, "-", scheme))
				backgrounds[b.eval("getComputedStyle(document.body).backgroundColor")] = true
			}
		}
	}
	assert.Len(t, backgrounds, 2)

	b.append("made", store.AgentMessage(chineseReply), store.ToolCall("1", strings.Repeat("long_name_", 5), "{}"))
	for _, id := range []string{"made", claudeID} {
		b.open("/session?id=" + id)
		assert.Equal(t, "注意：", b.eval(with("strong", "注意")+".textContent"))
		assert.Equal(t, "true", b.eval(`((table) => table.offsetWidth > table.parentNode.clientWidth)(document.querySelector("table"))`), "it scrolls")
		assert.Equal(t, "true", b.eval(with("td", "在模块顶层")+".offsetWidth > 150"))
		assert.Equal(t, "390", b.eval("document.documentElement.scrollWidth"))
	}
	b.do(b.click("button", "Details"))
	b.until(inView(with("#about dt", "History")))
	b.snap("details-390-dark")

	b.look("light", 1280)
	b.open("/cron")
	b.eval(`document.documentElement.style.fontSize = "200%"`)
	b.snap("cron-large")
	assert.Empty(t, b.eval(`[...document.querySelectorAll(".task-row > *, .zoned, .fire > *")].filter((e) => e.scrollWidth > e.clientWidth + 1).map((e) => e.innerText)`), "nothing overlaps")
	assert.Equal(t, "1280", b.eval("document.documentElement.scrollWidth"))
	b.open("/sql?recipe=fires")
	b.until(inView(with("td summary", "KeyError")))
	assert.Equal(t, "0", b.eval(`((rows) => rows.scrollWidth - rows.clientWidth)(document.querySelector(".answer"))`), "an error is not clipped")

	// This is the picture in the docs.
	b.do(chromedp.EmulateViewport(1280, 830))
	b.open("/session?id=checkout-keys")
	b.do(b.click("summary", "Edit"))
	b.until(with("details[open]", "Edit"))
	b.eval("scrollTo(0, 0)")
	b.do(chromedp.MouseClickXY(5, 700))
	b.snap("console")
}

func TestBrowserByKeyboard(t *testing.T) {
	b := openBrowser(t, seededSite(t))
	b.load(chromedp.KeyEvent("gc"))
	b.load(chromedp.KeyEvent("jjk" + kb.Enter))
	assert.Contains(t, b.eval(`[...document.querySelectorAll(".forgot")].at(-1).innerText`), "someone typed /new")

	b.load(chromedp.KeyEvent("/reverted" + kb.Enter))
	b.load(chromedp.KeyEvent("j" + kb.Enter))
	assert.Contains(t, b.eval(`document.querySelector(".target").innerText`), "I have reverted it.")

	b.open("/session?id=checkout&start=1")
	b.do(chromedp.KeyEvent("jj" + kb.Enter))
	b.until(`document.querySelector("details[open]")?.innerText.includes("checkout/pay.go:88")`)
	b.load(chromedp.KeyEvent("jjf"))
	b.load(chromedp.SendKeys("[name=fork_id]", "third-way"+kb.Enter))
	assert.Equal(t, int64(6), b.session("third-way").InheritedEntries)
	assert.Equal(t, "Forked here from Double charges at checkout", b.eval(`document.getElementById("boundary").innerText`))

	b.do(chromedp.KeyEvent("?"), chromedp.WaitVisible("#keys"), chromedp.KeyEvent(kb.Escape))
	b.load(chromedp.KeyEvent("gq"))
	b.load(chromedp.SendKeys("textarea", "SELECT 6 * 7"), chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(kb.ModifierCtrl)))
	assert.Equal(t, "42", b.eval(`document.querySelector("td").innerText`))
}

func TestBrowserFollowsASession(t *testing.T) {
	b := openBrowser(t, newSite(t))
	entries := b.append("a", append(numbered(1, 149), store.ToolCall("1", "Bash", "make"))...)
	b.open("/session?id=a")
	b.do(b.click("#e150 summary", ""))
	b.until(`document.getElementById("e150").open`)

	b.append("a", store.ToolResult("1", "Bash", "built"))
	b.until(with("#e150[open] .result", "built"))
	assert.Equal(t, "e150", b.eval("document.activeElement.parentNode.id"), "focus stays on the call")
	must(b.store.CreateSession(b.ctx, store.CreateSessionParams{OwnerID: "a", Title: "A helper"}))(t)
	b.until(with("#children", "A helper"))
	must(b.store.UpdateSession(b.ctx, store.UpdateSessionParams{SessionID: "a", Title: new("Renamed")}))(t)
	b.until(with("h1", "Renamed") + ` && document.title.startsWith("Renamed")`)

	must(b.store.Rewind(b.ctx, store.RewindParams{SessionID: "a", EntryID: entries[50].ID}))(t)
	b.until(`document.querySelectorAll(".message").length === 51`)
	b.append("a", numbered(52, 700)...)
	b.until(inView(`document.getElementById("e700")`))

	const top = `document.getElementById("e620").getBoundingClientRect().top`
	b.eval(`document.getElementById("e620").scrollIntoView()`)
	before := b.eval(top)
	b.append("a", numbered(701, 1300)...)
	b.until(inView(`document.getElementById("cue")`))
	assert.Equal(t, before, b.eval(top), "the reader keeps their place")
	b.follow("New entries")
	b.until(inView(`document.getElementById("e1300")`))

	require.NoError(t, b.store.DeleteSession(b.ctx, store.DeleteSessionParams{SessionID: "a"}))
	b.until(with("#live", "deleted"))
}

func TestBrowserSteersTurns(t *testing.T) {
	b := openBrowser(t, newSite(t))
	b.append("a", store.UserMessage("hello"))
	b.open("/activity")
	running, asked, queued := b.openWork("a")
	b.until(with(".queued", "Omar") + " && " + with("#waiting", "1"))

	b.do(chromedp.SendKeys("[name=reason]", "not those"+kb.Enter))
	require.NoError(t, b.store.ReportTurn(b.ctx, store.ReportTurnParams{Token: running.Token, Text: " remove them."}))
	b.until(with(".draft", "I will remove them."))
	assert.Equal(t, store.ApprovalPending, must(b.store.Approval(b.ctx, asked.ID))(t).State, "Enter allows nothing")
	b.follow("Deny")
	denied := must(b.store.Approval(b.ctx, asked.ID))(t)
	assert.Equal(t, []string{"denied", "not those"}, []string{string(denied.State), denied.Reason})

	b.open("/session?id=a")
	asked = must(b.store.RequestApproval(b.ctx, store.RequestApprovalParams{Token: running.Token, Tool: "Read"}))(t)
	b.until(with(".approval", "Allow Read?"))
	b.load(b.click("button", "Allow"))
	assert.Equal(t, store.ApprovalAllowed, must(b.store.Approval(b.ctx, asked.ID))(t).State)
	b.load(b.click(".queued button", "Cancel"))
	assert.Equal(t, store.TurnInterrupted, must(b.store.Turn(b.ctx, queued.TurnID))(t).Outcome)
}

func TestBrowserShowsNothingAfterSignOut(t *testing.T) {
	b := openBrowser(t, newSite(t))
	entry := b.append("a", store.UserMessage("private words"))[0]
	paths := []string{"/session?id=a", "/", "/entry?session=a&id=" + entry.ID}
	var others []browser
	for _, path := range paths {
		tab, closeTab := chromedp.NewContext(b.tab)
		t.Cleanup(closeTab)
		other := browser{b.site, tab}
		other.do(chromedp.Navigate("about:blank"))
		for _, each := range []browser{other, b} {
			each.open(path)
			require.Contains(t, each.text(), "private words")
		}
		others = append(others, other)
	}
	const signedOut = `location.pathname === "/login" && !document.documentElement.outerHTML.includes("private words")`
	b.run(`document.getElementById("sign-out").requestSubmit()`)
	for _, other := range others {
		other.until(signedOut)
	}
	for range paths {
		b.run("history.back()")
		b.until(signedOut)
	}
}

func TestBrowserKeepsStoredTextAsText(t *testing.T) {
	b := openBrowser(t, newSite(t))
	storeMarkup(b.site)
	for _, path := range []string{"/", "/cron", "/activity", "/usage", "/search?q=onerror", link("/story", "id", markup), "/session?id=.."} {
		b.open(path)
		assert.Contains(t, b.text(), "<img src=x onerror=alert(1)>", path)
		assert.Equal(t, "0", b.eval(`document.querySelectorAll("main img").length`), path)
	}
}
