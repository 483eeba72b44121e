package format

import (
	"cmp"
	"encoding/json"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/stemma-store/stemma/store"
)

// Copilot is the format of GitHub's Copilot CLI: a log of events, each of which follows the one before.
const Copilot Name = "copilot"

const (
	copilotLog       = "events.jsonl"
	copilotWorkspace = "workspace.yaml"
)

func copilotFormat() Format {
	return Format{
		Name: Copilot, Aliases: []Name{"copilot-cli"}, Program: "Copilot CLI", Agent: "copilot", Binds: true, OwnSessionsOnly: true,
		Paths: func(env Env) []string {
			return []string{filepath.Join(env.dir("COPILOT_HOME", ".copilot"), "session-state")}
		},
		claim: claimCopilotWorkspace,
		companion: func(name string) string {
			if path.Base(name) != copilotLog {
				return ""
			}
			return path.Join(path.Dir(name), copilotWorkspace)
		},
		detect: func(f fields) bool {
			return f.has("data") && f.has("id") && slices.Contains([]string{"session.start", "user.message", "assistant.message"}, f.kind())
		},
		identify: identifyCopilot,
		codec: func(*Transcript) codec {
			return codec{keys: []string{"type", "data", "id"}, idKey: "id", decoder: copilotDecoder}
		},
		encoder: func(o *output) encoder { return copilotEncoder{o} },
	}
}

// claimCopilotWorkspace takes the file that has a session's title to stand for the session.
func claimCopilotWorkspace(in *Input, at location) bool {
	log := path.Join(path.Dir(at.path), copilotLog)
	if path.Base(at.path) != copilotWorkspace || !at.named && !at.changed || !in.exists(log) {
		return false
	}
	in.visit(location{path: log, named: at.named})
	return true
}

func identifyCopilot(t *Transcript, head []record) error {
	for _, rec := range head {
		var l copilotRecord
		unmarshal(rec.raw, &l)
		if l.Type == "session.start" {
			t.ID, t.Cwd, t.Model = cmp.Or(l.Data.SessionID, t.ID), l.Data.Context.Cwd, l.Data.SelectedModel
			break
		}
	}
	if path.Base(t.Path) != copilotLog {
		return nil
	}
	dir := path.Dir(t.Path)
	if t.ID == sidecar(copilotLog) && dir != "." {
		t.ID = path.Base(dir)
	}
	name := path.Join(dir, copilotWorkspace)
	var workspace struct{ Cwd, Name, Summary string }
	data, err := t.in.readBeside(name)
	if err == nil {
		err = yaml.Unmarshal(data, &workspace)
	}
	if err != nil {
		t.Add(name, 0, Lost, "the session's title cannot be read: %v", err)
	}
	t.Title, t.Cwd = cmp.Or(workspace.Name, workspace.Summary), cmp.Or(t.Cwd, workspace.Cwd)
	return nil
}

type copilotRecord struct {
	Type      string `json:"type"`
	ID        string `json:"id"`
	AgentID   string `json:"agentId"`
	Timestamp stamp  `json:"timestamp"`
	Data      struct {
		SessionID     string `json:"sessionId"`
		SelectedModel string `json:"selectedModel"`
		Context       struct {
			Cwd string `json:"cwd"`
		} `json:"context"`
		Title string `json:"title"`

		Content      blocks `json:"content"`
		Message      blocks `json:"message"`
		Source       string `json:"source"`
		Model        string `json:"model"`
		Reasoning    string `json:"reasoningText"`
		ToolRequests []struct {
			ID        string          `json:"toolCallId"`
			Name      string          `json:"name"`
			Arguments json.RawMessage `json:"arguments"`
		} `json:"toolRequests"`

		CallID  string `json:"toolCallId"`
		Success *bool  `json:"success"`
		Result  blocks `json:"result"`
		Error   struct {
			Message string `json:"message"`
		} `json:"error"`

		OwnerCallID      string `json:"parentToolCallId"`
		AgentDescription string `json:"agentDescription"`

		Summary         string       `json:"summaryContent"`
		Usage           copilotUsage `json:"usage"`
		CompactionUsage copilotUsage `json:"compactionTokensUsed"`
		Totals          map[string]struct {
			Usage copilotUsage `json:"usage"`
		} `json:"modelMetrics"`
	} `json:"data"`
}

type copilotUsage struct {
	Input      int64 `json:"inputTokens"` // the cached ones too
	Output     int64 `json:"outputTokens"`
	CacheRead  int64 `json:"cacheReadTokens"`
	CacheWrite int64 `json:"cacheWriteTokens"`
}

func (u copilotUsage) usage() store.Usage {
	return store.Usage{InputTokens: u.Input - u.CacheRead - u.CacheWrite, OutputTokens: u.Output, CacheReadTokens: u.CacheRead, CacheWriteTokens: u.CacheWrite}
}

