package sqlite

import (
	"reflect"
	"unsafe"

	"github.com/jmoiron/sqlx"
	"modernc.org/libc"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// handle is a connection as SQLite's C interface takes it, for the few calls that the driver does not offer.
type handle struct {
	tls *libc.TLS
	db  uintptr
}

// handleOf reads two fields that the driver does not export. Tests of its users fail if they move.
func handleOf(conn *sqlx.Conn) (h handle, found bool) {
	_ = conn.Raw(func(c any) error { // a closed connection has none
		fields := reflect.ValueOf(c).Elem()
		tls, db := fields.FieldByName("tls"), fields.FieldByName("db")
		if tls.IsValid() && tls.Type() == reflect.TypeOf(h.tls) && db.Kind() == reflect.Uintptr {
			h, found = handle{(*libc.TLS)(tls.UnsafePointer()), uintptr(db.Uint())}, true
		}
		return nil
	})
	return h, found
}

// file is an open sqlite3_file.
type file uintptr

// wal returns the WAL, if the connection has opened it.
func (h handle) wal() (f file, open bool) {
	size := int(unsafe.Sizeof(f))
	result := h.tls.Alloc(size)
	defer h.tls.Free(size)
	if sqlite3.Xsqlite3_file_control(h.tls, h.db, 0, sqlite3.SQLITE_FCNTL_JOURNAL_POINTER, result) != sqlite3.SQLITE_OK {
		return 0, false
	}
	f = *cast[*file](result)
	return f, *f.methods() != nil
}

func (f file) methods() **sqlite3.Tsqlite3_io_methods { return cast[**sqlite3.Tsqlite3_io_methods](f) }

// The types of a file's methods.
type (
	transferMethod = func(tls *libc.TLS, f file, data uintptr, size int32, offset int64) int32 // read or write
	syncMethod     = func(tls *libc.TLS, f file, flags int32) int32
)

// cast converts between a pointer or a top-level function, and the uintptr that the translated C holds it as.
func cast[To, From any](v From) To { return *(*To)(unsafe.Pointer(&v)) }

// SyncDataOnly has every database in the process synced with fdatasync. Where there is none, fsync stays.
func SyncDataOnly() { _, _ = sqlite.Fdatasync(true) }
