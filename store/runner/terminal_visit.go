package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/stemma-store/stemma/internal/driver"
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/resume"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
	"github.com/stemma-store/stemma/store/transcript"
)

// terminalVisit is one call to Resume, once it holds the session.
type terminalVisit struct {
	*turn
	mode    store.ResumeMode
	paths   []string // that hold the native session
	leftOut store.LeftOut
	bound   bool // it is the native session of the agent's binding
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

// openNative chooses a session of the agent's own, if one has the whole conversation:
// that of its binding, or else one in the user's home that has been imported.
func (v *terminalVisit) openNative(ctx context.Context) error {
	s := v.runner.store
	if err := v.openBound(ctx); err != nil || v.mode != "" {
		return err
	}
	v.request.HomeEnv = nil
	imported, err := s.CurrentSources(ctx, v.session.ID)
	if err != nil {
		return err
	}
	for _, id := range slices.Compact(append(imported, v.session.ID)) {
		found, err := v.catchUp(ctx, id)
		if err != nil {
			return err
		}
		current, err := s.CurrentSources(ctx, v.session.ID)
		if err != nil {
			return err
		}
		switch {
		case found && slices.Contains(current, id):
			v.mode, v.reason = store.ResumeNative, ""
			return nil
		case found:
			v.reason = "the history here is no longer that of the agent's own session"
		case slices.Contains(imported, id) && v.session.Agent == v.spec.Name:
			v.reason = fmt.Sprintf("the agent no longer has native session %q", id)
		}
	}
	return nil
}

// openBound chooses the native session of the agent's binding, in the home that it was last used in.
func (v *terminalVisit) openBound(ctx context.Context) error {
	s := v.runner.store
	b, err := s.Binding(ctx, store.Target{SessionID: v.session.ID}, v.spec.Name)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	found := false
	if b.NativeID != "" && b.Outdated == "" {
		if b.InstanceID != "" {
			if err := v.prepareHome(ctx); err != nil {
				return err
			}
		}
		found, err = v.catchUp(ctx, b.NativeID)
		if err != nil {
			return err
		}
	}
	v.plan, err = s.PlanResume(ctx, store.PlanResumeParams{SessionID: v.session.ID, Agent: v.spec})
	switch {
	case err != nil:
	case v.plan.Modes[0] != store.ResumeNative || v.plan.Binding.Outdated != "":
		v.reason = cmp.Or(v.plan.Reason, v.plan.Binding.Outdated)
	case !found:
		v.reason = fmt.Sprintf("the agent no longer has native session %q", b.NativeID)
	default:
		v.mode, v.leftOut, v.bound = store.ResumeNative, b.LeftOut, true
	}
	return err
}

// catchUp imports what has been said in a native session since the last import, if the agent has that session.
func (v *terminalVisit) catchUp(ctx context.Context, nativeID string) (found bool, _ error) {
	v.request.Resume, v.paths = nativeID, driver.FindSession(v.request, nativeID)
	if len(v.paths) == 0 {
		return false, nil
	}
	// Under another id than the session's, an import would make a second session of it.
	if nativeID != v.session.ID {
		if err := v.runner.store.RecordNativeID(ctx, v.begun.Token, nativeID); err != nil {
			return false, err
		}
	}
	report, err := v.importNative(transcript.ImportOptions{Token: v.begun.Token, KeepRemoved: true})
	if err != nil && len(report.Results) > 0 {
		v.noticef("the agent's own transcript cannot be read: %v", err)
	}
	return err == nil && report.Removed == 0 && !headKept(report), ctx.Err()
}

func headKept(report transcript.ImportReport) bool {
	return slices.ContainsFunc(report.Results, func(r transcript.ImportResult) bool { return r.HeadKept })
}

func (v *terminalVisit) importNative(opts transcript.ImportOptions) (transcript.ImportReport, error) {
	opts.Only = v.request.Resume
	return transcript.Import(v.saving, v.runner.store, v.paths, opts)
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
	v.request.Resume = driver.NewNativeID()
	// With the id recorded first, no watch takes the file for a new conversation.
	if err := v.runner.store.RecordNativeID(ctx, v.begun.Token, v.request.Resume); err != nil {
		return err
	}
	var r rung
	path, leftOut, err := driver.AddTranscript(v.request, v.historyToRebuild(ctx, &r))
	if err != nil {
		return fmt.Errorf("no transcript could be written for agent %q: %w (stemma compact makes a conversation shorter)", v.spec.Name, err)
	}
	if err := v.markRebuilt(path); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	leftOut.Shortened = r.leftOut.Shortened
	v.mode, v.leftOut = store.ResumeRebuilt, leftOut
	v.noticef("the conversation was rebuilt for agent %q: %s", v.spec.Name, v.reason)
	if leftOut.Forgets() {
		v.noticef("the agent was not given %v (the history keeps everything)", leftOut)
	}
	return nil
}

// markRebuilt notes where the history ends in a new transcript, so that all that follows is taken as new.
func (v *terminalVisit) markRebuilt(path string) (err error) {
	v.paths = []string{path}
	v.written, err = resume.MarkEnd(path)
	if err != nil {
		return err
	}
	if v.written.Offset == 0 {
		return fault.Invalidf("session %q has no message, so there is nothing to resume (begin it with stemma run --resume)", v.session.ID)
	}
	_, err = v.importNative(transcript.ImportOptions{Token: v.begun.Token, Rebuilt: true})
	return err
}

// bringBack imports what was said in the program. A turn can then go on from the same native session, if it can reach it.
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
	if paths := driver.FindSession(v.request, v.request.Resume); paths != nil {
		v.paths = paths // the program may have unpacked or moved its file
	}
	report, err := v.importNative(transcript.ImportOptions{Token: token})
	if err != nil {
		return fmt.Errorf("what was said is not in the store yet (run stemma import %s): %w", v.paths[0], err)
	}
	v.added = report.EntriesAdded
	if headKept(report) {
		v.noticef("the session has changed meanwhile, so what was said is on a branch beside its history (see stemma tree %s)", v.session.ID)
		if v.bound {
			v.native.Outdated = "the conversation has gone on without it"
		}
		return nil
	}
	native := store.NativeReport{HasTurn: true, Evidence: markEnd(resume.Mark{Path: driver.FindTranscript(v.request, v.request.Resume)})}
	if v.bound {
		v.native, v.native.Instructions = native, v.plan.Instructions
		return nil
	}
	if v.spec.Home != agent.HomeHost {
		return nil // a turn runs in an instance, where it would not find this session
	}
	v.native = native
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
