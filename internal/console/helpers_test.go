package console

import (
	"context"
	"html"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/proof/blank"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
	"github.com/stemma-store/stemma/store/runner"
)

const token = "made-up-token-for-tests"

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

// site is a console over a store of its own, and a client that has signed in to it.
type site struct {
	t      testing.TB
	ctx    context.Context
	store  *store.Store
	url    string
	client *http.Client
	drain  func()
}

func newSite(t testing.TB) *site { return newSiteAt(t, time.Now) }

func newSiteAt(t testing.TB, now func() time.Time) *site {
	s := &site{t: t, ctx: t.Context(), client: &http.Client{Jar: must(cookiejar.New(nil))(t)}}
	s.store = must(store.Open(s.ctx, blank.Home(t), store.Options{Now: now, SyncNormal: true, UserHome: t.TempDir()}))(t)
	t.Cleanup(func() { s.store.Close() })
	agents := runner.New(s.store, runner.Options{LookupAgent: lookUpAgent})
	t.Cleanup(agents.Close)
	serving, drain := context.WithCancel(s.ctx)
	server := httptest.NewServer(New(Options{
		Store: s.store, Runner: agents, Hosts: []string{"stemma.test:443"}, Log: slog.New(slog.DiscardHandler), Draining: serving.Done(),
		IsToken: func(given string) bool { return given == token },
	}, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })))
	t.Cleanup(server.Close)
	s.url, s.drain = server.URL, drain
	require.Equal(t, http.StatusOK, s.post("/login", "token", token).status)
	return s
}

// lookUpAgent has every agent but "absent", as a command that cannot resume. No test runs it.
func lookUpAgent(name string) (agent.Spec, error) {
	if name == "absent" {
		return agent.Spec{}, fault.Invalidf("agent %q is not configured", name)
	}
	program, err := os.Executable()
	return agent.Spec{Name: name, Driver: agent.DriverCommand, Command: []string{program}}, err
}

// answer is a response, after any redirects.
type answer struct {
	status  int
	header  http.Header
	address string
	html    string
}

func (s *site) send(r *http.Request) answer {
	s.t.Helper()
	response, err := s.client.Do(r)
	require.NoError(s.t, err)
	defer response.Body.Close()
	return answer{response.StatusCode, response.Header, response.Request.URL.RequestURI(), string(must(io.ReadAll(response.Body))(s.t))}
}

func (s *site) request(method, path string, pairs ...string) *http.Request {
	form := must(url.Parse(link("", pairs...)))(s.t).RawQuery
	r := must(http.NewRequestWithContext(s.ctx, method, s.url+path, strings.NewReader(form)))(s.t)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return r
}

func (s *site) get(path string) answer { return s.send(s.request(http.MethodGet, path)) }

func (s *site) post(path string, pairs ...string) answer {
	return s.send(s.request(http.MethodPost, path, pairs...))
}

// page gets what must succeed.
func (s *site) page(path string) answer {
	s.t.Helper()
	a := s.get(path)
	require.Equal(s.t, http.StatusOK, a.status, "%s: %s", path, a.text())
	return a
}

func (s *site) append(session string, entries ...store.Entry) []store.Entry {
	return must(s.store.Append(s.ctx, store.AppendParams{SessionID: session, Create: true, Entries: entries}))(s.t).Entries
}

var inlineTags = regexp.MustCompile(`</?(a|mark|strong)( [^>]*)?>`)

var tags = regexp.MustCompile(`(?s)^.*?<main[^>]*>|<[^>]*>`)

// text is what a reader sees in the main part of the page, on one line.
func (a answer) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(inlineTags.ReplaceAllString(a.html, ""), " "))), " ")
}

// all returns what a pattern's group matches in the HTML.
func (a answer) all(pattern string) (found []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(a.html, -1) {
		found = append(found, html.UnescapeString(m[1]))
	}
	return found
}

// href returns where the first link with this text leads, or "".
func (a answer) href(text string) string {
	return a.first(`href="([^"]*)"[^>]*>(?:<b>)?` + regexp.QuoteMeta(text) + `<`)
}

func (a answer) first(pattern string) string { return append(a.all(pattern), "")[0] }

// submit sends the hidden fields of the first form that posts to a path, with others.
func (s *site) submit(page answer, path string, pairs ...string) answer {
	s.t.Helper()
	form := regexp.MustCompile(`(?s)method="post" action="` + path + `".*?</form>`).FindString(page.html)
	require.NotEmpty(s.t, form, "%s has no form for %s", page.address, path)
	var hidden []string
	for _, m := range regexp.MustCompile(`type="hidden" name="(\w+)" value="([^"]*)"`).FindAllStringSubmatch(form, -1) {
		hidden = append(hidden, m[1], html.UnescapeString(m[2]))
	}
	return s.post(path, append(hidden, pairs...)...)
}

func (s *site) session(id string) store.Session { return must(s.store.Session(s.ctx, id))(s.t) }
