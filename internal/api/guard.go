package api

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
)

// MaxRequestBytes is the largest JSON body.
const MaxRequestBytes = 128 << 20

const (
	maxRequests  = 2048                // in progress at once
	maxBodies    = 2 * MaxRequestBytes // bytes of JSON in progress at once
	bodyTimeout  = 2 * time.Minute     // to send a JSON body
	stallTimeout = time.Minute         // for a client that has stopped reading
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
		overloaded(out)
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

func overloaded(w http.ResponseWriter) {
	newProblem(http.StatusTooManyRequests, "busy", "the server is overloaded (try again shortly)").write(w)
}

// admit refuses a JSON body that is too large, or that there is no room for, before reading it.
func (s *server) admit(ctx huma.Context, next func(huma.Context)) {
	r, w := humago.Unwrap(ctx)
	if ctx.Operation().MaxBodyBytes == 0 || r.ContentLength == 0 {
		next(ctx)
		return
	}
	size := r.ContentLength
	if size < 0 {
		size = 1 << 20 // chunked: a guess, and huma enforces the limit as it reads
	}
	switch {
	case size > MaxRequestBytes:
		newProblem(http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf("the body is %d bytes; the limit is %d", size, MaxRequestBytes)).write(w)
	case !s.bodies.TryAcquire(size):
		overloaded(w)
	default:
		defer s.bodies.Release(size)
		// curl and fetch label a body as a form or as text unless told otherwise.
		r.Header.Set("Content-Type", "application/json")
		next(ctx)
	}
}

// response notes the status, and gives up on a client that stops reading.
type response struct {
	http.ResponseWriter
	status int
}

func (w *response) WriteHeader(status int) {
	if w.status = status; status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *response) Write(p []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(stallTimeout)) // not every writer has one
	return w.ResponseWriter.Write(p)
}

func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }
