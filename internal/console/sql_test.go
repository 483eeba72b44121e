package console

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/stemma-store/stemma/store"
)

func TestSQLPage(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.append("a", store.UserMessage("hello"))

	a := s.post("/sql", "q", "SELECT id AS session_id, turns, 0.5, NULL, x'0102' FROM v_sessions")
	assert.Contains(t, a.text(), "hello a 1 0.5 NULL 2 bytes")
	assert.Equal(t, "/session?id=a", a.href("hello"))
	assert.Contains(t, s.page(a.address).text(), "2 bytes", "its address shows it again, as Back and a reload do")
	assert.NotContains(t, s.page(strings.Replace(a.address, "0.5", "0.6", 1)).html, "<table", "but runs no other query")

	endless := s.post("/sql", "q", "WITH n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n")
	assert.Contains(t, endless.text(), "The first 500 rows")
	assert.Contains(t, s.page(endless.href("More rows")).text(), " i 501 502 ")
	long := s.post("/sql", "q", "SELECT 6 * 7 -- "+strings.Repeat("long ", maxAddressBytes))
	assert.Contains(t, long.text(), "6 * 7 42")
	assert.Contains(t, s.post("/sql", "q", "SELECT printf('%.*c', 900, 'x') || char(10) || 'the cause'").html, "x\nthe cause</pre>")
	assert.Contains(t, s.page("/sql?recipe=bulk").text(), "hello a 1 user_message NULL 5")
	assert.NotContains(t, s.page("/sql?q=SELECT+6*7").html, "<table", "a link runs nothing of its own")

	for _, query := range []string{"DELETE FROM sessions", "DROP TABLE IF EXISTS nope"} {
		refused := s.post("/sql", "q", query)
		assert.Equal(t, http.StatusBadRequest, refused.status)
		assert.Contains(t, refused.text(), "SQL is read-only here")
		assert.Contains(t, refused.html, query+"</textarea>")
	}
}

func TestNoQuestionDropsRowsUnsaid(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.append("dear", reply(900, "dear")...)
	var writers errgroup.Group
	for n := range 1010 {
		writers.Go(func() error {
			_, err := s.store.CreateSession(s.ctx, store.CreateSessionParams{ID: fmt.Sprint(n)})
			return err
		})
	}
	require.NoError(t, writers.Wait())
	s.append("cheap", reply(0.25, "cheap")...)
	s.append("slight", reply(0.004, "slight")...)
	assert.Regexp(t, `dear 1 900 .* cheap 1 0.25 .* slight 1 0.004 `, s.page("/sql?recipe=cost").text())

	for _, recipe := range cookbook() {
		for _, limit := range regexp.MustCompile(`LIMIT (\d+)`).FindAllStringSubmatch(recipe.SQL, -1) {
			assert.Contains(t, recipe.Question, limit[1])
		}
	}
}

func TestCookbookAnswers(t *testing.T) {
	t.Parallel()
	s := seededSite(t)
	// For each query, some of its columns, and then its rows. A last "…" stands for more.
	answers := map[string][]string{
		"forgot": {"channel|session_id|resume_mode|omitted",
			"#payments|checkout-keys|rebuilt|0", "<nil>|checkout-timeout|rebuilt|0", "#support|support-old|injected|2"},
		"moves":      {"channel|old_session_id|new_session_id|reason", "C042|support-old|support|someone typed /new"},
		"unbound":    {"label|session_id|messages", "#support|support|2"},
		"running":    {"session_id|stuck|prompt", "deploy|1|Roll it back.", "checkout-refunds|0|Do the same for refunds."},
		"unanswered": {"session_id|outcome|error|prompt", "deploy|failed|rate limited|Why is the canary unhealthy?"},
		"slow":       {"session_id|prompt", "checkout|Try the lock.", "checkout|Some customers are charged twice when the gateway is slow. Find out why.", "…"},
		"cost":       {"session_id|usd", "checkout|1.62", "checkout-keys|0.38", "support-old|0.25", "standup|0.21", "checkout-timeout|0.19", "support|0.03"},
		"tools":      {"tool_name|calls|failed", "Bash|5|4"},
		"loops":      {"session_id|turn|tool_name|times", "checkout|2|Bash|3"},
		"bulk":       {"session_id|seq|tool_name|bytes", "deploy|3|shell|26100", "…"},
		"fires":      {"name|state|error", "open-work|failed|the login has expired"},
		"twice":      {"name|original_session_id|fork_session_id", "open-work|standup|standup-mobile"},
	}
	require.Len(t, cookbook(), len(answers))
	for _, recipe := range cookbook() {
		result, want := must(s.store.Query(s.ctx, store.QueryParams{SQL: recipe.SQL}))(t), answers[recipe.Name]
		got := []string{want[0]}
		for _, row := range result.Rows {
			var values []string
			for column := range strings.SplitSeq(want[0], "|") {
				values = append(values, fmt.Sprint(row[slices.Index(result.Columns, column)]))
			}
			got = append(got, strings.Join(values, "|"))
		}
		if last := len(want) - 1; want[last] == "…" && len(got) > last {
			got = append(got[:last], "…")
		}
		assert.Equal(t, want, got, recipe.Name)
	}
}

func TestTheManualHasTheCookbookAndTheViews(t *testing.T) {
	t.Parallel()
	manual := string(must(os.ReadFile("../../docs/sql.md"))(t))
	sections := regexp.MustCompile("(?s)\n### ([^\n]*)\n.*?```sql\n(.*?)\n```").FindAllStringSubmatch(manual, -1)
	require.Len(t, sections, len(cookbook()))
	for i, recipe := range cookbook() {
		assert.Equal(t, []string{recipe.Question, recipe.SQL}, sections[i][1:])
	}

	c := console{Options: Options{Store: newSite(t).store}}
	var views []string
	for _, r := range must(c.schema(t.Context()))(t) {
		if r.Stable {
			views = append(views, r.Name+": "+r.Columns)
		}
	}
	var documented []string
	for _, row := range regexp.MustCompile("\\| `(v_\\w+)` \\|[^|]*\\| ([^|]*) \\|").FindAllStringSubmatch(manual, -1) {
		documented = append(documented, row[1]+": "+row[2])
	}
	assert.ElementsMatch(t, views, documented)
}
