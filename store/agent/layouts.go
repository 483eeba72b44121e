package agent

// layouts says where the built-in agents keep their files. It builds a new map
// for each call, so that a caller may change what it gets.
func layouts() map[string]Layout {
	return map[string]Layout{
		"claude": {
			SessionDir:  "{home}/.claude",
			Target:      "/root/.claude",
			HomeEnv:     map[string]string{"CLAUDE_CONFIG_DIR": "{home}/.claude"},
			AuthFiles:   []string{".claude/.credentials.json"},
			AuthKeys:    []AuthKeys{{From: ".claude.json", To: ".claude/.claude.json", Keys: []string{"primaryApiKey"}}},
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
			AuthFiles:  []string{".hermes/.env", ".hermes/config.yaml", ".hermes/auth.json"},
		},
		"gemini": {
			SessionDir: "{home}/.gemini",
			HomeEnv:    map[string]string{"GEMINI_CLI_HOME": "{home}"},
			AuthFiles:  []string{".gemini/oauth_creds.json", ".gemini/settings.json", ".gemini/google_accounts.json"},
		},
		"auggie": {AuthFiles: []string{".augment/session.json"}},
		// Moving HOME instead would have Copilot unpack 235 MB into each instance.
		"copilot": {
			SessionDir: "{home}/.copilot",
			HomeEnv:    map[string]string{"COPILOT_HOME": "{home}/.copilot"},
			// It names the user whose token is in the keychain, or holds the token where there is none.
			AuthFiles:   []string{".copilot/config.json"},
			ConfigFiles: []string{".copilot/settings.json"},
		},
		"pi": {
			SessionDir:  "{home}/.pi",
			HomeEnv:     map[string]string{"PI_CODING_AGENT_DIR": "{home}/.pi/agent"},
			AuthFiles:   []string{".pi/agent/auth.json"},
			ConfigFiles: []string{".pi/agent/settings.json", ".pi/agent/models.json"},
		},

		"amp":    {SessionDir: "{home}/.config/amp", AuthFiles: []string{".local/share/amp/secrets.json"}},
		"cursor": {SessionDir: "{home}/.cursor", AuthFiles: []string{".config/cursor/auth.json"}},
		"iflow":  {SessionDir: "{home}/.iflow", AuthFiles: []string{".iflow/oauth_creds.json", ".iflow/settings.json"}},
		"kimi":   {SessionDir: "{home}/.kimi", AuthFiles: []string{".kimi/credentials/kimi-code.json", ".kimi/config.toml"}},
		"qwen":   {SessionDir: "{home}/.qwen", AuthFiles: []string{".qwen/oauth_creds.json", ".qwen/settings.json"}},

		// No file is known to hold the login of these in a form that can be copied.
		"droid":    {SessionDir: "{home}/.factory"},
		"kilocode": {SessionDir: "{home}/.kilocode"},
		"kiro":     {SessionDir: "{home}/.kiro"},
		"omp":      {SessionDir: "{home}/.omp"},
		"qoder":    {SessionDir: "{home}/.qoder"},
		"trae":     {SessionDir: "{home}/.cache/trae-cli"},
	}
}
