package agent

import (
	"cmp"
	"maps"
	"slices"
)

// Driver names the protocol that an agent's program speaks.
type Driver string

// The drivers.
const (
	DriverClaude  Driver = "claude"  // Claude Code's stream-json
	DriverCodex   Driver = "codex"   // codex exec --json, or its app server under PolicyAsk
	DriverACP     Driver = "acp"     // the Agent Client Protocol
	DriverCommand Driver = "command" // a prompt in, a reply out
	DriverEcho    Driver = "echo"    // no program: the reply repeats the prompt
)

// traits is what the store must know of a driver without running it.
type traits struct {
	// preset names the built-in agent whose program the driver is written for.
	preset string
	// home is the default for an agent that has a state directory.
	home Home
	// rebuilds is set if the agent resumes a transcript that Stemma wrote.
	rebuilds bool
	// needsContinueCommand is set if the agent resumes only through [Spec.ContinueCommand].
	needsContinueCommand bool
	// asks is set if the agent can wait for permission to use a tool.
	asks bool
	// takesMCP is set if the agent can be given MCP servers.
	takesMCP bool
}

var drivers = map[Driver]traits{
	DriverClaude:  {preset: "claude", home: HomeSession, rebuilds: true, asks: true, takesMCP: true},
	DriverCodex:   {preset: "codex", home: HomeSession, rebuilds: true, asks: true, takesMCP: true},
	DriverACP:     {home: HomeShared, asks: true, takesMCP: true},
	DriverCommand: {home: HomeSession, needsContinueCommand: true},
	DriverEcho:    {home: HomeSession},
}

// UnmarshalText accepts a driver's name.
func (d *Driver) UnmarshalText(text []byte) error {
	return oneOf(d, text, slices.Sorted(maps.Keys(drivers))...)
}

// WithDefaults returns s with its driver and home settled. An agent
// with the claude or codex driver also gets, for each field that it leaves nil or
// empty, that of the built-in agent, whatever it is called.
func (s Spec) WithDefaults() Spec {
	s.Driver = cmp.Or(s.Driver, DriverCommand)
	if base, ok := Preset(drivers[s.Driver].preset); ok {
		s.inherit(base)
	}
	if s.SessionDir == "" {
		s.Home = cmp.Or(s.Home, HomeHost)
	}
	s.Home = cmp.Or(s.Home, drivers[s.Driver].home)
	return s
}

// Rebuilds reports whether the agent can be given a conversation as a transcript
// in its own format. One is written only in an instance, never in the user's home.
func (s Spec) Rebuilds() bool {
	s = s.WithDefaults()
	return drivers[s.Driver].rebuilds && s.Home != HomeHost
}

// Resumes reports whether the agent can go on with a native session. A plain command
// needs a ContinueCommand for that. A spec with no command is of an agent that its host runs.
func (s Spec) Resumes() bool {
	return !drivers[s.WithDefaults().Driver].needsContinueCommand || len(s.Command) == 0 || len(s.ContinueCommand) > 0
}

// CanAsk reports whether the agent can be run under [PolicyAsk].
func (s Spec) CanAsk() bool { return drivers[s.Driver].asks }

func (s *Spec) inherit(base Spec) {
	s.Provider = cmp.Or(s.Provider, base.Provider)
	inheritList(&s.Command, base.Command)
	inheritList(&s.ModelFlag, base.ModelFlag)
	inheritList(&s.AllowFlags, base.AllowFlags)
	inheritList(&s.DenyFlags, base.DenyFlags)
	inheritList(&s.AskFlags, base.AskFlags)
	if s.SessionDir != "" && s.SessionDir != base.SessionDir {
		return // the built-in paths lie in another directory
	}
	s.SessionDir, s.Target = base.SessionDir, cmp.Or(s.Target, base.Target)
	inheritList(&s.AuthFiles, base.AuthFiles)
	inheritList(&s.AuthKeys, base.AuthKeys)
	inheritList(&s.ConfigFiles, base.ConfigFiles)
	inheritTable(&s.HomeEnv, base.HomeEnv)
	inheritTable(&s.Settings, base.Settings)
}

// inheritList leaves a list that is empty but not nil, which says "none".
func inheritList[T any](list *[]T, base []T) {
	if *list == nil {
		*list = base
	}
}

func inheritTable(table *map[string]string, base map[string]string) {
	if *table == nil {
		*table = base
	}
}
