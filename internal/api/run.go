package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

// runHeartbeat keeps a proxy from closing the stream while an agent works in silence.
const runHeartbeat = 15 * time.Second

// runParams has no command, flag or directory: those come only from config.toml and the session.
type runParams struct {
	store.Target
	Continue   bool       `json:"continue,omitempty" doc:"Take the newest session that is not archived, a child or a channel's."`
	ContinueIn string     `json:"continue_in,omitempty" doc:"As continue, among the sessions whose cwd is this directory."`
	Label      string     `json:"label,omitempty"`
	Session    runSession `json:"session,omitzero" doc:"Describes the session, if the turn makes one."`

	Prompt      string          `json:"prompt"`
	Author      string          `json:"author,omitempty"`
	Attachments []newAttachment `json:"attachments,omitempty"`
	MessageID   string          `json:"message_id,omitempty"`
	FireKey     string          `json:"fire_key,omitempty"`

	Agent          string  `json:"agent,omitempty" doc:"A built-in agent, or one in config.toml."`
	Model          string  `json:"model,omitempty"`
	NoWait         bool    `json:"no_wait,omitempty"`
	WaitIfRunning  bool    `json:"wait_if_running,omitempty"`
	TimeoutSeconds float64 `json:"timeout_seconds,omitempty"`
	Detach         bool    `json:"detach,omitempty" doc:"Queue the turn and answer 202 at once. The turn then goes on without this connection."`
}

type runSession struct {
	ID           string          `json:"id,omitempty"`
	Title        string          `json:"title,omitempty"`
	SystemPrompt string          `json:"system_prompt,omitempty"`
	Metadata     json.RawMessage `json:"metadata,omitempty"`
}

func (p *runParams) params() runner.Params {
	return runner.Params{
		Target: p.Target, Continue: p.Continue, ContinueIn: p.ContinueIn, Label: p.Label,
		Session: store.CreateSessionParams{ID: p.Session.ID, Title: p.Session.Title, SystemPrompt: p.Session.SystemPrompt, Metadata: p.Session.Metadata},
		Prompt:  p.Prompt, Author: p.Author, Attach: newAttachments(p.Attachments), MessageID: p.MessageID, FireKey: p.FireKey,
		Agent: p.Agent, Model: p.Model, NoWait: p.NoWait, WaitIfRunning: p.WaitIfRunning, Timeout: seconds(p.TimeoutSeconds),
	}
}

func (s *server) runRoutes() {
	s.compactRoute()
	register(s, op{ID: "run", Route: "POST /v1/run", Summary: "Run a turn with an agent, and stream its events", Returns: "text/event-stream", Each: reflect.TypeFor[runEvent]()},
		func(ctx context.Context, in *struct{ Body runParams }) (*huma.StreamResponse, error) {
			if s.Runner == nil {
				return nil, fault.NotFoundf("this server runs no agents")
			}
			if in.Body.Detach {
				queued, err := s.Runner.Detach(ctx, in.Body.params())
				return &huma.StreamResponse{Body: func(c huma.Context) { writeAccepted(c, queued) }}, err
			}
			return &huma.StreamResponse{Body: func(c huma.Context) {
				_, w := humago.Unwrap(c)
				s.streamRun(ctx, w, func(ctx context.Context, onEvent func(runner.Event)) (runner.Result, error) {
					p := in.Body.params()
					p.OnEvent = onEvent
					return s.Runner.Run(ctx, p)
				})
			}}, nil
		})
	document := s.api.OpenAPI()
	document.Paths["/v1/run"].Post.Responses["202"] = &huma.Response{
		Description: "With detach, the turn as it was queued.",
		Content:     map[string]*huma.MediaType{"application/json": {Schema: document.Components.Schemas.Schema(reflect.TypeFor[store.QueuedTurn](), true, "")}},
	}
}

func writeAccepted(c huma.Context, queued store.QueuedTurn) {
	c.SetHeader("Content-Type", "application/json")
	c.SetHeader("Location", "/v1/turns/"+queued.TurnID)
	c.SetStatus(http.StatusAccepted)
	_ = jsonio.Encode(c.BodyWriter(), queued) // the turn is committed, whether or not the client hears of it
}

// streamRun answers with a problem if the turn does not begin. After that, a
// failure is told in the result event.
func (s *server) streamRun(ctx context.Context, w http.ResponseWriter, run func(context.Context, func(runner.Event)) (runner.Result, error)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Time{}) // the body's would end a long turn

	var err error
	events := make(chan runner.Event)
	go func() {
		defer close(events)
		_, err = run(ctx, func(e runner.Event) { events <- e })
	}()
	e, open := <-events
	if !open {
		s.problemOf(ctx, err).write(w)
		return
	}

	setStreamHeaders(w)
	for open {
		if e.Type == "" {
			fmt.Fprint(w, ": working\n")
		} else {
			fmt.Fprintf(w, "event: %s\ndata: ", e.Type)
			_ = jsonio.Encode(w, e)
		}
		if _, err := fmt.Fprintln(w); err != nil || control.Flush() != nil {
			cancel()
		}
		select {
		case e, open = <-events:
		case <-time.After(runHeartbeat):
			e = runner.Event{}
		}
	}
}
