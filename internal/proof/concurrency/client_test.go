//go:build linux

package concurrency

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/proof/rig"
	"github.com/stemma-store/stemma/store"
)

const (
	processes, goroutines = 4, 3 // goroutines in each process
	steps                 = 60   // by each goroutine
	messages              = 16
)

// Each process opens the home twice, with clocks that stand still a day apart.
// So a lease that is taken on day 0 is live for half the clients, and has expired for the rest.
func clockOn(day int) func() time.Time {
	return func() time.Time { return time.Date(2026, 3, 10+day, 12, 0, 0, 0, time.UTC) }
}

// call is one call to the store, as its caller saw it.
type call struct {
	Object, Verb string
	Day          int
	Expect       string // a value to compare, or a token to present
	Value        string // a value to write, a message, or an outcome

	Code       string // the error's, or "" for success
	Got, Token string

	Client     int
	Start, End int64
}

// monotonic reads a clock that all the processes share.
func monotonic() int64 {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &now); err != nil {
		panic(err)
	}
	return now.Nano()
}

// client makes random calls, each on the strength of what it last saw.
type client struct {
	*store.Store
	ctx     context.Context
	rand    *rand.Rand
	id, day int
	seen    map[string]string // for each object, its last value, or the token held
	calls   []call
}

func runClients(ctx context.Context, start func()) ([]call, error) {
	var stores [2]*store.Store
	for day := range stores {
		s, err := store.Open(ctx, *home, store.Options{SyncNormal: true, Now: clockOn(day)})
		if err != nil {
			return nil, err
		}
		defer s.Close()
		stores[day] = s
	}
	start()
	var (
		group errgroup.Group
		calls [goroutines][]call
	)
	for i := range goroutines {
		id := *number*goroutines + i
		c := &client{Store: stores[id%2], ctx: ctx, rand: rig.Rand(id), id: id % (processes * goroutines), day: id % 2, seen: map[string]string{}}
		group.Go(func() error {
			actions := []func(*call) error{c.head, c.channel, c.binding, c.lease, c.lease, c.fire}
			// One that left with a lease would leave the rest nothing to race for.
			for step := 0; step < steps || c.seen["lease"]+c.seen["fire"] != ""; step++ {
				next := call{Client: c.id, Day: c.day, Value: fmt.Sprintf("%d.%d", c.id, step), Start: monotonic()}
				err := actions[c.rand.IntN(len(actions))](&next)
				next.End = monotonic()
				if err != nil {
					next.Code = fault.Of(err).Code
					if fault.Of(err).Status >= 500 || errors.Is(err, store.ErrInvalid) {
						return fmt.Errorf("%+v: %w", next, err)
					}
				}
				c.calls = append(c.calls, next)
			}
			calls[i] = c.calls
			return nil
		})
	}
	err := group.Wait()
	return slices.Concat(calls[:]...), err
}

// begin chooses what to do to a register, and returns a function to note what was seen of it.
func (c *client) begin(next *call, object string, verbs ...string) func() {
	next.Object, next.Verb, next.Expect = object, verbs[c.rand.IntN(len(verbs))], c.seen[object]
	return func() { c.seen[object] = next.Got }
}

func (c *client) head(next *call) error {
	defer c.begin(next, "head", "read", "swap")()
	if next.Verb == "read" {
		session, err := c.Session(c.ctx, "head")
		next.Got = session.HeadID
		return err
	}
	result, err := c.Append(c.ctx, store.AppendParams{SessionID: "head", ExpectHead: &next.Expect, Entries: []store.Entry{{ID: next.Value, Type: store.EntryOther}}})
	next.Got = result.HeadID
	return err
}

func (c *client) channel(next *call) (err error) {
	defer c.begin(next, "channel", "read", "open", "open", "swap", "reset", "close")()
	var channel store.Channel
	switch next.Verb {
	case "read":
		channel, err = c.Channel(c.ctx, "", "room")
	case "open":
		channel, err = c.OpenChannel(c.ctx, store.OpenChannelParams{Channel: "room", Session: store.CreateSessionParams{ID: next.Value}})
	case "swap":
		_, err = c.CreateSession(c.ctx, store.CreateSessionParams{ID: next.Value})
		if err == nil {
			channel, err = c.SetChannel(c.ctx, store.SetChannelParams{Channel: "room", SessionID: next.Value, ExpectSession: &next.Expect})
		}
	case "reset":
		channel, err = c.ResetChannel(c.ctx, store.ResetChannelParams{Channel: "room", ExpectSession: &next.Expect})
		next.Value = channel.SessionID
	case "close":
		err = c.CloseChannel(c.ctx, store.CloseChannelParams{Channel: "room"})
	}
	next.Got = channel.SessionID
	return err
}

func (c *client) binding(next *call) (err error) {
	defer c.begin(next, "binding", "read", "read", "swap", "swap", "unbind")()
	var (
		target  = store.Target{SessionID: "binding"}
		binding store.Binding
	)
	switch next.Verb {
	case "read":
		binding, err = c.Binding(c.ctx, target, "agent")
	case "swap":
		binding, err = c.SetBinding(c.ctx, store.SetBindingParams{Target: target, Agent: "agent", NativeID: next.Value, ExpectNative: &next.Expect})
	case "unbind":
		err = c.DeleteBinding(c.ctx, store.DeleteBindingParams{Target: target, Agent: "agent", ExpectNative: &next.Expect})
	}
	next.Got = binding.NativeID
	return err
}

func (c *client) lease(next *call) (err error) {
	verbs := []string{"begin", "begin", "begin", "append"}
	if c.seen["lease"] != "" {
		verbs = []string{"append", "renew", "end", "end"}
	}
	c.begin(next, "lease", verbs...)
	switch next.Verb {
	case "begin":
		var begun store.BegunTurn
		next.Value = strconv.Itoa(c.rand.IntN(messages))
		begun, err = c.BeginTurn(c.ctx, store.BeginTurnParams{Target: store.Target{SessionID: "lease"}, MessageID: next.Value, Prompt: "p", NoWait: true})
		next.Got, next.Token, c.seen["lease"] = string(begun.Delivery), begun.Token, begun.Token
	case "append":
		_, err = c.Append(c.ctx, store.AppendParams{SessionID: "lease", Token: next.Expect, Entries: []store.Entry{{Type: store.EntryOther}}})
	case "renew":
		_, err = c.RenewTurn(c.ctx, store.RenewTurnParams{Token: next.Expect})
	case "end":
		next.Value, c.seen["lease"] = []string{"done", "failed"}[c.rand.IntN(2)], ""
		_, err = c.EndTurn(c.ctx, store.EndTurnParams{Token: next.Expect, Outcome: store.TurnOutcome(next.Value)})
	}
	return err
}

func (c *client) fire(next *call) error {
	if c.seen["fire"] != "" {
		c.begin(next, "fire", "release", "release", "release", "release", "release", "ack")
		c.seen["fire"] = ""
		_, err := c.AckFire(c.ctx, store.AckFireParams{Token: next.Expect, Release: next.Verb == "release"})
		return err
	}
	c.begin(next, "fire", "claim")
	fires, err := c.ClaimFires(c.ctx, store.ClaimFiresParams{})
	for _, f := range fires {
		next.Got, next.Token, c.seen["fire"] = f.Name, f.Token, f.Token
	}
	return err
}

func (c call) outcome() string {
	if c.Verb == "begin" {
		return cmp.Or(c.Code, c.Got)
	}
	return cmp.Or(c.Code, "ok")
}
