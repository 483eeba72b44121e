package console

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"
)

const (
	loginLasts = 7 * 24 * time.Hour
	// maxAddressBytes is the longest address that the console makes of what was typed. Proxies take about 8 KiB.
	maxAddressBytes = 4 << 10
)

// logins holds when each cookie expires, by its hash. A cookie is random, and
// not made from the token, because a browser sends it to every port of a host.
type logins struct {
	mu      sync.Mutex
	expires map[[sha256.Size]byte]time.Time
}

func (l *logins) begin() (cookie string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.expires == nil {
		l.expires = map[[sha256.Size]byte]time.Time{}
	}
	maps.DeleteFunc(l.expires, func(_ [sha256.Size]byte, at time.Time) bool { return time.Now().After(at) })
	cookie = rand.Text()
	l.expires[sha256.Sum256([]byte(cookie))] = time.Now().Add(loginLasts)
	return cookie
}

func (l *logins) valid(cookie string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Now().Before(l.expires[sha256.Sum256([]byte(cookie))])
}

func (l *logins) end(cookie string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.expires, sha256.Sum256([]byte(cookie)))
}

// cookieName has the port in it, so that two servers on one host keep their own.
func cookieName(r *http.Request) string { return "stemma" + (&url.URL{Host: r.Host}).Port() }

func cookieOf(r *http.Request) string {
	if cookie, err := r.Cookie(cookieName(r)); err == nil {
		return cookie.Value
	}
	return ""
}

func setCookie(w http.ResponseWriter, r *http.Request, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(r), Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: strings.HasPrefix(r.Header.Get("Origin"), "https:"), // as it is behind a proxy that adds TLS
	})
}

// signedIn checks before a handler, and again after it, as it may have waited past a sign-out.
func (c *console) signedIn(h handler) handler {
	return func(w http.ResponseWriter, r *http.Request) (*page, error) {
		if !c.logins.valid(cookieOf(r)) {
			return askToSignIn(w, r)
		}
		p, err := h(w, r)
		if (p != nil || err != nil) && !c.logins.valid(cookieOf(r)) {
			return askToSignIn(w, r)
		}
		return p, err
	}
}

func askToSignIn(w http.ResponseWriter, r *http.Request) (*page, error) {
	next := addressOf(r)
	if next == "/" {
		next = ""
	}
	return redirect(w, r, link("/login", "next", next))
}

// addressOf returns where to see a request's page again without doing anything. For a
// form that was posted, that is the page that it was on, or else the form as it was filled in.
func addressOf(r *http.Request) string {
	if r.Method != http.MethodPost {
		return r.URL.RequestURI()
	}
	if r.URL.Path != "/sql" && r.URL.Path != "/fork" {
		return ownPageOrHome(r.PostFormValue("back"))
	}
	if address := r.URL.Path + "?" + r.PostForm.Encode(); len(address) <= maxAddressBytes {
		return address
	}
	return link(r.URL.Path, "id", r.PostFormValue("id")) // the script has kept what was typed
}

// status tells an open page whether it is still signed in, and how many approvals wait.
func (c *console) status(w http.ResponseWriter, r *http.Request) (*page, error) {
	if !c.logins.valid(cookieOf(r)) {
		w.WriteHeader(http.StatusUnauthorized)
		return nil, nil
	}
	waiting, err := c.Store.CountPendingApprovals(r.Context())
	if err == nil {
		_, _ = fmt.Fprint(w, waiting) // if the browser has gone there is nobody to tell
	}
	return nil, err
}

type loginView struct {
	Next  string
	Wrong bool
}

func (c *console) loginForm(_ http.ResponseWriter, r *http.Request) (*page, error) {
	return &page{Template: "login", Title: "Sign in", View: loginView{Next: r.FormValue("next")}}, nil
}

// ownPage matches an address that can only be one of the console's.
var ownPage = regexp.MustCompile(`^/[a-z]*(\?[!-~]*)?$`)

func ownPageOrHome(address string) string {
	if ownPage.MatchString(address) {
		return address
	}
	return "/"
}

func (c *console) login(w http.ResponseWriter, r *http.Request) (*page, error) {
	next := r.PostFormValue("next")
	if !c.IsToken(strings.TrimSpace(r.PostFormValue("token"))) {
		c.Log.WarnContext(r.Context(), "console sign-in refused")
		return &page{Template: "login", Title: "Sign in", Status: http.StatusUnauthorized, View: loginView{next, true}}, nil
	}
	setCookie(w, r, c.logins.begin(), int(loginLasts.Seconds()))
	return redirect(w, r, ownPageOrHome(next))
}

func (c *console) logout(w http.ResponseWriter, r *http.Request) (*page, error) {
	c.logins.end(cookieOf(r))
	setCookie(w, r, "", -1)
	return redirect(w, r, "/login")
}
