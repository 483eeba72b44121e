package cli

import (
	"context"
	"net/http"
)

// withConsole serves the console beside the API. ctx ends at shutdown.
func (svc *service) withConsole(_ context.Context, api http.Handler) http.Handler { return api }
