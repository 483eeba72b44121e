package store

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/secret"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// EventRedacted records that a secret was replaced, so that a host can drop its own copies of history.
const EventRedacted EventKind = "redacted"

// RedactedMark is what takes a secret's place.
const RedactedMark = secret.Mark

// The bounds on a secret. A shorter one would match ordinary words, and nothing undoes a redaction.
const (
	MinSecretBytes = secret.MinBytes
	MaxSecretBytes = secret.MaxBytes
)

// RedactParams is a secret to remove.
type RedactParams struct {
	// Secret is matched exactly, and JSON-escaped in any way.
	Secret string `json:"secret"`
	// DryRun only says where it is.
	DryRun bool `json:"dry_run,omitempty"`
}

// Redaction is the outcome of a redaction. It never holds the secret.
type Redaction struct {
	DryRun bool `json:"dry_run"`
	// Replaced counts the values that held the secret, by table and column, such as entries.content.
	Replaced map[string]int `json:"replaced"`
	// Files counts the sessions' files that held it.
	Files int `json:"files"`
	// Removed lists the agents' own files, under instances/, that held it.
	Removed []string `json:"removed"`
	// Remaining says where in the home it still is or may yet be written, and what to do.
	Remaining []string `json:"remaining"`
	// Backups were neither read nor changed, and hold the secret if they are from after it was stored.
	Backups []string `json:"backups"`
	// NativeSessions have seen it, and are kept by their agents outside the home.
	NativeSessions []NativeSession `json:"native_sessions"`
	// NotKeptOut says by which ways the secret can still come back.
	NotKeptOut []string `json:"not_kept_out"`
}

var notKeptOut = []string{
	"a new message, title or task that quotes it, or an import of one that was never here",
	"a message that is delivered again with no entry left to match, as after a clear, or a record with no uuid that is sent without its batch's key",
	"a file that is put by name, or a snapshot that has it under another path",
	"a backup from before now, if that is restored",
}

// NativeSession is an agent's own record of a session.
type NativeSession struct {
	Agent    string `json:"agent"`
	NativeID string `json:"native_id"`
}

// Redact is the one way in which an entry changes. It replaces a secret with
// [RedactedMark] in all stored text and files, for every fork at once; removes
// the agents' transcripts that hold it, and stops their native sessions from
// being resumed; and then purges the search index, the free pages and the WAL.
// Ids and paths are not changed, but reported.
//
// It remembers what held the secret, though never the secret, so that an import,
// a snapshot or a retried append of the same thing does not bring it back.
//
// It ends by rewriting the database, which other writes wait for. If it is cut
// short, calling it again finishes the job.
func (s *Store) Redact(ctx context.Context, p RedactParams) (Redaction, error) {
	leaked, err := secret.New(p.Secret)
	if err != nil {
		return Redaction{}, err
	}
	r := &redactor{s: s, secret: leaked, Redaction: Redaction{
		DryRun: p.DryRun, Replaced: map[string]int{}, Removed: []string{}, Remaining: []string{}, NativeSessions: []NativeSession{},
		NotKeptOut: slices.Clone(notKeptOut),
	}}
	for _, step := range []func(context.Context) error{r.redactStored, r.redactHome, r.purge, r.findRemaining, r.findBackups} {
		err := step(ctx)
		if err != nil && p.DryRun {
			return Redaction{}, fmt.Errorf("redact: %w", leaked.HideIn(err))
		}
		if err != nil { // it takes many commits, and some may have been made
			return Redaction{}, fmt.Errorf("redact: %w; the secret may or may not be gone, so redact it again", leaked.HideIn(err))
		}
	}
	for _, list := range [][]string{r.Removed, r.Remaining, r.Backups} {
		for i, text := range list {
			list[i] = string(leaked.Replace([]byte(text)))
		}
	}
	return r.Redaction, nil
}

type redactor struct {
	Redaction
	s      *Store
	secret secret.Secret
}

func (r *redactor) remain(format string, args ...any) {
	if where := fmt.Sprintf(format, args...); !slices.Contains(r.Remaining, where) {
		r.Remaining = append(r.Remaining, where)
	}
}

// redactStored goes round until it finds nothing, as a fork may copy a title or a task from behind it.
func (r *redactor) redactStored(ctx context.Context) error {
	for range 5 {
		found, err := r.redactBlobs(ctx)
		for _, c := range redactedColumns {
			if err != nil {
				break
			}
			var count int
			count, err = r.redactColumn(ctx, c)
			found += count
		}
		if err != nil || found == 0 || r.DryRun {
			return err
		}
	}
	r.remain("it is being written as fast as it is replaced: stop what writes it, and redact again")
	return nil
}

// purge removes the copies that replacing leaves behind, and any in what was deleted earlier.
func (r *redactor) purge(ctx context.Context) error {
	if r.DryRun {
		return nil
	}
	s := r.s
	if err := s.db.Write(ctx, func(tx *sqlite.Tx) error {
		if err := forgetHashes(tx); err != nil {
			return err
		}
		if err := rememberRedaction(tx); err != nil {
			return err
		}
		return record(tx, sessionRef{}, Event{Kind: EventRedacted})
	}); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{s.Sweep, s.purgeIndex, s.db.Vacuum} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if err := s.db.EmptyWAL(ctx, walWait); !errors.Is(err, ErrBusy) {
		return err
	}
	r.remain("old pages of the database and its WAL, which another program is reading: stop it (Litestream is one), and redact again")
	return nil
}

func (r *redactor) findBackups(ctx context.Context) error {
	noted, err := read(ctx, r.s, backupPaths)
	if err != nil {
		return err
	}
	inHome, err := home.List(r.s.home.Path(home.BackupsDir))
	r.Backups = append([]string{}, inHome...)
	for _, path := range noted {
		// One that is missing elsewhere may only have been moved, or be on a disk that is not mounted.
		if filepath.Dir(path) != r.s.home.Path(home.BackupsDir) {
			r.Backups = append(r.Backups, path)
		}
	}
	// Litestream keeps its own copies of recent pages beside the database.
	if replica := r.s.home.Path(home.LitestreamDir); home.FileSize(replica) > 0 {
		r.Backups = append(r.Backups, replica)
	}
	slices.Sort(r.Backups)
	return err
}
