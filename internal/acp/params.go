package acp

import (
	"context"
	"encoding/json"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/stemma-store/stemma/internal/fault"
)

// withParams calls a method with its parameters decoded.
func withParams[P, R any](ctx context.Context, raw json.RawMessage, method func(context.Context, P) (R, error)) (any, error) {
	var params P
	if len(raw) > 0 {
		if err := json.Unmarshal(raw, &params); err != nil {
			return nil, explainParams(raw, err)
		}
	}
	return method(ctx, params)
}

// explainParams names the item of a list that did not decode, which the SDK does not.
func explainParams(raw json.RawMessage, err error) error {
	var lists struct{ Prompt, MCPServers []json.RawMessage }
	_ = json.Unmarshal(raw, &lists) // err says more of any other shape
	for i, item := range lists.Prompt {
		if json.Unmarshal(item, new(sdk.ContentBlock)) != nil {
			return fault.Invalidf("prompt[%d] is not a content block: it needs a known type, and that type's fields", i)
		}
	}
	for i, item := range lists.MCPServers {
		if json.Unmarshal(item, new(sdk.McpServer)) != nil {
			return fault.Invalidf(`mcpServers[%d] is not a server: it needs name, command, args and env, or type "http" with name, url and headers`, i)
		}
	}
	return fault.Invalidf("params: %w", err)
}
