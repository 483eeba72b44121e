package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// RestoreParams names a backup to restore.
type RestoreParams struct {
	Path string
	// AllowDamage is as in [BackupParams], and AllowNetworkFS as in [Options].
	AllowDamage, AllowNetworkFS bool
}

// Restored is the outcome of a restore.
type Restored struct {
	Backup
	// Replaced is where the database that was in the home is now, if there was one.
	Replaced string `json:"replaced,omitempty"`
	// OutdatedBindings counts the native sessions that will not be resumed.
	OutdatedBindings int64 `json:"outdated_bindings"`
	// RedactAgain says that the replaced database had a secret redacted which the backup may still hold.
	RedactAgain bool `json:"redact_again,omitempty"`
}

// Restore makes a backup the database of a home, or of [DefaultHome] if that is
// empty. It is an [ErrBusy] while any process, this one included, has the home
// open. It verifies and migrates a copy first, and keeps the database that it
// replaces in backups/.
//
// An agent may remember what the backup does not, so a binding stays resumable
// only if the replaced database shows that its session has not changed since.
// Running and queued turns end as interrupted, and every earlier feed position falls behind.
// Run by root in another user's home, it leaves the files that user's.
func Restore(ctx context.Context, dir string, p RestoreParams) (Restored, error) {
	restored, err := restore(ctx, dir, p)
	if err != nil {
		return Restored{}, fmt.Errorf("restore %s: %w", p.Path, err)
	}
	return restored, nil
}

func restore(ctx context.Context, dir string, p RestoreParams) (r Restored, err error) {
	p.Path, err = checkBackupFile(p.Path)
	if err != nil {
		return r, err
	}
	at, err := home.Prepare(dir, p.AllowNetworkFS)
	if err != nil {
		return r, err
	}
	live, staging := at.Database(), at.Path(home.RestoringDir)
	if home.SameFile(p.Path, live) {
		return r, fault.Invalidf("it is the home's own database (name a backup)")
	}
	exclusive, err := sqlite.OpenExclusive(ctx, live)
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(staging), at.KeepOwner(), exclusive.Release()) }()
	if err := os.RemoveAll(staging); err != nil { // as a crash left it
		return r, err
	}
	if err := sqlite.CopyFile(ctx, p.Path, filepath.Join(staging, home.DatabaseFile)); err != nil {
		return r, err
	}
	// A binding that cannot be read from the old database is not resumed, which is safe.
	var old oldDatabase
	_ = exclusive.Read(ctx, old.read)
	r, err = prepareBackup(ctx, staging, p, old)
	if err != nil {
		return r, err
	}
	// Before the move as well as after it, so that no crash leaves a database that its owner cannot open.
	if err := at.KeepOwner(); err != nil {
		return r, err
	}
	if err := sqlite.RemoveCache(at.Path(home.SearchFile)); err != nil {
		return r, err
	}
	keepAs := at.Path(home.BackupsDir, sqlite.TimedName("replaced", time.Now()))
	kept, err := exclusive.Replace(filepath.Join(staging, home.DatabaseFile), keepAs)
	if kept {
		r.Replaced = keepAs
	}
	return r, err
}

func checkBackupFile(path string) (string, error) {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return "", fault.NotFoundf("there is no such file")
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fault.Invalidf("it is not a file (name one that stemma backup wrote)")
	}
	return filepath.Abs(path)
}

// prepareBackup verifies the database in dir, and makes it fit to take over from old.
func prepareBackup(ctx context.Context, dir string, p RestoreParams, old oldDatabase) (r Restored, err error) {
	s, err := Open(ctx, dir, Options{AllowNetworkFS: p.AllowNetworkFS})
	if errors.Is(err, ErrVersion) {
		return r, fault.Errorf(ErrVersion, "it is from a newer Stemma (upgrade this one)")
	} else if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := s.db.Read(ctx, func(tx *sqlite.Tx) (err error) {
		r.Backup, err = verifyCopy(tx, p.AllowDamage)
		return err
	}); err != nil {
		return r, err
	}
	r.Path, r.Bytes = p.Path, home.FileSize(p.Path)
	r.OutdatedBindings, err = write(ctx, s, old.outdateBindings)
	if err != nil {
		return r, err
	}
	r.RedactAgain, err = read(ctx, s, old.redactedSince)
	if err != nil {
		return r, err
	}
	time.Sleep(feedWindowTime)
	if err := s.db.Write(ctx, func(tx *sqlite.Tx) error { return old.handOver(tx, p.Path) }); err != nil {
		return r, err
	}
	s.collectAttachments(ctx)
	return r, s.db.EmptyWAL(ctx, walWait) // only the one file is moved
}

