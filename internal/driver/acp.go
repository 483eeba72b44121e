package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coder/acp-go-sdk"
)

// startTimeout bounds the handshake. A cold start takes some agents ten seconds.
const startTimeout = 2 * time.Minute

// acpAgent is one long-lived ACP process, serving any number of sessions.
type acpAgent struct {
	key   string
	users int // turns and loaded sessions that need the process; guarded by Pool.mu
	proc  *process
	conn  *acp.Connection

	ready   chan struct{} // closed once info and program, or else err, are set
	program acpProgram
	info    acp.InitializeResponse
	err     error

	mu       sync.Mutex
	sessions map[string]*acpSession
	turns    map[string]*inbox // by native id; updates for any other session are dropped
}

// acpDriver keeps an agent's process alive, and speaks the Agent Client Protocol to it.
func acpDriver() driver {
	return driver{run: runACP, choosesModel: true, keys: []string{"mode", "allow_kinds", "files_flag"}, findTranscript: findACPTranscript}
}

func runACP(ctx context.Context, p *Pool, req Request, sink Sink) (Result, error) {
	req.policyEnv = acpPolicyEnv(req)
	for first := true; ; first = false {
		a, reused, err := p.acquire(req)
		if err != nil {
			return Result{}, err
		}
		turn := acpTurn{agent: a, req: req, sink: sink, since: time.Now(), calls: map[string]*acpCall{}}
		err = p.runACPTurn(ctx, &turn)
		if errors.Is(err, ErrStale) || ctx.Err() != nil {
			go p.releaseLater(a) // the next rung would pay for a cold start, and a cancelled turn for the exit
		} else {
			p.release(a)
		}
		// A process that died while idle may be found out only now.
		if diedIdle := reused && !turn.gotOutput && errors.Is(err, errDied); !diedIdle || !first || ctx.Err() != nil {
			return turn.result, err
		}
	}
}

// acquire returns the agent's process, starting one if none is alive.
func (p *Pool) acquire(req Request) (a *acpAgent, reused bool, err error) {
	serverFlags, env := copilotServerFlags(req)
	req.serverEnv = env
	argv := slices.Concat(req.Spec.Command, filesFlags(req), serverFlags, specFlags(req.Spec, req.Model))
	key := fmt.Sprintf("%q %q %q %q %q %s", req.Spec.Name, argv, req.HomeEnv, req.policyEnv, req.Spec.Env, serversKey(req))
	p.mu.Lock()
	defer p.mu.Unlock()
	a = p.agents[key]
	if a != nil && a.alive() {
		a.users++
		return a, true, nil
	}
	req.silence = nil // the process outlives the turn, and its log says nothing of any one session
	proc, err := start(req, argv, "")
	if err != nil {
		return nil, false, err
	}
	a = &acpAgent{
		key: key, users: 1, proc: proc, ready: make(chan struct{}),
		sessions: map[string]*acpSession{}, turns: map[string]*inbox{},
	}
	rest, toSDK := io.Pipe()
	a.conn = acp.NewConnection(a.answer, proc.stdin, rest)
	a.conn.SetLogger(slog.New(slog.DiscardHandler))
	go func() {
		defer proc.stdout.file.Close()
		toSDK.CloseWithError(eachLine(func(line []byte) error { return a.route(line, toSDK) })(proc.stdout))
	}()
	go func() {
		<-a.conn.Done()
		rest.Close()
		proc.stop()
	}()
	go a.initialize()
	if p.agents == nil {
		p.agents = map[string]*acpAgent{}
	}
	p.agents[key] = a
	return a, false, nil
}

// release stops the process once nothing needs it.
func (p *Pool) release(a *acpAgent) {
	p.mu.Lock()
	a.users--
	unused := a.users == 0
	if unused && p.agents[a.key] == a {
		delete(p.agents, a.key)
	}
	p.mu.Unlock()
	if unused {
		a.close()
	}
}

func (p *Pool) releaseLater(a *acpAgent) {
	a.proc.awaitExit(time.Minute)
	p.release(a)
}

// Close stops every agent. No call to Run may be in progress, or follow.
func (p *Pool) Close() {
	p.mu.Lock()
	agents := p.agents
	p.agents = nil
	p.mu.Unlock()
	var wg sync.WaitGroup
	for _, a := range agents {
		wg.Go(a.close)
	}
	wg.Wait()
}

