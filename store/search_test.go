package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/fulltext"
)

// marked returns each hit's snippet with its highlights in brackets.
func marked(t testing.TB, s *Store, p SearchParams) []string {
	t.Helper()
	lines := []string{}
	for _, hit := range must(s.Search(t.Context(), p))(t).Hits {
		line := hit.Snippet
		for _, h := range slices.Backward(hit.Highlights) {
			line = line[:h.Start] + "[" + line[h.Start:h.End] + "]" + line[h.End:]
		}
		lines = append(lines, line)
	}
	return lines
}

func TestSearchTakesWordsAsTyped(t *testing.T) {
	s := newStore(t)
	say(t, s, "a", "open cmd/main.go now", "go to the main menu", "pass --foo-bar", `she said "don't" OR NOT`, "Crème brûlée",
		"re\u0301sume\u0301", "我们今天部署数据库了", "東京でテ\u3099ータを見る", "데이터베이스를 백업", "🤔thinking", "nul\x00byte", "ПРИВЕТ мир")
	add(t, s, "a", ToolCall("1", "bash", `{"command":"cd src\nmake"}`), ToolResult("1", "bash", "\x1b[31mfatal\x1b[0m: no rule"))
	add(t, s, "a", ToolResult("2", "", `{"out":"ok\nrotate_keys failed: gr\u00f6\u00dfe"}`), ToolResult("3", "", `C:\new\table`), ToolCall("4", "mcp__vault__read", "{}"))
	say(t, s, "a", "Καλημέρα", "कल दिल्ली जाना है", "กินข้าวแล้ว")
	for query, want := range map[string][]string{
		"main.go":       {"open cmd/[main.go] now"},
		"menu MAIN":     {"go to the [main] [menu]"},
		`"the main"`:    {"go to [the main] menu"},
		`“menu main”`:   {},
		"foo-bar":       {"pass --[foo-bar]"},
		`don't OR "NOT`: {`she said "[don't]" [OR] [NOT]`},
		"creme BRULEE":  {"[Crème] [brûlée]"},
		"résumé":        {"[re\u0301sume\u0301]"},
		"bru*":          {"Crème [brûlée]"},
		"bru":           {},
		"部署":            {"我们今天[部署]数据库了"},
		"库":             {"我们今天部署数据[库]了"},
		"署部":            {},
		"東京　データ":        {"[東京]で[テ\u3099ータ]を見る"},
		"데이터베이스":        {"[데이터베이스]를 백업"},
		"thinking":      {"🤔[thinking]"},
		"nul\x00byte":   {"[nul\x00byte]"},
		"привет":        {"[ПРИВЕТ] мир"},
		"make":          {`{"command":"cd src [make]"}`},
		"fatal: (rule)": {"[fatal]: no [rule]"},
		"words:main ^":  {},
		"rotate_keys":   {`{"out":"ok [rotate_keys] failed: größe"}`},
		"GRÖSSE":        {`{"out":"ok rotate_keys failed: [größe]"}`},
		"new table":     {`C:\[new]\[table]`},
		"vault":         {"{}"},
		"bash rule":     {"fatal: no [rule]"},
		"ΚΑΛΗΜΕΡΑ":      {"[Καλημέρα]"},
		"दाल":           {},
		"दिल्ली":        {"कल [दिल्ली] जाना है"},
		"ข้าว":          {"กิน[ข้าว]แล้ว"},
		"ขาว":           {},
	} {
		assert.Equal(t, want, marked(t, s, SearchParams{Query: query}), query)
	}
}

func TestSearchRefusesBadInput(t *testing.T) {
	s := newStore(t)
	for _, p := range []SearchParams{{}, {Query: `"" -- *`}, {Query: "\xff"}, {Query: strings.Repeat("a ", 600)},
		{Query: "a", Limit: -1}, {Query: "a", Page: "x"}, {Query: "a", Type: "note"}, {Query: "a", SessionID: "a", Channel: "c"},
		{Query: "a", Author: "\n"}, {Query: "a", Since: time.Unix(2, 0), Until: time.Unix(1, 0)}} {
		assert.ErrorIs(t, errOf(s.Search(t.Context(), p)), ErrInvalid, "%+v", p)
	}
	for _, p := range []SearchParams{{Query: "a", SessionID: "x"}, {Query: "a", Channel: "x"}, {Query: "a", Scope: "x"}} {
		assert.ErrorIs(t, errOf(s.Search(t.Context(), p)), ErrNotFound, "%+v", p)
	}
}

