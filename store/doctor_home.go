package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/instancedir"
	"github.com/stemma-store/stemma/internal/sqlite"
	"github.com/stemma-store/stemma/store/agent"
)

// walWarningBytes is twice the size that a WAL shrinks back to when nothing pins it.
const walWarningBytes = 64 << 20

func (s *Store) examineHome(c *Checkup) error {
	exposed, err := s.home.Exposed()
	c.addAbout(Finding{Check: "permissions", Severity: SeverityWarning, Problem: "other users have access to",
		fix: func(s *Store, _ context.Context) error { return s.home.MakePrivate() }}, exposed)

	leftovers, errLeftovers := s.home.Leftovers(s.now())
	c.addAbout(leftover(checkLeftovers, "temporary files of a process that was killed"), leftovers)

	waiting, refused, errSpool := s.home.Spooled()
	c.addAbout(Finding{Check: "spool", Severity: SeverityWarning, Problem: "records that a client has yet to deliver, and that no backup has",
		Advice: adviseFlush}, waiting)
	c.addAbout(Finding{Check: "spool", Severity: SeverityWarning, Problem: "batches of records that could not be delivered whole",
		Advice: "save what you need of them, and remove them"}, refused)

	c.begin("wal")
	if size := home.FileSize(s.home.Database() + "-wal"); size > walWarningBytes {
		c.add(Finding{Check: "wal", Severity: SeverityWarning, Problem: fmt.Sprintf("the WAL has grown to %d MiB", size>>20),
			Advice: "close any program that is keeping a read open, such as a sqlite3 shell, and " + adviseFix,
			fix:    func(s *Store, ctx context.Context) error { return s.db.EmptyWAL(ctx, walWait) }})
	}

	c.begin("filesystem")
	if kind := sqlite.NetworkFilesystem(s.Home()); kind != "" {
		c.add(Finding{Check: "filesystem", Severity: SeverityWarning, Problem: "the home is on " + kind + ", where SQLite's locks and shared memory can fail",
			Advice: "move it to a local disk, and let other machines and containers use stemma serve"})
	}
	if free, known := sqlite.FreeSpace(s.Home()); known && free < lowSpace {
		c.add(Finding{Check: "filesystem", Severity: SeverityWarning, Problem: fmt.Sprintf("the disk has only %d MiB free", free>>20),
			Advice: "free some space, with stemma prune or by removing old backups"})
	}
	return errors.Join(err, errLeftovers, errSpool)
}

const lowSpace = 256 << 20

// walWait is how long readers are given to let go of the WAL. It is a variable so that tests can shorten it.
var walWait = 5 * time.Second

// loginAlarm is how long before a login expires it is worth a warning.
const loginAlarm = time.Hour

func (s *Store) examineInstances(ctx context.Context, c *Checkup) error {
	stray, err := s.strayInstances(ctx)
	if err != nil {
		return err
	}
	c.addAbout(Finding{Check: "instances", Severity: SeverityWarning, Problem: "directories that no instance owns",
		Advice: "take one back with stemma instance prepare --agent A --id NAME, or remove it by hand"}, stray.Unknown)
	c.addAbout(Finding{Check: "instances", Severity: SeverityWarning, Problem: "instances with no directory",
		Advice: "stemma instance prepare makes it again, and so does the next turn"}, stray.Missing)

	rows, err := read(ctx, s, func(tx *sqlite.Tx) ([]instanceRow, error) {
		return sqlite.Select[instanceRow](tx, selectInstances+` WHERE i.state = 'ready' AND i.stopped_at IS NULL ORDER BY i.pk DESC`)
	})
	var expiring []string
	for _, row := range rows {
		if at := s.loginExpiry(row); !at.IsZero() && at.Sub(s.now()) < loginAlarm {
			expiring = append(expiring, fmt.Sprintf("%s (%s, at %s)", row.ID, row.Agent, at.Format(time.RFC3339)))
		}
	}
	c.addAbout(Finding{Check: "logins", Severity: SeverityWarning, Problem: "instances whose login has expired or will within the hour",
		Advice: "use the agent as yourself, so that it refreshes its login, then stemma instance prepare --agent A --id ID"}, expiring)
	return err
}

// loginExpiry returns when the first of an instance's access tokens expires, if that is known.
func (s *Store) loginExpiry(row instanceRow) (first time.Time) {
	for _, path := range s.authFilesOf(row) {
		f := instancedir.File{Source: path}
		// The agent owns the directory, so a link there could lead anywhere.
		if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || f.Load(true) != nil {
			continue
		}
		if !f.ExpiresAt.IsZero() && (first.IsZero() || f.ExpiresAt.Before(first)) {
			first = f.ExpiresAt
		}
	}
	return first
}

func (s *Store) authFilesOf(row instanceRow) (paths []string) {
	for _, name := range instancedir.AuthFilesOn(agent.Layout(row.Layout), runtime.GOOS) {
		paths = append(paths, s.home.Path(home.InstancesDir, row.ID, filepath.FromSlash(instancedir.Rel(name))))
	}
	return paths
}
