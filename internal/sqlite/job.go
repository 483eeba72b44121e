package sqlite

import (
	"context"
	"errors"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
)

// Job is work too long for one write, done in slices. A slice is full while the
// job has the database to itself. Once other writes come between slices, each
// is cut down in proportion to how few they are, so that a lone append waits
// little and many of them cannot starve the job.
type Job struct {
	// LockTimeout, if set, is how long a slice may wait for its turn to write. After that, the job ends with an ErrBusy.
	LockTimeout time.Duration

	db    *DB
	share float64 // of a full slice; 0 before the first

	// As the last slice found them.
	writes      int64 // that this process has run
	dataVersion int64 // changes when another process commits
}

const (
	leastShare         = 1.0 / 64
	writesPerFullSlice = 64 // other writes for which a full slice is fair
)

// NewJob returns a job that has yet to write.
func (db *DB) NewJob() *Job { return &Job{db: db} }

// WriteSlices runs fn as a job of its own.
func (db *DB) WriteSlices(ctx context.Context, fn func(*Tx) (done bool, err error)) error {
	return db.NewJob().WriteSlices(ctx, fn)
}

// WriteSlices runs fn as one write after another until it reports that it is
// done. Each time, fn should do as much as [Tx.Share] says.
func (j *Job) WriteSlices(ctx context.Context, fn func(*Tx) (done bool, err error)) (err error) {
	for done := false; !done && err == nil; {
		if j.share > 0 {
			j.db.checkpointSoon() // or it would fall to whichever commit found the WAL long
			Pause()
		}
		err = j.write(ctx, func(tx *Tx) (err error) {
			if err := j.adjustShare(tx); err != nil {
				return err
			}
			tx.share = j.share
			defer func() { tx.share = 1 }()
			done, err = fn(tx)
			return err
		})
	}
	return err
}

func (j *Job) write(ctx context.Context, fn func(*Tx) error) error {
	if j.LockTimeout == 0 {
		return j.db.Write(ctx, fn)
	}
	waiting, cancel := context.WithTimeout(ctx, j.LockTimeout)
	defer cancel()
	err := j.db.Write(waiting, fn)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return fault.Busyf("another write has held the database's lock for over %v", j.LockTimeout)
	}
	return err
}

// Share returns how much of a full slice's work to do in this one.
func (tx *Tx) Share(full int) int { return max(1, int(float64(full)*tx.share)) }

func (j *Job) adjustShare(tx *Tx) error {
	dataVersion, err := Value[int64](tx, `PRAGMA data_version`)
	others := j.db.writer.writes - j.writes - 1
	switch {
	case j.share == 0:
		j.share = 1
	case others > 0 || dataVersion != j.dataVersion:
		j.share = min(max(leastShare, float64(others)/writesPerFullSlice), 1)
	default:
		j.share = min(1.5*j.share, 1)
	}
	j.writes, j.dataVersion = j.db.writer.writes, dataVersion
	return err
}

// pause is long enough for any process that wants the write lock to try for it.
const pause = maxJitter + maxJitter/2

// Pause lets other processes write, between one write and the next.
func Pause() { time.Sleep(pause) }
