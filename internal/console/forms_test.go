package console

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

const moveOption = `value="(channel=[^"]*)"`

func TestForkFromHere(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	entries := s.append("a", numbered(1, 3)...)
	must(s.store.SetChannel(s.ctx, store.SetChannelParams{Scope: "a&b", Channel: "c+d", SessionID: "a"}))(t)
	must(s.store.AddCronTask(s.ctx, store.AddCronTaskParams{SessionID: "a", Expr: "0 9 * * *", Prompt: "p"}))(t)

	form := s.page(s.page("/session?id=a").href("Fork from here"))
	fields := []string{"title", "Second try", "reason", "why not", "cron", "paused", "move", form.first(moveOption)}
	taken := s.submit(form, "/fork", append(fields, "fork_id", "a")...)
	assert.Equal(t, http.StatusConflict, taken.status)
	assert.Contains(t, taken.text(), "already exists")
	for _, a := range []answer{taken, s.page(taken.first(`data-address="([^"]*)"`))} {
		assert.Contains(t, a.html, `value="Second try"`)
		assert.Len(t, a.all(`( selected)>`), 2)
	}

	made := s.submit(form, "/fork", fields...)
	assert.Equal(t, made.address, s.submit(form, "/fork", fields...).address, "a second click makes no second fork")
	fork := s.session(must(s.store.Channel(s.ctx, "a&b", "c+d"))(t).SessionID)
	assert.Equal(t, link("/session", "id", fork.ID), made.address)
	assert.Equal(t, []string{"a", "Second try", entries[0].ID}, []string{fork.SourceID, fork.Title, fork.HeadID})
	assert.True(t, must(s.store.ListCronTasks(s.ctx, store.ListCronTasksParams{SessionID: fork.ID}))(t).Tasks[0].Paused)
	assert.Contains(t, made.text(), "Forked here from word1")
}

func TestAFormThatBackRestoresMakesAnotherFork(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.append("a", numbered(1, 2)...)
	form := s.page("/fork?id=a")
	for _, title := range []string{"One way", "Another way", "Another way"} {
		made := s.submit(form, "/fork", "title", title)
		require.Equal(t, http.StatusOK, made.status, made.text())
		assert.Equal(t, title, made.first(`<h1[^>]*>([^<]*)`))
	}
	assert.Len(t, must(s.store.Lineage(s.ctx, "a"))(t), 3)
}

func TestAForkEndsWhereItsFormSaid(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	must(s.store.CreateSession(s.ctx, store.CreateSessionParams{ID: "a"}))(t)
	empty := s.page("/fork?id=a")
	s.append("a", numbered(1, 2)...)
	two := s.page("/fork?id=a")
	s.append("a", numbered(3, 3)...)
	must(s.store.BeginTurn(s.ctx, store.BeginTurnParams{Target: store.Target{SessionID: "a"}, Prompt: "still running"}))(t)
	for entries, form := range map[int64]answer{0: empty, 2: two, 3: s.page("/fork?id=a")} {
		id := "b" + orNone(entries)
		s.submit(form, "/fork", "fork_id", id)
		assert.Equal(t, entries, s.session(id).Entries)
	}
}

func TestAChannelThatHasLeft(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.append("old", store.UserMessage("hello"))
	must(s.store.SetChannel(s.ctx, store.SetChannelParams{Channel: "C", SessionID: "old"}))(t)
	holder := func() string { return must(s.store.Channel(s.ctx, "", "C"))(t).SessionID }
	reset := func() string {
		return must(s.store.ResetChannel(s.ctx, store.ResetChannelParams{Channel: "C"}))(t).SessionID
	}

	form := s.page("/fork?id=old")
	newer := reset()
	refused := s.submit(form, "/fork", "move", form.first(moveOption))
	assert.Equal(t, http.StatusConflict, refused.status)
	assert.Contains(t, refused.text(), "C has left the source")
	assert.NotContains(t, refused.html, " selected>")
	assert.Equal(t, newer, holder())
	assert.Len(t, must(s.store.Lineage(s.ctx, "old"))(t), 1)

	s.submit(refused, "/fork", "move", refused.first(moveOption), "fork_id", "again")
	assert.Equal(t, "again", holder(), "chosen again, knowing where it is")

	stale := s.page("/session?id=old")
	newer = reset()
	assert.Equal(t, http.StatusConflict, s.submit(stale, "/channel").status)
	assert.Equal(t, newer, holder())
	assert.Equal(t, "/session?id=old", s.submit(s.page("/session?id=old"), "/channel").address)
	assert.Equal(t, "old", holder())
}

