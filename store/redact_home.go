package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/safefs"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// redactHome looks through the home's other files. It follows no link, as agents own the instances.
func (r *redactor) redactHome(ctx context.Context) error {
	root, err := os.OpenRoot(r.s.Home())
	if err != nil {
		return err
	}
	defer root.Close()
	// A restore that crashed has left a whole database there.
	if !r.DryRun {
		if err := root.RemoveAll(home.RestoringDir); err != nil {
			return err
		}
	}
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		var holds bool
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
		case entry.IsDir() && slices.Contains([]string{home.BackupsDir, home.LitestreamDir, home.LocksDir}, name):
			return fs.SkipDir
		// Closing one of the database's files would drop this process's locks on it.
		case entry.Type().IsRegular() && !r.s.home.IsDatabaseFile(name):
			holds, err = r.fileHolds(root, name)
		}
		if holds {
			err = r.dropFile(ctx, root, name)
		}
		if _, ofFile := errors.AsType[*fs.PathError](err); !ofFile {
			return err
		}
		if !errors.Is(err, fs.ErrNotExist) {
			r.remain("perhaps %s: %v", r.s.home.Path(name), err)
		}
		return nil
	})
}

func (r *redactor) fileHolds(root *os.Root, name string) (bool, error) {
	f, _, err := safefs.Open(root, name)
	if err != nil {
		return false, err
	}
	defer f.Close()
	return r.secret.InStream(f)
}

// dropFile removes a file that holds the secret, if it is an agent's own state, which history can stand in for.
func (r *redactor) dropFile(ctx context.Context, root *os.Root, name string) error {
	path, parts := r.s.home.Path(name), strings.SplitN(name, "/", 3)
	if parts[0] == home.SpoolDir && home.IsWaitingBatch(name) {
		r.remain("%s, the only copy of some records, which a client has yet to deliver: %s, and redact again", path, adviseFlush)
		return nil
	}
	if len(parts) < 3 || parts[0] != home.InstancesDir {
		r.remain("%s: edit or remove it", path)
		return nil
	}
	instance, err := read(ctx, r.s, func(tx *sqlite.Tx) (instanceRow, error) {
		row, _, err := lookUpInstance(tx, parts[1])
		return row, err
	})
	if err != nil {
		return err
	}
	if slices.Contains(r.s.authFilesOf(instance), path) {
		r.remain("%s, a copy of a login: log in anew, and prepare the instance again", path)
		return nil
	}
	if !r.DryRun {
		if err := r.s.db.Write(ctx, func(tx *sqlite.Tx) error {
			return r.outdate(tx, outdateBindings+`instance_id = ?1 AND instr(?2, native_id)`+returningNative, parts[1], parts[2])
		}); err != nil {
			return err
		}
		if err := removeWithSidecars(root, name); err != nil {
			return err
		}
		r.replaceAttachment(ctx, instance, parts[2])
	}
	r.Removed = append(r.Removed, path)
	return nil
}

// replaceAttachment puts the redacted file where an instance had its copy of an
// attachment, if path was one. The native session goes on, and knows it by that path.
func (r *redactor) replaceAttachment(ctx context.Context, instance instanceRow, path string) {
	if instance.Session.ID == "" || instance.State == InstanceCondemned || !strings.HasPrefix(path, attachmentsDir) {
		return
	}
	p := CheckoutFilesParams{SessionID: instance.Session.ID, Dir: r.s.describeInstance(instance).Dir, Prefix: path}
	if _, err := r.s.CheckoutFiles(ctx, p); err != nil { // the secret is gone all the same
		r.s.log.WarnContext(ctx, "an agent's copy of a redacted attachment was not replaced", "session", p.SessionID, "error", r.secret.HideIn(err))
	}
}

// removeWithSidecars removes a file. Some agents keep their state in SQLite,
// where a database and its WAL are of no use without each other.
func removeWithSidecars(root *os.Root, name string) error {
	base := strings.TrimSuffix(strings.TrimSuffix(name, "-wal"), "-journal")
	if _, err := root.Lstat(base + "-shm"); err != nil && base == name {
		return root.Remove(name)
	}
	for _, suffix := range []string{"", "-wal", "-shm", "-journal"} {
		if err := root.Remove(base + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
