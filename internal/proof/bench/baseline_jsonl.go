package main

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/stemma-store/stemma/store"
)

// message is what the baselines keep of an entry: less than Stemma does, with no ids, links or totals.
type message struct {
	Time       time.Time       `json:"time"`
	Type       store.EntryType `json:"type"`
	Content    string          `json:"content"`
	ToolName   string          `json:"tool_name,omitempty"`
	ToolCallID string          `json:"tool_call_id,omitempty"`
}

func messageOf(e store.Entry) message {
	return message{time.Now(), e.Type, e.Content, e.ToolName, e.ToolCallID}
}

// jsonlStore keeps a file of JSON lines for each session.
type jsonlStore struct {
	dir  string
	mode jsonlMode
	mu   sync.Mutex
}

type jsonlMode int

const (
	unsynced jsonlMode = iota
	synced
	// syncedUnlocked is the best case of a lock for each session: every writer has its own.
	syncedUnlocked
)

func (b *bench) newJSONL(mode jsonlMode) *jsonlStore { return &jsonlStore{dir: b.newDir(), mode: mode} }

func (j *jsonlStore) path(id string) string { return filepath.Join(j.dir, id+".jsonl") }

func (j *jsonlStore) append(id string, e store.Entry) {
	encoded := append(must(json.Marshal(messageOf(e))), '\n')
	if j.mode != syncedUnlocked {
		j.mu.Lock()
		defer j.mu.Unlock()
	}
	f := must(os.OpenFile(j.path(id), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))
	must(f.Write(encoded))
	j.finish(f)
}

func (j *jsonlStore) finish(f *os.File) {
	if j.mode != unsynced {
		check(f.Sync())
	}
	check(f.Close())
}

func (j *jsonlStore) seed(batch []store.Entry) *jsonlStore {
	f := must(os.Create(j.path(session)))
	w := bufio.NewWriter(f)
	for _, e := range batch {
		check(json.NewEncoder(w).Encode(messageOf(e)))
	}
	check(w.Flush())
	j.finish(f)
	return j
}

// parseLines decodes each line of a file, and returns how many there were.
func parseLines[T any](path string, each func(T)) (n int) {
	f := must(os.Open(path))
	defer f.Close()
	lines := bufio.NewScanner(f)
	for lines.Buffer(make([]byte, 1<<20), store.MaxEntryBytes); lines.Scan(); n++ {
		var record T
		check(json.Unmarshal(lines.Bytes(), &record))
		each(record)
	}
	check(lines.Err())
	return n
}

// lastMessages stops short of making a prompt from them.
func (j *jsonlStore) lastMessages(n int) (last []message) {
	parseLines(j.path(session), func(m message) {
		if m.Type == store.EntryUserMessage || m.Type == store.EntryAgentMessage {
			last = append(last[max(0, len(last)+1-n):], m)
		}
	})
	return last
}

// fork returns how long it took to copy the session, and then removes the copy.
func (j *jsonlStore) fork() time.Duration {
	defer os.Remove(j.path("fork"))
	return timed(func() {
		source, target := must(os.Open(j.path(session))), must(os.Create(j.path("fork")))
		defer source.Close()
		must(io.Copy(target, source))
		j.finish(target)
	})
}
