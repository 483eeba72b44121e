//go:build unix

package rig

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store"
)

// Op is one call, as a command and as a request, and the state that it leads
// to. Unless it needs a lease, making it a second time changes nothing more.
type Op struct {
	Kind  string
	After State

	Args  []string
	Stdin []byte

	Route string // the method and the path
	Body  []byte
}

type object map[string]any

func (o object) json() []byte {
	encoded, err := json.Marshal(o)
	if err != nil {
		panic(err)
	}
	return encoded
}

// Append adds a batch of n entries.
func (st State) Append(id, name string, n int) Op {
	op := Op{Kind: "append", Args: []string{"append", id, "--create", "--jsonl"}, Route: "POST /v1/sessions/" + id + "/entries"}
	var (
		entries  []object
		contents []string
	)
	for i := range n {
		content := fmt.Sprintf("%s.%d.", name, i)
		entry := object{"type": store.EntryAgentMessage, "content": content, "key": content}
		entries, contents = append(entries, entry), append(contents, content)
		op.Stdin = append(append(op.Stdin, entry.json()...), '\n')
	}
	if n >= largeBatch {
		op.Kind = "large append"
	}
	op.Body = object{"create": true, "entries": entries}.json()
	op.After = st.with(id, func(s *Session) { s.History = plus(s.History, contents...) })
	return op
}

// The least that the store writes in more than one commit.
const (
	largeBatch = 1001
	largeFile  = 4<<20 + 1
)

// BeginTurn records a prompt, or takes its turn again if that is still open.
func (st State) BeginTurn(id, prompt string) Op {
	return Op{
		Kind: "begin turn", Args: []string{"turn", "begin", id, prompt, "--message-id", prompt, "--lease", "1h"},
		Route: "POST /v1/turns", Body: object{"session_id": id, "prompt": prompt, "message_id": prompt, "lease_seconds": 3600}.json(),
		After: st.with(id, func(s *Session) {
			if !slices.Contains(s.Turns, prompt) {
				s.History, s.Turns = plus(s.History, prompt), plus(s.Turns, prompt)
			}
		}),
	}
}

// EndTurn answers a session's open turn.
func (st State) EndTurn(id, token, reply string) Op {
	return Op{
		Kind: "end turn", Args: []string{"turn", "end", token, "--reply", reply},
		Route: "POST /v1/turns/end", Body: object{"token": token, "reply": reply}.json(),
		After: st.with(id, func(s *Session) {
			s.History, s.Turns = plus(s.History, reply), slices.Clone(s.Turns)
			s.Turns[len(s.Turns)-1] += answered + reply
		}),
	}
}

// Fork forks a session, and moves a channel to the fork.
func (st State) Fork(id, fork, channel string) Op {
	after := maps.Clone(st)
	for other, s := range after {
		s.Channels = nil
		after[other] = s
	}
	return Op{
		Kind: "fork", Args: []string{"fork", id, "--id", fork, "--key", fork, "--channel", channel},
		Route: "POST /v1/sessions/" + id + "/fork", Body: object{"id": fork, "key": fork, "channel": channel}.json(),
		After: after.with(fork, func(s *Session) {
			*s = st[id]
			s.Source, s.Turns, s.Channels = id, nil, []string{channel}
		}),
	}
}

// AddCron adds a task that is due once in four years.
func (st State) AddCron(id, name string) Op {
	const expr = "0 0 29 2 *"
	return Op{
		Kind: "add cron", Args: []string{"cron", "add", id, expr, name, "--name", name, "--tz", "UTC"},
		Route: "POST /v1/sessions/" + id + "/cron", Body: object{"expr": expr, "prompt": name, "name": name, "zone": "UTC"}.json(),
		After: st.with(id, func(s *Session) { s.Cron = slices.Sorted(slices.Values(plus(s.Cron, name))) }),
	}
}

// PutFile writes size bytes, which follow from name, at a path.
func (st State) PutFile(id, path, name string, size int) Op {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(name))).Read(content) // it cannot fail
	op := Op{
		Kind: "put file", Args: []string{"file", "put", id, path}, Stdin: content,
		Route: "PUT /v1/sessions/" + id + "/files/" + path, Body: content,
		After: st.with(id, func(s *Session) {
			others := slices.DeleteFunc(slices.Clone(s.Files), func(f string) bool { return strings.HasPrefix(f, path+" ") })
			s.Files = slices.Sorted(slices.Values(plus(others, describeFile(path, content))))
		}),
	}
	if size >= largeFile {
		op.Kind = "put large file"
	}
	return op
}

// Prepare gives a session an instance, or refreshes the one that it has.
func (st State) Prepare(id string) Op {
	return Op{
		Kind: "prepare instance", Args: []string{"instance", "prepare", "--agent", "codex", "--session", id},
		Route: "POST /v1/instances", Body: object{"agent": "codex", "session_id": id}.json(),
		After: st.with(id, func(s *Session) { s.Instances = 1 }),
	}
}

// Delete removes a session.
func (st State) Delete(id string) Op {
	after := maps.Clone(st)
	delete(after, id)
	return Op{Kind: "delete", Args: []string{"rm", id, "--missing-ok"}, Route: "DELETE /v1/sessions/" + id + "?missing_ok=true", After: after}
}

// Backup copies the database into the home's backups directory.
func (st State) Backup() Op {
	return Op{Kind: "backup", Args: []string{"backup"}, Route: "POST /v1/backups", Body: []byte("{}"), After: st}
}

// Import brings in a bundle of a session with n entries, a child, a cron task and a file.
func (st State) Import(id string, n int) Op {
	bundle, history := bundleOf(id, n)
	child, childHistory := bundleOf("child-of-"+id, 2)
	child.Session.OwnerID, bundle.Children = id, []*store.Bundle{child}
	bundle.CronTasks = []store.CronTask{{ID: "task-of-" + id, SessionID: id, Expr: "@yearly", Zone: "UTC", Prompt: id}}
	content := []byte("the plan of " + id)
	bundle.Files = []store.BundleFile{{
		File: store.File{Path: "plan", Size: int64(len(content)), SHA256: fmt.Sprintf("%x", sha256.Sum256(content))},
		Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil },
	}}
	var zipped bytes.Buffer
	if err := format.WriteBundle(&zipped, bundle); err != nil {
		panic(err)
	}
	op := Op{
		Kind: "import", Args: []string{"import", "-"}, Stdin: zipped.Bytes(), Route: "POST /v1/import", Body: zipped.Bytes(),
		After: st.with(id, func(s *Session) {
			*s = Session{History: history, Children: [][]string{childHistory}, Cron: []string{id}, Files: []string{describeFile("plan", content)}}
		}),
	}
	if n >= largeBatch {
		op.Kind = "large import"
	}
	return op
}

func bundleOf(id string, n int) (_ *store.Bundle, history []string) {
	at := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for i := range n {
		history = append(history, fmt.Sprintf("%s.%d", id, i))
	}
	return &store.Bundle{
		Session: store.Session{ID: id, HeadID: history[n-1], CreatedAt: at, UpdatedAt: at},
		Entries: func(yield func(store.Entry, error) bool) {
			parent := ""
			for _, content := range history {
				if !yield(store.Entry{ID: content, ParentID: parent, Type: store.EntryUserMessage, Content: content, Time: at}, nil) {
					return
				}
				parent = content
			}
		},
	}, history
}
