package console

import (
	"crypto/rand"
	"crypto/sha256"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
)

const (
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	maxFormBytes = 1 << 20
	formTimeout  = time.Minute
	loginLasts   = 7 * 24 * time.Hour
)

// guard refuses what another site could make a browser send.
func (c *console) guard(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(next, maxFormBytes))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cache-Control", "no-store")
		if !c.answersTo(r.Host) {
			http.Error(w, "The console does not answer to this host name. Use localhost or an IP address, or give the name to stemma serve --console-host.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// answersTo keeps out DNS rebinding, which needs a name that a stranger controls.
func (c *console) answersTo(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	isName := func(allowed string) bool { return strings.EqualFold(name, (&url.URL{Host: allowed}).Hostname()) }
	_, err := netip.ParseAddr(name)
	return err == nil || isName("localhost") || slices.ContainsFunc(c.Hosts, isName)
}

func readForm(w http.ResponseWriter, r *http.Request) error {
	if r.ContentLength != 0 { // net/http lifts the deadline at the end of the body
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(formTimeout)) // not every writer has one
	}
	if err := r.ParseForm(); err != nil {
		return fault.Invalidf("the request could not be read: %w", err)
	}
	return nil
}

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

func (c *console) signedIn(h handler) handler {
	return func(w http.ResponseWriter, r *http.Request) (*page, error) {
		switch {
		case c.logins.valid(cookieOf(r)):
			return h(w, r)
		case r.Method != http.MethodGet || r.URL.RequestURI() == "/":
			return redirect(w, r, "/login")
		}
		return redirect(w, r, link("/login", "next", r.URL.RequestURI()))
	}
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

func (c *console) login(w http.ResponseWriter, r *http.Request) (*page, error) {
	next := r.PostFormValue("next")
	if !c.IsToken(strings.TrimSpace(r.PostFormValue("token"))) {
		c.Log.WarnContext(r.Context(), "console sign-in refused")
		return &page{Template: "login", Title: "Sign in", Status: http.StatusUnauthorized, View: loginView{next, true}}, nil
	}
	setCookie(w, r, c.logins.begin(), int(loginLasts.Seconds()))
	if !ownPage.MatchString(next) {
		next = "/"
	}
	return redirect(w, r, next)
}

func (c *console) logout(w http.ResponseWriter, r *http.Request) (*page, error) {
	c.logins.end(cookieOf(r))
	setCookie(w, r, "", -1)
	return redirect(w, r, "/login")
}
