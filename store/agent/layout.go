package agent

// Layout says where an agent keeps its state and its login under a home directory.
type Layout struct {
	// SessionDir is the agent's state directory, such as "{home}/.codex".
	SessionDir string `toml:"session_dir" json:"session_dir,omitempty"`
	// Target is where a container mounts SessionDir.
	Target string `toml:"target" json:"target,omitempty"`
	// AuthFiles are the files that hold the login, relative to the user's home.
	AuthFiles []string `toml:"auth_files" json:"auth_files,omitempty"`
}
