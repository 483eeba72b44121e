package acp

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

// session is one that the client has open. Only the request at the head of its queue uses it.
type session struct {
	id      sdk.SessionId
	cwd     string
	servers []agent.MCPServer
	// callIDs are the tool calls' that the client has been sent.
	callIDs map[sdk.ToolCallId]bool
}

// describeSession checks what the client says of a session that it opens.
func describeSession(id sdk.SessionId, cwd string, servers []sdk.McpServer) (*session, error) {
	if err := checkCWD(cwd); err != nil {
		return nil, err
	}
	converted, err := mcpServers(servers)
	return &session{id: id, cwd: filepath.Clean(cwd), servers: converted, callIDs: map[sdk.ToolCallId]bool{}}, err
}

func checkCWD(cwd string) error {
	if !filepath.IsAbs(cwd) {
		return fault.Invalidf("cwd %.600q is not an absolute path", cwd)
	}
	return nil
}

func checkDirectory(cwd string) error {
	if info, err := os.Stat(cwd); err != nil || !info.IsDir() {
		return fault.Invalidf("cwd %.600q is not a directory", cwd)
	}
	return nil
}

func (c *connection) open(s *session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sessions[s.id] = s
}

func (c *connection) findOpen(id sdk.SessionId) (*session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s, ok := c.sessions[id]
	if !ok {
		cause := fmt.Sprintf("session %q is not open (send session/load or session/resume first)", id)
		return nil, sdk.NewRequestError(codeNotFound, cause, errorData{Code: fault.Of(store.ErrNotFound).Code})
	}
	return s, nil
}

// newSession stores the session at once, as its first prompt may come to another process.
func (c *connection) newSession(ctx context.Context, p sdk.NewSessionRequest) (none sdk.NewSessionResponse, _ error) {
	s, err := describeSession("", p.Cwd, p.McpServers)
	if err != nil {
		return none, err
	}
	if err := checkDirectory(s.cwd); err != nil {
		return none, err
	}
	created, err := c.Store.CreateSession(ctx, store.CreateSessionParams{Agent: c.Agent, CWD: s.cwd})
	if err != nil {
		return none, err
	}
	s.id = sdk.SessionId(created.ID)
	c.open(s)
	return sdk.NewSessionResponse{SessionId: s.id}, nil
}

// loadSession changes nothing in the store, so that looking at a session leaves no trace.
func (c *connection) loadSession(ctx context.Context, p sdk.LoadSessionRequest) (none sdk.LoadSessionResponse, _ error) {
	s, err := describeSession(p.SessionId, p.Cwd, p.McpServers)
	if err != nil {
		return none, err
	}
	if err := c.updatesOf(s).replay(ctx); err != nil {
		return none, err
	}
	c.open(s)
	return none, nil
}

func (c *connection) resumeSession(ctx context.Context, p sdk.ResumeSessionRequest) (none sdk.ResumeSessionResponse, _ error) {
	s, err := describeSession(p.SessionId, p.Cwd, p.McpServers)
	if err != nil {
		return none, err
	}
	if _, err := c.Store.Session(ctx, string(s.id)); err != nil {
		return none, err
	}
	c.open(s)
	return none, nil
}

func (c *connection) forkSession(ctx context.Context, p sdk.UnstableForkSessionRequest) (none sdk.UnstableForkSessionResponse, _ error) {
	s, err := describeSession("", p.Cwd, p.McpServers)
	if err != nil {
		return none, err
	}
	source, err := c.Store.Session(ctx, string(p.SessionId))
	if err != nil {
		return none, err
	}
	if s.cwd != source.CWD { // an imported session's may be on another machine
		if err := checkDirectory(s.cwd); err != nil {
			return none, err
		}
	}
	forked, err := c.Store.Fork(ctx, store.ForkParams{SourceID: source.ID, CWD: s.cwd})
	if err != nil {
		return none, err
	}
	for _, notice := range forked.Notices { // the client does not know the fork yet
		c.Logger.Info(notice, "session", forked.ID)
	}
	s.id = sdk.SessionId(forked.ID)
	c.open(s)
	return sdk.UnstableForkSessionResponse{SessionId: s.id}, nil
}

// closeSession runs once the session's prompts have been cancelled and have ended.
func (c *connection) closeSession(ctx context.Context, p sdk.CloseSessionRequest) (none sdk.CloseSessionResponse, _ error) {
	c.mu.Lock()
	_, wasOpen := c.sessions[p.SessionId]
	delete(c.sessions, p.SessionId)
	c.mu.Unlock()
	if wasOpen {
		c.Runner.Unload(string(p.SessionId))
		return none, nil
	}
	_, err := c.Store.Session(ctx, string(p.SessionId))
	return none, err
}

func (c *connection) listSessions(ctx context.Context, p sdk.ListSessionsRequest) (list sdk.ListSessionsResponse, _ error) {
	var filter store.ListSessionsParams
	if p.Cwd != nil {
		if err := checkCWD(*p.Cwd); err != nil {
			return list, err
		}
		filter.CWD = filepath.Clean(*p.Cwd)
	}
	if p.Cursor != nil {
		filter.Page = *p.Cursor
	}
	page, err := c.Store.ListSessions(ctx, filter)
	if err != nil {
		return list, err
	}
	here, _ := os.Getwd() // where a session with no cwd runs; the protocol requires one
	list.Sessions = make([]sdk.SessionInfo, len(page.Sessions))
	for i, s := range page.Sessions {
		list.Sessions[i] = sdk.SessionInfo{
			SessionId: sdk.SessionId(s.ID), Cwd: cmp.Or(s.CWD, here),
			Title: optional(oneLine(s.Name())), UpdatedAt: new(s.UpdatedAt.Format(time.RFC3339Nano)),
		}
	}
	list.NextCursor = optional(page.Next)
	return list, nil
}

// moveTo makes the client's cwd the session's, unless it is that already under another name.
func (c *connection) moveTo(ctx context.Context, stored store.Session, cwd string) error {
	from, errFrom := os.Stat(stored.CWD)
	to, errTo := os.Stat(cwd)
	if stored.CWD == cwd || errFrom == nil && errTo == nil && os.SameFile(from, to) {
		return nil
	}
	if err := checkDirectory(cwd); err != nil {
		return err
	}
	_, err := c.Store.UpdateSession(ctx, store.UpdateSessionParams{SessionID: stored.ID, CWD: &cwd})
	return err
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
