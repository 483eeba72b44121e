package mcp

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

// awkward grows in JSON, and has characters of each length.
const awkward = "beans \"é€😀\"\n\x01<\\"

func TestAReadOnlyGrantHasExactlyTheToolsThatAreMarkedSo(t *testing.T) {
	s := newStore(t)
	c := connect(t, s, store.GrantParams{SessionID: "mine", ReadOnly: true})
	listed, err := c.ListTools(t.Context(), nil)
	require.NoError(t, err)
	var readers []string
	for _, tool := range listed.Tools {
		assert.True(t, tool.Annotations.ReadOnlyHint, tool.Name)
		readers = append(readers, tool.Name)
	}
	assert.ElementsMatch(t, []string{"search", "history", "cron_list", "file_list", "file_get"}, readers)
	listed, err = connect(t, s, mine).ListTools(t.Context(), nil)
	require.NoError(t, err)
	assert.Len(t, listed.Tools, 8)

	call[historyResult](c, "history", nil)
	for tool, arguments := range map[string]args{
		"cron_add": {"in": "1h", "prompt": "x"}, "cron_remove": {"id": "x"}, "file_put": {"path": "x", "content": "x"},
	} {
		assert.Contains(t, c.failure(tool, arguments), "read", tool)
	}
}

func TestWhatIsOutsideTheGrantLooksAbsent(t *testing.T) {
	s := newStore(t)
	say(t, s, "mine", "my beans")
	theirEntry := say(t, s, "theirs", "their beans")[0]
	all := connect(t, s, store.GrantParams{All: true})
	theirTask := call[task](all, "cron_add", args{"session_id": "theirs", "in": "1h", "prompt": "x"})
	call[file](all, "file_put", args{"session_id": "theirs", "path": "a", "content": "x"})
	assert.Len(t, call[searchResult](all, "search", args{"query": "beans"}).Hits, 2)

	for _, grant := range []store.GrantParams{mine, {Scope: "mine"}} {
		c := connect(t, s, grant)
		hits := call[searchResult](c, "search", args{"query": "beans"}).Hits
		require.Len(t, hits, 1)
		assert.Equal(t, "my beans", hits[0].Snippet)
		assert.Empty(t, call[taskList](c, "cron_list", nil).Tasks)

		sameAsAbsent := func(tool string, arguments args, field, id string) {
			arguments[field] = id
			foreign := c.failure(tool, arguments)
			arguments[field] = "absent"
			assert.Equal(t, c.failure(tool, arguments), strings.ReplaceAll(foreign, id, "absent"), tool)
		}
		for tool, arguments := range map[string]args{
			"search": {"query": "beans"}, "history": {}, "cron_list": {}, "cron_add": {"in": "1h", "prompt": "x"},
			"file_list": {}, "file_get": {"path": "a"}, "file_put": {"path": "a", "content": "y"},
		} {
			sameAsAbsent(tool, arguments, "session_id", "theirs")
		}
		sameAsAbsent("cron_remove", args{}, "id", theirTask.ID)
		sameAsAbsent("history", args{"session_id": "mine"}, "entry_id", theirEntry.ID)
	}
}

func TestHistoryAndSearchGoThroughEverythingInSmallPages(t *testing.T) {
	s := newStore(t)
	var ids []string
	for _, e := range say(t, s, "mine", slices.Repeat([]string{strings.Repeat(awkward, 300)}, 60)...) {
		ids = append(ids, e.ID)
	}
	c := connect(t, s, mine)
	idsOf := func(page historyResult) (ids []string) {
		assert.Equal(t, quoted, page.quotation)
		for _, e := range page.Entries {
			ids = append(ids, e.ID)
		}
		return ids
	}
	for _, limit := range []int{3, 1000} {
		page := call[historyResult](c, "history", args{"limit": limit})
		back := idsOf(page)
		for page.NextBefore != "" {
			page = call[historyResult](c, "history", args{"limit": limit, "before": page.NextBefore})
			back = append(idsOf(page), back...)
		}
		assert.Equal(t, ids, back)

		var forward []string
		for page.NextAfter = ids[0]; page.NextAfter != ""; {
			page = call[historyResult](c, "history", args{"limit": limit, "after": page.NextAfter})
			forward = append(forward, idsOf(page)...)
		}
		assert.Equal(t, ids[1:], forward)
	}

	var found []string
	for next, more := "", true; more; more = next != "" {
		page := call[searchResult](c, "search", args{"query": "beans", "limit": 100, "page": next})
		assert.Equal(t, quoted, page.quotation)
		for _, h := range page.Hits {
			found = append(found, h.EntryID)
		}
		next = page.NextPage
	}
	assert.ElementsMatch(t, ids, found)
}

