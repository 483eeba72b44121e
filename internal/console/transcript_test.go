package console

import (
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

func (a answer) live() string { return append(a.all(`data-live="([^"]*)"`), "")[0] }

func span(first, last int) (seqs []int) {
	for n := first; n <= last; n++ {
		seqs = append(seqs, n)
	}
	return seqs
}

func TestTranscriptPages(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	entries := s.append("a", numbered(1, 230)...)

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

	must(s.store.Rewind(s.ctx, store.RewindParams{SessionID: "a", EntryID: entries[9].ID}))(t)
	left := s.page(found.address)
	assert.Equal(t, span(30, 50), left.seqs())
	assert.Contains(t, left.text(), "on a branch that it left")
	assert.Equal(t, http.StatusNotFound, s.get("/session?id=a&at=none").status)
}

func TestTranscriptFoldsToolsAndMarksTheFork(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	failed := store.ToolResult("1", "Bash", strings.Repeat("é", shownBytes)+"its tail")
	failed.ToolStatus = store.ToolError
	s.append("a", store.UserMessage("go"), store.ToolCall("1", "Bash", `{"n":1,"command":"make"}`), store.ToolCall("2", "Read", "{"),
		failed, store.ToolResult("9", "Lost", "no call"))
	must(s.store.Fork(s.ctx, store.ForkParams{SourceID: "a", ID: "b"}))(t)
	s.append("b", store.ToolResult("2", "Read", "its own"))

	a := s.page("/session?id=b")
	assert.Equal(t, []string{"e1", "e2", "e3", "e5", "boundary", "e6"}, a.all(` id="(e\d+|boundary)"`))
	assert.Contains(t, a.text(), `Bash make failed { "n": 1, "command": "make" } éé`)
	assert.NotContains(t, a.html, "its tail")
	whole := s.page(a.href("All 32,776 bytes"))
	assert.Equal(t, failed.Content, whole.html)
	assert.Equal(t, "text/plain; charset=utf-8", whole.header.Get("Content-Type"))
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
		_, err := s.store.Rewind(s.ctx, store.RewindParams{SessionID: "a", EntryID: entries[2].ID})
		assert.NoError(t, err)
	}()
	a = s.page(a.live())
	assert.Equal(t, span(1, 3), a.seqs(), "it waits for the change")

	s.append("a", numbered(4, liveEntries+10)...)
	a = s.page(a.live())
	assert.Equal(t, span(11, liveEntries+10), a.seqs())

	s.drain()
	require.NoError(t, s.store.DeleteSession(s.ctx, store.DeleteSessionParams{SessionID: "a"}))
	assert.Equal(t, http.StatusNotFound, s.get(a.live()).status)
}

func TestForkFromHere(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	entries := s.append("a", numbered(1, 3)...)
	must(s.store.SetChannel(s.ctx, store.SetChannelParams{Scope: "a&b", Channel: "c+d", SessionID: "a"}))(t)
	must(s.store.AddCronTask(s.ctx, store.AddCronTaskParams{SessionID: "a", Expr: "0 9 * * *", Prompt: "p"}))(t)

	form := s.page(s.page("/session?id=a").href("Fork from here"))
	fields := []string{"title", "Second try", "reason", "why not", "cron", "paused", "move", form.all(`value="(scope=[^"]*)"`)[0]}
	for _, name := range []string{"id", "at", "key"} {
		fields = append(fields, name, form.all(`name="` + name + `" value="([^"]*)"`)[0])
	}
	taken := s.post("/fork", slices.Concat(fields, []string{"fork_id", "a"})...)
	assert.Equal(t, http.StatusConflict, taken.status)
	assert.Contains(t, taken.text(), "already exists")
	assert.Contains(t, taken.html, `value="Second try"`)
	assert.Len(t, taken.all(`( selected)>`), 2)

	made := s.post("/fork", fields...)
	assert.Equal(t, made.address, s.post("/fork", fields...).address, "a second click makes no second fork")
	fork := must(s.store.Session(s.ctx, must(s.store.Channel(s.ctx, "a&b", "c+d"))(t).SessionID))(t)
	assert.Equal(t, link("/session", "id", fork.ID), made.address)
	assert.Equal(t, []string{"a", "Second try", entries[0].ID}, []string{fork.SourceID, fork.Title, fork.HeadID})
	assert.True(t, must(s.store.ListCronTasks(s.ctx, store.ListCronTasksParams{SessionID: fork.ID}))(t).Tasks[0].Paused)
	assert.Contains(t, made.text(), "Forked here from a")
}
