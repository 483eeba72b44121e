package agent

// layouts holds the built-in agents' layouts, by name.
var layouts = map[string]Layout{
	"claude": {
		SessionDir:  "{home}/.claude",
		Target:      "/root/.claude",
		HomeEnv:     map[string]string{"CLAUDE_CONFIG_DIR": "{home}/.claude"},
		AuthFiles:   []string{".claude/.credentials.json"},
		ConfigFiles: []string{".claude/settings.json"},
		// Left to itself, Claude Code deletes transcripts after 30 days.
		Settings: map[string]string{".claude/settings.json": `{"cleanupPeriodDays":3650}`},
	},
	"codex": {
		SessionDir:  "{home}/.codex",
		Target:      "/root/.codex",
		HomeEnv:     map[string]string{"CODEX_HOME": "{home}/.codex"},
		AuthFiles:   []string{".codex/auth.json"},
		ConfigFiles: []string{".codex/config.toml"},
	},
	// OpenCode spreads over several trees, so the whole home is its state.
	"opencode": {
		SessionDir: "{home}",
		Target:     "/root",
		HomeEnv: map[string]string{
			"XDG_CONFIG_HOME": "{home}/.config",
			"XDG_DATA_HOME":   "{home}/.local/share",
			"XDG_STATE_HOME":  "{home}/.local/state",
		},
		AuthFiles:   []string{".local/share/opencode/auth.json"},
		ConfigFiles: []string{".config/opencode/opencode.json", ".config/opencode/opencode.jsonc"},
	},
	"devin": {
		SessionDir: "{home}/.local/share/devin",
		Target:     "/root/.local/share/devin",
		AuthFiles:  []string{".local/share/devin/credentials.toml"},
	},
	"grok": {
		SessionDir: "{home}/.grok",
		Target:     "/root/.grok",
		HomeEnv:    map[string]string{"GROK_HOME": "{home}/.grok"},
		AuthFiles:  []string{".grok/auth.json"},
	},
	"hermes": {
		SessionDir: "{home}/.hermes",
		Target:     "/root/.hermes",
		AuthFiles:  []string{".hermes/.env", ".hermes/config.yaml"},
	},
	"gemini": {
		SessionDir: "{home}/.gemini",
		HomeEnv:    map[string]string{"GEMINI_CLI_HOME": "{home}"},
		AuthFiles:  []string{".gemini/oauth_creds.json", ".gemini/settings.json", ".gemini/google_accounts.json"},
	},
	"auggie": {AuthFiles: []string{".augment/session.json"}},
	// Moving HOME instead would have Copilot unpack 235 MB into each instance.
	"copilot": {SessionDir: "{home}/.copilot", HomeEnv: map[string]string{"COPILOT_HOME": "{home}/.copilot"}},
	"pi":      {SessionDir: "{home}/.pi", HomeEnv: map[string]string{"PI_CODING_AGENT_DIR": "{home}/.pi/agent"}},

	"amp":      {SessionDir: "{home}/.config/amp"},
	"cursor":   {SessionDir: "{home}/.cursor"},
	"droid":    {SessionDir: "{home}/.factory"},
	"iflow":    {SessionDir: "{home}/.iflow"},
	"kilocode": {SessionDir: "{home}/.kilocode"},
	"kimi":     {SessionDir: "{home}/.kimi"},
	"kiro":     {SessionDir: "{home}/.kiro"},
	"omp":      {SessionDir: "{home}/.omp"},
	"qoder":    {SessionDir: "{home}/.qoder"},
	"qwen":     {SessionDir: "{home}/.qwen"},
	"trae":     {SessionDir: "{home}/.cache/trae-cli"},
}
