package store

import (
	"bytes"
	"cmp"
	"context"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// sourceRow is a row of sources.
type sourceRow struct {
	PK   int64
	Path string
	SourcePosition
	Records, Entries int
	HeadID           string
	LastTurn         int64
}

// nativeID tells the session's sources apart. All bundles count as one.
func (si *sessionImport) nativeID() string {
	if si.bundle.Source == nil {
		return ""
	}
	return si.id
}

func (si *sessionImport) loadSource(tx *sqlite.Tx) (err error) {
	si.source, err = sqlite.Value[sourceRow](tx, `
		SELECT pk, path, stamp, size, cursor, records, entries, head_id, last_turn FROM sources WHERE session = ? AND native_id = ?`,
		si.state.PK, si.nativeID())
	if err != nil {
		return err
	}
	// The transcript came in a bundle, or before sources were kept.
	if si.source.PK == 0 && si.bundle.Source != nil && !si.hosted() {
		si.source.HeadID = si.last.HeadID
	}
	si.matcher, err = si.newMatcher(tx)
	return err
}

// readSource stages the entries that are new, reading on from the last import if it can.
func (im *importer) readSource(ctx context.Context, si *sessionImport) error {
	source := si.bundle.Source
	var lookUpErr error
	if source != nil && source.Resume != nil && source.Path != "" && source.Path == si.source.Path {
		si.resumed = source.Resume(si.source.SourcePosition, func(id string) bool {
			stored, err := read(ctx, im.Store, func(tx *sqlite.Tx) (bool, error) { return si.matcher.wasRead(tx, id) })
			lookUpErr = cmp.Or(lookUpErr, err)
			return stored
		})
	}
	if si.resumed {
		si.Present, si.Records, si.matcher.awaited = si.source.Entries, si.source.Records, ""
	} else if !si.Created {
		if err := im.db.Read(ctx, si.matcher.expectAll); err != nil {
			return err
		}
	}
	err := im.stageEntries(ctx, si)
	if source != nil {
		si.Records += source.Records
	}
	if si.matcher.rebuilt {
		si.matcher.endAtHead(si.bundle.Session.HeadID, si.head.ID)
	}
	return cmp.Or(lookUpErr, err)
}

// isOlderCopy reports whether the source has nothing new, and ends before it did at the last import or may be behind a record log.
func (si *sessionImport) isOlderCopy() bool {
	return si.Added == 0 && (si.matcher.awaited != "" || si.matcher.log != nil)
}

// hasNewsOfSource reports whether recordSource would spare the next import any work.
func (si *sessionImport) hasNewsOfSource() bool {
	source, last := si.bundle.Source, si.source
	if source == nil {
		return false
	}
	end := si.sourceEnd()
	moved := source.Path != last.Path || end.Stamp != last.Stamp || !bytes.Equal(end.Cursor, last.Cursor)
	return last.PK == 0 || len(si.matcher.aliases) > 0 || source.Path != "" && moved
}

// sourceEnd has no cursor unless all that is stored of the source comes before
// it: a reader takes a record that it finds stored for a repeat.
func (si *sessionImport) sourceEnd() SourcePosition {
	end := si.bundle.Source.End
	if si.matcher.awaited != "" || si.matcher.log != nil {
		end.Cursor = nil
	}
	if si.matcher.log != nil && si.matcher.log.watched {
		end.Stamp = "" // an import that is asked for may find more in it
	}
	return end
}

func (si *sessionImport) recordSource(tx *sqlite.Tx) error {
	var source Source
	var end SourcePosition
	if si.bundle.Source != nil {
		source, end = *si.bundle.Source, si.sourceEnd()
	} else if si.Added > 0 {
		// A bundle may have brought records from beyond a cursor.
		if err := tx.Exec(`UPDATE sources SET cursor = NULL WHERE session = ?`, si.state.PK); err != nil {
			return err
		}
	}
	pk, err := sqlite.Value[int64](tx, `
		INSERT INTO sources (session, native_id, format, path, stamp, cursor, records, entries, head_id, last_turn, size)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
		ON CONFLICT DO UPDATE
		SET format = ?3, path = ?4, stamp = ?5, cursor = ?6, records = ?7, entries = ?8, head_id = ?9, last_turn = ?10, size = ?11
		RETURNING pk`,
		si.state.PK, si.nativeID(), source.Format, source.Path, end.Stamp, end.Cursor,
		si.Records, si.Added+si.Present-len(si.matcher.copies), si.source.HeadID, max(si.source.LastTurn, si.matcher.own.lastTurn), end.Size)
	if err != nil {
		return err
	}
	for id, a := range si.matcher.aliases {
		if err := tx.Exec(`REPLACE INTO source_aliases (source, id, entry_id, own_until) VALUES (?, ?, ?, ?)`, pk, id, a.EntryID, sqlite.Null(a.OwnUntil)); err != nil {
			return err
		}
	}
	return nil
}
