package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

// acpSession is a native session that an agent's process has open.
type acpSession struct {
	id string
	// owner is the store's session that used it last, and idleTimer unloads it. acpAgent.mu guards both.
	owner     string
	idleTimer *time.Timer
	// busy is held for a turn or an unloading, and guards the other fields.
	busy          chan struct{}
	loaded        bool
	turn          int64
	dir, filesDir string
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
	ID       string         `json:"id"`
	Category string         `json:"category"`
	Value    any            `json:"currentValue"` // a string or a boolean
	Choices  []configChoice `json:"options"`
}

// configChoice is a value that an option may have, or a group of them.
type configChoice struct {
	Value string         `json:"value"`
	Group []configChoice `json:"options"`
}

func valuesOf(choices []configChoice) (values []string) {
	for _, c := range choices {
		if c.Value != "" {
			values = append(values, c.Value)
		}
		values = append(values, valuesOf(c.Group)...)
	}
	return values
}

// openRequest is the request of session/new, session/load and session/resume.
type openRequest struct {
	SessionID string          `json:"sessionId,omitempty"`
	Cwd       string          `json:"cwd"`
	MoreDirs  []string        `json:"additionalDirectories,omitempty"`
	Servers   []acp.McpServer `json:"mcpServers"`
	Meta      json.RawMessage `json:"_meta,omitempty"`
}

func (a *acpAgent) open(ctx context.Context, method string, req Request) (sessionState, error) {
	params := openRequest{SessionID: req.Resume, Cwd: req.Dir, Servers: a.mcpServers(req)}
	if configure := a.program.configureSession; configure != nil {
		configure(&params, req)
	}
	if dir := a.filesDir(req); dir != "" {
		params.MoreDirs = []string{dir}
	}
	return call[sessionState](ctx, a, method, params)
}

// filesDir returns the request's if a session can be opened with it. Any other agent asks before it reads there.
func (a *acpAgent) filesDir(req Request) string {
	if a.info.AgentCapabilities.SessionCapabilities.AdditionalDirectories == nil {
		return ""
	}
	return req.FilesDir
}

func (p *Pool) runACPTurn(ctx context.Context, t *acpTurn) error {
	a := t.agent
	select {
	case <-a.ready:
	case <-ctx.Done():
		return ctx.Err()
	}
	if a.err != nil {
		return report{class: cmp.Or(classOfText(a.err.Error()), store.FailureAgentUnavailable), text: a.err.Error()}.classify()
	}

	if t.req.Moved && a.program.keepsDirectory {
		return stale("it cannot move a session to another directory")
	}
	if check := a.program.checkDeny; check != nil && t.req.Spec.Permissions != agent.PolicyAllow {
		if err := check(t.req); err != nil {
			return err
		}
	}

	a.reportSkippedServers(t.req, t.sink)

	var state sessionState
	var err error
	id := t.req.Resume
	if id == "" {
		state, err = a.open(ctx, acp.AgentMethodSessionNew, t.req)
		id = state.SessionID
		if err != nil || id == "" {
			return cmp.Or(err, errors.New("its new session has no id"))
		}
		t.sink.Bound(id)
	}
	s, err := a.hold(ctx, id)
	if err != nil {
		return err
	}
	defer p.leave(t, s)

	if s.loaded && (s.turn+1 != t.req.Turn || s.dir != t.req.Dir || s.filesDir != a.filesDir(t.req)) {
		a.unload(s) // another process may have taken a turn, and a directory is given only on opening
	}
	if !s.loaded {
		if t.req.Resume != "" {
			state, err = a.restore(ctx, t.req)
			if err != nil {
				return err
			}
		}
		s.noteOptions(state.Options)
		if err := a.selectMode(ctx, s, state, t.req.Spec); err != nil {
			return err
		}
		s.loaded = true
	}
	if err := a.selectModel(ctx, s, t.req); err != nil {
		return err
	}
	s.turn, s.dir, s.filesDir = t.req.Turn, t.req.Dir, a.filesDir(t.req)
	return t.prompt(ctx, s)
}