// close ends the agent's input, which lets it write out its state and exit.
func (a *acpAgent) close() {
	a.proc.stdin.Close()
	a.proc.awaitExit(grace)
	a.proc.stop()
}

func (a *acpAgent) alive() bool {
	select {
	case <-a.proc.exited:
	case <-a.conn.Done():
	default:
		return true
	}
	return false
}

func (a *acpAgent) initialize() {
	defer close(a.ready)
	ctx, cancel := context.WithTimeoutCause(context.Background(), startTimeout,
		fmt.Errorf("no answer to ACP's initialize in %s (is its command right?)", startTimeout))
	defer cancel()
	// The SDK's request has no field for the capability that brings a compaction's summary.
	hello := fmt.Appendf(nil, `{"protocolVersion":%d,"clientInfo":{"name":"stemma","version":"1"},"clientCapabilities":{"session":{"compaction":{}}}}`,
		acp.ProtocolVersionNumber)
	info, err := call[acp.InitializeResponse](ctx, a, acp.AgentMethodInitialize, json.RawMessage(hello))
	if err == nil && info.ProtocolVersion != acp.ProtocolVersionNumber {
		err = fmt.Errorf("it speaks ACP version %d, not %d", info.ProtocolVersion, acp.ProtocolVersionNumber)
	}
	if err != nil {
		a.err = err
		a.proc.stop()
		return
	}
	a.info = info
	if info.AgentInfo != nil {
		a.program = acpPrograms()[info.AgentInfo.Name]
	}
}

// route takes notifications out of the stream before the SDK sees it. The SDK
// closes the connection when 1,024 are waiting, as they are in any long replay.
func (a *acpAgent) route(line []byte, sdk io.Writer) error {
	var msg struct {
		ID     json.RawMessage `json:"id"`
		Method string          `json:"method"`
		Params struct {
			SessionID string          `json:"sessionId"`
			Update    json.RawMessage `json:"update"`
		} `json:"params"`
	}
	_ = json.Unmarshal(line, &msg) // a line that is no message has no id and no method
	if msg.ID != nil {
		_, err := fmt.Fprintf(sdk, "%s\n", line)
		return err
	}
	if in := a.inbox(msg.Params.SessionID); in != nil && msg.Method == acp.ClientMethodSessionUpdate {
		in.put(inboxItem{update: msg.Params.Update})
	}
	return nil
}

// answer handles the agent's requests. Stemma offers no files and no terminal.
func (a *acpAgent) answer(_ context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
	if method != acp.ClientMethodSessionRequestPermission {
		return nil, acp.NewMethodNotFound(method)
	}
	ask := &permissionRequest{outcome: make(chan acp.RequestPermissionOutcome, 1)}
	if err := json.Unmarshal(params, ask); err != nil {
		return nil, acp.NewInvalidParams(err.Error())
	}
	outcome := acp.NewRequestPermissionOutcomeCancelled()
	if in := a.inbox(ask.SessionID); in != nil {
		in.put(inboxItem{ask: ask})
		select {
		case outcome = <-ask.outcome:
		case <-in.closed:
		}
	}
	return acp.RequestPermissionResponse{Outcome: outcome}, nil
}

func (a *acpAgent) inbox(nativeID string) *inbox {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.turns[nativeID]
}

// listen collects what the agent sends about a session until stop is called.
func (a *acpAgent) listen(nativeID string) (in *inbox, stop func()) {
	in = &inbox{waiting: make(chan struct{}, 1), closed: make(chan struct{})}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.turns[nativeID] = in
	return in, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.turns, nativeID)
		close(in.closed)
	}
}

type reply[T any] struct {
	value T
	err   error
}

// send makes a request in the background, since writing it blocks for as long
// as the agent does not read.
func send[T any](a *acpAgent, method string, params any) <-chan reply[T] {
	done := make(chan reply[T], 1)
	go func() {
		value, err := acp.SendRequest[T](a.conn, context.Background(), method, params)
		if refused, ok := errors.AsType[*acp.RequestError](err); ok {
			err = refusal{refused}
		}
		if err != nil && (!a.alive() || strings.Contains(err.Error(), "broken pipe")) {
			a.proc.stop()
			err = fmt.Errorf("%w: %s", errDied, cmp.Or(a.proc.failure(), err).Error())
		}
		done <- reply[T]{value, err}
	}()
	return done
}

func call[T any](ctx context.Context, a *acpAgent, method string, params any) (value T, err error) {
	select {
	case r := <-send[T](a, method, params):
		return r.value, r.err
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
}