// plus returns u with v added to it so many times.
func (u copilotUsage) plus(v copilotUsage, times int64) copilotUsage {
	return copilotUsage{u.Input + times*v.Input, u.Output + times*v.Output, u.CacheRead + times*v.CacheRead, u.CacheWrite + times*v.CacheWrite}
}

type copilotReader struct {
	*reader
	copilotState
	agents map[string]*inlineAgent // by the agent's id, and by that of the call that started it
	titles map[string]string       // of sub-agents, by the id of the call
}

type copilotState struct {
	// Itemised is set once usage has had its own records. Before those, only the totals at each exit have it.
	Itemised bool
	Total    copilotUsage
}

func copilotDecoder(r *reader) decoder {
	c := &copilotReader{reader: r, agents: map[string]*inlineAgent{}, titles: map[string]string{}}
	return decoder{decode: c.decode, state: &c.copilotState}
}

func (c *copilotReader) decode(rec record) {
	var l copilotRecord
	d := decoded{flaws: unmarshal(rec.raw, &l), id: l.ID, time: l.Timestamp, parent: c.tip}
	data := &l.Data
	c.Itemised = c.Itemised || l.Type == "session.usage_record"
	if c.Owner == "" {
		given := c.giveToSubagent(rec, &l)
		if given {
			c.emit(rec, decoded{id: d.id, time: stamp{Time: d.time.Time}, parent: d.parent})
			return
		}
	}
	if IsUUID(l.ID) {
		d.use.Key = useKey(Copilot, l.ID+":"+millis(l.Timestamp.Time))
	}
	switch l.Type {
	case "user.message":
		d.entries = []store.Entry{store.UserMessage(data.Content.text())}
		if hasAnyPrefix(data.Source, "skill", "system") {
			d.entries = []store.Entry{other("user", data.Content.text())}
		}
	case "assistant.message":
		c.Model, d.entries, d.foreign = cmp.Or(data.Model, c.Model), l.reply(), data.Content == nil
	case "tool.execution_complete":
		failed := data.Success != nil && !*data.Success
		d.entries = []store.Entry{toolResult(data.CallID, "", cmp.Or(data.Result.unwrap().text(), data.Error.Message), failed)}
	case "session.usage_record":
		d.usage, d.hasUsage = data.Usage.usage(), true
	case "session.shutdown":
		d.usage, d.hasUsage = c.sinceLastExit(&l), !c.Itemised
	case "session.compaction_complete":
		d.usage = data.CompactionUsage.usage()
		if data.Summary != "" && (data.Success == nil || *data.Success) {
			d.entries = []store.Entry{store.Compaction(data.Summary, "")}
		}
	case "session.error":
		d.entries = []store.Entry{other("assistant", data.Message.text())}
	case "session.title_changed":
		c.Title = cmp.Or(c.Title, data.Title)
	default:
		d.foreign = data.Content != nil && !strings.HasPrefix(l.Type, "system.")
	}
	c.emit(rec, d)
}

func (l *copilotRecord) reply() (entries []store.Entry) {
	if l.Data.Reasoning != "" {
		entries = append(entries, store.Entry{Type: store.EntryThinking, Content: l.Data.Reasoning})
	}
	if text := l.Data.Content.text(); text != "" {
		entries = append(entries, store.AgentMessage(text))
	}
	for _, call := range l.Data.ToolRequests {
		entries = append(entries, store.ToolCall(call.ID, call.Name, arguments(call.Arguments)))
	}
	return entries
}

// sinceLastExit returns what the totals at an exit add, in a log that has no other usage.
func (c *copilotReader) sinceLastExit(l *copilotRecord) store.Usage {
	var total copilotUsage
	for _, model := range l.Data.Totals {
		total = total.plus(model.Usage, 1)
	}
	if c.Itemised || total == (copilotUsage{}) {
		return store.Usage{}
	}
	added := total.plus(c.Total, -1)
	c.Total = total
	if added.Input < 0 || added.Output < 0 { // this version counts from each start
		return total.usage()
	}
	return added.usage()
}

// giveToSubagent gives a record to the child whose it is, if any. The owner
// keeps it too, as an entry of type other, so that it can be written back.
func (c *copilotReader) giveToSubagent(rec record, l *copilotRecord) bool {
	call := l.Data.OwnerCallID
	if l.Type == "subagent.started" {
		call = l.Data.CallID
		c.titles[call] = l.Data.AgentDescription
	}
	if l.AgentID == "" && l.Data.OwnerCallID == "" {
		return false
	}
	if c.needsAll() {
		return true
	}
	agent := cmp.Or(c.agents[l.AgentID], c.agents[call])
	if agent == nil {
		agent = c.addInlineAgent(cmp.Or(l.AgentID, call), l.Timestamp)
		agent.Title = c.titles[call]
	}
	for _, id := range []string{l.AgentID, call} {
		if id != "" {
			c.agents[id] = agent
		}
	}
	c.fail(agent.records.add(rec))
	return true
}
