package console

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/stemma-store/stemma/store"
)

// shownStory is a story in which the sessions have their names.
type shownStory struct {
	store.Story
	Session     heading
	SummaryText []storyPart
	Shown       []shownStep
	// Older is a query for the steps that are left out.
	Older string
}

type shownStep struct {
	store.StoryStep
	Parts []storyPart
	// Session is set where the story turns to another session than its own, and the step does not name that.
	Session heading
}

// storyPart is some words, and then perhaps a session.
type storyPart struct {
	Text    string
	Session heading
}

// channelStory finds a channel as why does: by id or label, and in every scope unless given one.
func (c *console) channelStory(_ http.ResponseWriter, r *http.Request) (*page, error) {
	stories, err := c.why(r.Context(), store.WhyParams{Scope: r.FormValue("scope"), Channel: r.FormValue("name")})
	if err != nil {
		return nil, err
	}
	return &page{Template: "channel", Title: line(200, cmp.Or(stories[0].Label, stories[0].Channel)), Section: "channels", View: stories}, nil
}

type storyView struct {
	sessionTab
	Story shownStory
}

func (c *console) sessionStory(_ http.ResponseWriter, r *http.Request) (*page, error) {
	tab, err := c.sessionTab(r.Context(), r.FormValue("id"), "story")
	if err != nil {
		return nil, err
	}
	stories, err := c.why(r.Context(), store.WhyParams{SessionID: tab.ID})
	if err != nil {
		return nil, err
	}
	return &page{Template: "story", Title: "Story of " + tab.Name(), Section: "sessions", View: storyView{tab, stories[0]}}, nil
}

func (c *console) why(ctx context.Context, p store.WhyParams) ([]shownStory, error) {
	stories, err := c.Runner.Why(ctx, p)
	if err != nil {
		return nil, err
	}
	return c.showStories(ctx, stories)
}

func (c *console) showStories(ctx context.Context, stories []store.Story) (shown []shownStory, _ error) {
	names := c.namer(ctx)
	for _, story := range stories {
		shown = append(shown, showStory(story, names))
	}
	return shown, names.err
}

func showStory(story store.Story, names *namer) shownStory {
	s := shownStory{Story: story, Session: names.of(story.SessionID), Older: olderSteps(story)}
	// An id is a link only if it stands for one session throughout, which is still there.
	living := map[string]bool{story.SessionID: true, s.Session.SourceID: s.Session.Origin.SourceExists}
	for _, step := range story.Steps {
		alive, known := living[step.SessionID]
		living[step.SessionID] = !step.Deleted && (alive || !known)
	}
	s.SummaryText = nameSessions(story.Summary, living, names)
	for i, step := range story.Steps {
		elsewhere := step.SessionID != story.SessionID && (i == 0 || step.SessionID != story.Steps[i-1].SessionID)
		shown := shownStep{StoryStep: step, Parts: nameSessions(step.Text, living, names)}
		if elsewhere && !step.Deleted && !strings.Contains(step.Text, strconv.Quote(step.SessionID)) {
			shown.Session = names.of(step.SessionID)
		}
		s.Shown = append(s.Shown, shown)
	}
	return s
}

// quotedSession matches an id where a story's sentences name a session. The id is its group.
var quotedSession = regexp.MustCompile(`(?:[Ss]ession|from|to|as) ("(?:[^"\\]|\\.)*")`)

func nameSessions(text string, living map[string]bool, names *namer) (parts []storyPart) {
	at := 0
	for _, m := range quotedSession.FindAllStringSubmatchIndex(text, -1) {
		id, _ := strconv.Unquote(text[m[2]:m[3]])
		if id != "" && living[id] && m[2] >= at {
			session := names.of(id)
			parts = append(parts, storyPart{text[at:m[2]], session})
			at = len(text) - len(strings.TrimPrefix(text[m[3]:], " ("+session.Title+")")) // the name says that
		}
	}
	return append(parts, storyPart{Text: text[at:]})
}

func olderSteps(story store.Story) string {
	where := "session_id = " + sqlText(story.SessionID)
	if story.Channel != "" {
		where = "scope = " + sqlText(story.Scope) + " AND channel = " + sqlText(story.Channel) + " OR " + where
	}
	return "SELECT time, kind, session_id, reason AS detail FROM v_events WHERE (" + where + ") AND kind NOT GLOB 'turn_*' AND kind <> 'entries_appended'\n" +
		"UNION ALL\nSELECT started_at, 'turn ' || outcome, session_id, coalesce(error, resume_reason, resume_mode) FROM v_turns WHERE " + where + "\nORDER BY 1"
}

func sqlText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