func TestOpenTurnsAreShownAndCancelled(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.append("a", store.UserMessage("hello"))
	running, _, queued := s.openWork("a")
	for _, path := range []string{"/session?id=a", "/activity"} {
		a := s.page(path)
		assert.Regexp(t, `claude is working .* There are 14 of them.* Queued for claude .* Omar: 然后告诉我`, a.text(), path)
		require.NoError(t, s.store.ReportTurn(s.ctx, store.ReportTurnParams{Token: running.Token, Text: " go on to " + path}))
		assert.Contains(t, s.page(a.live()).text(), "go on to "+path)
	}
	must(s.store.Append(s.ctx, store.AppendParams{SessionID: "a", Token: running.Token, Entries: reply(0, "There are 14 of them.")}))(t)
	assert.Equal(t, 1, strings.Count(s.page("/session?id=a").text(), "There are 14"), "the stored message takes the draft's place")

	assert.Contains(t, s.submit(s.page("/activity"), "/turn").text(), "Stopping")
	assert.Equal(t, "console", must(s.store.Turn(s.ctx, running.ID))(t).CancelledBy)
	assert.NotContains(t, s.submit(s.page("/session?id=a"), "/turn").text(), "Queued")
	assert.Equal(t, store.TurnInterrupted, must(s.store.Turn(s.ctx, queued.TurnID))(t).Outcome)
}

func TestCancellingATurnThatHasEndedIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.append("a", store.UserMessage("hello"))
	prompt := strings.Repeat("long ", promptSize) + "ending"
	turn := must(s.store.BeginTurn(s.ctx, store.BeginTurnParams{Target: store.Target{SessionID: "a"}, Prompt: prompt}))(t)
	stale := s.page("/activity")
	assert.Contains(t, s.page(stale.href("All of the prompt")).text(), "long ending")
	must(s.store.EndTurn(s.ctx, store.EndTurnParams{Token: turn.Token}))(t)
	assert.Contains(t, s.page(stale.href("All of the prompt")).text(), "long ending")

	refused := s.submit(stale, "/turn")
	assert.Equal(t, http.StatusConflict, refused.status)
	assert.Contains(t, refused.text(), "it had already ended: done")
}

func TestApprovals(t *testing.T) {
	t.Parallel()
	for decision, want := range map[string]store.ApprovalState{"allow": store.ApprovalAllowed, "deny": store.ApprovalDenied} {
		s := newSite(t)
		s.append("a", store.UserMessage("hello"))
		_, asked, _ := s.openWork("a")
		a := s.page("/session?id=a")
		assert.Regexp(t, `Allow Bash\? .* command rm -r build/2025-\*`, a.text())
		assert.Equal(t, "1", s.page("/cron").first(`id="waiting"[^>]*>([^<]*)`))
		assert.Equal(t, "1", s.page("/status").html)

		assert.NotContains(t, s.submit(a, "/approval", "decision", decision, "reason", "as agreed").text(), "Allow Bash")
		decided := must(s.store.Approval(s.ctx, asked.ID))(t)
		assert.Equal(t, []string{string(want), "console", "as agreed"}, []string{string(decided.State), decided.DecidedBy, decided.Reason})

		late := s.submit(a, "/approval", "decision", "allow")
		assert.Equal(t, http.StatusConflict, late.status)
		assert.Contains(t, late.text(), "was already "+string(want))
	}
}

func TestPausingATask(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.append("a", store.UserMessage("hello"))
	task := must(s.store.AddCronTask(s.ctx, store.AddCronTaskParams{SessionID: "a", Expr: "0 9 * * *", Prompt: "p"}))(t)
	a := s.page("/cron?session=a")
	for _, action := range []string{"pause", "pause", "resume"} {
		after := s.submit(a, "/task", "action", action)
		assert.Equal(t, "/cron?session=a", after.address)
		assert.Equal(t, action == "pause", must(s.store.CronTask(s.ctx, task.ID))(t).Paused)
		assert.Equal(t, action == "pause", strings.Contains(after.text(), "Resume Next paused"))
	}
}
