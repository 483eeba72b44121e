// Package readgate keeps a server's memory from multiplying by its readers.
//
// A request may load [FreeBytes] from the database between two writes to its
// client. To load more, it waits for the gate, which one request holds at a
// time. While it holds the gate, its output goes to a temporary file. It leaves
// the gate before that file is sent, so a slow client holds neither the gate nor
// the memory, and small reads never wait at all.
package readgate

import (
	"context"
	"errors"
	"io"
	"math"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/stemma-store/stemma/internal/tempfile"
)

const (
	// FreeBytes is how much a request may load without the gate.
	FreeBytes = 2 << 20
	// Unlimited is the allowance of a request that holds the gate, or needs none.
	Unlimited = math.MaxInt

	maxSpooledBytes   = 2 << 30   // in all the temporary files together
	turnBytes         = 256 << 20 // loaded by one holder, after which a stream lets others in
	collectAfterBytes = 16 << 20  // loaded by one holder, after which its garbage is collected
)

// Gate is shared by all the requests of a server.
type Gate struct {
	dir     string
	holder  chan struct{} // holds a value while a request has the gate
	spooled atomic.Int64
}

// New returns a gate whose temporary files go in dir.
func New(dir string) *Gate { return &Gate{dir: dir, holder: make(chan struct{}, 1)} }

// Request is one request's use of the gate, and the writer of its response.
// A nil Request may load any amount.
type Request struct {
	gate   *Gate
	client io.Writer

	mu           sync.Mutex
	holding      bool
	loaded       int            // since the last write
	loadedInGate int            // since it entered
	spool        *tempfile.File // output that is yet to be sent
	spooled      int64
	err          error // the first from sending the spool
}

type contextKey struct{}

// Begin starts a request whose response goes to client. Reads made with the
// returned context pass through the gate. The caller must call Close.
func (g *Gate) Begin(ctx context.Context, client io.Writer) (context.Context, *Request) {
	r := &Request{gate: g, client: client}
	return context.WithValue(ctx, contextKey{}, r), r
}

// From returns the request that ctx belongs to, or nil.
func From(ctx context.Context) *Request {
	r, _ := ctx.Value(contextKey{}).(*Request)
	return r
}

// BeginRead returns how many bytes the next read may load. A request that is
// streaming leaves the gate here once it has had its share, so that others get a turn.
func (r *Request) BeginRead() (allowance int, err error) {
	if r == nil {
		return Unlimited, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.spool != nil && r.loadedInGate >= turnBytes {
		r.leave()
		r.sendSpool()
	}
	if r.holding {
		return Unlimited, r.err
	}
	return FreeBytes - r.loaded, r.err
}

// EndRead counts the bytes that a read has loaded.
func (r *Request) EndRead(loaded int) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.loaded += loaded
	if r.holding {
		r.loadedInGate += loaded
	}
}

// Enter waits for the gate, for a read that was over its allowance.
func (r *Request) Enter(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.holding {
		return nil
	}
	select {
	case r.gate.holder <- struct{}{}:
		r.holding = true
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Flush leaves the gate, and then sends what has been written. Call it before
// any long wait, having dropped what was loaded.
func (r *Request) Flush() error {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leave()
	r.sendSpool()
	return r.err
}

// Close leaves the gate, and discards what has not been sent.
func (r *Request) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leave()
	r.removeSpool()
}

// Write adds to the response. If there is no room on disk, the request writes
// straight to its client, and keeps the gate meanwhile.
func (r *Request) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.loaded = 0
	if r.holding && r.err == nil {
		if err := r.addToSpool(p); err == nil {
			return len(p), nil
		}
	}
	r.sendSpool()
	if r.err != nil {
		return 0, r.err
	}
	return r.client.Write(p)
}

func (r *Request) leave() {
	if r.holding {
		// Left to itself, the collector would let the garbage of several holders pile up.
		if r.loadedInGate >= collectAfterBytes {
			runtime.GC()
		}
		<-r.gate.holder
	}
	r.holding, r.loaded, r.loadedInGate = false, 0, 0
}

var errSpoolFull = errors.New("too much output is waiting for slow clients")

func (r *Request) addToSpool(p []byte) error {
	size := int64(len(p))
	if r.gate.spooled.Load()+size > maxSpooledBytes {
		return errSpoolFull
	}
	if r.spool == nil {
		file, err := tempfile.Create(r.gate.dir)
		if err != nil {
			return err
		}
		r.spool = file
	}
	if _, err := r.spool.WriteAt(p, r.spooled); err != nil {
		return err
	}
	r.spooled += size
	r.gate.spooled.Add(size)
	return nil
}

func (r *Request) sendSpool() {
	if r.spool != nil {
		_, r.err = io.Copy(r.client, io.NewSectionReader(r.spool, 0, r.spooled))
		r.removeSpool()
	}
}

func (r *Request) removeSpool() {
	if r.spool != nil {
		r.spool.Close()
		r.gate.spooled.Add(-r.spooled)
		r.spool, r.spooled = nil, 0
	}
}
