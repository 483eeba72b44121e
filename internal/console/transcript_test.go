package console

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

func numbered(first, last int) (entries []store.Entry) {
	for n := first; n <= last; n++ {
		entries = append(entries, store.UserMessage(fmt.Sprint("word", n)))
	}
	return entries
}

// seqs returns the depth of each block on a page.
func (a answer) seqs() (seqs []int) {
	for _, text := range a.all(` id="e(\d+)"`) {
		seq, _ := strconv.Atoi(text)
		seqs = append(seqs, seq)
	}
	return seqs
}

func (a answer) live() string { return a.first(`data-live="([^"]*)"`) }

func span(first, last int) (seqs []int) {
	for n := first; n <= last; n++ {
		seqs = append(seqs, n)
	}
	return seqs
}

func TestTranscriptPages(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.append("a", numbered(1, 230)...)

	end := s.page("/session?id=a")
	assert.Equal(t, span(131, 230), end.seqs())
	assert.NotEmpty(t, end.live())
	var back, forth []int
	for next := "/session?id=a"; next != ""; {
		a := s.page(next)
		back, next = append(a.seqs(), back...), a.href("Earlier entries")
	}
	for next := end.href("Start"); next != ""; {
		a := s.page(next)
		forth, next = append(forth, a.seqs()...), a.href("Later entries")
		assert.Equal(t, next == "", a.live() != "", "only the last page is live")
	}
	assert.Equal(t, span(1, 230), back)
	assert.Equal(t, span(1, 230), forth)

	found := s.page(s.page("/search?q=word50").href("word1"))
	assert.Equal(t, span(30, 129), found.seqs())
	assert.Equal(t, []string{"50"}, found.all(`id="e(\d+)" class="[^"]*target`))

	assert.Equal(t, span(130, 229), s.page("/session?id=a&entry=150").seqs())
	assert.Equal(t, http.StatusNotFound, s.get("/session?id=a&at=none").status)
}

func TestTheOutlineReachesAnyPrompt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.append("a", numbered(1, 5000)...)
	end := s.page("/session?id=a")
	jumps := end.all(`href="([^"]*)" data-seq`)
	require.Len(t, jumps, outlinePrompts)
	assert.Contains(t, s.page(jumps[outlinePrompts/2]).seqs(), 2500)

	var prompts []string
	for next := end.href("All prompts"); next != ""; {
		a := s.page(next)
		prompts, next = append(prompts, a.all(`#found">word(\d+)`)...), a.href("Later prompts")
	}
	assert.Equal(t, fmt.Sprint(span(1, 5000)), fmt.Sprint(prompts))
}

func TestAPageThatARewindOvertook(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	entries := s.append("a", numbered(1, 230)...)
	later := s.page("/session?id=a&start=1").href("Later entries")
	must(s.store.Rewind(s.ctx, store.RewindParams{SessionID: "a", EntryID: entries[50].ID}))(t)

	now := s.page(later)
	assert.Equal(t, span(1, 51), now.seqs())
	assert.Contains(t, now.text(), "The history has changed")
	assert.Contains(t, now.text(), "A branch leaves here word52 179 entries")
	branch := s.page(now.href("Go on along the branch that it left"))
	assert.Contains(t, branch.text(), "a branch that the session left after entry 51")
	tip := s.page(branch.href("Later entries"))
	assert.Equal(t, span(180, 230), tip.seqs())
	assert.Contains(t, tip.text(), "The branch ends here")
	assert.Contains(t, s.page(s.page(tip.href("Start")).href("Later entries")).seqs(), 101, "paging keeps to the branch")

	must(s.store.ClearSession(s.ctx, store.ClearSessionParams{SessionID: "a"}))(t)
	assert.Contains(t, s.page(later).text(), "The history has changed")
}

