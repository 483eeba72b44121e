package agent

// Layout says where an agent keeps its state and its login under a home
// directory. It holds paths and no secrets, so it may be stored.
//
// Every path but Target is slash-separated and lies under the home. It may be
// written "{home}/.codex", "~/.codex" or ".codex".
type Layout struct {
	// SessionDir is the agent's state directory, such as "{home}/.codex".
	SessionDir string `toml:"session_dir" json:"session_dir,omitempty"`
	// Target is where a container mounts SessionDir. A mount needs both.
	Target string `toml:"target" json:"target,omitempty"`
	// HomeEnv holds the variables that point the agent at its state, such as
	// CODEX_HOME = "{home}/.codex". With none, HOME itself is moved.
	HomeEnv map[string]string `toml:"home_env" json:"home_env,omitempty"`

	// AuthFiles are the files that hold the login.
	AuthFiles []string `toml:"auth_files" json:"auth_files,omitempty"`
	// AuthFilesByOS replaces AuthFiles on the systems that it names, by GOOS.
	AuthFilesByOS map[string][]string `toml:"auth_files_by_os" json:"auth_files_by_os,omitempty"`
	// AuthKeys are the parts of a login that lie in JSON files among other state.
	AuthKeys []AuthKeys `toml:"auth_keys" json:"auth_keys,omitempty"`
	// PlainCopy keeps refresh tokens in the copies. An agent that then
	// refreshes its copy may log the user out everywhere else.
	PlainCopy bool `toml:"plain_copy" json:"plain_copy,omitempty"`

	// ConfigFiles are the user's own settings, copied only with CopyConfig.
	ConfigFiles []string `toml:"config_files" json:"config_files,omitempty"`
	CopyConfig  bool     `toml:"copy_config" json:"copy_config,omitempty"`
	// Settings maps a JSON file to an object whose keys are set in it. The
	// file's other keys stay.
	Settings map[string]string `toml:"settings" json:"settings,omitempty"`
}

// AuthKeys names keys to copy from one JSON object to another.
type AuthKeys struct {
	// From is the user's file, unless a variable of HomeEnv has moved To.
	From string `toml:"from" json:"from"`
	// To is the instance's file. Its other keys stay.
	To string `toml:"to" json:"to"`
	// Keys are at the top level of both.
	Keys []string `toml:"keys" json:"keys"`
}