func TestSearchRanksAndPages(t *testing.T) {
	s := newStore(t)
	padding := strings.Repeat("lorem ipsum ", 30)
	say(t, s, "a", "kiwi kiwi kiwi", padding+"kiwi "+padding, "a kiwi pie", "b", "c", "d", "e", "f")
	var seqs []int64
	for p := (SearchParams{Query: "kiwi", Limit: 1}); ; {
		page := must(s.Search(t.Context(), p))(t)
		require.Len(t, page.Hits, 1)
		seqs, p.Page = append(seqs, page.Hits[0].Seq), page.Next
		if p.Page == "" {
			break
		}
	}
	assert.Equal(t, []int64{1, 3, 2}, seqs)
	long := marked(t, s, SearchParams{Query: "kiwi", Type: EntryAgentMessage})
	require.Len(t, long, 1)
	assert.Regexp(t, `^…((lorem|ipsum) ){5,10}\[kiwi\]( (lorem|ipsum)){10,20}…$`, long[0])
}

func TestSearchKeepsToItsScope(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	first := say(t, s, "a", "plum shared", "plum after the cut")
	must(s.Fork(ctx, ForkParams{SourceID: "a", ID: "b", At: first[0].ID}))(t)
	own := say(t, s, "b", "plum own", "plum regretted")
	must(s.Rewind(ctx, RewindParams{SessionID: "b", EntryID: own[0].ID}))(t)
	must(s.SetChannel(ctx, SetChannelParams{Scope: "bot", Channel: "C1", SessionID: "b", Label: new("#support")}))(t)
	say(t, s, "c", "plum later")
	must(s.SetChannel(ctx, SetChannelParams{Scope: "bot", Channel: "C1", SessionID: "c"}))(t)
	must(s.CreateSession(ctx, CreateSessionParams{ID: "empty"}))(t)

	where := func(p SearchParams) (found []string) {
		p.Query = "plum"
		for _, hit := range must(s.Search(ctx, p))(t).Hits {
			found = append(found, hit.SessionID+hit.Snippet[4:]+map[bool]string{true: " (inherited)"}[hit.Inherited]+map[bool]string{true: " (rewound)"}[hit.Rewound])
		}
		return found
	}
	assert.ElementsMatch(t, []string{"a shared", "a after the cut", "b own", "b regretted (rewound)", "c later"}, where(SearchParams{}))
	assert.ElementsMatch(t, []string{"b shared (inherited)", "b own"}, where(SearchParams{SessionID: "b"}))
	assert.ElementsMatch(t, []string{"b shared (inherited)", "b own", "b regretted (rewound)"}, where(SearchParams{SessionID: "b", Rewound: true}))
	assert.Empty(t, where(SearchParams{SessionID: "empty"}))
	for _, p := range []SearchParams{{Channel: "C1"}, {Channel: "#support"}, {Channel: "support"}, {Scope: "bot"}, {Scope: "bot", Channel: "C1"}} {
		assert.ElementsMatch(t, []string{"b shared (inherited)", "b own", "c later"}, where(p), "%+v", p)
	}

	say(t, s, "a", "plum never indexed")
	require.NoError(t, s.DeleteSession(ctx, DeleteSessionParams{SessionID: "a"}))
	want := []string{"b shared (inherited)", "b own", "b regretted (rewound)", "c later"}
	assert.ElementsMatch(t, want, where(SearchParams{}))
	assert.Equal(t, 4, countIndexed(t, s, `entry_words('plum')`))
	require.NoError(t, s.RebuildSearchIndex(ctx))
	assert.ElementsMatch(t, want, where(SearchParams{}))
}

