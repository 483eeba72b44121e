package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
	"github.com/jmoiron/sqlx"

	"github.com/stemma-store/stemma/internal/fault"
)

// CacheConfig describes a [Cache].
type CacheConfig struct {
	Path   string // absolute
	Schema string // the SQL that makes an empty one
	// Version names the schema. A file with any other is replaced.
	Version int
	// OnCreate, if set, is called once the files have been made.
	OnCreate func()
}

// Cache is a second database, for what can be worked out again from the first.
// It has a writer of its own, and syncs only at checkpoints. It is opened on first
// use, and made afresh if it is missing. Its reads also see the first one's tables.
type Cache struct {
	cfg    CacheConfig
	source *DB

	mu     sync.Mutex
	db     *DB // nil while it is not open
	closed bool
}

// NewCache returns a cache of db. The caller closes it first, so that db is the last to have its own file open.
func (db *DB) NewCache(cfg CacheConfig) *Cache { return &Cache{cfg: cfg, source: db} }

// Use calls fn with the cache's database, and again if that was discarded meanwhile, by any process.
func (c *Cache) Use(ctx context.Context, fn func(*DB) error) error {
	err := c.use(ctx, fn)
	if IsUnusable(err) && !errors.Is(err, fault.ErrFull) {
		return fmt.Errorf("%w (stemma doctor --fix makes %s again)", err, filepath.Base(c.cfg.Path))
	}
	return err
}

func (c *Cache) use(ctx context.Context, fn func(*DB) error) (err error) {
	for range 3 {
		var db *DB
		db, err = c.current(ctx)
		if err != nil {
			return err
		}
		err = fn(db)
		if err == nil || db.CheckFiles() == nil {
			break
		}
	}
	return err
}

// Exists reports whether the cache has a file.
func (c *Cache) Exists() bool {
	_, err := os.Stat(c.cfg.Path)
	return err == nil
}

func (c *Cache) current(ctx context.Context) (*DB, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, fault.ErrClosed
	}
	if c.db != nil && c.db.CheckFiles() == nil {
		return c.db, nil
	}
	_ = c.close() // its files are gone
	err := c.alone(ctx, func() error {
		err := c.open(ctx)
		if errors.Is(err, errUnusable) {
			if err := RemoveCache(c.cfg.Path); err != nil {
				return err
			}
			return c.open(ctx)
		}
		return err
	})
	return c.db, explainDisk(c.cfg.Path, err)
}

// alone keeps other processes from making or removing the files.
func (c *Cache) alone(ctx context.Context, fn func() error) error {
	lock := flock.New(migrationLock(c.source.cfg.Path))
	if err := waitForLock(ctx, lock.TryLockContext, lockWait); err != nil {
		return err
	}
	return errors.Join(fn(), lock.Close())
}

var errUnusable = errors.New("the cache is not one that this version made whole")

func (c *Cache) open(ctx context.Context) (err error) {
	if !c.Exists() {
		// Another process may still have the WAL of one that was deleted.
		if err := RemoveCache(c.cfg.Path); err != nil {
			return err
		}
		if err := c.create(ctx); err != nil {
			return err
		}
	}
	db := newDB(Config{Path: c.cfg.Path, SyncNormal: true, Now: c.source.cfg.Now})
	db.source = c.source
	pool, err := connect(c.cfg.Path, writerSettings(db.cfg))
	if err != nil {
		return err
	}
	var version int
	err = pool.GetContext(ctx, &version, `PRAGMA user_version`)
	if err == nil && version == c.cfg.Version {
		err = db.start(ctx, pool)
	} else if err == nil {
		err = errUnusable
	}
	if IsDamage(err) {
		err = errUnusable
	}
	if err != nil {
		return errors.Join(err, pool.Close())
	}
	c.db = db
	return nil
}

// create sets the version last, so that a file whose maker was killed has none.
func (c *Cache) create(ctx context.Context) error {
	if err := createPrivate(c.cfg.Path); err != nil {
		return fault.OfDisk(err)
	}
	pool, err := connect(c.cfg.Path, writerSettings(Config{SyncNormal: true}))
	if err != nil {
		return err
	}
	_, err = pool.ExecContext(ctx, fmt.Sprintf(`%s; PRAGMA journal_mode = WAL; BEGIN; %s; PRAGMA user_version = %d; COMMIT`,
		fileFormat, c.cfg.Schema, c.cfg.Version))
	if c.cfg.OnCreate != nil {
		defer c.cfg.OnCreate()
	}
	return errors.Join(err, pool.Close())
}

// Discard deletes the cache, whatever state it is in. Every process then makes or finds a new one.
func (c *Cache) Discard(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return fault.ErrClosed
	}
	err := c.alone(ctx, func() error { return RemoveCache(c.cfg.Path) })
	_ = c.close() // its files are gone
	return err
}

// RemoveCache deletes the files of the cache at path.
func RemoveCache(path string) error {
	for _, suffix := range []string{"", "-wal", "-shm"} {
		if err := os.Remove(path + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Close waits for the reads and writes that have started.
func (c *Cache) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	return c.close()
}

func (c *Cache) close() error {
	db := c.db
	if db == nil {
		return nil
	}
	c.db = nil
	return db.Close()
}

// attachSource lets a connection to a cache read the database that it is made from.
func (db *DB) attachSource(ctx context.Context, conn *sqlx.Conn) error {
	if db.source == nil {
		return nil
	}
	if err := db.source.CheckFiles(); err != nil {
		return err
	}
	_, err := conn.ExecContext(ctx, `ATTACH ? AS source`, fileURL(db.source.cfg.Path, url.Values{"mode": {"ro"}}))
	return err
}
