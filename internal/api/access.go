package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/readgate"
	"github.com/stemma-store/stemma/store"
)

const (
	healthRoute = "GET /healthz"
	mcpRoute    = "/mcp"

	// revokedGrace is how long a handler has to tell its client that the token has ended.
	revokedGrace = 250 * time.Millisecond
)

var (
	errNoToken = fault.Errorf(store.ErrUnauthorized,
		"send Authorization: Bearer, with a scoped token or the content of the file named token in the home")
	errTurnToken = fault.Forbiddenf("a turn's token reaches only the tools at %s", mcpRoute)
)

// authenticate returns the grant of the request's token.
func (s *server) authenticate(r *http.Request) (store.Grant, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	token = strings.TrimSpace(token)
	switch {
	case r.Pattern == healthRoute || r.Pattern == documentRoute:
		return store.HomeGrant(), nil // they show no data
	case !strings.EqualFold(scheme, "Bearer") || token == "":
		return store.Grant{}, errNoToken
	case SameToken(token, s.Token):
		return store.HomeGrant(), nil
	}
	return s.Store.Authenticate(r.Context(), token)
}

// serveGranted serves a request if the grant meets its route's need, and for as long as its token lasts.
func (s *server) serveGranted(w http.ResponseWriter, r *http.Request, grant store.Grant) {
	ctx, err := grant.Admit(r.Context(), cmp.Or(s.needs[r.Pattern], store.AccessHome))
	if grant.TurnID != "" && r.Pattern != mcpRoute {
		err = errTurnToken
	}
	if err != nil {
		s.problemOf(r.Context(), err).write(w)
		return
	}
	if grant == store.HomeGrant() {
		s.mux.ServeHTTP(w, r.WithContext(ctx))
		return
	}
	ctx, release := s.Store.KeepGrant(ctx, grant)
	defer release()
	defer cutOffWhenRevoked(ctx, w)()
	s.mux.ServeHTTP(w, r.WithContext(ctx))
	_ = readgate.From(ctx).Flush() // so that this too is cut off; the server's own flush reports a failure
}

// cutOffWhenRevoked ends a handler's wait for a slow client, which no context can, until stop is called.
func cutOffWhenRevoked(ctx context.Context, w http.ResponseWriter) (stop func()) {
	served, done := make(chan struct{}), make(chan struct{})
	forget := context.AfterFunc(ctx, func() {
		defer close(done)
		control := http.NewResponseController(w)
		// A handler sets a new deadline for each read and write, so once may not be enough.
		for pause := revokedGrace; tokenEnded(ctx) != nil; pause = revokedGrace / 10 {
			select {
			case <-served:
				return
			case <-time.After(pause):
				_, _ = control.SetReadDeadline(time.Now()), control.SetWriteDeadline(time.Now()) // not every writer has them
			}
		}
	})
	return func() {
		close(served)
		if !forget() {
			<-done
		}
	}
}

// tokenEnded returns why a request's token no longer works, or nil if it does.
func tokenEnded(ctx context.Context) error {
	if cause := context.Cause(ctx); errors.Is(cause, store.ErrUnauthorized) {
		return cause
	}
	return nil
}
