package console

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

func TestSigningInAndOut(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.append("a", store.UserMessage("private words"))
	s.client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

	for route := range new(console).privateRoutes() {
		method, path, _ := strings.Cut(strings.TrimSuffix(route, "{$}"), " ")
		a := s.send(s.request(method, path+"?id=a&session=a&q=private", "id", "a"))
		assert.Equal(t, http.StatusSeeOther, a.status, route)
		assert.Regexp(t, `^/login`, a.header.Get("Location"), route)
		assert.Equal(t, "no-store", a.header.Get("Cache-Control"), route)
	}
	assert.Equal(t, http.StatusUnauthorized, s.get("/status").status)
	assert.Equal(t, []string{"/session?id=a"}, s.page(s.get("/session?id=a").header.Get("Location")).all(`name="next" value="([^"]*)"`))

	wrong := s.post("/login", "token", "a guess")
	assert.Equal(t, http.StatusUnauthorized, wrong.status)
	assert.Empty(t, wrong.header.Get("Set-Cookie"))
	assert.NotContains(t, wrong.html, "a guess")

	for next, want := range map[string]string{"/session?id=a": "/session?id=a", "//other.test": "/", `/\other.test`: "/", "https://other.test": "/"} {
		assert.Equal(t, want, s.post("/login", "token", token, "next", next).header.Get("Location"))
	}
	cookie := must(http.ParseSetCookie(s.post("/login", "token", token+"\n").header.Get("Set-Cookie")))(t)
	assert.True(t, cookie.HttpOnly)
	assert.Equal(t, http.SameSiteLaxMode, cookie.SameSite)
	assert.NotContains(t, cookie.Value, token)
	with := func(method, path, value string) answer {
		r := s.request(method, path)
		r.AddCookie(&http.Cookie{Name: cookie.Name, Value: value})
		return s.send(r)
	}
	assert.Contains(t, with(http.MethodGet, "/", cookie.Value).text(), "private words")
	assert.Equal(t, http.StatusSeeOther, with(http.MethodGet, "/", token).status)
	with(http.MethodPost, "/logout", cookie.Value)
	assert.Equal(t, http.StatusSeeOther, with(http.MethodGet, "/", cookie.Value).status, "a copy of the cookie is no good either")
}

func TestOtherSitesAreRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.append("a", store.UserMessage("hello"))

	for host, want := range map[string]int{
		"localhost:7433": 200, "127.0.0.1": 200, "[::1]:7433": 200, "STEMMA.test": 200,
		"other.test:7433": 403, "localhost.other.test": 403, "127.0.0.1.other.test": 403,
	} {
		r := s.request(http.MethodGet, "/login")
		r.Host = host
		assert.Equal(t, want, s.send(r).status, host)
	}
	for _, header := range [][2]string{{"Origin", "http://other.test"}, {"Origin", "null"}, {"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}} {
		for _, path := range []string{"/fork", "/sql", "/login", "/logout", "/turn", "/approval", "/task", "/channel"} {
			r := s.request(http.MethodPost, path, "id", "a", "q", "SELECT 1", "token", token)
			r.Header.Set(header[0], header[1])
			assert.Equal(t, http.StatusForbidden, s.send(r).status, "%s %s", path, header)
		}
	}
	require.Len(t, must(s.store.Lineage(s.ctx, "a"))(t), 1)

	assert.Contains(t, s.page("/").header.Get("Content-Security-Policy"), "default-src 'none'")
	assert.Contains(t, s.post("/login", "token", strings.Repeat("x", maxFormBytes)).text(), "too large")
	for _, path := range []string{"/v1/sessions", "/v1/sessions/%2F", "/healthz", "/mcp", "/openapi.json"} {
		assert.Equal(t, http.StatusTeapot, s.get(path).status, "%s is the API's", path)
	}
}

func TestAMistypedPathIsAPage(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	missing := s.get("/sesions/a")
	assert.Equal(t, http.StatusNotFound, missing.status)
	assert.Contains(t, missing.text(), "Not found there is no page at /sesions/a")

	s.post("/logout")
	assert.Equal(t, http.StatusTeapot, s.get("/sesions").status, "a program still gets the API's answer")
	r := s.request(http.MethodGet, "/sesions")
	r.Header.Set("Accept", "text/html")
	assert.Equal(t, "/login?next=%2Fsesions", s.send(r).address)
}

func TestAWaitThatOutlastsItsSignInShowsNothing(t *testing.T) {
	t.Parallel()
	c := &console{}
	r := httptest.NewRequest(http.MethodGet, "/session?id=a", nil)
	cookie := c.logins.begin()
	r.AddCookie(&http.Cookie{Name: cookieName(r), Value: cookie})
	w := httptest.NewRecorder()
	shown, err := c.signedIn(func(http.ResponseWriter, *http.Request) (*page, error) {
		c.logins.end(cookie)
		return &page{Title: "private words"}, nil
	})(w, r)
	require.NoError(t, err)
	assert.Nil(t, shown)
	assert.Equal(t, http.StatusSeeOther, w.Code)
}

func TestALapsedSignInLosesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.append("a", store.UserMessage("hello"))
	form := s.page("/fork?id=a")
	signInAgain := func(send func() answer) answer {
		s.post("/logout")
		return s.submit(send(), "/login", "token", token)
	}

	query := signInAgain(func() answer { return s.post("/sql", "q", "SELECT '好' -- a&b") })
	assert.Equal(t, "SELECT '好' -- a&b", query.first(`>\n(.*)</textarea>`))

	again := signInAgain(func() answer { return s.submit(form, "/fork", "title", "Second try", "fork_id", "b") })
	assert.Contains(t, again.html, `value="Second try"`)
	assert.Len(t, must(s.store.Lineage(s.ctx, "a"))(t), 1, "signing in sends nothing by itself")

	assert.Equal(t, "/cron", signInAgain(func() answer { return s.post("/task", "id", "t", "back", "/cron") }).address)
}
