package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/stemma-store/stemma/store"
)

const codeNotFound = -32002

// acpSession is a native session that an agent's process has open.
type acpSession struct {
	id string
	// busy is held for a turn or an unloading, and guards the other fields.
	busy   chan struct{}
	loaded bool
	turn   int64
	// used ends the wait of the session's idle timer.
	used        chan struct{}
	model       string
	modelOption string
	tokens      store.Usage // the last count of an agent that counts from when it opened the session
}

// sessionState is the answer to session/new, session/load and session/resume.
type sessionState struct {
	SessionID string `json:"sessionId"`
	Modes     struct {
		Current   string `json:"currentModeId"`
		Available []struct {
			ID string `json:"id"`
		} `json:"availableModes"`
	} `json:"modes"`
	Options []configOption `json:"configOptions"`
}

type configOption struct {
	ID       string `json:"id"`
	Category string `json:"category"`
	Value    any    `json:"currentValue"` // a string or a boolean
}

func (p *Pool) runACPTurn(ctx context.Context, t *acpTurn) error {
	a := t.agent
	select {
	case <-a.ready:
	case <-ctx.Done():
		return ctx.Err()
	}
	if a.err != nil {
		return a.err
	}

	var state sessionState
	var err error
	id := t.req.Resume
	if id == "" {
		state, err = call[sessionState](ctx, a, acp.AgentMethodSessionNew, acp.NewSessionRequest{Cwd: t.req.Dir, McpServers: []acp.McpServer{}})
		if id = state.SessionID; err != nil || id == "" {
			return cmp.Or(err, errors.New("its new session has no id"))
		}
		t.sink.Bound(id)
	}
	s, err := a.hold(ctx, id)
	if err != nil {
		return err
	}
	defer p.rest(a, s, cmp.Or(t.req.Spec.IdleTTL.Duration, defaultIdleTTL))

	if s.loaded && s.turn+1 != t.req.Turn {
		a.unload(s) // what it has in memory may be behind what another process wrote
	}
	if !s.loaded {
		if t.req.Resume != "" {
			if state, err = a.restore(ctx, t.req); err != nil {
				return err
			}
		}
		if err := a.configure(ctx, s, state, t.req.Spec.Mode); err != nil {
			return err
		}
		s.loaded = true
	}
	if err := a.selectModel(ctx, s, t.req); err != nil {
		return err
	}
	s.turn = t.req.Turn
	return t.prompt(ctx, s)
}

