package store

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// The events of backups. New is the backup's path.
const (
	EventBackupTaken    EventKind = "backup_taken"
	EventBackupRestored EventKind = "backup_restored"
)

// BackupParams says where to put a backup.
type BackupParams struct {
	// Path is a file, or a directory in which to name one by the time. It defaults to the home's backups directory.
	Path string
	// Overwrite replaces a file at Path. Without it, one is an [ErrConflict].
	Overwrite bool
	// AllowDamage keeps a copy in which [Store.Doctor] would find damage, so long as SQLite finds it sound.
	AllowDamage bool
}

// Backup is a copy of the database: one ordinary SQLite file.
type Backup struct {
	Path     string `json:"path"`
	Bytes    int64  `json:"bytes"`
	Sessions int64  `json:"sessions"`
	Entries  int64  `json:"entries"`
}

// Backup copies the database as it is at one moment, while writes go on. The
// copy has mode 0600, and gets its name only once it is on disk and has been
// verified. It holds no instance, search index, config.toml or token.
func (s *Store) Backup(ctx context.Context, p BackupParams) (Backup, error) {
	path, err := s.backupPath(p)
	if err != nil {
		return Backup{}, err
	}
	// No sweep looks outside the home.
	if err := home.RemoveAll(home.PartialBackups(filepath.Dir(path), s.now())); err != nil {
		s.logLeftover(ctx, err)
	}
	var b Backup
	if err := s.db.Copy(ctx, path, func(tx *sqlite.Tx) (err error) {
		b, err = verifyCopy(tx, p.AllowDamage)
		return err
	}); err != nil {
		return Backup{}, fmt.Errorf("back up to %s: %w", path, err)
	}
	s.keepOwner(ctx)
	b.Path, b.Bytes = path, home.FileSize(path)
	if err := s.db.Write(ctx, func(tx *sqlite.Tx) error { return recordBackup(tx, EventBackupTaken, path) }); err != nil {
		s.log.WarnContext(ctx, "the backup is whole, but the store could not make a note of it", "error", err)
	}
	return b, nil
}

func (s *Store) backupPath(p BackupParams) (string, error) {
	name := sqlite.TimedName("stemma", s.now())
	if p.Path == "" {
		return s.home.Path(home.BackupsDir, name), nil
	}
	path, err := filepath.Abs(p.Path)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() || os.IsPathSeparator(p.Path[len(p.Path)-1]) {
		return filepath.Join(path, name), nil
	}
	if home.SameFile(filepath.Dir(path), s.Home()) && home.IsDatabaseName(filepath.Base(path)) {
		return "", fault.Invalidf("%s is a name that the live database uses (choose another)", path)
	}
	switch info, err := os.Lstat(path); {
	case err == nil && !info.Mode().IsRegular():
		return "", fault.Invalidf("%s is not a regular file (choose another name)", path)
	case err == nil && !p.Overwrite:
		return "", fault.Conflictf("%s already exists (choose another name, or overwrite it)", path)
	case home.FileSize(path+"-wal") > 0:
		return "", fault.Conflictf("%s has a WAL beside it, so it may be a live database (choose another name)", path)
	}
	return path, nil
}

// verifyCopy counts what a copy holds.
func verifyCopy(tx *sqlite.Tx, allowDamage bool) (b Backup, _ error) {
	var c Checkup
	if err := c.examineDatabase(tx); err != nil {
		return b, err
	}
	for _, f := range c.Damage() {
		switch {
		case f.Check == checkSQLite:
			return b, fault.Errorf(ErrCorrupt, "%s", f.Problem)
		case !allowDamage:
			return b, fault.Errorf(ErrCorrupt, "it has %s (to take it as it is, allow damage)", f.Problem)
		}
	}
	return sqlite.Value[Backup](tx, `SELECT (SELECT count(*) FROM sessions) AS sessions, (SELECT count(*) FROM entries) AS entries`)
}

// backupsRemembered is how many paths are kept for [Store.Redact] to name.
const backupsRemembered = 1000

const backupEvents = `session IS NULL AND kind IN ('backup_taken', 'backup_restored')`

func recordBackup(tx *sqlite.Tx, kind EventKind, path string) error {
	if err := record(tx, sessionRef{}, Event{Kind: kind, New: path}); err != nil {
		return err
	}
	if err := tx.Exec(`UPDATE events SET kept = 1 WHERE pk = (SELECT max(pk) FROM events)`); err != nil {
		return err
	}
	return releaseEvents(tx, backupEvents+` AND pk NOT IN (
		SELECT max(pk) FROM events WHERE kept AND `+backupEvents+` GROUP BY new ORDER BY 1 DESC LIMIT ?)`, backupsRemembered)
}

// backupPaths returns where backups have been written to or restored from, the oldest first.
func backupPaths(tx *sqlite.Tx) ([]string, error) {
	return sqlite.Select[string](tx, `SELECT new FROM events WHERE kept AND `+backupEvents+` ORDER BY pk`)
}
