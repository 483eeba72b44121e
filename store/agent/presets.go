package agent

import (
	"cmp"
	"maps"
	"slices"
)

// DefaultName names the agent that takes a turn when neither the caller, the session nor the host's settings name one.
const DefaultName = "claude"

// launches says how the built-in agents start. It builds a new map for each
// call, so that a caller may change what it gets.
func launches() map[string]Spec {
	model := func() []string { return []string{"--model", "{model}"} }
	return map[string]Spec{
		"echo": {Driver: DriverEcho},
		"claude": {
			Driver: DriverClaude, Command: []string{"claude"}, Provider: "anthropic", ModelFlag: model(),
			// A project's settings can name hooks and servers to run, and tools to allow.
			DenyFlags:  []string{"--permission-mode", "dontAsk", "--setting-sources", "user"},
			AllowFlags: []string{"--permission-mode", "bypassPermissions"},
			// An approval has no place for the answer to a question.
			AskFlags: []string{"--permission-mode", "default", "--setting-sources", "user", "--disallowedTools=AskUserQuestion"},
		},
		"codex": {
			Driver: DriverCodex, Command: []string{"codex"}, Provider: "openai", ModelFlag: model(),
			// A setting, unlike --sandbox, can be overridden by an extra flag.
			DenyFlags:  []string{"-c", `sandbox_mode="read-only"`},
			AllowFlags: []string{"-c", `sandbox_mode="danger-full-access"`},
		},
		"gemini": {
			Driver: DriverACP, Command: []string{"gemini", "--acp"}, Provider: "google", ModelFlag: model(),
			// It reads nothing outside its workspace, and does not ask.
			FilesFlag: []string{"--include-directories={dir}"},
		},
		"copilot":    {Driver: DriverACP, Command: []string{"copilot", "--acp"}, ModelFlag: model()},
		"opencode":   {Driver: DriverACP, Command: []string{"opencode", "acp"}},
		"claude-acp": {Driver: DriverACP, Command: []string{"claude-agent-acp"}, Provider: "anthropic", Mode: "default"},
		"pi": {
			Driver: DriverCommand, Command: []string{"pi", "-p"}, ModelFlag: model(),
			// A project can bring extensions, and name packages to install.
			DenyFlags: []string{"--tools", "read,grep,find,ls", "--no-extensions", "--offline"},
		},
	}
}

// resumeCommands says how a person opens a conversation, where the driver cannot tell.
func resumeCommands() map[string][]string {
	return map[string][]string{
		"claude-acp": {"claude", "--resume", "{session}"},
		"copilot":    {"copilot", "--resume={session}"},
		"gemini":     {"gemini", "--resume", "{session}"},
		"opencode":   {"opencode", "--session", "{session}"},
		"pi":         {"pi", "--session", "{session}"},
	}
}

// layoutOwners names the agents that keep their state where another does.
var layoutOwners = map[string]string{"claude-acp": "claude"}

// Preset returns the built-in agent of that name. Some have only a Layout:
// instances can be prepared for them, and they run over ACP once given a Command.
func Preset(name string) (Spec, bool) {
	spec, launchable := launches()[name]
	layout, known := layouts()[cmp.Or(layoutOwners[name], name)]
	if !launchable && !known {
		return Spec{}, false
	}
	if !launchable {
		spec.Driver = DriverACP
	}
	spec.Name, spec.Layout, spec.ResumeCommand = name, layout, resumeCommands()[name]
	return spec, true
}

// Presets returns every built-in agent, in order of name.
func Presets() []Spec {
	names := slices.AppendSeq(slices.Collect(maps.Keys(layouts())), maps.Keys(launches()))
	slices.Sort(names)
	var specs []Spec
	for _, name := range slices.Compact(names) {
		spec, _ := Preset(name)
		specs = append(specs, spec)
	}
	return specs
}
