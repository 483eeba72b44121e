package api

import (
	"context"
	"net/http"
	"time"

	"github.com/stemma-store/stemma/store"
)

// TaskPath is the {id} of a route under /v1/cron/tasks.
type TaskPath struct {
	ID string `path:"id" doc:"The task's id."`
}

// TaskFilter is the query of a list of tasks.
type TaskFilter struct {
	Tags []string `query:"tag,explode" doc:"Only tasks with this tag, as KEY=VALUE; may be repeated."`
	Paging
}

type addCronTaskParams struct {
	store.AddCronTaskParams
	InSeconds float64 `json:"in_seconds,omitempty"`
}

func (s *server) cronRoutes() {
	route(s, op{ID: "add-cron-task", Route: "POST /v1/sessions/{id}/cron", Summary: "Add a cron task, or update the one with its name", Status: http.StatusCreated},
		func(ctx context.Context, in *sessionBody[addCronTaskParams]) (store.CronTask, error) {
			in.Body.SessionID, in.Body.In = in.ID, seconds(in.Body.InSeconds)
			return s.Store.AddCronTask(ctx, in.Body.AddCronTaskParams)
		})
	type ofSession struct {
		SessionPath
		TaskFilter
	}
	route(s, op{ID: "list-session-cron-tasks", Route: "GET /v1/sessions/{id}/cron", Summary: "List a session's cron tasks, oldest first"},
		func(ctx context.Context, in *ofSession) (store.CronTaskPage, error) {
			return s.listCronTasks(ctx, in.ID, &in.TaskFilter)
		})
	route(s, op{ID: "list-cron-tasks", Route: "GET /v1/cron/tasks", Summary: "List all cron tasks, oldest first"},
		func(ctx context.Context, in *TaskFilter) (store.CronTaskPage, error) {
			return s.listCronTasks(ctx, "", in)
		})
	route(s, op{ID: "get-cron-task", Route: "GET /v1/cron/tasks/{id}", Summary: "Get a cron task"},
		func(ctx context.Context, in *TaskPath) (store.CronTask, error) { return s.Store.CronTask(ctx, in.ID) })
	type outlook struct {
		TaskPath
		Count int `query:"count" doc:"How many coming times to list, from 1 to 1000; 3 by default."`
	}
	route(s, op{ID: "get-cron-outlook", Route: "GET /v1/cron/tasks/{id}/outlook", Summary: "Say what a task is doing, and when it will next fire"},
		func(ctx context.Context, in *outlook) (store.CronOutlook, error) {
			return s.Store.CronOutlook(ctx, store.CronOutlookParams{TaskID: in.ID, Count: in.Count})
		})
	route(s, op{ID: "pause-cron-task", Route: "POST /v1/cron/tasks/{id}/pause", Summary: "Stop a task from firing"},
		func(ctx context.Context, in *TaskPath) (store.CronTask, error) {
			return s.Store.PauseCronTask(ctx, in.ID)
		})
	route(s, op{ID: "resume-cron-task", Route: "POST /v1/cron/tasks/{id}/resume", Summary: "Let a paused task fire again, from now on"},
		func(ctx context.Context, in *TaskPath) (store.CronTask, error) {
			return s.Store.ResumeCronTask(ctx, in.ID)
		})
	action(s, op{ID: "delete-cron-task", Route: "DELETE /v1/cron/tasks/{id}", Summary: "Remove a task and its fires"},
		func(ctx context.Context, in *TaskPath) error { return s.Store.DeleteCronTask(ctx, in.ID) })

	type preview struct {
		Expr  string    `query:"expr" required:"true"`
		Zone  string    `query:"zone" doc:"The IANA time zone to read the expression in; UTC by default."`
		From  time.Time `query:"from" doc:"List the times after this one; now by default."`
		Count int       `query:"count" doc:"How many times to list, from 1 to 1000; 5 by default."`
	}
	type cronTimes struct {
		Times []store.CronTime `json:"times"`
	}
	route(s, op{ID: "next-cron-times", Route: "GET /v1/cron/next", Summary: "Preview the times at which an expression fires"},
		func(_ context.Context, in *preview) (cronTimes, error) {
			times, err := store.NextCronTimes(store.NextCronTimesParams(*in))
			return cronTimes{times}, err
		})
	s.fireRoutes()
}

func (s *server) listCronTasks(ctx context.Context, sessionID string, in *TaskFilter) (store.CronTaskPage, error) {
	tags, err := pairs("tag", in.Tags)
	if err != nil {
		return store.CronTaskPage{}, err
	}
	return s.Store.ListCronTasks(ctx, store.ListCronTasksParams{SessionID: sessionID, Tags: tags, Limit: in.Limit, Page: in.Page})
}
