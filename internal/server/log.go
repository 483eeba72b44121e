package server

import (
	"cmp"
	"net/http"
	"time"
)

// logRequests logs and counts each request, by the pattern that next gives it.
// The log never has its path, query or body, which are users' own.
func (s *server) logRequests(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start, out := time.Now(), &statusResponse{ResponseWriter: w}
		defer func() {
			route, status, took := cmp.Or(r.Pattern, "unmatched"), cmp.Or(out.status, http.StatusOK), time.Since(start)
			s.Log.InfoContext(r.Context(), "request", "route", route, "status", status, "took", took)
			s.Metrics.ObserveRequest(route, status, took)
		}()
		next.ServeHTTP(out, r)
	})
}

type statusResponse struct {
	http.ResponseWriter
	status int
}

func (w *statusResponse) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusResponse) Unwrap() http.ResponseWriter { return w.ResponseWriter }
