//go:build unix

package rig

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stemma-store/stemma/store"
)

// State is all that one user has in a store, by session id. It is a value: an
// operation makes a new one, and changes nothing in the old.
type State map[string]Session

// Session is what the model knows of a session.
type Session struct {
	Source    string
	History   []string
	Spent     int64    // output tokens in the ledger
	Turns     []string // "prompt" while it is open, then "prompt -> reply"
	Cron      []string // prompts, sorted, each perhaps followed by delivers and paused
	Files     []string // "path hash", sorted
	Channels  []string
	Approvals []string   // "tool", then "tool -> who allowed it"
	ToolCheck string     // the latest: "call", then "call -> result"
	Tokens    []string   // the names of those that work
	Instances int        // that are ready, and hold the login
	Children  [][]string // the history of each
}

func (st State) with(id string, change func(*Session)) State {
	next, session := maps.Clone(st), st[id]
	change(&session)
	next[id] = session
	return next
}

// plus is append that shares nothing with its input.
func plus(list []string, more ...string) []string { return slices.Concat(list, more) }

func (s *Session) setFile(path string, content []byte) {
	others := slices.DeleteFunc(slices.Clone(s.Files), func(f string) bool { return strings.HasPrefix(f, path+" ") })
	s.Files = slices.Sorted(slices.Values(plus(others, describeFile(path, content))))
}

func describeFile(path string, content []byte) string {
	return fmt.Sprintf("%s %.6x", path, sha256.Sum256(content))
}

// Observe reads a user's state through the Go API, to the last byte of each file.
func Observe(ctx context.Context, s *store.Store, user string) (State, error) {
	page, err := s.ListSessions(ctx, store.ListSessionsParams{Limit: store.MaxPageSize})
	if err != nil {
		return nil, err
	}
	checks, err := latestToolChecks(ctx, s)
	if err != nil {
		return nil, err
	}
	state := State{}
	for _, each := range page.Sessions {
		if !strings.HasPrefix(each.ID, user+"-") {
			continue
		}
		o := observer{ctx: ctx, s: s, id: each.ID, Session: Session{Source: each.SourceID, Spent: each.Spent.OutputTokens, ToolCheck: checks[each.ID]}}
		if err := errors.Join(o.histories(), o.turns(), o.approvals(), o.cron(), o.files(), o.channels(), o.instances(), o.tokens()); err != nil {
			return nil, err
		}
		state[each.ID] = o.Session
	}
	return state, nil
}

// latestToolChecks reads the table, as no call returns a check without making it.
// A call fails only by being lost with its turn, and then still awaits its result.
func latestToolChecks(ctx context.Context, s *store.Store) (map[string]string, error) {
	result, err := s.Query(ctx, store.QueryParams{Timeout: time.Minute, SQL: `
		SELECT s.id, c.call_id || coalesce('` + answered + `' || iif(c.failed, NULL, c.result), '')
		FROM tool_checks c JOIN sessions s ON s.pk = c.session
		WHERE c.pk IN (SELECT max(pk) FROM tool_checks GROUP BY session)`})
	checks := map[string]string{}
	for _, row := range result.Rows {
		checks[row[0].(string)] = row[1].(string)
	}
	return checks, err
}

type observer struct {
	Session
	ctx context.Context
	s   *store.Store
	id  string
}

func (o *observer) history(id string) (contents []string, _ error) {
	for entry, err := range o.s.History(o.ctx, store.HistoryParams{SessionID: id}) {
		if err != nil {
			return nil, err
		}
		contents = append(contents, entry.Content)
	}
	return contents, nil
}

func (o *observer) histories() (err error) {
	children, err := o.s.ListSessions(o.ctx, store.ListSessionsParams{OwnerID: o.id})
	if err != nil {
		return err
	}
	for _, child := range children.Sessions {
		history, err := o.history(child.ID)
		if err != nil {
			return err
		}
		o.Children = append(o.Children, history)
	}
	o.History, err = o.history(o.id)
	return err
}

func (o *observer) turns() error {
	page, err := o.s.ListTurns(o.ctx, store.ListTurnsParams{SessionID: o.id, Limit: store.MaxPageSize})
	for _, turn := range slices.Backward(page.Turns) {
		if turn.Outcome == store.TurnDone {
			turn.MessageID += answered + turn.Reply
		}
		o.Turns = append(o.Turns, turn.MessageID)
	}
	return err
}

const (
	answered = " -> "
	delivers = " to the channel"
	paused   = ", paused"
)

func (o *observer) cron() error {
	page, err := o.s.ListCronTasks(o.ctx, store.ListCronTasksParams{SessionID: o.id, Limit: store.MaxPageSize})
	for _, task := range page.Tasks {
		if task.Channel != "" {
			task.Prompt += delivers
		}
		if task.Paused && task.Channel != "" {
			task.Prompt += paused
		}
		o.Cron = append(o.Cron, task.Prompt)
	}
	slices.Sort(o.Cron)
	return err
}

func (o *observer) files() error {
	page, err := o.s.ListFiles(o.ctx, store.ListFilesParams{SessionID: o.id})
	for _, file := range page.Files {
		r, err := o.s.OpenFile(o.ctx, o.id, file.Path)
		if err != nil {
			return err
		}
		content, err := io.ReadAll(r)
		if err != nil {
			return err
		}
		o.Files = append(o.Files, describeFile(file.Path, content))
	}
	return err
}

func (o *observer) channels() error {
	page, err := o.s.ListChannels(o.ctx, store.ListChannelsParams{SessionID: o.id})
	for _, channel := range page.Channels {
		o.Channels = append(o.Channels, channel.Channel)
	}
	return err
}

func (o *observer) instances() error {
	page, err := o.s.ListInstances(o.ctx, store.ListInstancesParams{SessionID: o.id})
	for _, instance := range page.Instances {
		if instance.State != store.InstanceReady {
			continue
		}
		if login, err := os.ReadFile(filepath.Join(instance.Dir, ".codex", "auth.json")); err != nil || string(login) != Login {
			return errors.Join(fmt.Errorf("instance %s is ready, but its login is %q", instance.ID, login), err)
		}
		o.Instances++
	}
	return err
}