// oldDatabase is what is known of the database that a backup replaces.
type oldDatabase struct {
	newestEvent int64
	redactions  int64 // the time of the latest
	backups     []string
	bindings    map[string]bool // from selectBindingStates
}

// selectBindingStates describes each resumable binding in a way that any later turn, append or rewind changes.
const selectBindingStates = `
	SELECT b.rowid AS pk, iif(
		EXISTS (SELECT 1 FROM turns WHERE session = s.pk AND state = 'running'), NULL,
		json_array(s.id, s.updated_at, s.head_branch, s.head_seq, b.agent, b.native_id, b.updated_at,
		           (SELECT sum(attempts) FROM turns WHERE session = s.pk))) AS state
	FROM bindings b JOIN sessions s ON s.pk = b.session
	WHERE b.outdated IS NULL`

type bindingState struct {
	PK    int64
	State string // empty in the middle of a turn
}

func (old *oldDatabase) read(tx *sqlite.Tx) error {
	var errEvents, errBackups error
	old.newestEvent, errEvents = newestEvent(tx)
	old.backups, errBackups = backupPaths(tx)
	states, err := sqlite.Select[bindingState](tx, selectBindingStates)
	old.bindings = map[string]bool{}
	for _, b := range states {
		old.bindings[b.State] = b.State != ""
	}
	var errRedactions error
	old.redactions, errRedactions = latestRedaction(tx)
	return errors.Join(errEvents, errBackups, errRedactions, err)
}

func (old *oldDatabase) redactedSince(tx *sqlite.Tx) (bool, error) {
	latest, err := latestRedaction(tx)
	return latest < old.redactions, err
}

func (old *oldDatabase) outdateBindings(tx *sqlite.Tx) (count int64, _ error) {
	states, err := sqlite.Select[bindingState](tx, selectBindingStates)
	if err != nil {
		return 0, err
	}
	for _, b := range states {
		if old.bindings[b.State] {
			continue
		}
		if err := tx.Exec(`UPDATE bindings SET outdated = ?, following = NULL WHERE rowid = ?`,
			"the store was restored from a backup, and the agent's own state may be ahead of it", b.PK); err != nil {
			return 0, err
		}
		count++
	}
	return count, nil
}

// A restore numbers the feed afresh, by the clock. No store writes as many as
// positionsPerMilli, so the numbers are past all that a reader may hold, even from
// a database that is lost. They stay exact in JSON, below 2^53, until 2095.
const positionsPerMilli = 16 * eventTrimStep

var (
	positionEpoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	// feedWindowTime is how long the clock takes to pass the positions that a feed holds.
	feedWindowTime = time.Duration(eventWindow/positionsPerMilli+2) * time.Millisecond
)

// feedOffset returns how far to move a backup's events, the latest of which is
// newest, for every earlier position to fall behind.
func (old *oldDatabase) feedOffset(newest int64, now time.Time) int64 {
	byClock := now.Sub(positionEpoch).Milliseconds() * positionsPerMilli
	offset := max(byClock, max(old.newestEvent, newest)+eventWindow+3*eventTrimStep) - newest
	return offset - offset%eventTrimStep
}

// handOver ends what was in progress at the time of the backup.
func (old *oldDatabase) handOver(tx *sqlite.Tx, path string) error {
	if err := old.keepBackupRecords(tx); err != nil {
		return err
	}
	if err := recordBackup(tx, EventBackupRestored, path); err != nil {
		return err
	}
	newest, err := newestEvent(tx)
	if err != nil {
		return err
	}
	// Without the offset, a reader's position would be used again for other events.
	offset := old.feedOffset(newest, tx.Now)
	for _, change := range []struct {
		query string
		args  []any
	}{
		{`UPDATE events SET pk = -pk`, nil}, // so that no key is taken on the way
		{`UPDATE events SET pk = ? - pk`, []any{offset}},
		{`UPDATE turns SET lease_expires_at = min(lease_expires_at, ?), leased_at = NULL WHERE state = 'running'`, []any{tx.Now}},
		// A sweep would remove these directories, which may have come into use since.
		{`DELETE FROM instances WHERE state <> 'ready'`, nil},
	} {
		if err := tx.Exec(change.query, change.args...); err != nil {
			return err
		}
	}
	if err := expireTurns(tx); err != nil {
		return err
	}
	if err := revokeTokens(tx); err != nil {
		return err
	}
	return interruptQueue(tx)
}

// keepBackupRecords keeps the record of each backup that was taken after this one.
func (old *oldDatabase) keepBackupRecords(tx *sqlite.Tx) error {
	known, err := backupPaths(tx)
	for _, path := range old.backups {
		if err == nil && !slices.Contains(known, path) {
			err = recordBackup(tx, EventBackupTaken, path)
		}
	}
	return err
}
