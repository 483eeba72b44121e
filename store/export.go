package store

import (
	"context"
	"encoding/json"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// Bundle is a whole session on its way into or out of a store. It holds no
// binding, channel or instance, as those mean nothing on another host. Package
// transcript turns bundles into files and back.
type Bundle struct {
	// Session's counts and usage follow from its entries, so Import ignores them.
	Session Session `json:"session"`
	// Fork says more about Session.SourceID.
	Fork   ForkPoint `json:"fork,omitzero"`
	Origin Origin    `json:"origin,omitzero"`
	// Log is set if an SDK keeps its records in the session.
	Log *BundleLog `json:"record_log,omitempty"`
	// Source is set if the bundle is being read from an agent's transcript.
	Source    *Source      `json:"-"`
	CronTasks []CronTask   `json:"cron_tasks,omitempty"`
	Files     []BundleFile `json:"files,omitempty"`
	Children  []*Bundle    `json:"-"`
	// Entries yields every entry of the tree in the order written, so each
	// comes after the one that its ParentID names.
	Entries iter.Seq2[Entry, error] `json:"-"`
}

// BundleFile is one of a session's files. Import needs its Path, and checks its SHA256 if that is set.
type BundleFile struct {
	File
	Open func() (io.ReadCloser, error) `json:"-"`
}

// ForkPoint is where a session left its source.
type ForkPoint struct {
	// EntryID is the last entry that came from the source.
	EntryID string    `json:"entry_id,omitempty"`
	Time    time.Time `json:"time,omitzero"`
	Reason  string    `json:"reason,omitempty"`
}

// Origin is the transcript that a session was imported from.
type Origin struct {
	Format string `json:"format"`
	// HeadID is the entry at which it ended.
	HeadID string `json:"head_id,omitempty"`
	// LastCopiedID is the last of the entries that it had copied from another session, whose usage counts there.
	LastCopiedID string `json:"last_copied_id,omitempty"`
	// Header is its first record, in formats where that is not an entry.
	Header json.RawMessage `json:"header,omitempty"`
}

// Export returns a session and its children as they are at one instant. Entries
// and files are read when they are asked for, and hold no connection in
// between; if they have been deleted by then, reading them fails.
// Messages held for a turn that has lost its lease enter the history first.
func (s *Store) Export(ctx context.Context, sessionID string) (*Bundle, error) {
	s.releaseBeforeExport(ctx, sessionID)
	return read(ctx, s, func(tx *sqlite.Tx) (*Bundle, error) {
		family, err := withChildren(tx, sessionID)
		if err != nil {
			return nil, err
		}
		bundles := map[string]*Bundle{}
		for _, session := range family {
			bundle, err := s.bundleOf(ctx, tx, session)
			if err != nil {
				return nil, err
			}
			if owner := bundles[bundle.Session.OwnerID]; owner != nil {
				owner.Children = append(owner.Children, bundle)
			}
			bundles[session.ID] = bundle
		}
		return bundles[sessionID], nil
	})
}

func (s *Store) bundleOf(ctx context.Context, tx *sqlite.Tx, session sessionRef) (_ *Bundle, err error) {
	bundle := new(Bundle)
	bundle.Session, err = loadSession(tx, session.ID)
	if err != nil {
		return nil, err
	}
	bundle.Session.Spent, bundle.Session.Unpriced = Usage{}, 0 // the ledger stays with its store
	bundle.Fork, err = sqlite.Value[ForkPoint](tx, `SELECT entry_id, forked_at AS time, reason FROM forks WHERE session = ?`, session.PK)
	if err != nil {
		return nil, err
	}
	imported, err := lastImport(tx, session.PK)
	if err != nil {
		return nil, err
	}
	bundle.Origin = imported.Origin
	bundle.Log, err = exportLog(tx, session.PK)
	if err != nil {
		return nil, err
	}
	bundle.CronTasks, err = sessionCronTasks(tx, session.ID)
	if err != nil {
		return nil, err
	}
	files, err := sqlite.Select[File](tx, selectFiles+` ORDER BY f.path`, session.PK)
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		bundle.Files = append(bundle.Files, BundleFile{f, func() (io.ReadCloser, error) { return io.NopCloser(s.newFileReader(ctx, f)), nil }})
	}
	spans, err := spansAsWritten(tx, session.PK)
	bundle.Entries = s.stream(ctx, func(tx *sqlite.Tx) (sessionState, []span, error) {
		state := sessionState{sessionRef: session}
		return state, slices.Clone(spans), checkStillThere(tx, state)
	})
	return bundle, err
}

// spansAsWritten returns a session's tree, cut wherever writing went from one branch to another.
func spansAsWritten(tx *sqlite.Tx, session int64) ([]span, error) {
	spans, err := treeSpans(tx, session)
	if err != nil || len(spans) < 2 {
		return spans, err
	}
	spans = spans[:0]
	for e, err := range sqlite.Rows[span](tx, withTree+`
		SELECT e.branch, e.seq AS first, e.seq AS last, b.session
		FROM (SELECT branch, max(last) AS last FROM tree GROUP BY branch) seen
		CROSS JOIN branches b ON b.pk = seen.branch
		CROSS JOIN entries e  ON e.branch = b.pk AND e.seq <= seen.last
		ORDER BY e.pk`, session) {
		if err != nil {
			return nil, err
		}
		if n := len(spans); n > 0 && spans[n-1].Branch == e.Branch {
			spans[n-1].Last = e.Last
		} else {
			spans = append(spans, e)
		}
	}
	return spans, nil
}