func TestSearchLeavesOutItsOwnCalls(t *testing.T) {
	s := newStore(t)
	_, err := s.Append(t.Context(), store.AppendParams{SessionID: "mine", Entries: []store.Entry{
		store.ToolCall("1", "mcp__stemma__search", `{"query":"beans"}`), store.ToolCall("2", "web_search", `{"query":"broad beans"}`),
	}})
	require.NoError(t, err)
	hits := call[searchResult](connect(t, s, mine), "search", args{"query": "beans"}).Hits
	require.Len(t, hits, 1)
	assert.Contains(t, hits[0].Snippet, "broad")
}

// In a turn, each search is stored before it runs, and is the best match for its own words.
func TestSearchsOwnCallsNeitherFillNorShiftItsPages(t *testing.T) {
	s := newStore(t)
	said := []string{"We sowed the beans by the wall in the spring.", "The beans came up late, as the ground was cold and wet."}
	say(t, s, "mine", said...)
	c := connect(t, s, mine)
	var found []string
	var page searchResult
	for range said {
		own := store.ToolCall("", "mcp__stemma__search", `{"query":"beans"}`)
		_, err := s.Append(t.Context(), store.AppendParams{SessionID: "mine", Entries: []store.Entry{own}})
		require.NoError(t, err)
		page = call[searchResult](c, "search", args{"query": "beans", "limit": 1, "page": page.NextPage})
		require.Len(t, page.Hits, 1)
		found = append(found, page.Hits[0].Snippet)
	}
	assert.ElementsMatch(t, said, found)
	assert.Empty(t, page.NextPage)
}

func TestSearchFindsByDateAndInFilesAndInWhatWasTakenBack(t *testing.T) {
	s := newStore(t)
	for _, month := range []time.Month{time.March, time.April, time.May} {
		e := store.UserMessage("beans in " + month.String())
		e.Time = time.Date(2020, month, 1, 0, 0, 0, 0, time.UTC)
		_, err := s.Append(t.Context(), store.AppendParams{SessionID: "mine", Entries: []store.Entry{e}})
		require.NoError(t, err)
	}
	_, err := s.Splice(t.Context(), store.SpliceParams{SessionID: "mine", Drop: 1})
	require.NoError(t, err)
	c := connect(t, s, mine)
	call[file](c, "file_put", args{"path": "notes.md", "content": "notes on beans"})
	only := func(arguments args) hit {
		arguments["query"] = "beans"
		hits := call[searchResult](c, "search", arguments).Hits
		require.Len(t, hits, 1, arguments)
		return hits[0]
	}
	assert.Equal(t, "beans in April", only(args{"since": "2020-04-01", "until": "2020-05-01 00:00"}).Snippet)
	assert.True(t, only(args{"since": "2020-04-02", "session_id": "mine"}).Rewound)
	assert.Equal(t, "notes.md", only(args{"type": "file"}).Path)
}

func TestHistoryMarksWhatWasTakenBack(t *testing.T) {
	s := newStore(t)
	said := say(t, s, "mine", "kept", "undone", "undone too")
	_, err := s.Rewind(t.Context(), store.RewindParams{SessionID: "mine", EntryID: said[0].ID})
	require.NoError(t, err)
	c := connect(t, s, mine)
	marks := func(arguments args) (marks []bool) {
		for _, e := range call[historyResult](c, "history", arguments).Entries {
			marks = append(marks, e.Rewound)
		}
		return marks
	}
	assert.Equal(t, []bool{true}, marks(args{"entry_id": said[1].ID}))
	say(t, s, "mine", "instead", "and then")
	assert.Equal(t, []bool{false}, marks(args{"entry_id": said[0].ID}))
	assert.Equal(t, []bool{false, true}, marks(args{"before": said[2].ID}))
	assert.Equal(t, []bool{false, false, false}, marks(nil))
}

