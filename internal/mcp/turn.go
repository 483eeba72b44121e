package mcp

import (
	"context"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

// ServeTurn serves the tools on a loopback port to the holder of a turn's token,
// and to nobody else, until stop is called. So a turn needs no other server.
func ServeTurn(ctx context.Context, s *store.Store, token string) (url string, stop func(), _ error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, fmt.Errorf("serve Stemma's tools: %w", err)
	}
	web := &http.Server{Handler: requireToken(s, token, Handler(s, nil)), ReadHeaderTimeout: 10 * time.Second}
	served := make(chan struct{})
	go func() {
		defer close(served)
		_ = web.Serve(listener) // it ends only when it is closed
	}()
	return "http://" + listener.Addr().String() + "/mcp", func() {
		web.Close()
		<-served
	}, nil
}

// requireToken asks the store at each request, as the token ends early if the turn loses its lease.
func requireToken(s *store.Store, token string, next http.Handler) http.Handler {
	admit := func(r *http.Request) (context.Context, error) {
		given := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		if subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1 {
			return nil, store.ErrUnauthorized
		}
		grant, err := s.Authenticate(r.Context(), token)
		if err != nil {
			return nil, err
		}
		return grant.Admit(r.Context(), store.AccessRead)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, err := admit(r)
		if err != nil {
			refuse(jsonrpc.ID{}, jsonrpc.CodeInvalidRequest, err.Error()).write(w, fault.Of(err).Status)
			return
		}
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}
