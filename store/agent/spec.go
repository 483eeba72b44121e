// Package agent describes agent programs: how each is started, and where it
// keeps its state and its login. It is data only.
package agent

// Driver names the protocol that an agent's program speaks.
type Driver string

// The drivers.
const (
	DriverClaude  Driver = "claude"
	DriverCodex   Driver = "codex"
	DriverACP     Driver = "acp"
	DriverCommand Driver = "command"
)

// Spec describes one agent. Its TOML form is an [agents.NAME] table of config.toml.
type Spec struct {
	Name   string `toml:"-"`
	Driver Driver `toml:"driver"`
	// Command is the program and its first arguments. It never goes through a shell.
	Command []string `toml:"command"`
	// Env is added to the program's environment.
	Env map[string]string `toml:"env"`

	Layout
}
