package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"time"
)

const (
	maxRequests  = 2048        // in progress at once
	stallTimeout = time.Minute // for an upload that has stopped arriving
)

// ServeHTTP checks the token, before any of the body is read. It sets r.Pattern, for the log.
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w = response{w}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")

	hideSlashes(r.URL)
	var handler http.Handler
	handler, r.Pattern = s.mux.Handler(r)
	grant, err := s.authenticate(r)
	switch {
	case err != nil:
		s.problemOf(r.Context(), err).write(w)
	case r.Pattern == "":
		noRoute(w, r, handler)
	case !s.requests.TryAcquire(1):
		errOverloaded.write(w)
	default:
		defer s.requests.Release(1)
		s.serveGranted(w, r, grant)
	}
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

// response adds the header that goes with a status.
type response struct{ http.ResponseWriter }

func (w response) WriteHeader(status int) {
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w response) Unwrap() http.ResponseWriter { return w.ResponseWriter }
