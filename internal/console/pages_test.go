package console

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

const names = `class="name[^>]*>([^<]*)<`

func TestPages(t *testing.T) {
	t.Parallel()
	s := seededSite(t)
	for path, wants := range map[string][]string{
		"/":                            {"Customer support #support Which refund do you mean?", "3 turns $1.62"},
		"/search?q=refunded":           {"Refunds and billing Agent · turn 1", "I have refunded the second"},
		"/search?q=STAND-UP":           {"Sessions Stand-up for the mobile team", "Morning stand-up"},
		"/search?q=support":            {`Channels #support Channel "#support"`},
		"/search?q=key&session=deploy": {"Nothing found"},
		"/search?q=%22":                {"Nothing found"},
		"/session?id=checkout-keys":    {"Forked here from Double charges at checkout User", "claude resumable b41f0c2a-9e17", "(6 inherited)", "duplicates 0 7 1 * *"},
		"/session?id=checkout-refunds": {"claude is working"},
		"/session?id=deploy":           {"its lease has expired"},
		"/story?id=support-old":        {"forgot", "the agent's transcript is gone", "Next The next turn will"},
		"/channels":                    {"#payments slack · C208 Checkout: idempotency keys Last turn rebuilt"},
		"/channel?name=support":        {"forgot", "“Refunds and billing”", "“Customer support”", "someone typed /new"},
		"/cron":                        {"0 9 * * * Europe/Lisbon", "failed", "the login has expired", "Next paused", "cloned by a fork"},
		"/sql":                         {"v_lineage session_id, source_id, entry_id", "Where did the money go?"},
	} {
		text := s.page(path).text()
		for _, want := range wants {
			assert.Contains(t, text, want, path)
		}
	}
	assert.Equal(t, []string{"refunded"}, s.page("/search?q=refunded").all(`<mark>([^<]*)`))

	family := s.page("/family?id=checkout-timeout")
	assert.Equal(t, []string{"Double charges at checkout", "Checkout: a longer timeout", "Checkout: idempotency keys", "Refunds: the same fix"}, family.all(names))
	assert.Equal(t, []string{"64", "128", "64"}, family.all(`d="M0 -(\d+)`), "each fork hangs from its source")
	assert.Equal(t, []string{"0.00", "87.50", "37.50", "75.00"}, family.all(`<svg x="([\d.]+)%"`))
	for _, id := range []string{"checkout", "checkout-keys"} {
		require.NoError(t, s.store.DeleteSession(s.ctx, store.DeleteSessionParams{SessionID: id}))
	}
	assert.Equal(t, []string{"checkout (deleted)", "Checkout: a longer timeout", "checkout-keys (deleted)", "Refunds: the same fix"},
		s.page("/family?id=checkout-refunds").all(names))
}

func TestEmptyPagesSayWhatToDo(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for path, want := range map[string]string{"/": "stemma import", "/?archived=only": "stemma archive", "/channels": "stemma channel open", "/cron": "stemma cron add"} {
		assert.Contains(t, s.page(path).text(), want)
	}
	missing := s.get("/session?id=a")
	assert.Equal(t, http.StatusNotFound, missing.status)
	assert.Contains(t, missing.text(), `"a"`)
	assert.Equal(t, http.StatusBadRequest, s.get("/?page=x").status)

	must(s.store.CreateSession(s.ctx, store.CreateSessionParams{ID: "a"}))(t)
	assert.Contains(t, s.page("/session?id=a").text(), "No history yet")
	assert.Contains(t, s.page("/family?id=a").text(), "No forks")
}

func TestLongLists(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.append("root", store.UserMessage("hello"))
	for n := range maxRelatives + 4 {
		must(s.store.Fork(s.ctx, store.ForkParams{SourceID: "root", ID: fmt.Sprint(n)}))(t)
	}
	must(s.store.ArchiveSession(s.ctx, "7"))(t)

	const ids = `class="name[^>]*>hello(?: \(fork ([^<]*)\))?<` // all have the same first prompt
	listed := map[string]bool{}
	for next := "/"; next != ""; {
		a := s.page(next)
		for _, name := range a.all(ids) {
			require.False(t, listed[name] || name == "7", name)
			listed[name] = true
		}
		next = a.href("Older sessions")
	}
	assert.Len(t, listed, maxRelatives+4)
	assert.Equal(t, []string{"7"}, s.page("/?archived=only").all(ids))
	assert.Equal(t, "7", s.page("/search?q=7").all(ids)[0], "the very id comes first")

	family := s.page("/family?id=203")
	assert.Contains(t, family.all(names), "hello (fork 203)")
	assert.Equal(t, "hello", s.page(family.href("5 more sessions above")).first(names))
	assert.Len(t, s.page(s.page("/family?id=root").href("5 more sessions below")).all(names), 5)
}

