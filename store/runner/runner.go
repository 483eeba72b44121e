// Package runner takes a turn from prompt to commit: it begins the turn in the
// store, gives an agent the conversation so far, and saves what the agent does.
//
// The agent gets that conversation by the first rung of a ladder that works,
// and the turn records which and why: see [store.ResumePlan].
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/stemma-store/stemma/internal/driver"
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

// defaultLease is short because a runner renews it: it is how long a runner
// that was killed keeps its session from others.
const defaultLease = 20 * time.Second

// Options adjusts a Runner. The zero value runs the built-in agents.
type Options struct {
	// LookupAgent finds an agent by name. It defaults to [agent.Preset].
	LookupAgent func(name string) (agent.Spec, error)
	// DefaultAgent takes a turn for which neither the caller nor the session
	// names one. It defaults to "claude".
	DefaultAgent string
	// Lease is the length of a turn's lease, which is renewed while the agent works.
	Lease time.Duration
	// MaxAgents is how many detached turns and cron fires run at once. It defaults to 8.
	MaxAgents int
	// MaxQueued is how many detached turns may wait. It defaults to [store.DefaultMaxQueued].
	MaxQueued int
	// Program is the stemma command, by default the one on the PATH. Only an ACP
	// agent that has StemmaTools and takes no MCP server over HTTP needs it.
	Program string
}

// Runner runs turns, and keeps ACP agents alive between them. It is safe for concurrent use.
type Runner struct {
	store *store.Store
	opts  Options
	pool  driver.Pool
	slots slots

	mu      sync.Mutex // orders a turn's joining running with the end of life
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
}

// New returns a Runner. Close it before the store.
func New(s *store.Store, opts Options) *Runner {
	if opts.LookupAgent == nil {
		opts.LookupAgent = preset
	}
	opts.DefaultAgent, opts.Lease = cmp.Or(opts.DefaultAgent, agent.DefaultName), cmp.Or(opts.Lease, defaultLease)
	opts.Program = cmp.Or(opts.Program, "stemma")
	r := &Runner{store: s, opts: opts, slots: make(slots, cmp.Or(max(opts.MaxAgents, 0), defaultMaxAgents))}
	r.life, r.end = context.WithCancel(context.Background())
	return r
}

func preset(name string) (agent.Spec, error) {
	spec, ok := agent.Preset(name)
	if !ok {
		return spec, fault.NotFoundf("agent %.64q is not built in", name)
	}
	return spec, nil
}

// Close interrupts the turns that are running, waits until they are recorded, and stops every agent.
func (r *Runner) Close() {
	r.mu.Lock()
	r.end()
	r.mu.Unlock()
	r.running.Wait()
	r.pool.Close()
}

// Unload has ACP agents free a session now, and not after their idle_ttl. A process
// that has no other session ends. The conversation is kept, and a running turn goes on.
func (r *Runner) Unload(sessionID string) { r.pool.Unload(sessionID) }

// Params is a message to answer. Only Prompt is required.
type Params struct {
	// Target is an existing session, or a channel, which is opened if need be.
	// With neither that nor Continue, the turn gets a new session.
	store.Target
	// Continue takes the most recently updated session, leaving out archived
	// ones, children and those of channels.
	Continue bool
	// ContinueIn is Continue among the sessions whose cwd is this directory.
	ContinueIn string
	// Label, if not empty, becomes the channel's.
	Label string
	// Session describes the session if the turn makes one. One that exists keeps
	// its own system prompt and cwd.
	Session store.CreateSessionParams

	// Prompt may be empty if there are attachments.
	Prompt string
	// Author is who sent it, where a conversation has several people.
	Author string
	// Attach are files to store with it. An image reaches the model as an image, and any other file as a path.
	Attach []store.NewAttachment
	// MessageID and FireKey make a redelivery safe, as in [store.BeginTurnParams].
	MessageID string
	FireKey   string

	// Agent defaults to the one that took the session's last turn.
	Agent string
	// Model is for this turn alone. It defaults to the session's ChosenModel, or else to the agent's.
	Model string
	// NoWait returns [store.ErrBusy] in place of waiting behind other turns.
	NoWait bool
	// WaitIfRunning does not return [store.ErrBusy] for a message that is being
	// answered: it waits for that reply, or takes the turn again if none comes.
	WaitIfRunning bool
	// Timeout bounds the agent's work, in place of the agent's own limit.
	Timeout time.Duration
	// MCPServers are given to the agent for this turn alone. Their tools are subject to its permissions.
	MCPServers []agent.MCPServer

	// OnEvent is told of the turn as it happens, one event at a time. The turn waits for it.
	OnEvent func(Event)
	// OnThought is given the model's reasoning a piece at a time, ahead of its entry,
	// if the agent streams it. It is called as OnEvent is.
	OnThought func(delta string)

	// compacts makes the reply the session's summary.
	compacts bool
	// sessionAgent, if set, stays the session's agent, whoever takes this turn.
	sessionAgent string
	// slot, if set, must be held while the agent works.
	slot *slot
}

