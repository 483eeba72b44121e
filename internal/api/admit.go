package api

import (
	"fmt"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"golang.org/x/sync/semaphore"
)

// The limits on a JSON body.
const (
	MaxRequestBytes = 128 << 20
	MaxRequestItems = 100_000 // in its fields' lists and objects, such as entries
)

const (
	maxBodies = 2 * MaxRequestBytes // for all the bodies in progress at once
	itemBytes = 1 << 10             // what an item counts for: "{}" decodes to a whole entry
)

var (
	errBodyTooLarge = newProblem(http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf("the body is over the limit of %d bytes", MaxRequestBytes))
	errTooManyItems = newProblem(http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf("the body is over the limit of %d entries or other items (split it, or import it)", MaxRequestItems))
)

// admit refuses a JSON body that is too large, or that there is no room for:
// unread if its length shows that, and otherwise as soon as reading it does.
func (s *server) admit(ctx huma.Context, next func(huma.Context)) {
	r, w := humago.Unwrap(ctx)
	if ctx.Operation().MaxBodyBytes == 0 || r.ContentLength == 0 {
		next(ctx)
		return
	}
	body := &meteredBody{ReadCloser: r.Body, budget: s.bodies, size: r.ContentLength}
	defer func() { s.bodies.Release(body.held) }()
	if p := body.reserve(); p != nil {
		p.write(w)
		return
	}
	// curl and fetch label a body as a form or as text unless told otherwise.
	r.Header.Set("Content-Type", "application/json")
	r.Body = body
	defer func() { r.Body = body.ReadCloser }() // net/http tells by its type whether to drain it
	next(ctx)
}

// meteredBody takes from the budget what a JSON body will cost, as it is read.
type meteredBody struct {
	io.ReadCloser
	budget           *semaphore.Weighted
	size, read, held int64 // declared, or -1; read so far; taken from the budget

	depth           int
	quoted, escaped bool
	commas          int64 // between the items of all the body's fields
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.read += int64(n)
	b.count(p[:n])
	if refused := b.reserve(); refused != nil {
		return 0, refused
	}
	return n, err
}

// Close leaves that to net/http, as closing a refused body would wait for more of it.
func (*meteredBody) Close() error { return nil }

func (b *meteredBody) reserve() *problem {
	size := max(b.size, b.read)
	switch cost := size + b.commas*itemBytes; {
	case size > MaxRequestBytes:
		return errBodyTooLarge
	case b.commas >= MaxRequestItems:
		return errTooManyItems
	case cost > b.held:
		if !b.budget.TryAcquire(cost - b.held) {
			return errOverloaded
		}
		b.held = cost
	}
	return nil
}

// count looks no deeper than the body's own fields: what nests further is kept as text.
func (b *meteredBody) count(data []byte) {
	for _, c := range data {
		switch {
		case b.escaped:
			b.escaped = false
		case b.quoted:
			b.escaped, b.quoted = c == '\\', c != '"'
		case c == '"':
			b.quoted = true
		case c == '[' || c == '{':
			b.depth++
		case c == ']' || c == '}':
			b.depth--
		case c == ',' && b.depth == 2:
			b.commas++
		}
	}
}
