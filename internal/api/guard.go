package api

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
	"time"
)

const (
	maxRequests  = 2048        // in progress at once
	stallTimeout = time.Minute // for an upload that has stopped arriving
)

// ServeHTTP checks the token and logs the request. The log has the route's
// pattern and never its path, query or body, which are users' own.
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start, out := time.Now(), &response{ResponseWriter: w}
	defer func() {
		operation, status := cmp.Or(r.Pattern, "unmatched"), cmp.Or(out.status, http.StatusOK)
		s.Log.InfoContext(r.Context(), "request", "route", operation, "status", status, "took", time.Since(start))
		if s.Observe != nil {
			s.Observe(operation, status, time.Since(start))
		}
	}()
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")

	hideSlashes(r.URL)
	var handler http.Handler
	handler, r.Pattern = s.mux.Handler(r)
	switch {
	case r.Pattern != "GET /healthz" && r.Pattern != documentRoute && !s.authorized(r):
		w.Header().Set("WWW-Authenticate", "Bearer")
		newProblem(http.StatusUnauthorized, "unauthorized", "send Authorization: Bearer, with the content of the file named token in the home").write(out)
	case r.Pattern == "":
		noRoute(out, r, handler)
	case !s.requests.TryAcquire(1):
		errOverloaded.write(out)
	default:
		defer s.requests.Release(1)
		s.mux.ServeHTTP(out, r)
	}
}

func (s *server) authorized(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && SameToken(strings.TrimSpace(token), s.Token)
}

// SameToken compares in a time that tells nothing of the token, not even its length.
func SameToken(given, token string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1 && token != ""
}

// noRoute turns the mux's own 404 or 405 into a problem.
func noRoute(w http.ResponseWriter, r *http.Request, refuse http.Handler) {
	refuse.ServeHTTP(headersOnly{w}, r)
	if allowed := w.Header().Get("Allow"); allowed != "" {
		newProblem(http.StatusMethodNotAllowed, "method_not_allowed", "this route takes "+allowed).write(w)
		return
	}
	newProblem(http.StatusNotFound, "no_route", "there is no such route (see /openapi.json; ids must be percent-encoded)").write(w)
}

type headersOnly struct{ http.ResponseWriter }

func (headersOnly) WriteHeader(int)             {}
func (headersOnly) Write(p []byte) (int, error) { return len(p), nil }

var errOverloaded = newProblem(http.StatusTooManyRequests, "busy", "the server is overloaded (try again shortly)")

// response notes the status.
type response struct {
	http.ResponseWriter
	status int
}

func (w *response) WriteHeader(status int) {
	w.status = status
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }
