package mcp

import (
	"context"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/schedule"
	"github.com/stemma-store/stemma/store"
)

const maxPromptBytes = 500 // of a task's, as it is listed

type addTaskInput struct {
	inSession
	Prompt string `json:"prompt" jsonschema:"what to do then, written so that it makes sense on its own"`
	Expr   string `json:"expr,omitempty" jsonschema:"to repeat: five cron fields, such as 0 9 * * mon-fri; at least 5 minutes apart"`
	At     string `json:"at,omitempty" jsonschema:"once, at a time such as 2030-01-31T09:00:00Z; with no offset it is in zone"`
	In     string `json:"in,omitempty" jsonschema:"once, this long from now, such as 20m, 12h or 2d"`
	Zone   string `json:"zone,omitempty" jsonschema:"an IANA time zone, such as Europe/Berlin; UTC by default"`
}

type task struct {
	ID        string `json:"id"`
	SessionID string `json:"session_id"`
	Name      string `json:"name,omitempty"`
	Expr      string `json:"expr,omitempty"`
	Zone      string `json:"zone"`
	NextAt    string `json:"next_at,omitempty"`
	Paused    bool   `json:"paused,omitempty"`
	Channel   string `json:"channel,omitempty"`
	Prompt    string `json:"prompt,omitempty"`
}

func newTask(t store.CronTask) task {
	shown := task{
		ID: t.ID, SessionID: t.SessionID, Name: t.Name, Zone: t.Zone, NextAt: timestamp(t.NextAt),
		Paused: t.Paused || t.Archived, Channel: t.Channel, Prompt: shorten(t.Prompt, maxPromptBytes),
	}
	if zone, err := schedule.Zone(t.Zone); err == nil {
		shown.NextAt = timestamp(t.NextAt.In(zone))
	}
	if !t.Once {
		shown.Expr = t.Expr
	}
	return shown
}

type addedTask struct {
	task
	Warning string `json:"warning,omitempty"`
}

func addTask(ctx context.Context, s *store.Store, in addTaskInput) (addedTask, error) {
	p, err := in.params(ctx)
	if err != nil {
		return addedTask{}, err
	}
	t, err := s.AddCronTask(ctx, p)
	added := addedTask{task: newTask(t)}
	added.Prompt = "" // the model has just written it
	if t.Agent == "" {
		added.Warning = "It names no agent, so it fires only if the host claims such tasks."
	}
	return added, err
}

func (in addTaskInput) params(ctx context.Context) (p store.AddCronTaskParams, err error) {
	p = store.AddCronTaskParams{ByAgent: true, Prompt: in.Prompt, Expr: in.Expr, Zone: in.Zone}
	if in.Expr == "" && in.At == "" && in.In == "" {
		return p, fault.Invalidf("give one of expr, at and in")
	}
	if in.In != "" {
		wait, ok := schedule.ParseDuration(in.In)
		if !ok {
			return p, fault.Invalidf("in %.64q is not a length of time such as 20m, 12h or 2d", in.In)
		}
		p.In = wait
	}
	if in.At != "" {
		p.At, err = parseAt(in.At, in.Zone)
		if err != nil {
			return p, err
		}
	}
	p.SessionID, err = in.session(ctx)
	return p, err
}

func parseAt(text, zoneName string) (time.Time, error) {
	zone, err := schedule.Zone(zoneName)
	if err != nil {
		return time.Time{}, err
	}
	if at, ok := schedule.ParseTime(text, zone); ok {
		return at, nil
	}
	return time.Time{}, fault.Invalidf("at %.64q is not a time such as 2030-01-31T09:00:00Z (for a time from now, give in)", text)
}

type listTasksInput struct {
	SessionID string `json:"session_id,omitempty" jsonschema:"only this conversation's; by default all that you may read"`
	paged
}

type taskList struct {
	quotation
	Now      string `json:"now"`
	Tasks    []task `json:"tasks"`
	NextPage string `json:"next_page,omitempty"`
}

func listTasks(ctx context.Context, s *store.Store, in listTasksInput) (taskList, error) {
	return fitPage(in.paged, func(limit int) (taskList, error) {
		page, err := s.ListCronTasks(ctx, store.ListCronTasksParams{SessionID: in.SessionID, Upcoming: true, Limit: limit, Page: in.Page})
		list := taskList{quotation: quoted, Now: timestamp(time.Now().UTC()), Tasks: []task{}, NextPage: page.Next}
		for _, t := range page.Tasks {
			list.Tasks = append(list.Tasks, newTask(t))
		}
		return list, err
	})
}

type removeTaskInput struct {
	ID string `json:"id" jsonschema:"the task's id"`
}

type removedTask struct {
	Removed string `json:"removed"`
}

func removeTask(ctx context.Context, s *store.Store, in removeTaskInput) (removedTask, error) {
	return removedTask{in.ID}, s.CancelCronTask(ctx, in.ID)
}
