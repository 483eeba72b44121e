package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/stemma-store/stemma/internal/driver"
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/resume"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
	"github.com/stemma-store/stemma/store/transcript"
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
	default:
		_, err := r.store.Binding(ctx, store.Target{SessionID: session.ID}, spec.Name)
		if errors.Is(err, store.ErrNotFound) {
			return session, spec, errCannotRebuild(spec, "it has never had this conversation")
		}
	}
	if p.Fork {
		session, err = r.store.Fork(ctx, store.ForkParams{SourceID: session.ID, Cron: store.ForkCronPaused, Reason: "resumed in a terminal"})
	}
	return session, spec, err
}

func errCannotRebuild(spec agent.Spec, why string) error {
	return fault.Conflictf("agent %q can open only its own sessions, and %s (give --agent claude or --agent codex, or go on with stemma run)", spec.Name, why)
}

// terminalVisit is one call to Resume, once it holds the session.
type terminalVisit struct {
	*turn
	mode    store.ResumeMode
	paths   []string // that hold the native session
	leftOut store.LeftOut
	// written is the end of a rebuilt transcript, before the program has had it.
	written resume.Mark
	added   int
}

func (v *terminalVisit) run(ctx context.Context, p ResumeParams) error {
	if !isModelName(v.request.Model) {
		return fault.Invalidf("model %.64q is not a model's name (change it with stemma set --model)", v.request.Model)
	}
	if !isDir(v.request.Dir) {
		if v.request.Dir != "" {
			v.noticef("the session's cwd %q is not a directory here, so the agent runs in this one", v.request.Dir)
		}
		v.request.Dir = p.Dir
	}
	if err := v.openNative(ctx); err != nil {
		return err
	}
	if v.mode == "" {
		if err := v.rebuild(ctx); err != nil {
			return err
		}
	}
	err := driver.RunTerminal(ctx, v.request, driver.Terminal{Stdin: p.Stdin, Stdout: p.Stdout, Stderr: p.Stderr, Args: p.Args})
	return errors.Join(err, v.bringBack())
}

// openNative chooses the agent's own session, if that has the whole conversation.
// Whatever has been said in it since the last import comes into the store first.
func (v *terminalVisit) openNative(ctx context.Context) error {
	s := v.runner.store
	b, err := s.Binding(ctx, store.Target{SessionID: v.session.ID}, v.spec.Name)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	found := false
	if b.NativeID != "" {
		found, err = v.catchUp(ctx, b)
		if err != nil {
			return err
		}
	}
	v.plan, err = s.PlanResume(ctx, store.PlanResumeParams{SessionID: v.session.ID, Agent: v.spec})
	switch {
	case err != nil:
	case v.plan.Modes[0] != store.ResumeNative:
		v.reason = v.plan.Reason
	case !found:
		v.reason = fmt.Sprintf("the agent no longer has native session %q", b.NativeID)
	case len(v.plan.Missed) > 0:
		v.reason = "the conversation has gone on without it"
	default:
		v.mode, v.leftOut = store.ResumeNative, b.LeftOut
	}
	return err
}

// catchUp imports a binding's native session, from the home that it was last used in.
func (v *terminalVisit) catchUp(ctx context.Context, b store.Binding) (found bool, _ error) {
	if b.InstanceID != "" && b.Outdated == "" {
		if err := v.prepareHome(ctx); err != nil {
			return false, err
		}
	}
	v.request.Resume, v.paths = b.NativeID, driver.FindSession(v.request, b.NativeID)
	if len(v.paths) == 0 {
		return false, nil
	}
	// The transcript of a session that the agent alone knows by this id must not become a session of its own.
	if b.NativeID != v.session.ID {
		if err := v.runner.store.RecordNativeID(ctx, v.begun.Token, b.NativeID); err != nil {
			return false, err
		}
	}
	report, err := v.importNative(v.begun.Token)
	if err != nil && len(report.Results) > 0 {
		v.noticef("the agent's own transcript cannot be read: %v", err)
	}
	return err == nil, ctx.Err()
}

