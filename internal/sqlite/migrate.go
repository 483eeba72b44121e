package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/gofrs/flock"
	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"

	"github.com/stemma-store/stemma/internal/fault"
)

const versionQuery = `SELECT coalesce(max(version_id), 0) FROM goose_db_version`

// fileFormat can only be chosen before the first table exists.
const fileFormat = `PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL`

// migrateWait allows for another process backing up a large database first.
const migrateWait = 10 * time.Minute

// migrate brings the database to the newest version in cfg.Migrations and
// returns that version. It holds a lock throughout, because neither goose nor
// SQLite's switch to WAL is safe against another process doing the same.
func migrate(ctx context.Context, pool *sqlx.DB, cfg Config) (int64, error) {
	provider, err := goose.NewProvider(goose.DialectSQLite3, pool.DB, cfg.Migrations, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return 0, err
	}
	sources := provider.ListSources()
	want := sources[len(sources)-1].Version

	if err := markIfNew(cfg.Path); err != nil {
		return 0, err
	}
	lock := flock.New(migrationLock(cfg.Path))
	if err := waitForLock(ctx, lock.TryLockContext, migrateWait); err != nil {
		return 0, err
	}
	defer lock.Close()

	if err := checkNotLost(cfg.Path); err != nil {
		return 0, err
	}
	if err := createPrivate(cfg.Path); err != nil && !errors.Is(err, fs.ErrExist) {
		return 0, err
	}
	have, err := schemaVersion(ctx, pool, cfg.Path)
	switch {
	case err != nil:
		return 0, err
	case have > want:
		return 0, errNewer(cfg.Path, have, want)
	case have == 0:
		_, err = pool.ExecContext(ctx, fileFormat)
	case have < want:
		cfg.tell("copying the database to " + cfg.BackupDir)
		err = copyDatabase(ctx, pool, cfg.backupPath(fmt.Sprint("schema-", have)), nil)
		if err != nil {
			err = fmt.Errorf("back up before migrating: %w", err)
		}
	}
	if err != nil {
		return 0, err
	}
	// A restored backup arrives without WAL, so this is not for new files only.
	if _, err := pool.ExecContext(ctx, `PRAGMA journal_mode = WAL`); err != nil {
		return 0, err
	}
	// The file's first page is now on disk, so it is no longer empty.
	if err := removeMarker(creationMarker(cfg.Path)); err != nil {
		return 0, err
	}
	if have > 0 && have < want {
		cfg.tell(fmt.Sprintf("migrating from schema %d to %d", have, want))
		if cfg.BeforeMigrate != nil {
			if err := cfg.BeforeMigrate(have); err != nil {
				return 0, err
			}
		}
	}
	if have < want {
		if _, err := provider.Up(ctx); err != nil {
			return 0, fmt.Errorf("migrate from schema %d: %w", have, err)
		}
	}
	return want, nil
}

func (cfg Config) tell(step string) {
	if cfg.OnMigrate != nil {
		cfg.OnMigrate(step)
	}
}

// schemaVersion reads the version without writing anything; 0 means an empty database.
func schemaVersion(ctx context.Context, pool *sqlx.DB, path string) (version int64, err error) {
	var tables struct{ Total, Goose int }
	err = pool.GetContext(ctx, &tables, `
		SELECT count(*) AS total, count(*) FILTER (WHERE name = 'goose_db_version') AS goose
		FROM sqlite_schema`)
	switch {
	case err != nil || tables.Total == 0:
		return 0, err
	case tables.Goose == 0:
		return 0, fault.Invalidf("%s is some other program's database (choose another home)", path)
	}
	err = pool.GetContext(ctx, &version, versionQuery)
	return version, err
}

// CheckVersion returns an ErrVersion once a newer process has migrated the database.
func (db *DB) CheckVersion(tx *Tx) error {
	if db.source != nil {
		return nil
	}
	version, err := Value[int64](tx, versionQuery)
	if err == nil && version != db.version {
		err = errNewer(db.cfg.Path, version, db.version)
	}
	return err
}

func errNewer(path string, have, want int64) error {
	return fault.Errorf(fault.ErrVersion, "%s has schema %d, from a newer Stemma; this one knows up to %d (upgrade it)", path, have, want)
}
