package driver

import (
	"cmp"
	"context"
	"io/fs"
	"slices"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store/agent"
)

// drivers holds every driver. Its name, and the little that the store must know
// of it, are in package agent.
func drivers() map[agent.Driver]driver {
	return map[agent.Driver]driver{
		agent.DriverClaude:  claudeDriver(),
		agent.DriverCodex:   codexDriver(),
		agent.DriverACP:     acpDriver(),
		agent.DriverCommand: commandDriver(),
		agent.DriverEcho:    echoDriver(),
	}
}

// driver is all that Stemma knows about one way to talk to agents.
type driver struct {
	// run takes one turn. It starts a native session or resumes req.Resume, passes
	// on the model, system prompt and permissions, and says what a failure means.
	run func(ctx context.Context, p *Pool, req Request, sink Sink) (Result, error)
	// inProcess is set if it needs no program.
	inProcess bool
	// hidesTools is set if the agent may run tools without reporting them.
	hidesTools bool
	// choosesModel is set if it needs no model_flag to obey a choice of model.
	choosesModel bool
	// keys lists the settings that it obeys, of those that not every driver has.
	keys []string
	// check, if not nil, refuses a spec that the agent would not obey.
	check func(agent.Spec) error

	// findTranscript, if not nil, returns the name of a native session's file in
	// the agent's state directory, or "".
	findTranscript func(state fs.FS, cwd, id string) string
	// format and transcriptName say how and where a transcript is written for an agent that resumes one.
	format         format.Name
	transcriptName func(format.Header) string
	// idlePattern matches the compressed file in which the agent puts an idle "{session}" away, and from which it still resumes.
	idlePattern string
	// resumeArgs, if not nil, follow the spec's Command to open req.Resume in the agent's interactive program.
	resumeArgs func(req Request) []string
}

// ShowsTools reports whether every tool that the agent runs reaches the [Sink].
func ShowsTools(s agent.Spec) bool { return !drivers()[s.WithDefaults().Driver].hidesTools }

// driverOf returns the agent's driver, or why a turn cannot be run with it. A
// spec that only has a Layout is still good for preparing instances.
func driverOf(s agent.Spec) (driver, error) {
	s.Driver = cmp.Or(s.Driver, agent.DriverCommand)
	err := cmp.Or(
		s.Driver.UnmarshalText([]byte(s.Driver)),
		s.Home.UnmarshalText([]byte(cmp.Or(s.Home, agent.HomeHost))),
		new(agent.Policy).UnmarshalText([]byte(cmp.Or(s.Permissions, agent.PolicyDeny))),
	)
	if err != nil {
		return driver{}, fault.Invalidf("agent %q: %w", s.Name, err)
	}
	d := drivers()[s.Driver]
	if !d.inProcess && (len(s.Command) == 0 || s.Command[0] == "") {
		return d, fault.Invalidf("agent %q has no command (set command = [\"program\", ...] under [agents.%s] in config.toml)", s.Name, s.Name)
	}
	for _, setting := range []struct {
		key   string
		given bool
	}{
		{"continue_command", len(s.ContinueCommand) > 0},
		{`permissions = "ask"`, s.Permissions == agent.PolicyAsk && !s.CanAsk()},
		{"stemma_tools", s.StemmaTools && !s.TakesMCP()},
		{"files_flag", len(s.FilesFlag) > 0},
		{"mode", s.Mode != ""},
		{"allow_kinds", len(s.AllowKinds) > 0},
	} {
		if setting.given && !slices.Contains(d.keys, setting.key) {
			return d, fault.Invalidf("agent %q: the %s driver has no use for %s (remove it from [agents.%s] in config.toml)",
				s.Name, s.Driver, setting.key, s.Name)
		}
	}
	if s.Model != "" && len(s.ModelFlag) == 0 && !d.choosesModel {
		return d, noModelFlag(s, s.Model)
	}
	if d.check != nil {
		return d, d.check(s)
	}
	return d, nil
}

func noModelFlag(s agent.Spec, model string) error {
	return fault.Invalidf(`model %.64q cannot be passed to the program (set model_flag = ["--model", "{model}"] or the like under [agents.%s] in config.toml)`, model, s.Name)
}
