package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/stemma-store/stemma/internal/driver"
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

// ResumeParams names a conversation to open in an agent's interactive program.
type ResumeParams struct {
	// SessionID defaults to the newest session whose cwd is Dir, as with [Params.ContinueIn].
	SessionID string
	// Dir is where the person is. The program runs in the session's cwd, or here if that is gone.
	Dir string
	// Agent defaults to the session's.
	Agent string
	// Fork goes on in a new fork, whose cron tasks are paused, and leaves the session as it is.
	Fork bool

	// Args go at the end of the program's command line.
	Args []string
	// Stdin, Stdout and Stderr are the program's. Give files, so that it can tell a terminal.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// OnEvent is told of the session, and of anything that the person should know.
	OnEvent func(Event)
}

// ResumeResult is what came of a [Runner.Resume].
type ResumeResult struct {
	SessionID string `json:"session_id"`
	TurnID    string `json:"turn_id"`
	Agent     string `json:"agent"`
	NativeID  string `json:"native_id,omitempty"`
	// ResumeMode is native or rebuilt, and ResumeReason says why it is not native.
	ResumeMode   store.ResumeMode `json:"resume_mode,omitempty"`
	ResumeReason string           `json:"resume_reason,omitempty"`
	// Added counts the entries that came back from the program.
	Added int `json:"added"`
}

// Resume starts an agent's interactive program on a stored conversation: on the
// native session if the agent still has all of it, or else on a transcript that
// is added to the user's own. It holds the session's lease until the program
// exits, and then imports what was said there into the same session.
//
// It does not wait for a running turn: that is an [store.ErrBusy]. If ctx ends,
// the program is asked to stop, and what it has written is still imported.
func (r *Runner) Resume(ctx context.Context, p ResumeParams) (ResumeResult, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if err := r.join(); err != nil {
		return ResumeResult{}, err
	}
	defer r.running.Done()
	defer context.AfterFunc(r.life, func() { stop(errClosed) })()

	session, spec, err := r.sessionToResume(ctx, p)
	if err != nil {
		return ResumeResult{}, err
	}
	begun, err := r.store.HoldSession(ctx, store.HoldSessionParams{SessionID: session.ID, Agent: spec.Name, Lease: r.opts.Lease, NoWait: true})
	if err != nil {
		return ResumeResult{}, err
	}
	// A lease that is lost, as when the program is suspended, is no reason to close a person's terminal.
	_, release := r.store.KeepTurn(ctx, begun)
	defer release()

	v := terminalVisit{turn: &turn{
		runner: r, params: Params{OnEvent: p.OnEvent}, spec: spec, begun: begun, session: session, saving: context.WithoutCancel(ctx),
		request: driver.Request{Spec: spec, Model: cmp.Or(session.ChosenModel, spec.Model), SystemPrompt: session.SystemPrompt, Dir: session.CWD},
	}}
	v.emit(Event{Type: EventSession})
	err = v.run(ctx, p)
	err = errors.Join(err, v.endTurn(err))
	return ResumeResult{
		SessionID: session.ID, TurnID: begun.ID, Agent: spec.Name, NativeID: v.request.Resume,
		ResumeMode: v.mode, ResumeReason: v.reason, Added: v.added,
	}, err
}

// sessionToResume makes a fork only once it knows that the agent can take one.
func (r *Runner) sessionToResume(ctx context.Context, p ResumeParams) (session store.Session, spec agent.Spec, err error) {
	if p.SessionID == "" {
		session, err = r.latestSession(ctx, p.Dir)
	} else {
		session, err = r.store.Session(ctx, p.SessionID)
	}
	if err != nil {
		return session, spec, err
	}
	if session.HeadID == "" {
		return session, spec, fault.Invalidf("session %q is empty, so there is nothing to resume (begin it with stemma run --resume)", session.ID)
	}
	spec, err = r.findAgent(ctx, p.Agent, store.Target{SessionID: session.ID}, "")
	if err != nil {
		return session, spec, fmt.Errorf("%w; --agent claude or --agent codex can take any conversation", err)
	}
	if err := driver.CheckTerminal(spec); err != nil {
		return session, spec, err
	}
	switch {
	case driver.CanRebuild(spec):
	case p.Fork:
		return session, spec, errCannotRebuild(spec, "a fork is a new conversation to it")
	case spec.Name != session.Agent:
		return session, spec, errCannotRebuild(spec, "this is another's")
	}
	if p.Fork {
		session, err = r.store.Fork(ctx, store.ForkParams{SourceID: session.ID, Cron: store.ForkCronPaused, Reason: "resumed in a terminal"})
	}
	return session, spec, err
}

func errCannotRebuild(spec agent.Spec, why string) error {
	return fault.Conflictf("agent %q can open only its own sessions, and %s (give --agent claude or --agent codex, or go on with stemma run)", spec.Name, why)
}
