//go:build unix

package rig

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing/fstest"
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
	Tree  map[string]string // files, whose directory is the command's last argument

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
		entry := object{"type": store.EntryAgentMessage, "content": content, "key": content, "usage": oneToken}
		entries, contents = append(entries, entry), append(contents, content)
		op.Stdin = append(append(op.Stdin, entry.json()...), '\n')
	}
	if n >= largeBatch {
		op.Kind = "large append"
	}
	op.Body = object{"create": true, "entries": entries}.json()
	op.After = st.with(id, func(s *Session) { s.History, s.Spent = plus(s.History, contents...), s.Spent+int64(n) })
	return op
}

var oneToken = store.Usage{OutputTokens: 1}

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
		Kind: "end turn", Args: []string{"turn", "end", token, "--reply", reply, "--output-tokens", "1"},
		Route: "POST /v1/turns/end", Body: object{"token": token, "reply": reply, "usage": oneToken}.json(),
		After: st.with(id, func(s *Session) {
			s.History, s.Turns = plus(s.History, reply), slices.Clone(s.Turns)
			s.Turns[len(s.Turns)-1] += answered + reply
			s.Spent++
		}),
	}
}

// Fork forks a session, and moves a channel to the fork. Each job of the channel goes with it.
func (st State) Fork(id, fork, channel string) Op {
	after, forked := maps.Clone(st), st[id]
	forked.Source, forked.Turns, forked.Channels, forked.ToolCheck = id, nil, []string{channel}, ""
	forked.Approvals, forked.Tokens, forked.Spent = nil, nil, 0
	for other, s := range st {
		if s.Channels == nil {
			continue
		}
		var left []string
		for _, task := range s.Cron {
			job, live := strings.CutSuffix(task, delivers)
			switch {
			case !strings.Contains(task, delivers):
				left = append(left, task)
			case !slices.Contains(forked.Cron, task) && !slices.Contains(forked.Cron, task+paused) && !slices.Contains(forked.Cron, strings.TrimSuffix(task, paused)):
				forked.Cron = plus(forked.Cron, task)
			case live:
				left = append(left, task+paused)
				forked.Cron = plus(slices.DeleteFunc(slices.Clone(forked.Cron), func(t string) bool { return strings.HasPrefix(t, job+delivers) }), task)
			default:
				left = append(left, task)
			}
		}
		s.Channels, s.Cron = nil, slices.Sorted(slices.Values(left))
		after[other] = s
	}
	forked.Cron = slices.Sorted(slices.Values(forked.Cron))
	after[fork] = forked
	return Op{
		Kind: "fork", Args: []string{"fork", id, "--id", fork, "--key", fork, "--channel", channel},
		Route: "POST /v1/sessions/" + id + "/fork", Body: object{"id": fork, "key": fork, "channel": channel}.json(), After: after,
	}
}

// AddCron adds a task that is due once in four years. It delivers to the session's channel, if there is one.
func (st State) AddCron(id, name string) Op {
	const expr = "0 0 29 2 *"
	args, body, task := []string{"cron", "add", id, expr, name, "--name", name, "--tz", "UTC"}, object{"expr": expr, "prompt": name, "name": name, "zone": "UTC"}, name
	if channels := st[id].Channels; channels != nil {
		args, body["channel"], task = append(args, "--channel", channels[0]), channels[0], name+delivers
	}
	return Op{
		Kind: "add cron", Args: args, Route: "POST /v1/sessions/" + id + "/cron", Body: body.json(),
		After: st.with(id, func(s *Session) { s.Cron = slices.Sorted(slices.Values(plus(s.Cron, task))) }),
	}
}

// PutFile writes size bytes, which follow from name, at a path.
func (st State) PutFile(id, path, name string, size int) Op {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(name))).Read(content) // it cannot fail
	op := Op{
		Kind: "put file", Args: []string{"file", "put", id, path}, Stdin: content,
		Route: "PUT /v1/sessions/" + id + "/files/" + path, Body: content,
		After: st.with(id, func(s *Session) { s.setFile(path, content) }),
	}
	if size >= largeFile {
		op.Kind = "put large file"
	}
	return op
}

// Snapshot records a directory of two files, whose content follows from name.
func (st State) Snapshot(id, name string) Op {
	tree := map[string]string{"file0": name + " first", "tree/leaf": name + " second"}
	var archive bytes.Buffer
	files := fstest.MapFS{}
	for path, content := range tree {
		files[path] = &fstest.MapFile{Data: []byte(content)}
	}
	w := tar.NewWriter(&archive)
	if err := errors.Join(w.AddFS(files), w.Close()); err != nil {
		panic(err)
	}
	return Op{
		Kind: "snapshot", Args: []string{"file", "snapshot", id}, Tree: tree, Route: "POST /v1/sessions/" + id + "/snapshot", Body: archive.Bytes(),
		After: st.with(id, func(s *Session) {
			for path, content := range tree {
				s.setFile(path, []byte(content))
			}
		}),
	}
}

// CheckTool asks about a tool call, or gives the result of the one that awaits it.
func (st State) CheckTool(id, name string) Op {
	if call := st[id].ToolCheck; call != "" && !strings.Contains(call, answered) {
		return Op{
			Kind: "tool result", Args: []string{"tool", "result", id, name, "--call-id", call},
			Route: "POST /v1/sessions/" + id + "/tools/result", Body: object{"call_id": call, "result": name}.json(),
			After: st.with(id, func(s *Session) { s.ToolCheck += answered + name }),
		}
	}
	return Op{
		Kind: "check tool", Args: []string{"tool", "check", id, "ls", name, "--step", name, "--call-id", name},
		Route: "POST /v1/sessions/" + id + "/tools/check", Body: object{"tool": "ls", "arguments": name, "step": name, "call_id": name}.json(),
		After: st.with(id, func(s *Session) { s.ToolCheck = name }),
	}
}

const secretPrefix = "secret-"

// Leak appends an entry that is a secret and nothing else. Forks share that one entry.
func (st State) Leak(id, name string) Op {
	secret := secretPrefix + name + "."
	return Op{
		Kind: "append", Args: []string{"append", id, secret, "--key", name},
		Route: "POST /v1/sessions/" + id + "/entries",
		Body:  object{"entries": []object{{"type": store.EntryUserMessage, "content": secret, "key": name}}}.json(),
		After: st.with(id, func(s *Session) { s.History = plus(s.History, secret) }),
	}
}

// Redact replaces a secret that [State.Leak] has stored.
func (st State) Redact(secret string) Op {
	after := maps.Clone(st)
	for id, s := range st {
		if i := slices.Index(s.History, secret); i >= 0 {
			s.History = slices.Replace(slices.Clone(s.History), i, i+1, store.RedactedMark)
			after[id] = s
		}
	}
	return Op{Kind: "redact", Args: []string{"redact"}, Stdin: []byte(secret), Route: "POST /v1/redact", Body: object{"secret": secret}.json(), After: after}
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
			*s = Session{History: history, Spent: int64(n), Children: [][]string{childHistory}, Cron: []string{id}, Files: []string{describeFile("plan", content)}}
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
				if !yield(store.Entry{ID: content, ParentID: parent, Type: store.EntryUserMessage, Content: content, Time: at, Usage: oneToken}, nil) {
					return
				}
				parent = content
			}
		},
	}, history
}

// Search changes nothing but the index, which it catches up.
func (st State) Search(id string) Op {
	return Op{Kind: "search", Args: []string{"search", id, "--files"}, Route: "GET /v1/search?files=true&q=" + id, After: st}
}
