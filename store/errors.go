package store

import "github.com/stemma-store/stemma/internal/fault"

// Error classes, for errors.Is. An error's text names the thing and the cause.
var (
	// ErrInvalid is returned for input that can never be accepted.
	ErrInvalid = fault.ErrInvalid
	// ErrTooLarge is returned for input past a stated limit. It is also an ErrInvalid.
	ErrTooLarge = fault.ErrTooLarge
	// ErrNotFound is returned when something that a call names does not exist.
	ErrNotFound = fault.ErrNotFound
	// ErrUnauthorized is returned for a token that is unknown, revoked or expired.
	ErrUnauthorized = fault.ErrUnauthorized
	// ErrForbidden is returned for what a [Grant] does not allow. What is outside it is an ErrNotFound.
	ErrForbidden = fault.ErrForbidden
	// ErrConflict is returned when an id is taken or a precondition does not hold.
	ErrConflict = fault.ErrConflict
	// ErrLeaseLost is returned to the holder of a lease that has expired or ended.
	ErrLeaseLost = fault.ErrLeaseLost
	// ErrBusy is returned when a turn holds the session or the store is
	// overloaded. The same call may succeed later.
	ErrBusy = fault.ErrBusy
	// ErrClosed is returned after Close.
	ErrClosed = fault.ErrClosed
	// ErrVersion is returned when a newer Stemma has migrated the database.
	ErrVersion = fault.ErrVersion
	// ErrFull is returned when the disk is full. Writes work again once it is not.
	ErrFull = fault.ErrFull
	// ErrCorrupt is returned when the database is damaged or was replaced while
	// open. The Store then refuses every write.
	ErrCorrupt = fault.ErrCorrupt
)
