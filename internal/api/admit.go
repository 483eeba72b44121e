package api

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/stemma-store/stemma/store"
)

// The limits on a JSON body.
const (
	MaxRequestBytes = 128 << 20
	MaxRequestItems = 100_000 // in its fields' lists and objects, such as entries
)

const (
	maxBodies = 2 * MaxRequestBytes // for all the bodies in progress at once
	itemBytes = 1 << 10             // what an item counts for: "{}" decodes to a whole entry

	freeBody    = 64 << 10 // takes nothing from the budget, as maxRequests bounds those
	smallBody   = 4 << 20
	smallBodies = 32 << 20 // the part of maxBodies that only a smallBody may use

	bodyTimeout = 2 * time.Minute // to send all of a JSON body
)

// bodyStallTimeout is how long a JSON body may pause. It is a variable so that tests can shorten it.
var bodyStallTimeout = 10 * time.Second

var (
	errBodyTooLarge  = tooLarge("the body is over the limit of %d bytes", MaxRequestBytes)
	errTooManyItems  = tooLarge("the body is over the limit of %d entries or other items (split it, or import it)", MaxRequestItems)
	errEntryTooLarge = tooLarge("an entry or a text is over the limit of %d bytes (store it as a file)", store.MaxEntryBytes)
	errBodyStalled   = newProblem(http.StatusRequestTimeout, "timeout", "the body stopped arriving, or took too long (send it again)")
)

func tooLarge(format string, limit int) *problem {
	return newProblem(http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf(format, limit))
}

// admit refuses a JSON body that is too large, or that there is no room for:
// unread if its length shows that, and otherwise as soon as reading it does.
func (s *server) admit(ctx huma.Context, next func(huma.Context)) {
	r, w := humago.Unwrap(ctx)
	if ctx.Operation().MaxBodyBytes == 0 || r.ContentLength == 0 {
		next(ctx)
		return
	}
	switch {
	case r.ContentLength > MaxRequestBytes:
		errBodyTooLarge.write(w)
		return
	case !s.bodies.hasRoom(r.ContentLength):
		w.Header().Set("Connection", "close") // or net/http would wait for the body before it answered
		errOverloaded.write(w)
		return
	}
	body := &meteredBody{source: r.Body, budget: &s.bodies, control: http.NewResponseController(w), deadline: time.Now().Add(bodyTimeout)}
	defer func() { s.bodies.resize(body.held, 0) }()
	// curl and fetch label a body as a form or as text unless told otherwise.
	r.Header.Set("Content-Type", "application/json")
	// Closing is left to net/http, as closing a refused body would wait for more of it.
	r.Body = io.NopCloser(body)
	defer func() { r.Body = body.source }() // net/http tells by its type whether to drain it
	next(ctx)
}

// bodyBudget bounds the memory of all the JSON bodies in progress. A body pays
// for what has arrived, not for what it declares, so one that sends nothing holds nothing.
type bodyBudget struct {
	mu   sync.Mutex
	used int64
}

func (b *bodyBudget) hasRoom(cost int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.fits(0, cost)
}

// resize changes what one body holds, and reports whether there was room.
func (b *bodyBudget) resize(held, cost int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.fits(held, cost) {
		return false
	}
	b.used += cost - held
	return true
}

func (b *bodyBudget) fits(held, cost int64) bool {
	total := b.used - held + cost
	return cost <= freeBody || cost <= smallBody && total <= maxBodies || total <= maxBodies-smallBodies
}

// meteredBody takes from the budget what a JSON body will cost, as it is read.
type meteredBody struct {
	source   io.ReadCloser
	control  *http.ResponseController
	deadline time.Time
	budget   *bodyBudget

	read, held int64 // so far; taken from the budget
	shape      bodyShape
}

func (b *meteredBody) Read(p []byte) (int, error) {
	_ = b.control.SetReadDeadline(time.Now().Add(min(bodyStallTimeout, time.Until(b.deadline)))) // not every writer has one
	n, err := b.source.Read(p)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return 0, errBodyStalled
	case errors.Is(err, io.EOF):
		_ = b.control.SetReadDeadline(time.Time{}) // or it would cancel a request that goes on to wait
	}
	b.read += int64(n)
	b.shape.add(p[:n])
	if refused := b.check(); refused != nil {
		return 0, refused
	}
	return n, err
}

// maxItemBytes is more than the largest entry, with all its other fields.
const maxItemBytes = store.MaxEntryBytes + store.MaxFieldBytes + 64<<10

func (b *meteredBody) check() *problem {
	cost := b.read + b.shape.commas*itemBytes
	switch {
	case b.read > MaxRequestBytes:
		return errBodyTooLarge
	case b.shape.commas >= MaxRequestItems:
		return errTooManyItems
	case b.shape.longestText > store.MaxEntryBytes || b.shape.largestItem > maxItemBytes:
		return errEntryTooLarge
	case cost <= freeBody:
		return nil
	case !b.budget.resize(b.held, cost):
		return errOverloaded
	}
	b.held = cost
	return nil
}

// bodyShape measures JSON as it arrives. A tokenizer would hold each string whole
// before it told its length. Sizes are the least that the text can decode to.
type bodyShape struct {
	commas                   int64 // between the items of all the body's fields
	longestText, largestItem int64

	depth           int // 1 in the body, 2 in a list of it, 3 in an item of that list
	quoted, escaped bool
	text, item      int64 // the sizes so far of the string and the item in hand
}

func (s *bodyShape) add(data []byte) {
	for _, c := range data {
		if s.quoted {
			s.addQuoted(c)
			continue
		}
		switch c {
		case ' ', '\t', '\r', '\n':
			continue
		case '"':
			s.quoted = true
		case '[', '{':
			s.depth++
		case ']', '}':
			s.depth--
		case ',':
			if s.depth == 2 {
				s.commas++
			}
		}
		s.item++
		s.noteSizes()
		s.text = 0
		if s.depth < 3 {
			s.item = 0
		}
	}
	s.noteSizes()
}

func (s *bodyShape) addQuoted(c byte) {
	size := int64(1)
	switch {
	case s.escaped && c == 'u':
		s.escaped, size = false, -3 // with the four digits that follow, it is at least one byte
	case s.escaped:
		s.escaped = false
	case c == '\\':
		s.escaped, size = true, 0
	case c == '"':
		s.quoted, size = false, 0
	}
	s.text += size
	s.item += size
}

func (s *bodyShape) noteSizes() {
	s.longestText, s.largestItem = max(s.longestText, s.text), max(s.largestItem, s.item)
}