// leave frees a turn's session. An agent that is slow to cancel keeps it a little
// longer, as other sessions share the process, and is stopped only after that.
func (p *Pool) leave(t *acpTurn, s *acpSession) {
	a := t.agent
	free := func() {
		if t.req.OwnTools != nil && s.loaded { // the next turn has another process
			a.unload(s)
		}
		p.idle(a, s, t.req.SessionID, cmp.Or(t.req.Spec.IdleTTL.Duration, defaultIdleTTL))
	}
	if t.unanswered == nil {
		free()
		return
	}
	go func() {
		select {
		case <-t.unanswered:
		case <-time.After(grace):
			a.proc.stop()
		}
		free()
	}()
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

// idle frees a session, and unloads it if it is not used again within ttl.
func (p *Pool) idle(a *acpAgent, s *acpSession, owner string, ttl time.Duration) {
	if !s.loaded {
		a.forget(s)
		return
	}
	used := make(chan struct{})
	s.used = used
	p.mu.Lock()
	a.users++
	p.mu.Unlock()
	timer := time.NewTimer(ttl)
	a.mu.Lock()
	s.owner, s.idleTimer = owner, timer
	a.mu.Unlock()
	<-s.busy

	go func() {
		defer p.release(a)
		select {
		case <-used:
			return
		case <-a.proc.exited:
			return
		case <-timer.C:
		}
		s.busy <- struct{}{}
		if s.used != used {
			<-s.busy
			return
		}
		a.unload(s)
		a.forget(s)
	}()
}

// Unload ends the idle time of a session's native sessions now. It does not wait.
func (p *Pool) Unload(sessionID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, a := range p.agents {
		a.mu.Lock()
		for _, s := range a.sessions {
			if s.idleTimer != nil && s.owner == sessionID {
				s.idleTimer.Reset(0)
			}
		}
		a.mu.Unlock()
	}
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
		method = acp.AgentMethodSessionLoad
		if !can.LoadSession {
			return sessionState{}, stale("the agent can neither resume nor load a session")
		}
	}
	state, err := a.open(ctx, method, req)
	refused, ok := errors.AsType[refusal](err)
	switch {
	case !ok:
		return state, err
	case strings.Contains(refused.Message, "already loaded"):
		return state, nil
	case isUnknownSession(err) || refused.report().classify().Class == store.FailureAgentFailed && !a.mayHave(ctx, req):
		return state, stale("%s: %v", method, err)
	}
	return state, fmt.Errorf("%s: %w", method, err)
}

// mayHave reports whether the agent keeps a list of sessions that is not known to
// lack this one. OpenCode gives one error for an unknown session and for a fault.
func (a *acpAgent) mayHave(ctx context.Context, req Request) bool {
	if a.info.AgentCapabilities.SessionCapabilities.List == nil {
		return false
	}
	params := acp.ListSessionsRequest{Cwd: &req.Dir}
	for {
		page, err := call[acp.ListSessionsResponse](ctx, a, acp.AgentMethodSessionList, params)
		if err != nil || slices.ContainsFunc(page.Sessions, func(s acp.SessionInfo) bool { return string(s.SessionId) == req.Resume }) {
			return true
		}
		if page.NextCursor == nil || *page.NextCursor == "" {
			return false
		}
		if params.Cursor != nil && *params.Cursor == *page.NextCursor {
			return true
		}
		params.Cursor = page.NextCursor
	}
}

// selectMode puts a session that was just opened in the spec's mode. An agent
// offers modes as such, or else as an option.
func (a *acpAgent) selectMode(ctx context.Context, s *acpSession, state sessionState, spec agent.Spec) error {
	mode := spec.Mode
	if spec.Permissions != agent.PolicyAllow {
		mode = cmp.Or(mode, a.program.denyMode)
	}
	if mode == "" || mode == state.Modes.Current {
		return nil
	}
	var offered []string
	for _, m := range state.Modes.Available {
		offered = append(offered, m.ID)
	}
	if slices.Contains(offered, mode) {
		_, err := call[struct{}](ctx, a, acp.AgentMethodSessionSetMode,
			acp.SetSessionModeRequest{SessionId: acp.SessionId(s.id), ModeId: acp.SessionModeId(mode)})
		return settingError("mode", mode, err)
	}
	for _, o := range state.Options {
		if o.Category != "mode" && o.ID != "mode" {
			continue
		}
		offered = valuesOf(o.Choices)
		if slices.Contains(offered, mode) {
			return settingError("mode", mode, a.setOption(ctx, s, o.ID, mode))
		}
	}
	// The mode that it is in may allow more than the user meant to.
	if len(offered) == 0 {
		return unavailable(fmt.Errorf("it offers no modes (remove mode from [agents.%s] in config.toml)", spec.Name))
	}
	return unavailable(fmt.Errorf("it has no mode %q (set mode in config.toml to one of %q)", mode, offered))
}

func (a *acpAgent) setOption(ctx context.Context, s *acpSession, option, value string) error {
	_, err := call[struct{}](ctx, a, acp.AgentMethodSessionSetConfigOption, acp.SetSessionConfigOptionValueId{
		SessionId: acp.SessionId(s.id), ConfigId: acp.SessionConfigId(option), Value: acp.SessionConfigValueId(value),
	})
	return err
}

// settingError keeps a setting that the agent refuses from being taken for a fault of the native session.
func settingError(setting, value string, err error) error {
	if _, refused := errors.AsType[refusal](err); refused {
		return unavailable(fmt.Errorf("select %s %q: %w", setting, value, err))
	}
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
		return unavailable(noModelFlag(req.Spec, req.Model))
	}
	if err := a.setOption(ctx, s, s.modelOption, req.Model); err != nil {
		return settingError("model", req.Model, err)
	}
	s.model = req.Model
	return nil
}