// Result is the end of a turn.
type Result struct {
	SessionID string `json:"session_id"`
	TurnID    string `json:"turn_id"`
	// Text is the agent's messages, with a blank line between them.
	Text string `json:"text"`
	// Saved is false if the store does not have all of the turn.
	Saved   bool              `json:"saved"`
	Outcome store.TurnOutcome `json:"outcome" enum:"running,done,failed,interrupted"`
	Error   string            `json:"error,omitempty"`
	// Code is the Error's class, as the HTTP API names them.
	Code     string         `json:"code,omitempty"`
	Delivery store.Delivery `json:"delivery" enum:"new,interrupted,running,done"`

	// ResumeMode is the rung that the agent took, or FirstMode if it took none.
	ResumeMode   store.ResumeMode `json:"resume_mode,omitempty" enum:"new,native,rebuilt,injected"`
	ResumeReason string           `json:"resume_reason,omitempty"`
	// Omitted counts the messages that an injection left out.
	Omitted int64 `json:"omitted,omitempty"`

	Agent    string      `json:"agent"`
	Model    string      `json:"model,omitempty"`
	Provider string      `json:"provider,omitempty"`
	Usage    store.Usage `json:"usage"`

	// FirstMode is the rung that was tried first, which [Runner.Why] predicts.
	FirstMode store.ResumeMode `json:"first_mode,omitempty" enum:"new,native,rebuilt,injected"`
	// LeftOut is all that the agent lacked in this turn, on any rung.
	LeftOut store.LeftOut `json:"left_out,omitzero"`
	// Failure says what kind of failure a failed turn met, and RetryAt when the provider said to try again.
	Failure store.Failure `json:"failure,omitempty" enum:"auth_expired,rate_limited,agent_unavailable,context_full,agent_failed"`
	RetryAt time.Time     `json:"retry_at,omitzero"`
	// StopReason says why the reply ended early, such as "max_tokens" or "refusal".
	StopReason string `json:"stop_reason,omitempty"`
	// CancelledAt is set if the turn was cancelled.
	CancelledAt time.Time `json:"cancelled_at,omitzero" doc:"When the turn was cancelled, if it was."`
	// CancelledBy is who asked for that, if they said.
	CancelledBy string `json:"cancelled_by,omitempty" doc:"Who cancelled it, if they said."`
}

// Run answers a message, after any earlier turns of its session. A message that
// was answered or cancelled before gets its stored reply, and one that is being answered now
// is an [store.ErrBusy], unless p says to wait.
//
// Once the turn has begun, the Result is valid even with an error: it holds
// the agent's reply before it failed, or a reply that could not be saved. If
// ctx ends, the agent is stopped and the turn is recorded as interrupted.
func (r *Runner) Run(ctx context.Context, p Params) (Result, error) {
	ctx, leave, err := r.enter(ctx)
	if err != nil {
		return Result{}, err
	}
	defer leave()

	spec, err := r.resolve(ctx, &p)
	if err == nil && p.MessageID == "" && p.FireKey == "" { // otherwise it may have been answered already, which needs no program
		err = driver.Check(spec)
	}
	if err != nil {
		return Result{}, err
	}
	begun, err := r.store.BeginTurn(ctx, p.message(spec.Name, r.opts.Lease))
	if err != nil {
		return Result{}, err
	}
	return r.answer(ctx, p, spec, begun)
}

func (p *Params) message(agentName string, lease time.Duration) store.BeginTurnParams {
	return store.BeginTurnParams{
		Target: p.Target, Label: p.Label, Session: p.Session, Prompt: p.Prompt, Author: p.Author, Attach: p.Attach,
		MessageID: p.MessageID, FireKey: p.FireKey,
		Agent: agentName, Lease: lease, NoWait: p.NoWait, WaitIfRunning: p.WaitIfRunning,
	}
}

