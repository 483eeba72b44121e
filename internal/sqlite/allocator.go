package sqlite

import (
	"context"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/jmoiron/sqlx"
	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/stemma-store/stemma/internal/fault"
)

// SQLite copies expressions as it plans, so a short statement can take any
// amount of memory there, and no limit, interrupt or progress handler applies.
// Its heap limit is for the whole process, and would fail the writer too. But it
// gives up cleanly when an allocation fails, so its allocator is wrapped in one
// that can refuse a single connection.

// A memoryLimit is what one connection may still allocate. Nothing is given back
// when it is freed, so that this bounds the work as well as the memory.
type memoryLimit struct {
	ctx  context.Context
	left int
}

var (
	limits     sync.Map     // *libc.TLS, of which each connection has its own -> *memoryLimit
	limitCount atomic.Int32 // spares all other allocations the look-up

	// These are global so that they stay where SQLite is told that they are.
	plainAllocator, limitedAllocator sqlite3.Tsqlite3_mem_methods
)

// withMemoryLimit runs fn, and fails conn's allocations once they add up to more than
// so many bytes or ctx has ended. It reports whether the bytes ran out. It has
// no effect unless [InstallAllocator] has succeeded.
func withMemoryLimit(ctx context.Context, conn *sqlx.Conn, bytes int, fn func() error) (exceeded bool, err error) {
	h, found := handleOf(conn)
	if !found {
		return false, fn()
	}
	r := &memoryLimit{ctx, bytes}
	limits.Store(h.tls, r)
	limitCount.Add(1)
	defer limitCount.Add(-1)
	defer limits.Delete(h.tls)
	err = fn()
	return r.left < 0, err
}

func mayAllocate(tls *libc.TLS, bytes int32) bool {
	if limitCount.Load() == 0 {
		return true
	}
	found, ok := limits.Load(tls)
	if !ok {
		return true
	}
	r := found.(*memoryLimit)
	r.left = max(r.left-int(bytes), -1)
	return r.left >= 0 && r.ctx.Err() == nil
}

func limitedMalloc(tls *libc.TLS, bytes int32) uintptr {
	if !mayAllocate(tls, bytes) {
		return 0
	}
	return cast[func(*libc.TLS, int32) uintptr](plainAllocator.FxMalloc)(tls, bytes)
}

func limitedRealloc(tls *libc.TLS, old uintptr, bytes int32) uintptr {
	if !mayAllocate(tls, bytes) {
		return 0
	}
	return cast[func(*libc.TLS, uintptr, int32) uintptr](plainAllocator.FxRealloc)(tls, old, bytes)
}

// InstallAllocator wraps SQLite's allocator, for every database in the process,
// so that [DB.Query] can limit the memory of planning. SQLite takes an allocator
// only before its first use. A second call returns what the first did.
func InstallAllocator() error { return installAllocator() }

var installAllocator = sync.OnceValue(func() error {
	tls := libc.NewTLS()
	defer tls.Close()
	configure := func(option int32, methods *sqlite3.Tsqlite3_mem_methods) error {
		args := libc.NewVaList(uintptr(unsafe.Pointer(methods)))
		defer libc.Xfree(tls, args)
		if sqlite3.Xsqlite3_config(tls, option, args) != sqlite3.SQLITE_OK {
			return fault.Conflictf("SQLite is already in use in this process, so its allocator cannot be changed (do this before any database is opened)")
		}
		return nil
	}
	if err := configure(sqlite3.SQLITE_CONFIG_GETMALLOC, &plainAllocator); err != nil {
		return err
	}
	limitedAllocator = plainAllocator
	limitedAllocator.FxMalloc, limitedAllocator.FxRealloc = cast[uintptr](limitedMalloc), cast[uintptr](limitedRealloc)
	return configure(sqlite3.SQLITE_CONFIG_MALLOC, &limitedAllocator)
})