func TestAnImportedSession(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.importAgents()
	a := s.page("/session?id=" + claudeID)

	require.Greater(t, s.session(claudeID).Entries, int64(pageEntries))
	assert.Empty(t, a.href("Earlier entries"), "bookkeeping does not count toward the page")
	assert.NotContains(t, a.html, "step notes")
	all := s.page(a.first(`href="([^"]*)">\d+ bookkeeping records`))
	assert.Contains(t, s.page(all.href("The record of entry 2")).text(), `"todo_reminder"`)

	branch := s.page(a.href("A branch leaves here"))
	assert.Contains(t, branch.text(), "That is the tip of the branch.")
	assert.Contains(t, s.page(branch.href("The history goes on another way")).text(), "Ask a helper")
	hit := s.page(s.page(link("/search", "q", "abandoned", "session", claudeID)).first(`data-stop href="([^"]*)"`))
	assert.Contains(t, hit.text(), "That is the tip of the branch.")

	assert.Contains(t, s.page(branch.href("The whole output")).text(), " 19999 20000")
	assert.Equal(t, []string{"19999"}, s.page(s.page("/search?q=19999").href(claudeName)).all(`<mark>([^<]*)`))
	assert.Equal(t, "/session?id="+subAgentID, a.first(`Sub-agent: <a href="([^"]*)"`))

	for _, id := range []string{claudeID, kimiID} {
		images := s.page("/session?id=" + id).all(`<img src="([^"]*)" alt="[^"]`)
		require.Len(t, images, 1, id)
		image := s.page(images[0])
		assert.Equal(t, "image/png", image.header.Get("Content-Type"))
		assert.Equal(t, string(picture(t)), image.html)
	}
	assert.Contains(t, a.text(), "/remote.png: a remote image, which is not fetched")
}

func TestTheForkLineIsALinkAway(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.importAgents()
	s.append("a", numbered(1, 3)...)
	must(s.store.Fork(s.ctx, store.ForkParams{SourceID: "a", ID: "b"}))(t)
	s.append("b", numbered(4, 203)...)
	for fork, want := range map[string]string{"b": "word3 Forked here from word1 User", claudeForkID: "at the top. Forked here from " + claudeName + " User"} {
		assert.Contains(t, s.page(s.page("/session?id="+fork).href("fork")).text(), want)
		assert.Contains(t, s.page(s.page("/family?id="+fork).first(`data-stop href="([^"]*#boundary)"`)).text(), want)
	}
}

func TestWhatWasTypedIsShownAsTyped(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for n, text := range []string{"__init__.py", "2*3*4", "src/**/*.go and lib/**/*.js", `C:\Users\me\.ssh\_old`, "def f():\n    return 1", "|a|\n|-|\n|`x|y`|"} {
		s.append(strconv.Itoa(n), store.UserMessage(text), store.AgentMessage(text))
		a := s.page(link("/session", "id", strconv.Itoa(n)))
		assert.Equal(t, text, a.first(`(?s)class="typed"[^>]*>(.*?)</div>`))
		source := a.all(`href="([^"]*)">Source<`)[1]
		assert.Equal(t, text, s.page(source).first(`(?s)<pre[^>]*>\n(.*?)</pre>`))
	}
}

