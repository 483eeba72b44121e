package console

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

func TestSigningInAndOut(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	entry := s.append("a", store.UserMessage("private words"))[0]
	s.client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

	for _, path := range []string{"/", "/search?q=private", "/session?id=a", "/entry?session=a&id=" + entry.ID, "/story?id=a",
		"/family?id=a", "/fork?id=a", "/channels", "/channel?name=c", "/cron", "/sql?recipe=cost"} {
		a := s.get(path)
		assert.Equal(t, http.StatusSeeOther, a.status, path)
		assert.Regexp(t, `^/login`, a.header.Get("Location"), path)
	}
	assert.Equal(t, "/login", s.post("/fork", "id", "a").header.Get("Location"))
	assert.Equal(t, "/login", s.post("/sql", "q", "SELECT 1").header.Get("Location"))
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
		for _, path := range []string{"/fork", "/sql", "/login", "/logout"} {
			r := s.request(http.MethodPost, path, "id", "a", "q", "SELECT 1", "token", token)
			r.Header.Set(header[0], header[1])
			assert.Equal(t, http.StatusForbidden, s.send(r).status, "%s %s", path, header)
		}
	}
	require.Len(t, must(s.store.Lineage(s.ctx, "a"))(t), 1)

	assert.Contains(t, s.page("/").header.Get("Content-Security-Policy"), "default-src 'none'")
	assert.Contains(t, s.post("/login", "token", strings.Repeat("x", maxFormBytes)).text(), "too large")
	for _, path := range []string{"/v1/sessions", "/v1/sessions/%2F", "/healthz", "/nothing"} {
		assert.Equal(t, http.StatusTeapot, s.get(path).status, "%s is the API's", path)
	}
}
