//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

const refreshToken = "made-up-refresh-token"

// logIn takes away the agent's API key, and makes up the file of a user's login.
func (h *host) logIn(agent string) (file, content, accessToken string) {
	expiry := time.Now().Add(24 * time.Hour)
	if agent == "codex" {
		h.agents[agent].ExtraFlags = codexFlags(h.modelURL, "requires_openai_auth=true")
		claims := fmt.Appendf(nil, `{"exp":%d,"https://api.openai.com/auth":{"chatgpt_plan_type":"plus","chatgpt_account_id":"made-up"}}`, expiry.Unix())
		accessToken = "e30." + base64.RawURLEncoding.EncodeToString(claims) + ".unsigned"
		return ".codex/auth.json", fmt.Sprintf(
			`{"auth_mode":"chatgpt","tokens":{"id_token":%[1]q,"access_token":%[1]q,"refresh_token":%q,"account_id":"made-up"},"last_refresh":%q}`,
			accessToken, refreshToken, time.Now().UTC().Format(time.RFC3339)), accessToken
	}
	delete(h.agents[agent].Env, "ANTHROPIC_API_KEY")
	accessToken = "made-up-access-token"
	return ".claude/.credentials.json", fmt.Sprintf(
		`{"claudeAiOauth":{"accessToken":%q,"refreshToken":%q,"expiresAt":%d,"scopes":["user:inference"],"subscriptionType":"pro"}}`,
		accessToken, refreshToken, expiry.UnixMilli()), accessToken
}

func TestALoginWorksWithoutItsRefreshToken(t *testing.T) {
	eachAgent(t, []string{"claude", "codex", "claude-acp"}, func(t *testing.T, h *host, agent string) {
		file, content, accessToken := h.logIn(agent)
		h.write(file, content)
		h.expect(h.run(agent, "MARK_1"), store.ResumeNew, "1")
		assert.Equal(t, accessToken, h.request("1").Credential)

		copies, err := filepath.Glob(filepath.Join(h.user, ".stemma", "instances", "*", file))
		require.NoError(t, err)
		require.Len(t, copies, 1)
		copied, err := os.ReadFile(copies[0])
		require.NoError(t, err)
		assert.Contains(t, string(copied), accessToken)
		assert.NotContains(t, string(copied), refreshToken)

		own, err := os.ReadFile(filepath.Join(h.user, file))
		require.NoError(t, err)
		assert.Equal(t, content, string(own))
	})
}

func TestAMissingLoginIsNamed(t *testing.T) {
	eachAgent(t, []string{"claude", "claude-acp"}, func(t *testing.T, h *host, agent string) {
		delete(h.agents[agent].Env, "ANTHROPIC_API_KEY")
		assert.Contains(t, h.fail(agent, "MARK_1").Error, "is not logged in")
	})
}

func TestEachPresetFindsItsLogin(t *testing.T) {
	const key = "made-up-login"
	expires := time.Now().Add(24 * time.Hour).UnixMilli()
	other := fmt.Sprintf(`"other":{"type":"oauth","access":"a","refresh":%q,"expires":%d}`, refreshToken, expires)
	eachAgent(t, []string{"claude", "opencode", "pi"}, func(t *testing.T, h *host, agent string) {
		env := h.agents[agent].Env
		switch agent {
		case "claude":
			delete(env, "ANTHROPIC_API_KEY")
			h.write(".claude.json", `{"primaryApiKey":"`+key+`","mcpServers":{}}`)
		case "opencode":
			env["OPENCODE_CONFIG_CONTENT"] = strings.Replace(env["OPENCODE_CONFIG_CONTENT"], `,"apiKey":"`+dummyKey+`"`, "", 1)
			h.write(".local/share/opencode/auth.json", `{"mock":{"type":"api","key":"`+key+`"},`+other+`}`)
		case "pi":
			h.usePiModels()
			h.write(".pi/agent/auth.json", `{"mock":{"type":"api_key","key":"`+key+`"},`+other+`}`)
		}
		h.expect(h.run(agent, "MARK_1"), store.ResumeNew, "1")
		assert.Equal(t, key, h.request("1").Credential)

		grep := h.command("/usr/bin/grep", "-rlF", refreshToken, filepath.Join(h.user, ".stemma"))
		found, _ := grep.Output()
		assert.Equal(t, 1, grep.ProcessState.ExitCode(), "the refresh token is in %s", found)
	})
}