func TestHistoryLeavesOutBlankEntries(t *testing.T) {
	s := newStore(t)
	blanks := slices.Repeat([]store.Entry{{Type: store.EntryOther, Payload: []byte(`{}`)}, {Type: store.EntryThinking, Payload: []byte(`{}`)}}, 4)
	p := store.AppendParams{SessionID: "mine", Entries: slices.Clone(blanks)}
	for _, text := range []string{"a", "b", "c", "d"} {
		p.Entries = slices.Concat(p.Entries, []store.Entry{store.UserMessage(text)}, blanks)
	}
	_, err := s.Append(t.Context(), p)
	require.NoError(t, err)
	c := connect(t, s, mine)
	read := func(arguments args, want string) historyResult {
		page, texts := call[historyResult](c, "history", arguments), []string{}
		for _, e := range page.Entries {
			texts = append(texts, e.Text)
		}
		require.Equal(t, strings.Fields(want), texts)
		return page
	}
	first := read(args{"limit": 2, "before": read(args{"limit": 2}, "c d").NextBefore}, "a b")
	assert.Empty(t, first.NextBefore)
	next := read(args{"limit": 2, "after": first.Entries[0].ID}, "b c").NextAfter
	assert.Empty(t, read(args{"limit": 1, "after": next}, "d").NextAfter)
}

func TestALongEntryIsReadInParts(t *testing.T) {
	s := newStore(t)
	long := strings.Repeat(awkward, 3000)
	say(t, s, "mine", long)
	c := connect(t, s, mine)
	part := call[historyResult](c, "history", nil).Entries[0]
	text := part.Text
	for part.NextOffset != 0 {
		part = call[historyResult](c, "history", args{"entry_id": part.ID, "offset": part.NextOffset}).Entries[0]
		text += part.Text
	}
	assert.Equal(t, long, text)
	assert.Contains(t, c.failure("history", args{"entry_id": part.ID, "offset": strings.Index(long, "é") + 1}), "not the start of a character")
}

func TestFilesComeBackAsTheyWerePut(t *testing.T) {
	c := connect(t, newStore(t), mine)
	for name, content := range map[string]string{
		"empty": "", "text": strings.Repeat(awkward, 3000), "binary": strings.Repeat("\x80", 40_000), "mixed": strings.Repeat("é", 20_000) + "\xff",
	} {
		call[file](c, "file_put", args{"path": name, "content": base64.StdEncoding.EncodeToString([]byte(content)), "encoding": "base64"})
		var read []byte
		for offset, more := int64(0), true; more; more = offset != 0 {
			part := call[filePart](c, "file_get", args{"path": name, "offset": offset})
			assert.False(t, name == "text" && part.Encoding != "")
			data, err := putFileInput{Content: part.Content, Encoding: part.Encoding}.data()
			require.NoError(t, err)
			read, offset = append(read, data...), part.NextOffset
		}
		assert.Equal(t, content, string(read), name)
	}

	for i := range 30 {
		call[file](c, "file_put", args{"path": fmt.Sprint("deep/", strings.Repeat("directory/", 90), i), "content": "x"})
	}
	first := call[fileList](c, "file_list", args{"prefix": "deep/", "limit": 100})
	rest := call[fileList](c, "file_list", args{"prefix": "deep/", "limit": 100, "page": first.NextPage})
	assert.NotEmpty(t, rest.Files)
	assert.Less(t, first.Files[len(first.Files)-1].Path, rest.Files[0].Path)
}

func TestATaskIsAddedListedAndRemoved(t *testing.T) {
	s := newStore(t)
	c := connect(t, s, mine)
	added := call[addedTask](c, "cron_add", args{"at": "2100-01-31T09:00", "zone": "Europe/Berlin", "prompt": "Water the beans."})
	assert.Equal(t, "2100-01-31T09:00:00+01:00", added.NextAt)
	assert.Contains(t, added.Warning, "no agent")
	stored, err := s.CronTask(t.Context(), added.ID)
	require.NoError(t, err)
	assert.Equal(t, []string{"mine", "general", ""}, []string{stored.Scope, stored.Channel, stored.Agent})

	assert.Equal(t, "Water the beans.", call[taskList](c, "cron_list", nil).Tasks[0].Prompt)
	call[removedTask](c, "cron_remove", args{"id": added.ID})
	assert.Empty(t, call[taskList](c, "cron_list", nil).Tasks)
}