// hold waits until the session is free, and takes it.
func (a *acpAgent) hold(ctx context.Context, id string) (*acpSession, error) {
	for {
		a.mu.Lock()
		s := a.sessions[id]
		if s == nil {
			s = &acpSession{id: id, busy: make(chan struct{}, 1)}
			a.sessions[id] = s
		}
		a.mu.Unlock()
		select {
		case s.busy <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		a.mu.Lock()
		current := a.sessions[id] == s
		a.mu.Unlock()
		if current {
			if s.used != nil {
				close(s.used)
			}
			return s, nil
		}
		<-s.busy // it was forgotten while we waited
	}
}

// rest frees a session, and unloads it if it is not used again within ttl.
func (p *Pool) rest(a *acpAgent, s *acpSession, ttl time.Duration) {
	if !s.loaded {
		a.forget(s)
		return
	}
	used := make(chan struct{})
	s.used = used
	p.mu.Lock()
	a.users++
	p.mu.Unlock()
	<-s.busy

	go func() {
		defer p.release(a)
		select {
		case <-used:
			return
		case <-a.proc.exited:
			return
		case <-time.After(ttl):
		}
		if s.busy <- struct{}{}; s.used != used {
			<-s.busy
			return
		}
		a.unload(s)
		a.forget(s)
	}()
}

// forget drops a held session.
func (a *acpAgent) forget(s *acpSession) {
	a.mu.Lock()
	if a.sessions[s.id] == s {
		delete(a.sessions, s.id)
	}
	a.mu.Unlock()
	s.used = nil
	<-s.busy
}

// unload asks the agent to free a session's memory. It keeps the session on disk.
func (a *acpAgent) unload(s *acpSession) {
	s.loaded, s.tokens = false, store.Usage{}
	if a.info.AgentCapabilities.SessionCapabilities.Close != nil {
		ctx, cancel := context.WithTimeout(context.Background(), 5*grace)
		defer cancel()
		// If this fails the session stays open, which restore allows for.
		_, _ = call[struct{}](ctx, a, acp.AgentMethodSessionClose, acp.CloseSessionRequest{SessionId: acp.SessionId(s.id)})
	}
}

// restore opens a session from the agent's own records. Nothing listens to the
// session yet, so whatever the agent replays is dropped.
func (a *acpAgent) restore(ctx context.Context, req Request) (sessionState, error) {
	can := a.info.AgentCapabilities
	method := acp.AgentMethodSessionResume
	if can.SessionCapabilities.Resume == nil {
		if method = acp.AgentMethodSessionLoad; !can.LoadSession {
			return sessionState{}, stale("the agent can neither resume nor load a session")
		}
	}
	state, err := call[sessionState](ctx, a, method,
		acp.LoadSessionRequest{SessionId: acp.SessionId(req.Resume), Cwd: req.Dir, McpServers: []acp.McpServer{}})
	refused, ok := errors.AsType[refusal](err)
	switch {
	case !ok:
		return state, err
	case strings.Contains(refused.Message, "already loaded"):
		return state, nil
	case isUnknownSession(err) || !loginText.MatchString(err.Error()) && a.lacks(ctx, req):
		return state, stale("%s: %v", method, err)
	}
	return state, fmt.Errorf("%s: %w", method, err)
}

func isUnknownSession(err error) bool {
	refused, ok := errors.AsType[refusal](err)
	if !ok {
		return false
	}
	text := strings.ToLower(refused.Error())
	return refused.Code == codeNotFound || strings.Contains(text, "session") && strings.Contains(text, "not found")
}

// lacks reports whether the agent's own list is without the session. OpenCode
// gives one error for an unknown session and for a fault.
func (a *acpAgent) lacks(ctx context.Context, req Request) bool {
	if a.info.AgentCapabilities.SessionCapabilities.List == nil {
		return false
	}
	params := acp.ListSessionsRequest{Cwd: &req.Dir}
	for {
		page, err := call[acp.ListSessionsResponse](ctx, a, acp.AgentMethodSessionList, params)
		if err != nil || slices.ContainsFunc(page.Sessions, func(s acp.SessionInfo) bool { return string(s.SessionId) == req.Resume }) {
			return false
		}
		if page.NextCursor == nil || *page.NextCursor == "" {
			return true
		}
		if params.Cursor != nil && *params.Cursor == *page.NextCursor {
			return false
		}
		params.Cursor = page.NextCursor
	}
}

// configure notes the model of a session that was just opened, and selects its mode.
func (a *acpAgent) configure(ctx context.Context, s *acpSession, state sessionState, mode string) error {
	s.noteOptions(state.Options)
	var offered []string
	for _, m := range state.Modes.Available {
		offered = append(offered, m.ID)
	}
	switch {
	case mode == "" || mode == state.Modes.Current || len(offered) == 0:
		return nil
	case !slices.Contains(offered, mode): // the mode that it is in may allow more than the user meant to
		return fmt.Errorf("it has no mode %q (set mode in config.toml to one of %q)", mode, offered)
	}
	_, err := call[struct{}](ctx, a, acp.AgentMethodSessionSetMode,
		acp.SetSessionModeRequest{SessionId: acp.SessionId(s.id), ModeId: acp.SessionModeId(mode)})
	return err
}

func (s *acpSession) noteOptions(options []configOption) {
	for _, o := range options {
		if model, ok := o.Value.(string); ok && o.Category == "model" {
			s.modelOption, s.model = o.ID, model
		}
	}
}

// selectModel chooses the model of an agent that has no flag for it.
func (a *acpAgent) selectModel(ctx context.Context, s *acpSession, req Request) error {
	if req.Model == "" || req.Model == s.model || len(req.Spec.ModelFlag) > 0 {
		return nil
	}
	if s.modelOption == "" {
		return fmt.Errorf("it offers no choice of model (set model_flag under [agents.%s] in config.toml)", req.Spec.Name)
	}
	_, err := call[struct{}](ctx, a, acp.AgentMethodSessionSetConfigOption, acp.SetSessionConfigOptionValueId{
		SessionId: acp.SessionId(s.id), ConfigId: acp.SessionConfigId(s.modelOption), Value: acp.SessionConfigValueId(req.Model),
	})
	if err != nil {
		return fmt.Errorf("select model %q: %w", req.Model, err)
	}
	s.model = req.Model
	return nil
}
