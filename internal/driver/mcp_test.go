package driver

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store/agent"
)

func TestNoServerGetsANameThatPassesForStemmas(t *testing.T) {
	req := Request{OwnTools: &OwnTools{}}
	for _, name := range []string{"stemma", "stemma_", "stemma__cron", "a.b = c", "日本語"} {
		req.Servers = append(req.Servers, agent.MCPServer{Name: name})
	}
	var names []string
	for _, server := range req.servers() {
		names = append(names, server.Name)
	}
	assert.Equal(t, []string{"stemma", "stemma-2", "stemma-3", "stemma-cron", "a-b-c", "server"}, names)
}

func TestOnlyStemmasOwnToolsAreExemptFromThePolicy(t *testing.T) {
	turn := acpTurn{req: Request{OwnTools: &OwnTools{Names: []string{"search"}}}}
	for call, exempt := range map[Call]bool{
		{Name: "stemma-search", Arguments: `{"query":"beans"}`}:               true,
		{Name: "stemma-search", Kind: "execute"}:                              false,
		{Name: "stemma-search", Arguments: `{"description":"stemma-search"}`}: false,
		{Name: "stemma-2-search"}:                                             false,
		{Name: "stemma_other"}:                                                false,
	} {
		assert.Equal(t, exempt, turn.callsOwnTool(&acpCall{Call: call}), call)
	}
	assert.False(t, new(acpTurn).callsOwnTool(&acpCall{Call: Call{Name: "stemma-search"}}))
}

func TestStemmasToolsAreNotCalledThroughAProxy(t *testing.T) {
	req := Request{Spec: agent.Spec{Env: map[string]string{"no_proxy": "", "NO_PROXY": "example.test"}}, OwnTools: &OwnTools{}}
	env := req.Environ()
	assert.Equal(t, []string{"NO_PROXY=example.test,127.0.0.1", "no_proxy=example.test,127.0.0.1"}, env[len(env)-2:])
}

func TestGeminiTrustsOnlyAProjectThatHasNothingToLoad(t *testing.T) {
	t.Chdir(t.TempDir())
	for file, trusted := range map[string]string{"project/main.go": "true", "project/.gemini/settings.json": "false", ".env": "false"} {
		top := t.TempDir()
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(top, file)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(top, file), nil, 0o600))
		req := Request{Dir: filepath.Join(top, "project")}
		assert.Equal(t, "false", acpPolicyEnv(req)[geminiTrust], "with no servers")
		req.OwnTools = &OwnTools{}
		assert.Equal(t, trusted, acpPolicyEnv(req)[geminiTrust], file)
	}
}