func TestAGrantWithAnAgentAddsTasksThatItFires(t *testing.T) {
	s := newStore(t)
	_, err := s.CreateSession(t.Context(), store.CreateSessionParams{ID: "child", OwnerID: "mine"})
	require.NoError(t, err)
	others, err := s.AddCronTask(t.Context(), store.AddCronTaskParams{SessionID: "mine", Expr: "@daily", Prompt: "x", Agent: "claude"})
	require.NoError(t, err)
	c := connect(t, s, store.GrantParams{SessionID: "mine", Agent: "codex"})
	added := call[addedTask](c, "cron_add", args{"in": "1h", "prompt": "Water the beans."})
	assert.Empty(t, added.Warning)
	stored, err := s.CronTask(t.Context(), added.ID)
	require.NoError(t, err)
	assert.Equal(t, []string{"general", "codex"}, []string{stored.Channel, stored.Agent})

	assert.Contains(t, c.failure("cron_add", args{"session_id": "child", "in": "1h", "prompt": "x"}), "only to its own session")
	assert.Contains(t, c.failure("cron_remove", args{"id": others.ID}), "home's token")
	call[removedTask](c, "cron_remove", args{"id": added.ID})
	_, err = s.NewGrant(t.Context(), store.GrantParams{All: true, Agent: "codex"})
	assert.ErrorIs(t, err, store.ErrInvalid)
}

func TestATaskCanBeDaysAway(t *testing.T) {
	added := call[addedTask](connect(t, newStore(t), mine), "cron_add", args{"in": "2d", "prompt": "x"})
	at, err := time.Parse(time.RFC3339, added.NextAt)
	require.NoError(t, err)
	assert.WithinDuration(t, time.Now().Add(48*time.Hour), at, time.Hour)
}

func TestAnAgentCannotRemoveItsHostsTasks(t *testing.T) {
	s := newStore(t)
	c := connect(t, s, store.GrantParams{SessionID: "mine", Agent: "codex"})
	for _, agent := range []string{"", "codex"} {
		hosts, err := s.AddCronTask(t.Context(), store.AddCronTaskParams{SessionID: "mine", Expr: "@daily", Prompt: "x", Agent: agent})
		require.NoError(t, err)
		assert.Contains(t, c.failure("cron_remove", args{"id": hosts.ID}), "was not added by an agent")
		if agent == "" {
			call[removedTask](connect(t, s, store.GrantParams{All: true}), "cron_remove", args{"id": hosts.ID})
		}
	}
}

func TestBadArgumentsAreExplained(t *testing.T) {
	s := newStore(t)
	c := connect(t, s, mine)
	call[file](c, "file_put", args{"path": "a", "content": "abc"})
	for _, bad := range []struct {
		tool      string
		arguments args
		cause     string
	}{
		{"search", nil, "query"},
		{"search", args{"query": 7}, "string"},
		{"search", args{"query": "?!"}, "no letters or digits"},
		{"search", args{"query": "a", "page": "x"}, "not a value of next"},
		{"search", args{"query": "a", "since": "last month"}, "not a date"},
		{"search", args{"query": "a", "limit": -1}, "negative"},
		{"search", args{"query": "a", strings.Repeat("x", 100_000): 1}, "additional properties"},
		{"history", args{"offset": 1}, "needs entry_id"},
		{"history", args{"entry_id": "a", "after": "b"}, "either"},
		{"cron_add", args{"prompt": "x"}, "one of expr, at and in"},
		{"cron_add", args{"prompt": "x", "expr": "@daily", "in": "1h"}, "one of expr, at and in"},
		{"cron_add", args{"prompt": "x", "at": "tomorrow"}, "not a time"},
		{"cron_add", args{"prompt": "x", "at": "2001-01-01T00:00:00Z"}, "has passed"},
		{"cron_add", args{"prompt": "x", "in": "-1h"}, "not a length of time"},
		{"cron_add", args{"prompt": "x", "expr": "@daily", "zone": "Mars/Olympus"}, "unknown time zone"},
		{"cron_add", args{"prompt": "x", "expr": "* * * * *"}, "too often"},
		{"cron_add", args{"prompt": "x", "in": "1h", "agent": "claude"}, "additional properties"},
		{"file_get", args{"path": "a", "offset": 4}, "past the end"},
		{"file_get", args{"path": "a", "offset": -1}, "before the start"},
		{"file_put", args{"path": "../a", "content": "x"}, `"../a"`},
		{"file_put", args{"path": "a", "content": "!", "encoding": "base64"}, "illegal base64"},
		{"file_put", args{"path": "a", "content": strings.Repeat("\x01", maxPutBytes+1)}, "the limit is"},
	} {
		assert.Contains(t, c.failure(bad.tool, bad.arguments), bad.cause)
	}
	assert.Equal(t, "abc", call[filePart](c, "file_get", args{"path": "a"}).Content)
	assert.Contains(t, connect(t, s, store.GrantParams{All: true}).failure("history", nil), "give session_id")
}