// answer takes a turn that has begun to its end.
func (r *Runner) answer(ctx context.Context, p Params, spec agent.Spec, begun store.BegunTurn) (_ Result, err error) {
	ctx = store.WithoutGrant(ctx) // the grant has let the turn begin, and the rest is the host's own work
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	t := &turn{
		runner: r, params: p, spec: spec, begun: begun, stop: stop, saving: context.WithoutCancel(ctx),
		result: Result{SessionID: begun.SessionID, TurnID: begun.ID, Agent: begun.Agent, Delivery: begun.Delivery},
	}
	t.emit(Event{Type: EventSession})
	if begun.Token == "" {
		err = t.repeat()
	} else {
		err = t.take(ctx)
	}
	if err != nil {
		t.result.Error, t.result.Code = err.Error(), fault.Of(err).Code
	}
	t.emit(Event{Type: EventResult, Result: &t.result})
	return t.result, err
}

var errClosed = fault.Errorf(store.ErrClosed, "the runner was closed")

// enter makes Close end the context that it returns, and wait until leave is called.
func (r *Runner) enter(ctx context.Context) (_ context.Context, leave func(), _ error) {
	if err := r.join(); err != nil {
		return nil, nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	forget := context.AfterFunc(r.life, func() { stop(errClosed) })
	return ctx, func() {
		forget()
		stop(nil)
		r.running.Done()
	}, nil
}

func (r *Runner) join() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.life.Err() != nil {
		return errClosed
	}
	r.running.Add(1)
	return nil
}

// resolve settles the session and the agent, so that a turn which cannot start records nothing.
func (r *Runner) resolve(ctx context.Context, p *Params) (spec agent.Spec, err error) {
	p.Continue = p.Continue || p.ContinueIn != ""
	switch {
	case strings.TrimSpace(p.Prompt) == "" && len(p.Attach) == 0:
		return spec, fault.Invalidf("the prompt is empty")
	case p.Continue && (p.SessionID != "" || p.Channel != ""):
		return spec, fault.Invalidf("continue chooses the session, so name neither a session nor a channel")
	case !isModelName(p.Model):
		return spec, fault.Invalidf("model %.64q is not a model's name", p.Model)
	case p.Timeout < 0:
		return spec, fault.Invalidf("timeout %v is negative", p.Timeout)
	}
	if err := CheckMCPServers(p.MCPServers); err != nil {
		return spec, err
	}
	if p.Continue {
		latest, err := r.latestSession(ctx, p.ContinueIn)
		if err != nil {
			return spec, fmt.Errorf("nothing to continue: %w", err)
		}
		p.SessionID = latest.ID
	}
	return r.findAgent(ctx, p.Agent, p.Target, p.Session.Agent)
}

// latestSession returns the newest session that is no channel's: of those in dir, if that is not empty.
func (r *Runner) latestSession(ctx context.Context, dir string) (store.Session, error) {
	if dir == "" {
		return r.store.LatestSession(ctx, store.ListSessionsParams{NoChannel: true})
	}
	// A shell knows a directory by the links that led there, and an agent by its real path.
	resolved, _ := filepath.EvalSymlinks(dir)
	var latest store.Session
	for _, cwd := range []string{filepath.Clean(dir), cmp.Or(resolved, dir)} {
		session, err := r.store.LatestSession(ctx, store.ListSessionsParams{NoChannel: true, CWD: cwd})
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return session, err
		}
		if latest.ID == "" || session.UpdatedAt.After(latest.UpdatedAt) {
			latest = session
		}
	}
	if latest.ID == "" {
		return latest, fault.NotFoundf("no session has the cwd %q (find one with stemma ls, or bring in the agents' own with stemma import)", dir)
	}
	return latest, nil
}

// findAgent returns the agent that is named, or else that of the target's session, or else the fallback.
func (r *Runner) findAgent(ctx context.Context, name string, target store.Target, fallback string) (agent.Spec, error) {
	if name == "" {
		last, err := r.lastAgent(ctx, target)
		if err != nil {
			return agent.Spec{}, err
		}
		name = cmp.Or(last, fallback, r.opts.DefaultAgent)
	}
	spec, err := r.opts.LookupAgent(name)
	spec.Name = name
	return spec.WithDefaults(), err
}

// lastAgent returns the agent of the target's session, if there is one.
func (r *Runner) lastAgent(ctx context.Context, target store.Target) (string, error) {
	id := target.SessionID
	if id == "" && target.Channel != "" {
		channel, err := r.store.Channel(ctx, target.Scope, target.Channel)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return "", err
		}
		id = channel.SessionID
	}
	if id == "" {
		return "", nil
	}
	session, err := r.store.Session(ctx, id)
	return session.Agent, err
}
