package cli

import (
	"context"
	"net/http"

	"github.com/stemma-store/stemma/internal/api"
	"github.com/stemma-store/stemma/internal/console"
)

// withConsole serves the console beside the API. ctx ends at shutdown.
func (svc *service) withConsole(ctx context.Context, hosts []string, next http.Handler) http.Handler {
	return console.New(console.Options{
		Store: svc.store, LookupAgent: svc.config.Agent, Hosts: hosts, Log: svc.log, Draining: ctx.Done(),
		IsToken: func(given string) bool { return api.SameToken(given, svc.token) },
	}, next)
}
