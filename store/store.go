package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/sqlite"
	"github.com/stemma-store/stemma/migrations"
)

// Options adjusts a Store. The zero value is right for most programs.
type Options struct {
	// SyncNormal syncs at checkpoints and not at each commit (SQLite's
	// synchronous=NORMAL). A crash still loses nothing, but a power cut may lose
	// the last acknowledged writes.
	SyncNormal bool
	// AllowNetworkFS opens a home on NFS, SMB, 9p or virtiofs, where a second
	// machine that uses the home will corrupt it.
	AllowNetworkFS bool
	// UserHome is where instances' auth files are copied from. It defaults to the
	// user's home directory, or wherever a variable such as CODEX_HOME points.
	UserHome string
	// Now is the clock. It defaults to time.Now.
	Now func() time.Time
	// Logger hears of clean-up that failed and was left for the next sweep.
	Logger *slog.Logger
	// OnCommit is told how many writes each commit held. It must not block.
	OnCommit func(writes int)
	// OnUpgrade is told how the upgrade of a store from an earlier version is going.
	OnUpgrade func(UpgradeProgress)
}

// Store is an open home. It is safe for concurrent use.
type Store struct {
	home  home.Dir
	db    *sqlite.DB
	index *sqlite.Cache
	now   func() time.Time
	log   *slog.Logger

	userHome    string
	lastAppends sqlite.Memo[string, lastAppend] // by session id
}

// DefaultHome returns $STEMMA_HOME, or else .stemma in the user's home directory.
func DefaultHome() (string, error) { return home.Default() }

// Open opens the home directory, or [DefaultHome] if dir is empty, creating
// and migrating it as needed. A database is copied to backups/ before it is
// migrated; one from a newer version is left untouched, with [ErrVersion].
func Open(ctx context.Context, dir string, opts Options) (*Store, error) {
	at, err := home.Prepare(dir, opts.AllowNetworkFS)
	if err != nil {
		return nil, err
	}
	s := &Store{home: at, now: opts.Now, log: opts.Logger, userHome: opts.UserHome}
	if s.now == nil {
		s.now = time.Now
	}
	if s.log == nil {
		s.log = slog.New(slog.DiscardHandler)
	}
	if opts.OnUpgrade == nil {
		opts.OnUpgrade = func(UpgradeProgress) {}
	}
	var settled, upgrading bool
	s.db, err = sqlite.Open(ctx, sqlite.Config{
		Path:          at.Database(),
		Migrations:    migrations.FS,
		BackupDir:     at.Path(home.BackupsDir),
		SyncNormal:    opts.SyncNormal,
		Now:           s.now,
		OnCommit:      opts.OnCommit,
		OnMigrate:     func(step string) { opts.OnUpgrade(UpgradeProgress{Step: step}) },
		BeforeMigrate: s.removeStrayIndex,
		OnOpen: func(tx *sqlite.Tx) {
			rows, err := unsettledInstances(tx)
			settled = err == nil && len(rows) == 0
			_, upgrading, _ = pendingPacking(tx)
		},
	})
	if err != nil {
		return nil, fmt.Errorf("open store: %w", err)
	}
	s.index = s.newIndexFile(ctx)
	if upgrading {
		if err := s.finishUpgrade(ctx, opts.OnUpgrade); err != nil {
			s.log.WarnContext(ctx, "the rest of the upgrade is left for the next start", "error", err)
		}
	}
	s.keepOwner(ctx)
	if settled {
		return s, nil
	}
	if err := s.settleInstances(ctx, false); err != nil {
		s.logLeftover(ctx, err)
	}
	return s, nil
}

// keepOwner is for root at work in another user's home.
func (s *Store) keepOwner(ctx context.Context) {
	if err := s.home.KeepOwner(); err != nil {
		s.log.WarnContext(ctx, "the home's owner may be unable to open it", "error", err)
	}
}

// Close waits for the reads and writes that have started. The rest fail with [ErrClosed].
func (s *Store) Close() error { return errors.Join(s.index.Close(), s.db.Close()) }

// Home returns the absolute path of the home directory.
func (s *Store) Home() string { return string(s.home) }

// Ping returns an error if the store is closed, unreadable, or has stopped
// writing because of damage or a newer version.
func (s *Store) Ping(ctx context.Context) error {
	if err := cmp.Or(s.db.CheckFiles(), s.db.Damage()); err != nil {
		return err
	}
	return s.db.Read(ctx, func(tx *sqlite.Tx) error {
		return cmp.Or(s.db.CheckVersion(tx), tx.Exec(`SELECT max(pk) FROM sessions`))
	})
}

// write runs fn as one atomic write, and returns its result once that is on disk.
func write[T any](ctx context.Context, s *Store, fn func(*sqlite.Tx) (T, error)) (T, error) {
	return within(ctx, s.db.Write, fn)
}

// read runs fn on one snapshot.
func read[T any](ctx context.Context, s *Store, fn func(*sqlite.Tx) (T, error)) (T, error) {
	return within(ctx, s.db.Read, fn)
}

func within[T any](ctx context.Context, run func(context.Context, func(*sqlite.Tx) error) error, fn func(*sqlite.Tx) (T, error)) (T, error) {
	var result, zero T
	err := run(ctx, func(tx *sqlite.Tx) (err error) {
		result, err = fn(tx)
		return err
	})
	if err != nil {
		return zero, err
	}
	return result, nil
}

// entropy makes ids from one millisecond ascend, which keeps their index compact.
var entropy = &ulid.LockedMonotonicReader{MonotonicReader: ulid.Monotonic(rand.Reader, 0)}

func newID() string { return ulid.MustNew(ulid.Now(), entropy).String() }

// orNewID returns id, or a new one if it is empty.
func orNewID(id string) string {
	if id == "" {
		return newID()
	}
	return id
}

// SyncDataOnly has commits synced with fdatasync in place of fsync, where the system has it. They are as durable, and
// need not wait for the file's times to be journaled. It holds for the whole process, the host's own SQLite databases included.
func SyncDataOnly() { sqlite.SyncDataOnly() }
