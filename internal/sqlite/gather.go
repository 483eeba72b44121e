package sqlite

import (
	"unsafe"

	"github.com/jmoiron/sqlx"
	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"
)

// A gatherer joins a commit's writes to the WAL. SQLite makes two system calls
// for each page, which take it longer than changing the pages did.
//
// It stands in for the WAL's methods from the start of a COMMIT until the sync,
// and writes out what it holds before that. SQLite shows a commit to nobody
// until it is synced, so the delay cannot be seen, and a COMMIT that fails
// earlier has no use for what is left. It must not serve a connection that
// commits without a sync.
//
// It is in SQLite's memory. A nil gatherer does nothing.
type gatherer struct {
	methods sqlite3.Tsqlite3_io_methods // first, so that a file's methods lead back to the gatherer
	plain   *sqlite3.Tsqlite3_io_methods
	wal     file

	offset int64 // in the WAL, of the bytes held
	held   int32
	buffer [maxGathered]byte
}

const (
	maxGathered   = 128<<10 - 1 // the most that SQLite writes in one call
	walHeaderSize = 32
)

// newGatherer returns nil if it cannot reach the connection's WAL, which must be open.
func newGatherer(conn *sqlx.Conn) *gatherer {
	h, found := handleOf(conn)
	if !found {
		return nil
	}
	wal, open := h.wal()
	if !open {
		return nil
	}
	g := cast[*gatherer](libc.Xcalloc(h.tls, 1, libc.Tsize_t(unsafe.Sizeof(gatherer{}))))
	if g != nil {
		g.wal, g.plain = wal, *wal.methods()
		g.methods = *g.plain
		g.methods.FxWrite, g.methods.FxRead, g.methods.FxSync = cast[uintptr](gatherWrite), cast[uintptr](gatherRead), cast[uintptr](gatherSync)
	}
	return g
}

func (g *gatherer) free() { libc.Xfree(nil, cast[uintptr](g)) }

func (g *gatherer) start() {
	if g != nil {
		*g.wal.methods() = &g.methods
	}
}

func (g *gatherer) stop() {
	if g != nil {
		*g.wal.methods(), g.held = g.plain, 0
	}
}

func (g *gatherer) flush(tls *libc.TLS) int32 {
	offset, size := g.offset, g.held
	if size == 0 {
		return sqlite3.SQLITE_OK
	}
	g.offset, g.held = offset+int64(size), 0
	return cast[transferMethod](g.plain.FxWrite)(tls, g.wal, cast[uintptr](&g.buffer), size, offset)
}

func gathererOf(wal file) *gatherer { return cast[*gatherer](*wal.methods()) }

func gatherWrite(tls *libc.TLS, wal file, data uintptr, size int32, offset int64) int32 {
	g := gathererOf(wal)
	if follows := offset == g.offset+int64(g.held); !follows || g.held+size > maxGathered {
		from := g.offset
		if rc := g.flush(tls); rc != sqlite3.SQLITE_OK {
			return rc
		}
		if follows {
			startWriteback(wal, from, offset) // the disk works while the rest of a large commit is prepared
		}
		g.offset = offset
	}
	g.held += int32(copy(g.buffer[g.held:], unsafe.Slice(cast[*byte](data), size)))
	return sqlite3.SQLITE_OK
}

// gatherRead is called when a transaction outgrew the cache, and has frames to amend.
func gatherRead(tls *libc.TLS, wal file, data uintptr, size int32, offset int64) int32 {
	g := gathererOf(wal)
	if rc := g.flush(tls); rc != sqlite3.SQLITE_OK {
		return rc
	}
	return cast[transferMethod](g.plain.FxRead)(tls, wal, data, size, offset)
}

func gatherSync(tls *libc.TLS, wal file, flags int32) int32 {
	g := gathererOf(wal)
	if rc := g.flush(tls); rc != sqlite3.SQLITE_OK {
		return rc
	}
	// A WAL that starts afresh has its header synced first, and the commit is still to come.
	if g.offset != walHeaderSize {
		g.stop()
	}
	return cast[syncMethod](g.plain.FxSync)(tls, wal, flags)
}