// rest follows a link and then each page's next, and returns all the names on the way.
func (s *site) rest(from answer, text string) (found []string) {
	s.t.Helper()
	require.NotEmpty(s.t, from.href(text), "%s has no link %q", from.address, text)
	for next := from.href(text); next != ""; {
		a := s.page(next)
		found, next = append(found, a.all(names)...), a.first(`rel="next" href="([^"]*)"`)
	}
	return found
}

func TestEveryCutListLeadsToTheRest(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.append("a", store.UserMessage("hello"))
	const many = listSize + 5
	for n := range many {
		must(s.store.CreateSession(s.ctx, store.CreateSessionParams{OwnerID: "a", Title: fmt.Sprint("Walnut ", n)}))(t)
		must(s.store.SetChannel(s.ctx, store.SetChannelParams{Channel: fmt.Sprint("c", n), SessionID: "a"}))(t)
		must(s.store.AddCronTask(s.ctx, store.AddCronTaskParams{SessionID: "a", Expr: "0 9 * * *", Prompt: fmt.Sprint("p", n)}))(t)
	}
	transcript := s.page("/session?id=a")
	for _, text := range []string{"All sub-agents", "more channels", "All tasks"} {
		assert.Len(t, s.rest(transcript, text), many, text)
	}
	assert.Len(t, s.rest(s.page("/search?q=walnut"), "List them all"), many)
}

func TestASessionHasOneName(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.importAgents()
	ops := must(s.store.OpenChannel(s.ctx, store.OpenChannelParams{Channel: "C1", Label: "#ops"}))(t).SessionID
	s.append(ops, store.UserMessage("quince"), reply(1, "ok")[0])
	must(s.store.CreateSession(s.ctx, store.CreateSessionParams{ID: "a", Title: "Orchard"}))(t)
	must(s.store.Fork(s.ctx, store.ForkParams{SourceID: "a", ID: "b"}))(t)
	s.append("b", store.UserMessage("medlar"), reply(1, "ok")[0])

	for _, session := range []struct{ id, word, name string }{
		{ops, "quince", "#ops"}, {"b", "medlar", "Orchard (fork b)"},
		{claudeID, "helper", claudeName}, {claudeForkID, "variant", claudeName + " (fork …00a002)"},
	} {
		assert.Contains(t, s.page("/").all(names), session.name)
		assert.Equal(t, session.name, s.page("/search?q="+session.word).first(names))
		assert.Equal(t, session.name, s.page(link("/session", "id", session.id)).first(`<h1[^>]*>([^<]*)`))
		assert.NotEmpty(t, s.post("/sql", "q", "SELECT id AS session_id FROM v_sessions").href(session.name))
	}
	assert.Equal(t, []string{claudeName, claudeName + " (fork …00a002)"}, s.page("/family?id="+claudeID).all(names))
	assert.Equal(t, []string{"Orchard", "Orchard (fork b)"}, s.page("/family?id=a").all(names))
	assert.NotEmpty(t, s.page("/usage?by=session").href("Orchard (fork b)"))
	assert.Equal(t, "/session?id="+ops, s.page("/channels").first(`href="(/session[^"]*)">#ops<`))
}

func TestAListSaysThatACostIsUnknown(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.append("unused", store.UserMessage("hello"))
	assert.NotContains(t, s.page("/").text(), "unknown")
	s.append("unpriced", store.Entry{Type: store.EntryAgentMessage, Content: "ok", Usage: store.Usage{InputTokens: 900}})
	assert.Contains(t, s.page("/").text(), "cost unknown")
}

func TestADeletedSourceIsNoLink(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.append("a", store.UserMessage("hello"))
	must(s.store.Fork(s.ctx, store.ForkParams{SourceID: "a", ID: "b"}))(t)
	require.NoError(t, s.store.DeleteSession(s.ctx, store.DeleteSessionParams{SessionID: "a"}))
	s.append("a", store.UserMessage("a stranger took the id"))

	for _, a := range []answer{
		s.page("/session?id=b"), s.page("/family?id=b"), s.page("/story?id=b"),
		s.post("/sql", "q", "SELECT * FROM v_lineage WHERE NOT source_exists"), s.post("/sql", "q", "SELECT id, source_id FROM v_sessions"),
	} {
		assert.Contains(t, a.text(), "deleted", a.address)
		assert.NotContains(t, a.html, `href="/session?id=a"`, a.address)
	}
}

func TestSearchFilters(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	must(s.store.CreateSession(s.ctx, store.CreateSessionParams{ID: "a", Title: "A", Agent: "codex", CWD: "/srv/a"}))(t)
	must(s.store.SetChannel(s.ctx, store.SetChannelParams{Channel: "C1", Label: new("#ops"), SessionID: "a"}))(t)
	s.append("a", store.Entry{Type: store.EntryUserMessage, Author: "Mei", Content: "plum", Time: time.Date(2020, 3, 1, 20, 0, 0, 0, time.UTC)})
	s.append("b", store.UserMessage("plum"))
	assert.Len(t, s.page("/search?q=plum").all(names), 2)
	for _, filter := range []string{"channel=ops", "agent=codex", "author=Mei", "cwd=/srv", "until=2020-03-01", "since=2020-03-02&until=2020-03-02&zone=Asia/Tokyo"} {
		assert.Equal(t, []string{"A"}, s.page("/search?q=plum&"+filter).all(names), filter)
	}
	assert.Contains(t, s.page("/search?q=plum&since=soon").text(), `since "soon" is not a date`)
}