func TestAuthorsAndAttachments(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.append("a", store.UserMessage("hello"))
	must(s.store.BeginTurn(s.ctx, store.BeginTurnParams{Target: store.Target{SessionID: "a"}, Author: "Mei", Attach: []store.NewAttachment{
		{Name: "chart.png", Content: bytes.NewReader(picture(t))}, {Name: "笔记.svg", Content: strings.NewReader("<svg onload=alert(1)>")},
	}}))(t)
	a := s.page("/session?id=a")
	assert.Equal(t, []string{"User", "Mei"}, a.all(`<header>\s*<b>([^<]*)`))
	assert.Equal(t, string(picture(t)), s.page(a.first(`<img src="([^"]*)" alt="chart.png"`)).html)

	note := s.page(a.href("笔记.svg"))
	assert.Contains(t, note.text(), "<svg onload=alert(1)>")
	assert.Equal(t, http.StatusBadRequest, s.get(strings.Replace(note.address, "/file", "/image", 1)).status)
	assert.Equal(t, "attachment; filename*=utf-8''%E7%AC%94%E8%AE%B0.svg", s.page(note.href("Download")).header.Get("Content-Disposition"))
	assert.Len(t, s.page(a.href("Files")).all(`href="(/file\?[^"]*)"`), 2)

	chart := must(s.store.Entry(s.ctx, "a", s.session("a").HeadID))(t).Attachments[0].Path
	must(s.store.DeleteFiles(s.ctx, store.DeleteFilesParams{SessionID: "a", Paths: []string{chart}}))(t)
	assert.Contains(t, s.page("/session?id=a").text(), "chart.png: no longer among the session's files")
}

func TestAHitIsOnThePageAndMarked(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	filler := strings.Repeat("填充 filler\n", shownBytes/4)
	s.append("a", store.UserMessage(filler+"apricot"), store.AgentMessage(filler+"damson"), store.AgentMessage("A **Greengage**."),
		store.AgentMessage("[a link](https://a.test/medlar)"), store.ToolCall("1", "Write", `{"content":`+quoted(filler+"\nquince")+`}`),
		store.ToolResult("1", "Write", filler+"sloe"+"\n"+filler), store.Entry{Type: store.EntryThinking, Content: filler + "rowan"})
	for _, word := range []string{"apricot", "damson", "Greengage", "medlar", "quince", "sloe", "rowan"} {
		a := s.page(s.page("/search?q=" + strings.ToLower(word)).first(`data-stop href="([^"]*)"`))
		assert.Equal(t, []string{word}, a.all(`<mark>([^<]*)`))
	}
}

func TestALongTextIsReadInParts(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	text := strings.Repeat("好", partBytes) + " bullace"
	s.append("a", store.ToolResult("1", "Bash", text))
	var whole strings.Builder
	first := s.page("/session?id=a").href("Cut here. All 786,440 bytes")
	for next := first; next != ""; {
		a := s.page(next)
		whole.WriteString(a.first(`<pre[^>]*>\n(.*)</pre>`))
		next = a.href("Later")
	}
	assert.Equal(t, sha256.Sum256([]byte(text)), sha256.Sum256([]byte(whole.String())))
	assert.Len(t, s.page(s.page(first).href("Download")).html, len(text))
	assert.Contains(t, s.page(first+"&q=bullace").html, "<mark>bullace</mark>")
}

func TestACallIsShownWithItsResult(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.append("a", slices.Concat(numbered(1, 99), tool("1", "Bash", "make", "error: no rule"), numbered(102, 200))...)
	for _, path := range []string{"/session?id=a&start=1", "/session?id=a"} {
		assert.Contains(t, s.page(path).text(), "Bash make failed make Source error: no rule", path)
	}
}

func TestToolCallsShowCodeAndDiffs(t *testing.T) {
	for arguments, want := range map[string]string{
		`{"file_path":"a.go","content":"a := \"<\"\n\tb"}`:     "file_path=a.go content=a := &#34;&lt;&#34;\n\tb",
		`{"old_string":"a\nb","new_string":"a\nc","all":true}`: "all=true = a\n<del>-b\n</del><ins>+c\n</ins>",
		`{"edits":[{"oldText":"a","newText":""}]}`:             "edits=<del>-a\n</del>",
		`{"edits":[{"oldText":"a","newText":"b","all":1}]}`:    "edits=[{&#34;oldText&#34;:&#34;a&#34;,&#34;newText&#34;:&#34;b&#34;,&#34;all&#34;:1}]",
		"*** Begin Patch\n+a":                                  "=*** Begin Patch\n<ins>+a</ins>",
		`{"a":"b"} and more`:                                   "={&#34;a&#34;:&#34;b&#34;} and more",
	} {
		var got []string
		for _, f := range fieldsOf(arguments, "") {
			got = append(got, f.Name+"="+string(f.HTML))
		}
		assert.Equal(t, want, strings.Join(got, " "))
	}
	deep := "[1e999," + strings.Repeat(`["]",`, 1000) + "1" + strings.Repeat("]", 1001)
	assert.Len(t, indented([]byte(deep)), len(deep), "laying it out would take quadratic space")
}

