// Package sqlite opens and migrates one SQLite file that many processes share,
// and runs its writes, its reads and its users' own queries. It knows nothing
// of what the tables hold.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/jmoiron/sqlx"
	"golang.org/x/sync/semaphore"
	"modernc.org/sqlite"

	"github.com/stemma-store/stemma/internal/fault"
)

// Config says which database to open, and how.
type Config struct {
	Path       string // absolute
	Migrations fs.FS  // goose SQL files
	BackupDir  string // where the database is copied before it is migrated
	SyncNormal bool   // sync at checkpoints only, not at each commit
	Now        func() time.Time
	// OnOpen, if set, reads on the connection that will write. A program that
	// only writes then needs no other, and parses the schema just once.
	OnOpen func(*Tx)
	// OnCommit, if set, is told how many writes each commit held.
	OnCommit func(writes int)
	// OnMigrate, if set, is told before each long step of migrating a database that is not new.
	OnMigrate func(step string)
	// BeforeMigrate, if set, is given the version of a database that is not new and is about to be migrated.
	// Meanwhile no process can make or open its [Cache].
	BeforeMigrate func(version int64) error
}

// DB is an open database. It is safe for concurrent use.
type DB struct {
	cfg     Config
	version int64        // of the schema that this process knows
	inUse   *flock.Flock // held shared for as long as the DB is open
	source  *DB          // set if this is its Cache, which has no version or lock of its own
	files   files

	writer  *writer
	readers *readPool
	queries *semaphore.Weighted // a slot for each user query that may run at once

	stop         atomic.Pointer[stop]  // set when this process finds damage
	filesChanged atomic.Pointer[error] // once set, this process writes nothing more

	checkpointing sync.Mutex // held while a checkpoint runs in the background

	closed    chan struct{}
	closeOnce func() error
}

// lockWait is how long to wait for a lock that another process holds.
const lockWait = 30 * time.Second

// Open opens the database, creating and migrating it as needed. One that was
// emptied or deleted is an ErrCorrupt, and is not created again.
func Open(ctx context.Context, cfg Config) (_ *DB, err error) {
	db := newDB(cfg)
	db.inUse = flock.New(LockPath(cfg.Path))
	if err := waitForLock(ctx, db.inUse.TryRLockContext, lockWait); err != nil {
		return nil, err
	}
	pool, err := connect(cfg.Path, writerSettings(cfg))
	if err != nil {
		return nil, errors.Join(err, db.inUse.Close())
	}
	defer func() {
		if err != nil {
			err = errors.Join(db.classify(err), pool.Close(), db.inUse.Close())
		}
	}()
	db.version, err = migrate(ctx, pool, cfg)
	if err != nil {
		return nil, err
	}
	if err := db.start(ctx, pool); err != nil {
		return nil, err
	}
	return db, nil
}

func newDB(cfg Config) *DB {
	return &DB{cfg: cfg, queries: semaphore.NewWeighted(maxQueries), closed: make(chan struct{})}
}

// start makes the database ready for reads and writes. It takes the writer's connection from pool.
func (db *DB) start(ctx context.Context, pool *sqlx.DB) (err error) {
	db.writer, err = newWriter(ctx, db, pool)
	if err != nil {
		return err
	}
	db.readers, err = newReadPool(db.cfg.Path)
	if err != nil {
		return err
	}
	db.closeOnce = sync.OnceValue(func() error {
		close(db.closed)
		db.awaitCheckpoint()
		// The writer goes last: the last connection to close folds the WAL into the file.
		err := errors.Join(db.readers.close(), db.writer.close())
		if db.source != nil {
			return err
		}
		return errors.Join(err, db.inUse.Close())
	})
	return nil
}

// Close waits for the reads and writes that have started, and fails the rest.
func (db *DB) Close() error { return db.closeOnce() }

// checkOpen returns the reason, if there is one, not to start work.
func (db *DB) checkOpen(ctx context.Context) error {
	select {
	case <-db.closed:
		return fault.ErrClosed
	default:
		return ctx.Err()
	}
}

// Version is the schema's version.
func (db *DB) Version() int64 { return db.version }

// LockPath names the file that every user of the database at path holds a shared lock on.
func LockPath(path string) string { return path + ".lock" }

func writerSettings(cfg Config) url.Values {
	synchronous := "FULL"
	if cfg.SyncNormal {
		synchronous = "NORMAL"
	}
	return url.Values{"_txlock": {"immediate"}, "_pragma": {
		busyTimeout,
		"foreign_keys(1)",
		"synchronous(" + synchronous + ")",
		"fullfsync(1)",                 // a plain fsync on macOS stops at the drive's cache
		"temp_store(MEMORY)",           // savepoint journals need no file
		"cache_size(-8192)",            // KiB
		"wal_autocheckpoint(3000)",     // pages; the longer the WAL, the fewer times a busy page is copied out of it
		"journal_size_limit(33554432)", // a WAL that a burst has grown shrinks again
	}}
}

var busyTimeout = fmt.Sprintf("busy_timeout(%d)", lockWait.Milliseconds())

func readerSettings() url.Values {
	return url.Values{"mode": {"ro"}, "_pragma": {busyTimeout}}
}

// fileURL names a file, as the driver would read a ?, # or % in a plain name as syntax.
func fileURL(path string, settings url.Values) string {
	slashed := "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")
	return (&url.URL{Scheme: "file", Path: slashed, RawQuery: settings.Encode()}).String()
}

func connect(path string, settings url.Values) (*sqlx.DB, error) {
	connector, err := sqlite.NewConnector(fileURL(path, settings))
	if err != nil {
		return nil, err
	}
	pool := sqlx.NewDb(sql.OpenDB(connector), "sqlite")
	pool.Mapper = lowerCase // whatever the host has made sqlx's default
	return pool, nil
}

func waitForLock(ctx context.Context, try func(context.Context, time.Duration) (bool, error), limit time.Duration) error {
	waiting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	_, err := try(waiting, 2*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return fault.Busyf("another process has been migrating or restoring the database for over %v", limit)
	}
	return err
}

// createPrivate makes an empty file with mode 0600, which SQLite then gives to
// the WAL too. It never opens a file that exists: closing a live database
// outside SQLite would drop this process's locks on it.
func createPrivate(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return f.Close()
}
