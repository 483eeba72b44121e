// Package fault defines Stemma's error classes, and what each one means to an
// HTTP client and to a shell.
package fault

import (
	"context"
	"errors"
	"fmt"
	"syscall"
)

// The classes. Package store documents and re-exports them.
var (
	ErrInvalid   = errors.New("invalid input")
	ErrTooLarge  = fmt.Errorf("%w: past a limit", ErrInvalid)
	ErrNotFound  = errors.New("not found")
	ErrConflict  = errors.New("conflict")
	ErrLeaseLost = errors.New("lease lost")
	ErrBusy      = errors.New("busy")
	ErrClosed    = errors.New("store is closed")
	ErrVersion   = errors.New("database is from a newer version")
	ErrFull      = errors.New("disk is full")
	ErrCorrupt   = errors.New("database is damaged")

	ErrUnauthorized = errors.New("no valid token")
	ErrForbidden    = errors.New("not granted")
)

// Outcome is how an error leaves the process.
type Outcome struct {
	Code   string // stable name in JSON errors
	Status int    // HTTP status
	Exit   int    // exit code
}

// outcomes lists a class before any class that it wraps. The statuses are numbers
// because importing net/http would link it into every program that uses the store.
var outcomes = []struct {
	class error
	Outcome
}{
	{ErrTooLarge, Outcome{"too_large", 413, 2}},
	{ErrInvalid, Outcome{"invalid", 400, 2}},
	{ErrUnauthorized, Outcome{"unauthorized", 401, 1}},
	{ErrForbidden, Outcome{"forbidden", 403, 1}},
	{ErrNotFound, Outcome{"not_found", 404, 3}},
	{ErrConflict, Outcome{"conflict", 409, 4}},
	{ErrLeaseLost, Outcome{"lease_lost", 409, 4}},
	{ErrBusy, Outcome{"busy", 429, 5}},
	{ErrClosed, Outcome{"closed", 503, 1}},
	{ErrVersion, Outcome{"newer_version", 503, 1}},
	{ErrFull, Outcome{"disk_full", 507, 1}},
	{ErrCorrupt, Outcome{"corrupt", 500, 1}},
	{context.Canceled, Outcome{"canceled", 408, 1}},
	{context.DeadlineExceeded, Outcome{"timeout", 408, 1}},
}

// Of returns the outcome of err's class.
func Of(err error) Outcome {
	for _, o := range outcomes {
		if errors.Is(err, o.class) {
			return o.Outcome
		}
	}
	return Outcome{"internal", 500, 1}
}

// classified gives an error a class without putting the class in its text.
type classified struct{ class, err error }

func (c classified) Error() string   { return c.err.Error() }
func (c classified) Unwrap() []error { return []error{c.class, c.err} }

// Errorf is fmt.Errorf for an error of the given class.
func Errorf(class error, format string, args ...any) error {
	return classified{class, fmt.Errorf(format, args...)}
}

// Invalidf returns an ErrInvalid.
func Invalidf(format string, args ...any) error { return Errorf(ErrInvalid, format, args...) }

// TooLargef returns an ErrTooLarge.
func TooLargef(format string, args ...any) error { return Errorf(ErrTooLarge, format, args...) }

// NotFoundf returns an ErrNotFound.
func NotFoundf(format string, args ...any) error { return Errorf(ErrNotFound, format, args...) }

// Missing is the ErrNotFound for an id that names nothing of its kind.
type Missing struct{ Kind, ID string }

func (m Missing) Error() string { return fmt.Sprintf("%s %.600q does not exist", m.Kind, m.ID) }
func (m Missing) Unwrap() error { return ErrNotFound }

// Conflictf returns an ErrConflict.
func Conflictf(format string, args ...any) error { return Errorf(ErrConflict, format, args...) }

// Forbiddenf returns an ErrForbidden.
func Forbiddenf(format string, args ...any) error { return Errorf(ErrForbidden, format, args...) }

// Busyf returns an ErrBusy.
func Busyf(format string, args ...any) error { return Errorf(ErrBusy, format, args...) }

// OfDisk makes the system's error for a full disk an ErrFull, and leaves any other as it is.
func OfDisk(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return classified{ErrFull, err}
	}
	return err
}
