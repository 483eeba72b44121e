// Package console serves the pages on which an operator reads a store. They are
// rendered here, load nothing from elsewhere, and work without their one script.
//
// Ids travel in the query and never the path, where a browser would resolve "..".
package console

import (
	"embed"
	"log/slog"
	"net/http"

	"github.com/stemma-store/stemma/internal/drain"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

//go:embed assets templates cookbook.sql
var files embed.FS

// Options is what a console serves.
type Options struct {
	Store *store.Store
	// LookupAgent and DefaultAgent are as in [store.WhyParams].
	LookupAgent  func(name string) (agent.Spec, error)
	DefaultAgent string
	// IsToken reports whether what was typed at sign-in is the home's token.
	IsToken func(string) bool
	// Hosts are the names that the console answers to, beside localhost and IP addresses.
	Hosts []string
	Log   *slog.Logger
	// Draining is closed when the server shuts down, which ends waits for live updates.
	Draining drain.Signal
}

type console struct {
	Options
	logins logins
}

// A handler returns the page to show, or nil if it has answered for itself.
type handler func(http.ResponseWriter, *http.Request) (*page, error)

// New returns a handler for the console's pages, which leaves every other request to next.
func New(opts Options, next http.Handler) http.Handler {
	c, mux := &console{Options: opts}, http.NewServeMux()
	for pattern, h := range map[string]handler{
		"GET /assets/{name}": serveAsset,
		"GET /login":         c.loginForm,
		"POST /login":        c.login,
		"POST /logout":       c.logout,

		"GET /{$}":      c.signedIn(c.sessions),
		"GET /search":   c.signedIn(c.search),
		"GET /session":  c.signedIn(c.transcript),
		"GET /entry":    c.signedIn(c.entryText),
		"GET /story":    c.signedIn(c.sessionStory),
		"GET /family":   c.signedIn(c.family),
		"GET /fork":     c.signedIn(c.forkForm),
		"POST /fork":    c.signedIn(c.fork),
		"GET /channels": c.signedIn(c.channels),
		"GET /channel":  c.signedIn(c.channelStory),
		"GET /cron":     c.signedIn(c.cron),
		"GET /sql":      c.signedIn(c.sql),
		"POST /sql":     c.signedIn(c.sql),
	} {
		mux.Handle(pattern, c.guard(c.serve(h)))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, pattern := mux.Handler(r); pattern == "" {
			next.ServeHTTP(w, r)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func serveAsset(w http.ResponseWriter, r *http.Request) (*page, error) {
	http.ServeFileFS(w, r, files, "assets/"+r.PathValue("name"))
	return nil, nil
}

func redirect(w http.ResponseWriter, r *http.Request, to string) (*page, error) {
	http.Redirect(w, r, to, http.StatusSeeOther)
	return nil, nil
}
