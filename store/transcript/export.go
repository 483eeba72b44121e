package transcript

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store"
)

// ExportOptions adjusts an export.
type ExportOptions struct {
	// Format defaults to a bundle.
	Format Format
	// Effective writes only what a model would be sent: the latest summary and
	// what follows it. It always converts, even to the session's own format.
	Effective bool
	// ID and CWD, if set, replace the session's in an agent's transcript, which
	// is then converted. Claude Code and Codex need a UUID, so for them a
	// session whose id is not one gets one derived from it.
	ID, CWD string
}

// Export writes a session to w, holding little of it in memory.
//
// A bundle has all of the session. In the format that it was imported from, it
// is the source's own records, and then whatever has been added since. In
// another agent's format, or once it has been rewound, it is the path to its
// head, with tool calls paired, text cleaned and thinking left out, so that a
// model API accepts it.
//
// Nothing is written if the session does not exist or the options are wrong.
func Export(ctx context.Context, st *store.Store, w io.Writer, sessionID string, opts ExportOptions) error {
	f, err := format.Choose(format.Name(cmp.Or(opts.Format, FormatBundle)), format.Format.Exports)
	if err != nil {
		return err
	}
	adjusted := opts.Effective || opts.ID != "" || opts.CWD != ""
	if adjusted && (f.IsArchive() || f.OwnSessionsOnly) {
		return fault.Invalidf("a %s export is of the session as it is: it takes no effective, id or cwd", f.Name)
	}
	if f.NeedsUUID && opts.ID != "" && !format.IsUUID(opts.ID) {
		return fault.Invalidf("id %.64q is not a UUID, which %s needs", opts.ID, f.Name)
	}
	bundle, err := st.Export(ctx, sessionID)
	if err != nil {
		return err
	}
	name, h := f.Name, header(bundle.Session, opts)
	history := store.HistoryParams{SessionID: sessionID, Effective: opts.Effective}
	switch {
	case f.IsArchive():
		return f.WriteArchive(w, bundle)
	case f.IsPage():
		return format.WritePage(w, name, h, st.History(ctx, history))
	}
	if bundle.Origin.Format == string(name) && !adjusted {
		since := store.HistoryParams{SessionID: sessionID, After: bundle.Origin.HeadID}
		if err := firstError(st.History(ctx, since)); err == nil {
			return format.WriteBack(w, h, bundle, summariesFirst(ctx, st, since))
		} else if !errors.Is(err, store.ErrConflict) && !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	if f.OwnSessionsOnly {
		return fault.Invalidf("only a session that came from %s, and has not been rewound, can be exported as %s (use another format)", f.Program, name)
	}
	if f.NeedsUUID && !format.IsUUID(h.ID) {
		h.ID = format.UUID(h.ID)
	}
	if opts.Effective {
		return format.Write(w, name, h, st.History(ctx, history))
	}
	return format.Write(w, name, h, summariesFirst(ctx, st, history))
}

func header(s store.Session, opts ExportOptions) format.Header {
	return format.Header{
		ID: cmp.Or(opts.ID, s.ID), Cwd: cmp.Or(opts.CWD, s.CWD), Title: s.Title, Model: s.Model, Provider: s.Provider,
		SystemPrompt: s.SystemPrompt, ForkedFrom: s.SourceID, Created: s.CreatedAt, Updated: s.UpdatedAt,
	}
}

func first(history iter.Seq2[store.Entry, error]) (store.Entry, error) {
	for e, err := range history {
		return e, err
	}
	return store.Entry{}, nil
}

func firstError(history iter.Seq2[store.Entry, error]) error {
	_, err := first(history)
	return err
}

// summariesFirst yields a history with its latest compaction moved up before
// the entries that it keeps. That gives the same effective history in formats
// where a summary replaces everything before it.
func summariesFirst(ctx context.Context, st *store.Store, p store.HistoryParams) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		summary, err := first(st.History(ctx, store.HistoryParams{SessionID: p.SessionID, Effective: true}))
		if err != nil {
			yield(store.Entry{}, err)
			return
		}
		if summary.Type != store.EntryCompaction {
			summary = store.Entry{} // it may be large
		}
		moved := false // between the summary's new place and its old one
		for e, err := range st.History(ctx, p) {
			if err == nil && e.ID == summary.FirstKept {
				moved = true
				if !yield(summary, nil) {
					return
				}
			}
			if moved && e.Type == store.EntryCompaction {
				moved = e.ID != summary.ID
			} else if !yield(e, err) {
				return
			}
		}
	}
}
