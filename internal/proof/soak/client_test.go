//go:build linux

package soak

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stemma-store/stemma/internal/proof/rig"
	"github.com/stemma-store/stemma/store"
)

// load is a server and the tally of what its clients have seen.
type load struct {
	*rig.Server
	home     *rig.Home
	ctx      context.Context
	stopping atomic.Bool // set just before SIGTERM

	conversations, followed, timedOut, pruned, backups atomic.Int64

	mu       sync.Mutex
	statuses map[int]int
	appends  []time.Duration
}

// errStopped ends a client once the server is going.
var errStopped = errors.New("the server has stopped")

// call makes a request until the server has room for it, and decodes an answer with the wanted status.
func call[T any](l *load, want int, route, body string) (result T, _ error) {
	for {
		start := time.Now()
		reply, err := l.Do(l.ctx, route, body)
		if l.stopping.Load() && (err != nil || reply.Status == http.StatusServiceUnavailable && reply.Header.Get("Retry-After") != "") {
			return result, errStopped
		} else if err != nil {
			return result, err
		}
		l.mu.Lock()
		l.statuses[reply.Status]++
		if strings.HasPrefix(route, "POST") && strings.HasSuffix(route, "/entries") {
			l.appends = append(l.appends, time.Since(start))
		}
		l.mu.Unlock()
		switch wait, _ := strconv.Atoi(reply.Header.Get("Retry-After")); {
		case reply.Status == http.StatusTooManyRequests && wait > 0:
			l.pause(time.Duration(wait) * time.Second)
		case reply.Status != want:
			return result, fmt.Errorf("%s: %d %s", route, reply.Status, reply.Body)
		case len(reply.Body) == 0:
			return result, nil
		default:
			err := json.Unmarshal(reply.Body, &result)
			return result, err
		}
	}
}

func do(l *load, want int, route, body string) error {
	_, err := call[struct{}](l, want, route, body)
	return err
}

// pause paces a client.
func (l *load) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-l.ctx.Done():
	}
}

// bridge is a chat host with one conversation at a time.
type bridge struct {
	*load
	rand    *rand.Rand
	channel string

	session string
	acked   []string // the content of each entry that the server has acknowledged
}

func (b *bridge) text(words int) string {
	var text strings.Builder
	for range 1 + b.rand.IntN(words) {
		fmt.Fprintf(&text, "word%d ", b.rand.IntN(5000))
	}
	return text.String()
}

// converse takes some turns, reads them back, and leaves the session and a fork of it to be pruned.
func (b *bridge) converse() error {
	opened, err := call[store.Channel](b.load, 200, "POST /v1/channels/"+b.channel+"/open", "")
	if err != nil {
		return err
	}
	b.session = opened.SessionID
	session := "/v1/sessions/" + b.session
	for range 1 + b.rand.IntN(rig.Size(3, 12)) {
		if err := b.turn(); err != nil {
			return err
		}
	}
	page, err := call[struct{ Entries []store.Entry }](b.load, 200, "GET "+session+"/entries?limit=1000", "")
	if err != nil {
		return err
	}
	if !slices.EqualFunc(page.Entries, b.acked, func(e store.Entry, content string) bool { return e.Content == content }) {
		return fmt.Errorf("session %s holds %d entries, which are not the %d acknowledged", b.session, len(page.Entries), len(b.acked))
	}
	b.session, b.acked = "", nil // once its channel is closed it may be pruned
	for _, step := range []struct {
		want        int
		route, body string
	}{
		{200, "PUT " + session + "/files/plan.md", b.text(2000)},
		{201, "POST " + session + "/fork", ""},
		{200, fmt.Sprintf("GET /v1/search?limit=5&q=word%d", b.rand.IntN(5000)), ""},
		{200, "GET /v1/sessions?limit=20", ""},
		{204, "DELETE /v1/channels/" + b.channel, ""},
	} {
		if err := do(b.load, step.want, step.route, step.body); err != nil {
			return err
		}
	}
	b.conversations.Add(1)
	return nil
}

func (b *bridge) turn() error {
	prompt, reply := b.text(40), b.text(200)
	begun, err := call[store.BegunTurn](b.load, 200, "POST /v1/turns",
		fmt.Sprintf(`{"channel":%q,"message_id":"%d","prompt":%q,"lease_seconds":600}`, b.channel, b.rand.Uint64(), prompt))
	if err != nil {
		return err
	}
	b.acked = append(b.acked, prompt)
	for range b.rand.IntN(4) {
		output := b.text(400)
		if err := do(b.load, 201, "POST /v1/sessions/"+b.session+"/entries",
			fmt.Sprintf(`{"token":%q,"entries":[{"type":"tool_result","content":%q}]}`, begun.Token, output)); err != nil {
			return err
		}
		b.acked = append(b.acked, output)
	}
	if err := do(b.load, 200, "POST /v1/turns/end", fmt.Sprintf(`{"token":%q,"reply":%q}`, begun.Token, reply)); err != nil {
		return err
	}
	b.acked = append(b.acked, reply)
	return nil
}

// follow reads the feed until the server ends it, and checks that no event is missed or repeated.
func (l *load) follow() error {
	response, err := l.HTTP.Do(l.Request(l.ctx, "GET /v1/feed?after=oldest", nil))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	lines, last := bufio.NewScanner(response.Body), int64(0)
	for announced := false; lines.Scan(); {
		switch field, value, _ := strings.Cut(lines.Text(), ": "); field {
		case "event":
			lines.Scan()
			return fmt.Errorf("the feed failed: %s", lines.Text())
		case "id": // every append here has one entry, so a position is an event's number
			position, err := strconv.ParseInt(value, 10, 64)
			announced = position == last+1
			if err != nil || !announced && position != last {
				return fmt.Errorf("the feed went from %d to %s", last, value)
			}
			last = position
		case "data":
			l.followed.Add(1)
			if !announced {
				return fmt.Errorf("the feed repeated %d", last)
			}
		}
	}
	if lines.Err() != nil || !l.stopping.Load() {
		return fmt.Errorf("the feed ended after %d: %v", last, lines.Err()) //nolint:errorlint // it may be nil
	}
	return errStopped
}

// slowQuery holds a snapshot until its time runs out.
func (l *load) slowQuery(seconds float64) error {
	const endless = `WITH RECURSIVE n (i) AS (SELECT count(*) FROM v_sessions UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n`
	refusal, err := call[struct{ Detail string }](l, 400, "POST /v1/sql", fmt.Sprintf(`{"sql":%q,"timeout_seconds":%v}`, endless, seconds))
	if err == nil && !strings.Contains(refusal.Detail, "ran for more than") {
		return errors.New(refusal.Detail)
	}
	l.timedOut.Add(1)
	return err
}

func (l *load) prune(keep int) error {
	result, err := call[store.Pruned](l, 200, "POST /v1/prune", fmt.Sprintf(`{"keep":%d}`, keep))
	l.pruned.Add(int64(len(result.Sessions)))
	return err
}

// backUp keeps no copy. The server has verified each before it answers.
func (l *load) backUp() error {
	backup, err := call[store.Backup](l, 201, "POST /v1/backups", "")
	if err != nil {
		return err
	}
	l.backups.Add(1)
	return os.Remove(backup.Path)
}