func (v *terminalVisit) importNative(token string) (transcript.ImportReport, error) {
	return transcript.Import(v.saving, v.runner.store, v.paths, transcript.ImportOptions{Only: v.request.Resume, Token: token})
}

// rebuild writes the conversation in the user's own home, where the program has the person's settings.
func (v *terminalVisit) rebuild(ctx context.Context) (err error) {
	if !driver.CanRebuild(v.spec) {
		return errCannotRebuild(v.spec, v.reason)
	}
	v.session, err = v.runner.store.Session(ctx, v.session.ID)
	if err != nil {
		return err
	}
	v.request.Resume, v.request.HomeEnv = driver.NewNativeID(), nil
	// With the id recorded first, no watch takes the file for a new conversation.
	if err := v.runner.store.RecordNativeID(ctx, v.begun.Token, v.request.Resume); err != nil {
		return err
	}
	var r rung
	path, leftOut, err := driver.AddTranscript(v.request, v.historyToRebuild(ctx, &r))
	if err != nil {
		return fmt.Errorf("no transcript could be written for agent %q: %w (stemma compact makes a conversation shorter)", v.spec.Name, err)
	}
	leftOut.Shortened = r.leftOut.Shortened
	v.mode, v.paths, v.leftOut = store.ResumeRebuilt, []string{path}, leftOut
	v.noticef("the conversation was rebuilt for agent %q: %s", v.spec.Name, v.reason)
	if leftOut.Forgets() {
		v.noticef("the agent was not given %v (the history keeps everything)", leftOut)
	}
	v.written, err = resume.MarkEnd(path)
	return err
}

// bringBack imports what was said in the program, and binds the native session that now has it all.
func (v *terminalVisit) bringBack() error {
	s := v.runner.store
	if v.mode == store.ResumeRebuilt {
		end, err := resume.MarkEnd(v.written.Path)
		if err == nil && end == v.written { // the program did nothing with it
			v.request.Resume = ""
			return os.Remove(v.written.Path)
		}
	}
	token := v.begun.Token
	if _, err := s.RenewTurn(v.saving, store.RenewTurnParams{Token: token}); errors.Is(err, store.ErrLeaseLost) {
		token = ""
	}
	report, err := v.importNative(token)
	if err != nil {
		return fmt.Errorf("what was said is not in the store yet (run stemma import %s): %w", v.paths[0], err)
	}
	v.added = report.Added
	if report.HeadKept() {
		v.noticef("the session has changed meanwhile, so what was said is on a branch beside its history (see stemma tree %s)", v.session.ID)
		v.native.Outdated = "the conversation has gone on without it"
		return nil
	}
	v.native = store.NativeReport{HasTurn: true, Evidence: markEnd(resume.Mark{Path: driver.FindTranscript(v.request, v.request.Resume)})}
	if v.mode == store.ResumeNative {
		v.native.Instructions = v.plan.Instructions
		return nil
	}
	_, err = s.SetBinding(v.saving, store.SetBindingParams{
		Target: store.Target{SessionID: v.session.ID}, Agent: v.spec.Name, NativeID: v.request.Resume, CWD: v.request.Dir,
		Token: token, Reason: v.reason, LeftOut: v.leftOut, Evidence: v.native.Evidence,
	})
	return err
}

func (v *terminalVisit) endTurn(failure error) error {
	p := store.EndTurnParams{Token: v.begun.Token, ResumeMode: v.mode, ResumeReason: v.reason, LeftOut: v.leftOut, Native: &v.native}
	if failure != nil {
		p.Outcome, p.Error = store.TurnInterrupted, cleanText(failure.Error(), store.MaxFieldBytes)
	}
	_, err := v.runner.store.EndTurn(v.saving, p)
	if errors.Is(err, store.ErrLeaseLost) {
		return nil // the turn is on record as interrupted
	}
	return err
}
