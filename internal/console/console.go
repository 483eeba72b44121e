// Package console serves the pages on which an operator reads and steers a store. They are
// rendered here, load nothing from elsewhere, and work without their scripts.
//
// Ids travel in the query and never the path, where a browser would resolve "..".
package console

import (
	"embed"
	"log/slog"
	"net/http"
	"regexp"
	"strings"

	"github.com/stemma-store/stemma/internal/drain"
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

//go:embed assets templates cookbook.sql
var files embed.FS

// Options is what a console serves.
type Options struct {
	Store *store.Store
	// Runner predicts a story's next turn. The console runs none.
	Runner *runner.Runner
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
		"GET /status":        c.status,
	} {
		mux.Handle(pattern, c.guard(c.serve(h)))
	}
	for pattern, h := range c.privateRoutes() {
		mux.Handle(pattern, c.guard(c.serve(c.signedIn(h))))
	}
	missing := c.guard(c.serve(c.signedIn(notFound)))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, pattern := mux.Handler(r)
		switch {
		case pattern != "":
			mux.ServeHTTP(w, r)
		case c.isMistyped(r):
			r.Pattern = "GET /" // for the log and the metrics
			missing.ServeHTTP(w, r)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// privateRoutes are all that need a sign-in.
func (c *console) privateRoutes() map[string]handler {
	return map[string]handler{
		"GET /{$}":      c.sessions,
		"GET /search":   c.search,
		"GET /session":  c.transcript,
		"GET /outline":  c.outline,
		"GET /story":    c.sessionStory,
		"GET /family":   c.family,
		"GET /files":    c.fileList,
		"GET /file":     c.file,
		"GET /entry":    c.entry,
		"GET /setting":  c.setting,
		"GET /image":    c.image,
		"GET /activity": c.activity,
		"GET /turn":     c.turnPrompt,
		"GET /approval": c.approvalArguments,
		"GET /channels": c.channels,
		"GET /channel":  c.channelStory,
		"GET /cron":     c.cron,
		"GET /task":     c.task,
		"GET /usage":    c.usage,
		"GET /sql":      c.sql,
		"GET /fork":     c.forkForm,

		"POST /sql":      c.submitSQL,
		"POST /fork":     c.fork,
		"POST /channel":  c.giveChannelBack,
		"POST /task":     c.pauseTask,
		"POST /turn":     c.cancelTurn,
		"POST /approval": c.decide,
	}
}

// apiPath matches the paths that are not the console's to explain.
var apiPath = regexp.MustCompile(`^/(v\d+|mcp|healthz|metrics|openapi\.json|\.well-known)(/|$)`)

// isMistyped reports whether a request that no page matches is still a person's.
func (c *console) isMistyped(r *http.Request) bool {
	fromBrowser := strings.Contains(r.Header.Get("Accept"), "text/html") || c.logins.valid(cookieOf(r))
	return fromBrowser && r.Method == http.MethodGet && r.Header.Get("Authorization") == "" && !apiPath.MatchString(r.URL.Path)
}

func notFound(_ http.ResponseWriter, r *http.Request) (*page, error) {
	return nil, fault.NotFoundf("there is no page at %.200s", r.URL.Path)
}

func serveAsset(w http.ResponseWriter, r *http.Request) (*page, error) {
	http.ServeFileFS(w, r, files, "assets/"+r.PathValue("name"))
	return nil, nil
}

func redirect(w http.ResponseWriter, r *http.Request, to string) (*page, error) {
	http.Redirect(w, r, to, http.StatusSeeOther)
	return nil, nil
}

// goBack ends a form at the page that it was on.
func goBack(w http.ResponseWriter, r *http.Request) (*page, error) {
	return redirect(w, r, ownPageOrHome(r.PostFormValue("back")))
}

// signature is who the store is told did something here.
const signature = "console"
