package store

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/failpoint"
	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/sqlite"
)

func backUp(t testing.TB, s *Store) string {
	t.Helper()
	return must(s.Backup(t.Context(), BackupParams{Path: t.TempDir()}))(t).Path
}

// restoreInto closes a store, restores a backup into its home and opens that again.
func restoreInto(t testing.TB, s *Store, backup string) (*Store, Restored) {
	t.Helper()
	require.NoError(t, s.Close())
	restored := must(Restore(t.Context(), s.Home(), RestoreParams{Path: backup}))(t)
	return openAt(t, s.Home(), Options{SyncNormal: true}), restored
}

func TestBackupIsOneMomentOfAStoreInUse(t *testing.T) {
	s := newStore(t)
	furnish(t, s)
	var writer sync.WaitGroup
	done := make(chan struct{})
	writer.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				assert.NoError(t, errOf(s.Append(t.Context(), AppendParams{SessionID: "c", Entries: []Entry{UserMessage("ping"), AgentMessage("pong")}})))
			}
		}
	})
	backup := backUp(t, s)
	close(done)
	writer.Wait()
	if runtime.GOOS != "windows" {
		assert.Equal(t, os.FileMode(0o600), must(os.Stat(backup))(t).Mode().Perm())
	}

	home := filepath.Join(t.TempDir(), "second")
	assert.Empty(t, must(Restore(t.Context(), home, RestoreParams{Path: backup}))(t).Replaced)
	assert.Equal(t, []string{backup}, must(filepath.Glob(filepath.Join(filepath.Dir(backup), "*")))(t))
	second := openAt(t, home, Options{})
	requireHealthy(t, second)
	assert.Equal(t, historyTexts(t, s, "a"), historyTexts(t, second, "a"))
	assert.Equal(t, 1, len(historyTexts(t, second, "c"))%2)
	assert.Equal(t, 2, must(read(t.Context(), second, func(tx *sqlite.Tx) (int, error) { return sqlite.Value[int](tx, `PRAGMA auto_vacuum`) }))(t), "prune can still shrink it")
}

func TestAFailedBackupLeavesWhatWasThere(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	furnish(t, s)
	p := BackupParams{Path: filepath.Join(t.TempDir(), "b.db"), Overwrite: true}
	require.NoError(t, os.WriteFile(p.Path, []byte("yesterday's"), 0o600))
	assert.ErrorIs(t, errOf(s.Backup(ctx, BackupParams{Path: p.Path})), ErrConflict)
	assert.ErrorIs(t, errOf(s.Backup(ctx, BackupParams{Path: s.home.Database() + "-wal", Overwrite: true})), ErrInvalid)
	assert.ErrorIs(t, errOf(s.Backup(ctx, BackupParams{Path: s.home.Path("search.db")})), ErrInvalid)

	unset := failpoint.Set(func(string) error { return errors.New("the disk went away") })
	assert.ErrorContains(t, errOf(s.Backup(ctx, p)), "the disk went away")
	unset()
	tamper(t, s, `UPDATE chunks SET data = x'00'`)
	assert.ErrorIs(t, errOf(s.Backup(ctx, p)), ErrCorrupt)
	assert.Equal(t, "yesterday's", string(must(os.ReadFile(p.Path))(t)))
	assert.Len(t, must(home.List(filepath.Dir(p.Path)))(t), 1)

	p.AllowDamage = true
	must(s.Backup(ctx, p))(t)
	assert.ErrorIs(t, errOf(Restore(ctx, t.TempDir(), RestoreParams{Path: p.Path})), ErrCorrupt)
	must(Restore(ctx, t.TempDir(), RestoreParams{Path: p.Path, AllowDamage: true}))(t)
}

