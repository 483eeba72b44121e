package runner

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/stemma-store/stemma/internal/driver"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

// prepare works out what every rung needs: the prompt, the directory and the agent's home.
func (t *turn) prepare(ctx context.Context) (err error) {
	if err := driver.Check(t.spec); err != nil {
		return err
	}
	s := t.runner.store
	if t.session, err = s.Session(ctx, t.begun.SessionID); err != nil {
		return err
	}
	t.prompt = store.Entry{ID: t.begun.PromptID, Seq: t.session.Entries, Turn: t.session.Turns, Content: t.params.Prompt}
	if t.begun.Delivery == store.DeliveryInterrupted { // the prompt that was recorded stands
		if t.prompt, err = s.Entry(ctx, t.begun.SessionID, t.begun.PromptID); err != nil {
			return err
		}
	}
	t.request = driver.Request{
		Spec: t.spec, Model: cmp.Or(t.params.Model, t.spec.Model), SystemPrompt: t.session.SystemPrompt, Turn: t.session.Turns,
	}
	if t.request.Dir, err = t.workDir(); err != nil {
		return err
	}
	return t.prepareHome(ctx)
}

// workDir returns the session's cwd, or this process's if that is unknown or gone.
func (t *turn) workDir() (string, error) {
	if dir := cmp.Or(t.session.CWD, t.binding.CWD); dir != "" {
		if info, err := os.Stat(dir); err == nil && info.IsDir() {
			return filepath.Abs(dir)
		}
		t.noticef("the session's cwd %q is not a directory here, so the agent runs in the current one", dir)
	}
	if dir, err := os.Getwd(); err == nil {
		return dir, nil
	}
	return os.TempDir(), nil
}

// prepareHome readies the agent's instance. Doing so for every turn keeps its login as fresh as the user's.
func (t *turn) prepareHome(ctx context.Context) error {
	p := store.PrepareInstanceParams{Agent: t.spec}
	switch t.spec.WithDefaults().Home {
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
