package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// The values of sessions.title_from.
const (
	titleFromUpdate     = "update"
	titleFromTranscript = "transcript"
	titleFromSummary    = "summary"
	titleFromBundle     = "bundle"
)

type sessionTitle struct{ Title, TitleFrom string }

// isKept reports whether no import may change the title.
func (t sessionTitle) isKept() bool { return t.TitleFrom == titleFromUpdate || isRedacted(t.Title) }

func loadTitle(tx *sqlite.Tx, session int64) (sessionTitle, error) {
	return sqlite.Value[sessionTitle](tx, `SELECT title, title_from FROM sessions WHERE pk = ?`, session)
}

func setTitle(tx *sqlite.Tx, session sessionRef, title, from string) error {
	if err := tx.Exec(`UPDATE sessions SET title = ?, title_from = ? WHERE pk = ?`, title, from, session.PK); err != nil {
		return err
	}
	return record(tx, session, Event{Kind: EventSessionUpdated})
}

func (si *sessionImport) titleFrom() string {
	if si.bundle.Source == nil {
		return titleFromBundle
	}
	return titleFromTranscript
}

// planTitle lets the title follow the source, unless it was set here.
func (si *sessionImport) planTitle(tx *sqlite.Tx) error {
	source := si.bundle.Source
	// Only new entries show that a bundle is the newer.
	if si.Created || si.isOlderCopy() || source == nil && si.Added == 0 {
		return nil
	}
	now, err := loadTitle(tx, si.state.PK)
	title := si.bundle.Session.Title
	if err != nil || now.isKept() || now.Title == title {
		return err
	}
	wasTheSources := source != nil && slices.Contains(source.PastTitles, now.Title)
	follows := now.Title == "" || wasTheSources || now.TitleFrom == si.titleFrom() || now.TitleFrom == titleFromSummary
	if title == "" {
		// Earlier versions gave a session any title that its file held, even another session's.
		follows = wasTheSources && now.TitleFrom == ""
	}
	if follows {
		si.newTitle = &title
	}
	return nil
}

func (si *sessionImport) publishTitle(tx *sqlite.Tx) error {
	if si.newTitle == nil {
		return nil
	}
	now, err := loadTitle(tx, si.state.PK)
	if err != nil || now.isKept() {
		return err
	}
	return setTitle(tx, si.state.sessionRef, *si.newTitle, si.titleFrom())
}

// ImportTitle gives a title to the oldest imported session that has the given
// entry, if there is one and it has no title yet. Claude Code writes a
// session's title into the transcript of a later one.
func (s *Store) ImportTitle(ctx context.Context, entryID, title string) error {
	if err := cmp.Or(checkID("entry id", entryID), checkText("title", title)); err != nil {
		return err
	}
	untitled := func(tx *sqlite.Tx) (sessionRef, error) {
		holder, err := sqlite.Value[struct {
			sessionRef
			sessionTitle
		}](tx, `
			SELECT s.pk, s.id, s.title, s.title_from FROM entries e INDEXED BY entries_by_id
			CROSS JOIN branches b ON b.pk = e.branch
			CROSS JOIN sessions s ON s.pk = b.session
			WHERE e.id = ? AND EXISTS (SELECT 1 FROM imports WHERE session = s.pk)
			ORDER BY s.created_at, s.id LIMIT 1`, entryID)
		if title == "" || holder.Title != "" || holder.isKept() {
			return sessionRef{}, err
		}
		return holder.sessionRef, err
	}
	// Most titles have been given already, and need no write.
	if session, err := read(ctx, s, untitled); err != nil || session.PK == 0 {
		return err
	}
	return s.db.Write(ctx, func(tx *sqlite.Tx) error {
		session, err := untitled(tx)
		if err != nil || session.PK == 0 {
			return err
		}
		return setTitle(tx, session, title, titleFromSummary)
	})
}