// markup is stored text that would show, were it ever to become HTML.
const markup = `"'></textarea><img src=x onerror=alert(1)>&x=/../` + "\u202e"

// storeMarkup puts markup in every field that a page shows.
func storeMarkup(s *site) {
	t, to := s.t, store.Target{Scope: markup, Channel: markup}
	must(s.store.CreateSession(s.ctx, store.CreateSessionParams{
		ID: markup, Title: markup, Model: markup, CWD: markup, SystemPrompt: markup, Metadata: []byte(`{"a":"<img src=x>"}`)}))(t)
	must(s.store.SetChannel(s.ctx, store.SetChannelParams{Scope: markup, Channel: markup, SessionID: markup, Label: new(markup), Reason: markup}))(t)
	must(s.store.SetBinding(s.ctx, store.SetBindingParams{Target: to, Agent: markup, NativeID: markup}))(t)
	turn := must(s.store.BeginTurn(s.ctx, store.BeginTurnParams{Target: to, Agent: markup, Prompt: markup}))(t)
	must(s.store.EndTurn(s.ctx, store.EndTurnParams{Token: turn.Token, Error: markup, Usage: store.Usage{CostUSD: 1}, Entries: []store.Entry{
		store.ToolCall(markup, markup, markup), store.ToolResult(markup, markup, markup), store.AgentMessage("![a](" + s.url + "/image.png)\n\n" + markup)}}))(t)
	must(s.store.AddCronTask(s.ctx, store.AddCronTaskParams{SessionID: markup, Name: markup, Expr: "0 9 * * *", Prompt: markup}))(t)
	must(s.store.PutFile(s.ctx, store.PutFileParams{SessionID: markup, Path: "<img src=x>.html", Content: strings.NewReader(markup)}))(t)
	must(s.store.Fork(s.ctx, store.ForkParams{SourceID: markup, ID: "..", Reason: markup}))(t)
	next := store.BeginTurnParams{Target: to, Agent: markup, Author: markup, Prompt: markup}
	turn = must(s.store.BeginTurn(s.ctx, next))(t)
	require.NoError(t, s.store.ReportTurn(s.ctx, store.ReportTurnParams{Token: turn.Token, Text: markup}))
	must(s.store.RequestApproval(s.ctx, store.RequestApprovalParams{Token: turn.Token, Tool: markup, Arguments: `{` + quoted(markup) + `:` + quoted(markup) + `}`}))(t)
	must(s.store.QueueTurn(s.ctx, store.QueueTurnParams{BeginTurnParams: next}))(t)
}

// TestStoredTextStaysText follows every link from the first page, so it also shows that none is broken.
func TestStoredTextStaysText(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	storeMarkup(s)
	seen := map[string]bool{}
	for queue := []string{"/", "/search?q=onerror"}; len(queue) > 0; queue = queue[1:] {
		path, _, _ := strings.Cut(queue[0], "#")
		if path == "" || seen[path] || strings.Contains(path, "recipe=") && !strings.HasSuffix(path, "unanswered") {
			continue
		}
		seen[path] = true
		a := s.page(path)
		if strings.Contains(path, "download=") {
			assert.Equal(t, "application/octet-stream", a.header.Get("Content-Type"), path)
			continue
		}
		assert.NotRegexp(t, `<img src="?(x|http)`, a.html, path)
		assert.Empty(t, a.all("(>[^<]*\u202e[^<]*)"), path)
		queue = append(queue, a.all(`(?:href|src)="(/[^"]*)"`)...)
	}
	assert.Subset(t, seen, map[string]bool{"/session?id=..": true, link("/family", "id", markup): true, "/assets/console.js": true})
	assert.NotContains(t, s.post("/sql", "q", markup).html, "<img src=x")
}

func TestAStoryForetellsTheNextTurn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for id, want := range map[string]string{"mine": "Next .*injected.* 30 earlier messages", "absent": "Next .*refused.*not configured"} {
		must(s.store.CreateSession(s.ctx, store.CreateSessionParams{ID: id, Agent: id}))(t)
		s.append(id, numbered(1, 80)...)
		must(s.store.SetChannel(s.ctx, store.SetChannelParams{Channel: id, SessionID: id}))(t)
		must(s.store.SetBinding(s.ctx, store.SetBindingParams{Target: store.Target{SessionID: id}, Agent: id, NativeID: "n"}))(t)
		for _, path := range []string{"/channel?name=" + id, "/story?id=" + id} {
			assert.Regexp(t, want, s.page(path).text(), path)
		}
	}
}
