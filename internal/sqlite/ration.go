package sqlite

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/jmoiron/sqlx"
	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"
)

// SQLite copies expressions as it plans, so a short statement can take any
// amount of memory there, and no limit, interrupt or progress handler applies.
// Its heap limit is for the whole process, and would fail the writer too. But it
// gives up cleanly when an allocation fails, so its allocator is wrapped in one
// that can refuse a single connection.

// A ration is what one connection may still allocate. Nothing is given back
// when it is freed, so that this bounds the work as well as the memory.
type ration struct {
	ctx  context.Context
	left int
}

var (
	rations    sync.Map     // *libc.TLS, of which each connection has its own, as a uintptr -> *ration
	anyRations atomic.Int32 // spares all other allocations the look-up

	// These are global so that they stay where SQLite is told that they are.
	plainAllocator, rationedAllocator sqlite3.Tsqlite3_mem_methods
)

// withRation runs fn, and fails conn's allocations once they add up to more than
// so many bytes or ctx has ended. It reports whether the bytes ran out.
func withRation(ctx context.Context, conn *sqlx.Conn, bytes int, fn func() error) (spent bool, err error) {
	var tls uintptr
	if err := conn.Raw(func(c any) error {
		// The driver does not export this. TestPlanningIsBounded fails if it moves.
		if field := reflect.ValueOf(c).Elem().FieldByName("tls"); field.Kind() == reflect.Pointer {
			tls = field.Pointer()
		}
		return nil
	}); err != nil {
		return false, err
	}
	r := &ration{ctx, bytes}
	rations.Store(tls, r)
	anyRations.Add(1)
	defer anyRations.Add(-1)
	defer rations.Delete(tls)
	err = fn()
	return r.left < 0, err
}

func mayAllocate(tls *libc.TLS, bytes int32) bool {
	if anyRations.Load() == 0 {
		return true
	}
	found, ok := rations.Load(uintptr(unsafe.Pointer(tls)))
	if !ok {
		return true
	}
	r := found.(*ration)
	r.left = max(r.left-int(bytes), -1)
	return r.left >= 0 && r.ctx.Err() == nil
}

func rationedMalloc(tls *libc.TLS, bytes int32) uintptr {
	if !mayAllocate(tls, bytes) {
		return 0
	}
	return cast[func(*libc.TLS, int32) uintptr](plainAllocator.FxMalloc)(tls, bytes)
}

func rationedRealloc(tls *libc.TLS, old uintptr, bytes int32) uintptr {
	if !mayAllocate(tls, bytes) {
		return 0
	}
	return cast[func(*libc.TLS, uintptr, int32) uintptr](plainAllocator.FxRealloc)(tls, old, bytes)
}

// cast converts between a top-level function and the uintptr that the translated C holds it as.
func cast[To, From any](v From) To { return *(*To)(unsafe.Pointer(&v)) }

// SQLite takes an allocator only before its first use. If another package's
// init has already opened a database, it keeps its own and nothing is rationed.
func init() {
	tls := libc.NewTLS()
	defer tls.Close()
	configure := func(option int32, methods *sqlite3.Tsqlite3_mem_methods) bool {
		args := libc.NewVaList(uintptr(unsafe.Pointer(methods)))
		defer libc.Xfree(tls, args)
		return sqlite3.Xsqlite3_config(tls, option, args) == sqlite3.SQLITE_OK
	}
	if configure(sqlite3.SQLITE_CONFIG_GETMALLOC, &plainAllocator) {
		rationedAllocator = plainAllocator
		rationedAllocator.FxMalloc, rationedAllocator.FxRealloc = cast[uintptr](rationedMalloc), cast[uintptr](rationedRealloc)
		configure(sqlite3.SQLITE_CONFIG_MALLOC, &rationedAllocator)
	}
}
