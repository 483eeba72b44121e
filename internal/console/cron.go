package console

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/stemma-store/stemma/store"
)

const shownFires = 5

type cronView struct {
	Rows            []taskRow
	SessionID, Next string
}

type taskRow struct {
	store.CronTask
	Session heading
	// Idle says why the task will not fire. Otherwise it does at NextAt, and Then.
	Idle    string
	Overdue bool
	Then    []time.Time
	Fires   []store.Fire // the latest first
}

func (c *console) cron(_ http.ResponseWriter, r *http.Request) (*page, error) {
	ctx, v := r.Context(), cronView{SessionID: r.FormValue("session")}
	list, err := c.Store.ListCronTasks(ctx, store.ListCronTasksParams{SessionID: v.SessionID, Limit: listSize, Page: r.FormValue("page")})
	if err != nil {
		return nil, err
	}
	for _, task := range list.Tasks {
		session, err := c.heading(ctx, task.SessionID)
		fires, firesErr := c.Store.ListFires(ctx, store.ListFiresParams{TaskID: task.ID, Limit: shownFires})
		row := taskRow{CronTask: task, Session: session, Fires: fires.Fires}
		if err := cmp.Or(unlessGone(err), unlessGone(firesErr), row.lookAhead(time.Now())); err != nil {
			return nil, err
		}
		v.Rows = append(v.Rows, row)
	}
	v.Next = list.Next
	return &page{Template: "cron", Title: "Cron", Section: "cron", View: v}, nil
}

func (t *taskRow) lookAhead(now time.Time) error {
	switch {
	case t.Ended:
		t.Idle = "ended"
	case t.Paused:
		t.Idle = "paused"
	case t.Session.Archived:
		t.Idle = "session archived"
	case t.NextAt.IsZero():
		t.Idle = "on its last fire"
	}
	t.Overdue = t.Idle == "" && now.Sub(t.NextAt) > time.Minute
	if t.Idle != "" || t.Once {
		return nil
	}
	from := slices.MaxFunc([]time.Time{now, t.NextAt}, time.Time.Compare)
	times, err := store.NextCronTimes(store.NextCronTimesParams{Expr: t.Expr, Zone: t.Zone, From: from, Count: 2})
	for _, next := range times {
		if t.ExpiresAt.IsZero() || !next.At.After(t.ExpiresAt) {
			t.Then = append(t.Then, next.At)
		}
	}
	return err
}
