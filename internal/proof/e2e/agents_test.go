//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"runtime"

	"github.com/pelletier/go-toml/v2"
	"github.com/stretchr/testify/require"
)

const dummyKey = "dummy-key-for-the-mock"

var (
	// rebuilders resume a transcript that Stemma wrote.
	rebuilders = []string{"claude", "codex"}
	// Of the ACP agents, copilot and gemini have only session/load, and the others session/resume.
	everyAgent = []string{"claude", "codex", "copilot", "claude-acp", "opencode", "gemini"}
)

// settings is what config.toml lays over a built-in agent.
type settings struct {
	Driver          string            `toml:"driver,omitempty"`
	Mode            string            `toml:"mode,omitempty"`
	Home            string            `toml:"home,omitempty"`
	Silence         string            `toml:"silence_timeout,omitempty"`
	Command         []string          `toml:"command"`
	Resume          []string          `toml:"resume_command,omitempty"`
	Model           string            `toml:"model,omitempty"`
	Permissions     string            `toml:"permissions,omitempty"`
	ApprovalTimeout string            `toml:"approval_timeout,omitempty"`
	AllowKinds      []string          `toml:"allow_kinds,omitempty"`
	ExtraFlags      []string          `toml:"extra_flags,omitempty"`
	ConfigFiles     []string          `toml:"config_files,omitempty"`
	CopyConfig      bool              `toml:"copy_config,omitempty"`
	StemmaTools     bool              `toml:"stemma_tools,omitempty"`
	Env             map[string]string `toml:"env,inline"` // which must add to a preset's, as a table does
}

func (h *host) config() string {
	text, err := toml.Marshal(map[string]map[string]*settings{"agents": h.agents})
	require.NoError(h.t, err)
	return string(text)
}

// Programs are named by their full path, so that none on the machine is run.
func module(path string) string { return filepath.Join(installed, "node_modules", path) }

func script(path string) []string {
	return []string{filepath.Join(installed, "node", "bin", "node"), module(path)}
}

// geminiSettings has what Gemini CLI takes only from a file.
const geminiSettings = `{"security":{"auth":{"selectedType":"gemini-api-key"}},"privacy":{"usageStatisticsEnabled":false},
	"general":{"enableAutoUpdate":false,"enableAutoUpdateNotification":false,"maxAttempts":2}}`

// agentSettings points each agent at the model, turns off all else that uses the network, and cuts its retries short.
func agentSettings(url string) map[string]*settings {
	platform := map[string]string{"amd64": "linux-x64", "arm64": "linux-arm64"}[runtime.GOARCH]
	claudeEnv := func() map[string]string {
		return map[string]string{
			"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": dummyKey,
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1", "CLAUDE_CODE_MAX_RETRIES": "1",
		}
	}
	return map[string]*settings{
		"claude":     {Command: []string{module("@anthropic-ai/claude-code-" + platform + "/claude")}, Env: claudeEnv()},
		"claude-acp": {Command: script("@agentclientprotocol/claude-agent-acp/dist/index.js"), Env: claudeEnv()},
		"codex": {
			Command:    script("@openai/codex/bin/codex.js"),
			ExtraFlags: codexFlags(url, `env_key="MOCK_API_KEY"`), Env: map[string]string{"MOCK_API_KEY": dummyKey},
		},
		// Codex's default model calls its tools from scripts. One that Codex does not know calls them directly.
		"codex-direct": {
			Driver: "codex", Command: script("@openai/codex/bin/codex.js"), Model: "mock-model",
			ExtraFlags: codexFlags(url, `env_key="MOCK_API_KEY"`), Env: map[string]string{"MOCK_API_KEY": dummyKey},
		},
		"copilot": {
			Command:    []string{module("@github/copilot-" + platform + "/copilot"), "--acp", "--no-auto-update"},
			AllowKinds: []string{"execute"}, // it asks even before it runs echo
			Env: map[string]string{
				"COPILOT_OFFLINE": "true", "COPILOT_MODEL": "mock-model",
				"COPILOT_PROVIDER_BASE_URL": url + "/v1", "COPILOT_PROVIDER_API_KEY": dummyKey,
			},
		},
		"opencode": {
			Command:    []string{module("opencode-" + platform + "/bin/opencode"), "acp"},
			AllowKinds: []string{"execute"},
			Env: map[string]string{
				"OPENCODE_CONFIG_CONTENT": fmt.Sprintf(`{"model":"mock/mock-model","enabled_providers":["mock"],"provider":{"mock":{
					"npm":"@ai-sdk/openai-compatible","options":{"baseURL":%q,"apiKey":%q},"models":{"mock-model":{"modalities":{"input":["text","image"],"output":["text"]}},"other-model":{}}}}}`, url+"/v1", dummyKey),
				"OPENCODE_DISABLE_AUTOUPDATE": "1", "OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
				"OPENCODE_DISABLE_LSP_DOWNLOAD": "1", "OPENCODE_PURE": "1", "npm_config_offline": "true",
			},
		},
		"gemini": {
			Command: append(script("@google/gemini-cli/bundle/gemini.js"), "--acp"), Model: "gemini-2.5-pro",
			AllowKinds: []string{"execute"},
			Env:        map[string]string{"GEMINI_API_KEY": dummyKey, "GOOGLE_GEMINI_BASE_URL": url, "GEMINI_CLI_NO_RELAUNCH": "1"},
		},
		"pi": {
			Command: append(script("@mariozechner/pi-coding-agent/dist/cli.js"), "-p"), Model: "mock/mock-model",
			Env: map[string]string{"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"},
		},
	}
}

func codexFlags(url, auth string) (flags []string) {
	for _, setting := range []string{
		`model_provider="mock"`,
		`model_providers.mock={name="mock",wire_api="responses",request_max_retries=0,stream_max_retries=1,base_url="` + url + `/v1",` + auth + `}`,
		`chatgpt_base_url="` + url + `"`,
		"check_for_update_on_startup=false", "analytics.enabled=false", "feedback.enabled=false",
		"features.plugins=false", "features.apps=false",
	} {
		flags = append(flags, "-c", setting)
	}
	return flags
}
