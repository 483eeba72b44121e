package runner

import (
	"context"
	"os/exec"

	"github.com/stemma-store/stemma/internal/driver"
	"github.com/stemma-store/stemma/internal/mcp"
	"github.com/stemma-store/stemma/store/agent"
)

// serveTools gives the agent Stemma's own tools, if its spec asks for them, until
// stop is called. This process serves them, under a token that ends with the turn.
func (t *turn) serveTools(ctx context.Context) (stop func(), _ error) {
	if !t.spec.StemmaTools || t.params.compacts {
		return func() {}, nil
	}
	r := t.runner
	createToken := r.store.CreateTurnToken
	if t.spec.Permissions == agent.PolicyAsk {
		createToken = r.store.CreateAskingTurnToken
	}
	token, err := createToken(ctx, t.begun.Token)
	if err != nil {
		return nil, err
	}
	url, stop, err := mcp.ServeTurn(ctx, r.store, token)
	if err != nil {
		return nil, err
	}
	t.request.OwnTools = &driver.OwnTools{URL: url, Token: token, Names: mcp.ToolNames()}
	if program, err := exec.LookPath(r.opts.Program); err == nil {
		t.request.OwnTools.Command = []string{program, "--home", r.store.Home(), "mcp"}
	}
	return stop, nil
}