func TestARefusedRestoreChangesNothing(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	furnish(t, s)
	backup, page := backUp(t, s), rootPage(t, s, "entries")
	say(t, s, "c", "after the backup")
	restore := func(path string) error { return errOf(Restore(ctx, s.Home(), RestoreParams{Path: path})) }
	assert.ErrorIs(t, restore(backup), ErrBusy)
	require.NoError(t, s.Close())

	shell := must(sql.Open("sqlite", s.home.Database()))(t)
	must(shell.ExecContext(ctx, `SELECT count(*) FROM v_sessions`))(t)
	assert.ErrorIs(t, restore(backup), ErrBusy, "a program that is not Stemma has it open")
	require.NoError(t, shell.Close())

	image := must(os.ReadFile(backup))(t)
	variant := func(content []byte, statements string) string {
		path := filepath.Join(t.TempDir(), "variant.db")
		require.NoError(t, os.WriteFile(path, content, 0o600))
		if statements != "" {
			db := must(sql.Open("sqlite", path))(t)
			must(db.ExecContext(ctx, statements))(t)
			require.NoError(t, db.Close())
		}
		return path
	}
	scribbled := variant(image, "")
	scribble(t, scribbled, page)
	assert.ErrorIs(t, restore(scribbled), ErrCorrupt)
	assert.ErrorIs(t, restore(variant(image[:len(image)/2], "")), ErrCorrupt)
	assert.ErrorIs(t, restore(variant(image, `INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, 1)`)), ErrVersion)
	assert.ErrorIs(t, restore(variant(nil, "")), ErrInvalid)
	assert.ErrorIs(t, restore(variant(nil, `CREATE TABLE recipes (name)`)), ErrInvalid)
	assert.ErrorIs(t, restore(s.home.Database()), ErrInvalid)
	unset := failpoint.Set(func(step string) error { return map[string]error{"replace the database": os.ErrPermission}[step] })
	assert.ErrorIs(t, restore(backup), os.ErrPermission)
	unset()

	assert.NoDirExists(t, filepath.Join(s.Home(), home.RestoringDir))
	assert.Equal(t, []string{"apart", "after the backup"}, historyTexts(t, openAt(t, s.Home(), Options{}), "c"))
}

func TestRestoreDistrustsWhatHasMovedOn(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	furnish(t, s)
	must(s.SetBinding(ctx, SetBindingParams{Target: Target{SessionID: "c"}, Agent: "claude", NativeID: "n2"}))(t)
	running := must(s.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: "b"}, Prompt: "in flight"}))(t)
	backup := backUp(t, s)
	turn := must(s.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: "a"}, Agent: "claude", Prompt: "later"}))(t)
	must(s.EndTurn(ctx, EndTurnParams{Token: turn.Token, Reply: "lost"}))(t)
	later := backUp(t, s)
	position := must(s.ReadFeed(ctx, FeedParams{}, 0))(t).Next

	s, restored := restoreInto(t, s, backup)
	requireHealthy(t, s)
	assert.EqualValues(t, 1, restored.OutdatedBindings)
	assert.Contains(t, must(s.Binding(ctx, Target{SessionID: "a"}, "claude"))(t).Outdated, "restored from a backup")
	assert.Empty(t, must(s.Binding(ctx, Target{SessionID: "c"}, "claude"))(t).Outdated)
	assert.ErrorIs(t, errOf(s.RenewTurn(ctx, RenewTurnParams{Token: running.Token})), ErrLeaseLost)
	assert.ElementsMatch(t, []string{backup, later}, must(read(ctx, s, backupPaths))(t))

	for range 10 {
		say(t, s, "b", "the keys of lost entries come round again")
	}
	assert.ErrorIs(t, errOf(s.ReadFeed(ctx, FeedParams{After: position}, 0)), ErrFellBehind)
	assert.NotEmpty(t, must(s.ReadFeed(ctx, FeedParams{After: FeedOldest}, 0))(t).Items)
	assert.Empty(t, marked(t, s, SearchParams{Query: "later"}))
	assert.Len(t, marked(t, s, SearchParams{Query: "keys"}), 10)

	s, _ = restoreInto(t, s, restored.Replaced)
	assert.Contains(t, historyTexts(t, s, "a"), "lost")

	// With the old database gone, nothing shows that any agent has stood still.
	require.NoError(t, s.Close())
	require.NoError(t, os.Remove(s.home.Database()))
	_, restored = restoreInto(t, s, backup)
	assert.EqualValues(t, 2, restored.OutdatedBindings)
}

func TestEveryRestoreVoidsEveryFeedPosition(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	say(t, s, "a", "before the backup")
	backup := backUp(t, s)
	var positions []string
	for range 3 {
		for range 5 {
			say(t, s, "a", "after the backup")
		}
		for _, item := range must(s.ReadFeed(ctx, FeedParams{After: FeedOldest}, 0))(t).Items {
			positions = append(positions, item.Position)
		}
		require.NoError(t, s.Close())
		require.NoError(t, os.Remove(s.home.Database()))
		s, _ = restoreInto(t, s, backup)
		for range 10 {
			say(t, s, "a", "after the restore")
		}
		for _, position := range positions {
			require.ErrorIs(t, errOf(s.ReadFeed(ctx, FeedParams{After: position}, 0)), ErrFellBehind, position)
		}
	}
}