func TestSearchFindsWhatAClosedChannelHad(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	for _, at := range []struct{ session, channel, label string }{{"first", "C1", "#support"}, {"second", "C1", "#support"}, {"open", "C2", ""}} {
		say(t, s, at.session, "plum")
		must(s.SetChannel(ctx, SetChannelParams{Scope: "bot", Channel: at.channel, SessionID: at.session, Label: &at.label}))(t)
	}
	require.NoError(t, s.CloseChannel(ctx, CloseChannelParams{Scope: "bot", Channel: "C1"}))

	for _, channel := range []string{"C1", "#support", "support"} {
		assert.ElementsMatch(t, []string{"first", "second"}, foundIn(ctx, t, s, SearchParams{Query: "plum", Channel: channel}), channel)
	}
	assert.ElementsMatch(t, []string{"first", "second", "open"}, foundIn(ctx, t, s, SearchParams{Query: "plum", Scope: "bot"}))
	assert.ErrorIs(t, errOf(s.Search(ctx, SearchParams{Query: "plum", Scope: "other", Channel: "C1"})), ErrNotFound)
	for _, params := range []GrantParams{{SessionID: "second"}, {Scope: "other"}} {
		granted := must(must(s.NewGrant(ctx, params))(t).Admit(ctx, AccessRead))(t)
		assert.ErrorIs(t, errOf(s.Search(granted, SearchParams{Query: "plum", Channel: "C1"})), ErrNotFound, "%+v", params)
	}
}

func TestSearchScopesBeforeItCuts(t *testing.T) {
	s := newStore(t)
	say(t, s, "old", "fig one")
	say(t, s, "noisy", slices.Repeat([]string{"fig"}, maxRanked+1)...)
	say(t, s, "old", "fig two")
	assert.Equal(t, []string{"[fig] two", "[fig] one"}, marked(t, s, SearchParams{Query: "fig", SessionID: "old"}))
	assert.True(t, must(s.Search(t.Context(), SearchParams{Query: "fig"}))(t).Capped)
	assert.False(t, must(s.Search(t.Context(), SearchParams{Query: "fig", SessionID: "old"}))(t).Capped)
}

func TestIndexStaysOffTheAppendPath(t *testing.T) {
	commits := 0
	s := openAt(t, t.TempDir(), Options{SyncNormal: true, OnCommit: func(int) { commits++ }})
	for i := range 3 {
		say(t, s, "a", fmt.Sprintf("first%d %s last%d", i, strings.Repeat("é ", fulltext.MaxTextBytes*i/4+1000), i))
	}
	assert.Zero(t, countIndexed(t, s, `entry_words`))
	commits = 0
	assert.Len(t, marked(t, s, SearchParams{Query: "first2 last2"}), 1)
	assert.Len(t, marked(t, s, SearchParams{Query: "last0"}), 1)
	assert.Zero(t, commits, "the index has a writer of its own")
}

// foundIn returns the session of each hit, with its path if it is a file.
func foundIn(ctx context.Context, t *testing.T, s *Store, p SearchParams) []string {
	t.Helper()
	found := []string{}
	for _, hit := range must(s.Search(ctx, p))(t).Hits {
		found = append(found, strings.TrimSuffix(hit.SessionID+"/"+hit.Path, "/"))
	}
	return found
}

func TestSearchFilters(t *testing.T) {
	s, clock := newStoreWithClock(t)
	ctx, start := t.Context(), clock.Now()
	for _, p := range []CreateSessionParams{{ID: "a", Agent: "codex", CWD: "/src/app"}, {ID: "b", Agent: "claude", CWD: "/src/app/web"}, {ID: "c", CWD: "/src/apple"}} {
		must(s.CreateSession(ctx, p))(t)
		add(t, s, p.ID, Entry{Type: EntryUserMessage, Content: "pear", Author: "author " + p.ID})
		putText(t, s, p.ID, "f", "pear of "+p.ID)
		clock.advance(time.Hour)
	}
	must(s.SetBinding(ctx, SetBindingParams{Target: Target{SessionID: "c"}, Agent: "codex", NativeID: "n"}))(t)
	must(s.SetChannel(ctx, SetChannelParams{Channel: "C", SessionID: "a"}))(t)
	for _, c := range []struct {
		p    SearchParams
		want string
	}{
		{SearchParams{Agent: "codex"}, "a a/f c c/f"},
		{SearchParams{Agent: "nobody"}, ""},
		{SearchParams{CWD: "/src/app/"}, "a a/f b b/f"},
		{SearchParams{CWD: "/"}, "a a/f b b/f c c/f"},
		{SearchParams{CWD: "/src/app", Agent: "claude"}, "b b/f"},
		{SearchParams{Channel: "C", Agent: "codex"}, "a a/f"},
		{SearchParams{SessionID: "b", Agent: "codex"}, ""},
		{SearchParams{Author: "author b"}, "b"},
		{SearchParams{Since: start.Add(time.Hour)}, "b b/f c c/f"},
		{SearchParams{Until: start.Add(time.Hour)}, "a a/f"},
		{SearchParams{Type: SearchTypeFile}, "a/f b/f c/f"},
	} {
		c.p.Query, c.p.Files = "pear", true
		assert.ElementsMatch(t, strings.Fields(c.want), foundIn(ctx, t, s, c.p), "%+v", c.p)
	}
}

