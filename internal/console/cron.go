package console

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/schedule"
	"github.com/stemma-store/stemma/store"
)

const (
	shownFires = 3
	halfYear   = 182 * 24 * time.Hour // a date that is nearer needs no year
)

type cronView struct {
	Rows    []taskRow
	Session heading
	Next    string
}

type taskRow struct {
	store.CronTask
	Session heading
	Outlook store.CronOutlook
	Fires   []store.Fire // the latest first
	// Older leads to more fires, and Back is the page that the row is on.
	Older, Back string
}

// Overdue reports whether a fire has waited longer than a host takes to claim it.
func (t taskRow) Overdue() bool {
	return t.Outlook.State == store.CronDue && time.Since(t.Outlook.NextTry) > time.Minute
}

// zonedTime is a time on a task's own clock, which a page shows beside the reader's.
type zonedTime struct {
	At   time.Time
	Text string
}

// InZone puts a time in the task's zone, and names that.
func (t taskRow) InZone(at time.Time) zonedTime {
	zone, err := schedule.Zone(t.Zone)
	if err != nil {
		zone = time.UTC // as the text then says
	}
	layout := "Mon 2 Jan 15:04 MST"
	if at.Second() != 0 {
		layout = "Mon 2 Jan 15:04:05 MST"
	}
	if time.Until(at).Abs() > halfYear {
		layout = "Mon 2 Jan 2006" + layout[len("Mon 2 Jan"):]
	}
	return zonedTime{at, at.In(zone).Format(layout)}
}

func (c *console) cron(_ http.ResponseWriter, r *http.Request) (*page, error) {
	ctx, names := r.Context(), c.namer(r.Context())
	list, err := c.Store.ListCronTasks(ctx, store.ListCronTasksParams{SessionID: r.FormValue("session"), Limit: listSize, Page: r.FormValue("page")})
	if err != nil {
		return nil, err
	}
	v := cronView{Session: names.of(r.FormValue("session"))}
	if list.Next != "" {
		v.Next = changed("/cron", r.Form, "page", list.Next)
	}
	for _, task := range list.Tasks {
		row, err := c.taskRow(ctx, task, names, store.ListFiresParams{Limit: shownFires})
		if unlessGone(err) != nil {
			return nil, err
		}
		if row.Older != "" {
			row.Older = link("/task", "id", task.ID)
		}
		row.Back = r.URL.RequestURI()
		v.Rows = append(v.Rows, row)
	}
	return &page{Template: "cron", Title: "Cron", Section: "cron", View: v}, names.err
}

// task shows one task with all the fires that are kept.
func (c *console) task(_ http.ResponseWriter, r *http.Request) (*page, error) {
	task, err := c.Store.CronTask(r.Context(), r.FormValue("id"))
	if err != nil {
		return nil, err
	}
	names := c.namer(r.Context())
	row, err := c.taskRow(r.Context(), task, names, store.ListFiresParams{Limit: listSize, Page: r.FormValue("page")})
	row.Back = r.URL.RequestURI()
	return &page{Template: "task", Title: line(100, cmp.Or(task.Name, task.Prompt)), Section: "cron", View: row}, cmp.Or(err, names.err)
}

func (c *console) taskRow(ctx context.Context, task store.CronTask, names *namer, p store.ListFiresParams) (taskRow, error) {
	p.TaskID = task.ID
	fires, firesErr := c.Store.ListFires(ctx, p)
	outlook, outlookErr := c.Store.CronOutlook(ctx, store.CronOutlookParams{TaskID: task.ID})
	row := taskRow{CronTask: task, Session: names.of(task.SessionID), Outlook: outlook, Fires: fires.Fires}
	if fires.Next != "" {
		row.Older = link("/task", "id", task.ID, "page", fires.Next)
	}
	return row, cmp.Or(firesErr, outlookErr)
}

// pauseTask does what the button said, and never the opposite of whatever is the case by now.
func (c *console) pauseTask(w http.ResponseWriter, r *http.Request) (_ *page, err error) {
	switch action := r.PostFormValue("action"); action {
	case "pause":
		_, err = c.Store.PauseCronTask(r.Context(), r.PostFormValue("id"))
	case "resume":
		_, err = c.Store.ResumeCronTask(r.Context(), r.PostFormValue("id"))
	default:
		err = fault.Invalidf("action %.64q is not one of pause, resume", action)
	}
	if err != nil {
		return nil, err
	}
	return goBack(w, r)
}
