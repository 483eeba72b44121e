package sqlite

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/jmoiron/sqlx"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/stemma-store/stemma/internal/failpoint"
	"github.com/stemma-store/stemma/internal/fault"
)

// Copy writes a snapshot to path, with mode 0600, while writes go on. The copy
// gets its name only once it is on disk and verify has read it and agreed.
func (db *DB) Copy(ctx context.Context, path string, verify func(*Tx) error) error {
	settings := readerSettings()
	settings.Add("_pragma", "synchronous(OFF)") // copyDatabase syncs the copy itself
	return db.withOwnConnection(ctx, settings, func(pool *sqlx.DB) error { return copyDatabase(ctx, pool, path, verify) })
}

// PartialPrefix starts the name of a copy that is being made, or whose maker was killed.
const PartialPrefix = ".stemma-partial-"

// copyDatabase writes a snapshot to path, which never names a partial copy.
func copyDatabase(ctx context.Context, from sqlx.ExecerContext, path string, verify func(*Tx) error) error {
	if err := MakeDir(filepath.Dir(path)); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(path), PartialPrefix)
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	_, err = from.ExecContext(ctx, `VACUUM INTO ?`, partial.Name())
	if err := errors.Join(explainDisk(path, err), writeBackGently(partial), partial.Sync(), partial.Close(), failpoint.Hit("copied the database")); err != nil {
		return err
	}
	if verify != nil {
		if err := readFile(ctx, partial.Name(), immutableSettings(), verify); err != nil {
			return err
		}
	}
	return rename(partial.Name(), path)
}

// rename also syncs the directory, where the system can, so that the new name survives a power cut.
func rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	syncDir(filepath.Dir(to))
	return nil
}

// immutableSettings read a file that nothing is writing, and leave no WAL beside it.
func immutableSettings() url.Values { return url.Values{"mode": {"ro"}, "immutable": {"1"}} }

func readFile(ctx context.Context, path string, settings url.Values, fn func(*Tx) error) error {
	pool, err := connect(path, settings)
	if err != nil {
		return err
	}
	defer pool.Close()
	tx, err := newTx(ctx, pool)
	if err != nil {
		return err
	}
	tx.ctx = ctx
	return errors.Join(fn(tx), tx.close())
}

// CopyFile is [DB.Copy] for a database that is not open. It leaves the source as it is.
func CopyFile(ctx context.Context, from, to string) error {
	settings := immutableSettings()
	if _, err := os.Stat(from + "-wal"); err == nil {
		settings = readerSettings()
	}
	pool, err := connect(from, settings)
	if err != nil {
		return err
	}
	defer pool.Close()
	version, err := schemaVersion(ctx, pool, from)
	if err == nil && version > 0 {
		err = copyDatabase(ctx, pool, to, nil)
	} else if err == nil || errors.Is(err, fault.ErrInvalid) || code(err) == sqlite3.SQLITE_NOTADB {
		err = fault.Invalidf("it is not a Stemma database")
	}
	if IsDamage(err) {
		return fault.Errorf(fault.ErrCorrupt, "it is damaged or cut short: %w", err)
	}
	return err
}

// Exclusive is a database that no other Stemma process can open until it is released.
type Exclusive struct {
	path string
	lock *flock.Flock
}

// OpenExclusive takes the database at path, which may be damaged or missing. It is an
// ErrBusy while any process has it open.
func OpenExclusive(ctx context.Context, path string) (*Exclusive, error) {
	s := &Exclusive{path: path, lock: flock.New(LockPath(path))}
	if held, err := s.lock.TryLock(); !held {
		return nil, cmp.Or(err, s.errInUse())
	}
	// Other programs, such as the sqlite3 shell, know nothing of that lock.
	if err := s.Read(ctx, func(*Tx) error { return nil }); errors.Is(err, fault.ErrBusy) {
		return nil, errors.Join(err, s.Release())
	}
	return s, nil
}

func (s *Exclusive) errInUse() error {
	return fault.Busyf("a process has %s open (stop stemma serve and all else that uses it, and try again)", s.path)
}

// Release lets other processes open the database.
func (s *Exclusive) Release() error { return s.lock.Close() }

// Read runs fn on the database as it is, unmigrated. It also folds in a WAL that a crash left.
func (s *Exclusive) Read(ctx context.Context, fn func(*Tx) error) error {
	if how := loss(s.path); how != "" {
		return errLost(s.path, how) // SQLite would delete its WAL
	}
	err := readFile(ctx, s.path, url.Values{"mode": {"rw"}, "_pragma": {"locking_mode(EXCLUSIVE)"}}, func(tx *Tx) error {
		if err := tx.Exec(`BEGIN EXCLUSIVE`); err != nil {
			return err
		}
		return errors.Join(fn(tx), tx.Exec(`ROLLBACK`))
	})
	if code(err) == sqlite3.SQLITE_BUSY {
		return s.errInUse()
	}
	return err
}

// Replace moves the database at from into place, and reports whether there was
// one there, which is then at keepAs. A crash leaves the one or the other in place.
func (s *Exclusive) Replace(from, keepAs string) (kept bool, err error) {
	if err := MakeDir(filepath.Dir(keepAs)); err != nil {
		return false, err
	}
	// A WAL is still there only if the database is too damaged to take it in.
	for _, suffix := range []string{"", "-wal"} {
		err := os.Link(s.path+suffix, keepAs+suffix)
		if err != nil && !errors.Is(err, fs.ErrExist) { // not every file system has links
			err = os.Rename(s.path+suffix, keepAs+suffix)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return kept, err
		}
		kept = kept || err == nil
	}
	for _, suffix := range []string{"-wal", "-shm"} {
		if err := os.Remove(s.path + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return kept, err
		}
	}
	if err := failpoint.Hit("replace the database"); err != nil {
		return kept, err
	}
	if err := rename(from, s.path); err != nil {
		return kept, err
	}
	// With the lock's file there, even a home that has yet to be opened shows that it has a database.
	return kept, errors.Join(removeMarker(damageMarker(s.path)), removeMarker(creationMarker(s.path)), writeMarker(migrationLock(s.path)))
}