func TestACallLinksToTheSubAgentThatItStarted(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.append("a", store.UserMessage("go"))
	for _, id := range []string{"first", "second"} {
		s.append("a", store.ToolCall(id, "Task", `{"prompt":"Review the `+id+` file."}`))
	}
	for _, id := range []string{"second", "first"} {
		must(s.store.CreateSession(s.ctx, store.CreateSessionParams{ID: id, OwnerID: "a"}))(t)
	}
	const started = `Sub-agent: <a href="/session\?id=([^"]*)"`
	assert.Empty(t, s.page("/session?id=a").all(started), "either could be either's")
	for _, id := range []string{"second", "first"} {
		s.append(id, store.UserMessage("Review the "+id+" file."))
	}
	assert.Equal(t, []string{"first", "second"}, s.page("/session?id=a").all(started))
}

func TestTranscriptFoldsToolsAndMarksTheFork(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	failed := store.ToolResult("1", "Bash", strings.Repeat("é", shownBytes)+"its tail")
	failed.ToolStatus = store.ToolError
	s.append("a", store.UserMessage("go"), store.ToolCall("1", "Bash", `{"n":1,"command":"make"}`), store.ToolCall("2", "Read", "{"),
		failed, store.ToolResult("9", "Lost", "no call"))
	must(s.store.Fork(s.ctx, store.ForkParams{SourceID: "a", ID: "b"}))(t)
	s.append("b", store.AgentMessage("its own"))

	a := s.page("/session?id=b")
	assert.Equal(t, []string{"e1", "e2", "e3", "e5", "boundary", "e6"}, a.all(` id="(e\d+|boundary)"`))
	assert.Contains(t, a.text(), `Bash make failed n 1 command make Source éé`)
	assert.NotContains(t, a.html, "its tail")
	assert.Contains(t, s.page(a.href("Cut here. All 32,776 bytes")).html, failed.Content)
}

func TestLiveTranscript(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	entries := s.append("a", numbered(1, 110)...)
	a := s.page("/session?id=a")

	s.append("a", numbered(111, 112)...)
	a = s.page(a.live())
	assert.Equal(t, span(11, 112), a.seqs(), "it keeps what it had")

	go func() {
		_, err := s.store.Rewind(s.ctx, store.RewindParams{SessionID: "a", EntryID: entries[10].ID})
		assert.NoError(t, err)
	}()
	a = s.page(a.live())
	assert.Equal(t, span(1, 11), a.seqs(), "it waits for the change, and still fills the page")

	must(s.store.CreateSession(s.ctx, store.CreateSessionParams{ID: "child", OwnerID: "a"}))(t)
	a = s.page(a.live())
	assert.Contains(t, a.text(), "Sub-agents child")
	s.append("child", store.UserMessage("A helper"))
	a = s.page(a.live())
	assert.Contains(t, a.text(), "Sub-agents A helper")

	s.append("a", numbered(12, liveEntries+10)...)
	a = s.page(a.live())
	assert.Equal(t, span(1, liveEntries), a.seqs(), "it keeps what is being read")
	assert.NotEmpty(t, a.href("Later entries"))

	s.drain()
	require.NoError(t, s.store.DeleteSession(s.ctx, store.DeleteSessionParams{SessionID: "a"}))
	assert.Equal(t, http.StatusNotFound, s.get(a.live()).status)
}