func TestSearchKeepsToManySessions(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	first := say(t, s, "source", "pear inherited", "pear after the cut")
	must(s.Fork(ctx, ForkParams{SourceID: "source", ID: "fork", At: first[0].ID, CWD: "/src"}))(t)
	for range fewSessions {
		must(s.CreateSession(ctx, CreateSessionParams{CWD: "/src"}))(t)
	}
	assert.Equal(t, []string{"[pear] inherited"}, marked(t, s, SearchParams{Query: "pear", CWD: "/src"}))
}

func TestSearchFiltersAndFilesKeepToAGrant(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	for _, id := range []string{"theirs", "ours"} {
		must(s.OpenChannel(ctx, OpenChannelParams{Scope: id, Channel: "C", Session: CreateSessionParams{ID: id, Agent: "codex", CWD: "/src"}}))(t)
		said := add(t, s, id, UserMessage("first"), Entry{Type: EntryUserMessage, Content: "pear", Author: "Dana"})
		putText(t, s, id, "same", "pear")
		putText(t, s, id, id, "pear of "+id)
		must(s.Rewind(ctx, RewindParams{SessionID: id, EntryID: said[0].ID}))(t)
	}
	for _, params := range []GrantParams{{SessionID: "ours", ReadOnly: true}, {Scope: "ours", ReadOnly: true}} {
		granted := must(must(s.NewGrant(ctx, params))(t).Admit(ctx, AccessRead))(t)
		for _, p := range []SearchParams{{}, {Agent: "codex"}, {CWD: "/src"}, {Channel: "C", Rewound: true}, {Since: time.Unix(1, 0)}} {
			p.Query, p.Files = "pear", true
			assert.ElementsMatch(t, []string{"ours", "ours/same", "ours/ours"}, foundIn(granted, t, s, p), "%+v", p)
		}
		assert.Equal(t, []string{"ours"}, foundIn(granted, t, s, SearchParams{Query: "pear", Author: "Dana"}))
		assert.ErrorIs(t, errOf(s.Search(granted, SearchParams{Query: "pear", Scope: "theirs", Files: true})), ErrNotFound)
	}
	nothing := must(must(s.NewGrant(ctx, GrantParams{Scope: "empty"}))(t).Admit(ctx, AccessRead))(t)
	assert.Empty(t, foundIn(nothing, t, s, SearchParams{Query: "pear", Files: true}))
}

func TestAHitSaysWhereItsMatchIs(t *testing.T) {
	s := newStore(t)
	entry := add(t, s, "a", ToolResult("1", "bash", `{"out":"`+strings.Repeat(`filler line\n`, 2000)+`a Quince"}`))[0]
	hit := must(s.Search(t.Context(), SearchParams{Query: "quince"}))(t).Hits[0]
	assert.Equal(t, 2001, hit.Line)
	assert.Equal(t, []Highlight{{hit.Offset, hit.Offset + len("Quince")}}, Highlights("quince", entry.SearchText()))
	assert.Nil(t, Highlights("--", "--"))
}

func TestTitlesMatchWhateverTheirCaseAndAccents(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	for id, title := range map[string]string{"de": "Café Übersicht", "en": "Cafe list", "el": "Καλημέρα", "hi": "दिल्ली", "Ñu": ""} {
		must(s.CreateSession(ctx, CreateSessionParams{ID: id, Title: title}))(t)
	}
	for match, want := range map[string]string{"übersicht": "de", "UBERS": "de", "CAFÉ": "de en", "ΚΑΛΗΜΕΡΑ": "el", "दिल": "hi", "दाल": "", "nu": "Ñu", "\u0301": ""} {
		var found []string
		for p := (ListSessionsParams{Match: match, Limit: 1}); ; {
			page := must(s.ListSessions(ctx, p))(t)
			for _, session := range page.Sessions {
				found = append(found, session.ID)
			}
			p.Page = page.Next
			if p.Page == "" {
				break
			}
		}
		assert.ElementsMatch(t, strings.Fields(want), found, match)
	}
}
