package runner

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/driver"
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

// prepare works out what every rung needs: the plan, the prompt, the directory and the agent's home.
func (t *turn) prepare(ctx context.Context) (err error) {
	s := t.runner.store
	t.plan, err = s.PlanResume(ctx, store.PlanResumeParams{SessionID: t.begun.SessionID, Agent: t.spec, PromptID: t.begun.PromptID})
	if err != nil {
		return err
	}
	t.binding, t.reason = t.plan.Binding, t.plan.Reason
	t.result.FirstMode, t.result.ResumeMode, t.result.ResumeReason = t.plan.Modes[0], t.plan.Modes[0], t.plan.Reason

	if err := driver.Check(t.spec); err != nil {
		return err
	}
	t.session, err = s.Session(ctx, t.begun.SessionID)
	if err != nil {
		return err
	}
	t.prompt = store.Entry{ID: t.begun.PromptID, Type: store.EntryUserMessage, Content: t.params.Prompt, Author: t.params.Author}
	if t.begun.Delivery == store.DeliveryInterrupted || len(t.params.Attach) > 0 || !t.begun.QueuedAt.IsZero() { // the prompt that was recorded stands
		t.prompt, err = s.Entry(ctx, t.begun.SessionID, t.begun.PromptID)
		if err != nil {
			return err
		}
	}
	t.request = driver.Request{
		Spec: t.spec, SessionID: t.session.ID, Model: cmp.Or(t.params.Model, t.session.ChosenModel, t.spec.Model), SystemPrompt: t.session.SystemPrompt,
		PromptID: t.prompt.ID, Turn: t.session.Turns,
	}
	if !isModelName(t.request.Model) {
		return fault.Invalidf("model %.64q is not a model's name (change it with stemma set --model)", t.request.Model)
	}
	t.request.Dir, err = t.workDir(ctx)
	if err != nil {
		return err
	}
	if err := t.findFilesDir(ctx); err != nil {
		return err
	}
	t.prompt, t.images, err = t.checkOut(ctx, t.prompt)
	if err != nil {
		return err
	}
	return t.prepareHome(ctx)
}

// isModelName refuses what a program would read as a flag.
func isModelName(name string) bool { return !strings.HasPrefix(name, "-") && name == cleanName(name) }

// workDirOwner is the agent's name on the instance that stands in for a cwd
// that is gone. As an instance, the folder is private and goes with its session.
const workDirOwner = "stemma-workdir"

// workDir returns the session's cwd. A session that has never had one runs in this process's.
func (t *turn) workDir(ctx context.Context) (string, error) {
	dir, err := filepath.Abs(cmp.Or(t.session.CWD, t.binding.CWD))
	if err == nil && isDir(dir) {
		if t.session.CWD != "" && !filepath.IsAbs(t.session.CWD) {
			t.noticef("the session's cwd %q is relative, so the agent runs in %s here, and elsewhere from another process (give the whole path with stemma set --cwd)", t.session.CWD, dir)
		}
		return dir, nil
	}
	private, err := t.runner.store.PrepareInstance(ctx, store.PrepareInstanceParams{Agent: agent.Spec{Name: workDirOwner}, SessionID: t.begun.SessionID})
	if err != nil {
		return "", err
	}
	t.noticef("the session's cwd %q is not a directory here, so the agent runs in the private folder %s (choose another with stemma set --cwd)", dir, private.Dir)
	return private.Dir, nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// prepareHome readies the agent's instance. Doing so for every turn keeps its login as fresh as the user's.
func (t *turn) prepareHome(ctx context.Context) error {
	p := store.PrepareInstanceParams{Agent: t.spec}
	switch t.spec.Home {
	case agent.HomeHost:
		return nil
	case agent.HomeShared:
		p.Shared = true
	case agent.HomeSession:
		p.SessionID = t.begun.SessionID
	}
	p.Agent.SessionDir = cmp.Or(p.Agent.SessionDir, "{home}")
	instance, err := t.runner.store.PrepareInstance(ctx, p)
	if err != nil {
		return err
	}
	if at := instance.ExpiresAt; !at.IsZero() && at.Before(time.Now()) && !t.spec.PlainCopy {
		t.noticef("the login of agent %q expired at %s, and a copy cannot renew it (run %s yourself once)",
			t.spec.Name, at.Format(time.RFC3339), t.spec.Name)
	}
	t.instance, t.request.HomeEnv = instance.Instance, instance.Env
	return nil
}
