package driver

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store"
)

// lostRollout matches Codex's words for a thread whose file is gone or cannot be read.
var lostRollout = regexp.MustCompile(`(?i)no rollout found|missing source rollout|(rollout|jsonl).* is empty|failed to (read|load|parse) (thread|rollout|session)|invalid paginated history|session not found|cannot resume`)

// rolloutName names a rollout, which is Codex's word for a transcript.
func rolloutName(h format.Header) string {
	return h.Created.Format("sessions/2006/01/02/rollout-2006-01-02T15-04-05-") + h.ID + ".jsonl"
}

// findRollout goes by the time in the id, which is about that in the file's name.
func findRollout(state fs.FS, _, id string) string {
	var patterns []string
	if u, err := uuid.Parse(id); err == nil && u.Version() == 7 {
		made := time.Unix(u.Time().UnixTime())
		for _, delay := range []time.Duration{0, time.Second, -time.Second} {
			patterns = append(patterns, rolloutName(format.Header{ID: id, Created: made.Add(delay)}))
		}
	}
	return firstMatch(state, append(patterns, "sessions/*/*/*/rollout-*-"+id+".jsonl")...)
}

// rolloutLine has what a line says about the turn, as against the conversation.
type rolloutLine struct {
	Timestamp time.Time `json:"timestamp"`
	Type      string    `json:"type"`
	Payload   struct {
		Type              string      `json:"type"`
		Model             string      `json:"model"`
		MultiAgentVersion string      `json:"multi_agent_version"`
		Usage             codexUsage  `json:"usage"`
		Item              rolloutItem `json:"item"`
		Error             struct {
			Info json.RawMessage `json:"codex_error_info"` // a name, or an object with one key
		} `json:"error"`
		Limits struct {
			Primary, Secondary codexLimit
		} `json:"rate_limits"`
	} `json:"payload"`
}

// rolloutItem is how a tool call ended. Its id is the call's.
type rolloutItem struct {
	ID        string   `json:"id"`
	Status    string   `json:"status"`
	Output    string   `json:"aggregated_output"`
	SubAgents []string `json:"receiver_thread_ids"`
	// SubAgent takes the place of SubAgents in the second version of their tools.
	SubAgent string `json:"agent_thread_id"`
}

func (i rolloutItem) failed() bool { return i.Status == "failed" || i.Status == "declined" }

func (i rolloutItem) threads() []string {
	if i.SubAgent != "" {
		return []string{i.SubAgent}
	}
	return i.SubAgents
}

type codexLimit struct {
	Used     float64 `json:"used_percent"`
	ResetsAt int64   `json:"resets_at"`
}

var codexClasses = map[string]store.Failure{
	"unauthorized":            store.FailureAuthExpired,
	"usage_limit_exceeded":    store.FailureRateLimited,
	"context_window_exceeded": store.FailureContextFull,
	"internal_server_error":   store.FailureAgentUnavailable,
	"server_overloaded":       store.FailureAgentUnavailable,
}

// rollout passes on what Codex adds to a thread's rollout during one turn.
type rollout struct {
	req    Request
	sink   Sink
	began  time.Time
	thread string
	path   string
	offset int64

	// active is set once the turn's start has been read, and hasPrompt once its prompt has.
	active, hasPrompt bool
	messages          int
	tools             map[string]string      // names by call id
	ended             map[string]rolloutItem // by call id
	denials           map[string]string      // what a person said, by call id
	subAgents         []string
	script            string // the last call that ran one

	model             string
	multiAgentVersion string
	usage             store.Usage
	failure           report
}

// followRollout must be called before Codex starts.
func followRollout(req Request, sink Sink) *rollout {
	r := &rollout{req: req, sink: sink, began: time.Now(), tools: map[string]string{}, ended: map[string]rolloutItem{}, denials: map[string]string{}}
	r.path = FindTranscript(req, req.Resume)
	if info, err := os.Lstat(r.path); err == nil {
		r.offset = info.Size()
	}
	return r
}

// read handles the lines that are new. A rollout that cannot be read leaves the turn to what Codex prints.
func (r *rollout) read() {
	if r.path == "" && r.req.Resume == "" {
		r.path = FindTranscript(r.req, r.thread)
	}
	if r.path != "" {
		r.offset, _ = readLines(r.path, r.offset, r.handle)
	}
}

func (r *rollout) handle(line []byte) {
	var l rolloutLine
	_ = json.Unmarshal(line, &l) // a field of another shape stays zero
	p := &l.Payload
	r.active = r.active || p.Type == "task_started"
	switch {
	case !r.active:
	case p.Type == "additional_tools": // Codex writes these afresh for any thread
	case l.Type == "turn_context":
		r.model, r.multiAgentVersion = p.Model, p.MultiAgentVersion
	case l.Type == "token_usage_record":
		r.usage = p.Usage.addTo(r.usage)
	case p.Type == "item_completed":
		r.itemCompleted(p.Item)
	case p.Type == "token_count":
		r.noteLimits(p.Limits.Primary, p.Limits.Secondary)
	case p.Type == "task_complete":
		r.noteError(p.Error.Info)
	case l.Type == "compacted":
		r.compacted(bytes.Clone(line))
	default:
		if e, ok := format.CodexEntry(bytes.Clone(line)); ok {
			r.entry(e)
		}
	}
}

func (r *rollout) itemCompleted(item rolloutItem) {
	r.subAgents = append(r.subAgents, item.threads()...)
	switch {
	case r.tools[item.ID] != "":
		r.ended[item.ID] = item
	case isNested(item.ID) && item.failed() && r.script != "":
		r.ended[r.script] = rolloutItem{Status: item.Status}
	}
}

func (r *rollout) entry(e store.Entry) {
	switch e.Type {
	case store.EntryUserMessage: // the history has it already
		r.hasPrompt = true
		r.sink.Accepted()
		return
	case store.EntryAgentMessage:
		if e.Content != "" {
			r.messages++
			e.Payload = format.WithMultiAgentVersion(e.Payload, r.multiAgentVersion)
			sendMessage(r.sink, e)
		}
		return
	case store.EntryToolCall:
		r.tools[e.ToolCallID] = e.ToolName
		if runsScript(e.ToolName) {
			r.script = e.ToolCallID
		}
	case store.EntryToolResult:
		e = r.result(e)
	case store.EntryOther:
		// Codex writes its instructions and context afresh for any thread.
		if e.Role != "" && !strings.HasPrefix(e.Content, "<subagent_notification>") {
			return
		}
	}
	r.sink.Entry(e)
}

// result adds what Codex's own record of one lacks.
func (r *rollout) result(e store.Entry) store.Entry {
	item := r.ended[e.ToolCallID]
	e.ToolName, e.Content = r.tools[e.ToolCallID], cmp.Or(item.Output, e.Content)
	if item.failed() || runsScript(e.ToolName) && strings.HasPrefix(e.Content, scriptFailed) {
		e.ToolStatus = store.ToolError
	}
	if denials := r.denials[e.ToolCallID] + r.denials[""]; denials != "" {
		e.Content, e.ToolStatus, e.Payload = e.Content+denials, store.ToolError, nil
	}
	delete(r.ended, e.ToolCallID)
	delete(r.denials, "")
	return e
}

// noteDenial keeps what a person said for the result of the item's call. If the
// item's id is not that of a call, the next result gets it.
func (r *rollout) noteDenial(itemID, message string) {
	if isNested(itemID) {
		itemID = ""
	}
	r.denials[itemID] += "\n" + message
}

func (r *rollout) compacted(line []byte) {
	e, _ := format.CodexEntry(line)
	if e.Type == store.EntryCompaction && !r.hasPrompt {
		e.FirstKept = r.req.PromptID
	}
	r.sink.Notice(compactedNotice)
	r.sink.Entry(e)
}

func (r *rollout) noteLimits(limits ...codexLimit) {
	for _, limit := range limits {
		if at := time.Unix(limit.ResetsAt, 0); limit.Used >= 100 && at.After(time.Now()) && at.After(r.failure.retryAt) {
			r.failure.retryAt = at
		}
	}
}

func (r *rollout) noteError(info json.RawMessage) {
	var name string
	var detailed map[string]struct {
		Status int `json:"http_status_code"`
	}
	_, _ = json.Unmarshal(info, &name), json.Unmarshal(info, &detailed)
	r.failure.class = codexClasses[name]
	for _, detail := range detailed {
		r.failure.status = detail.Status
	}
}

// usageWithSubAgents adds what sub-agents, and theirs, have used since the turn began. Each has its own rollout.
func (r *rollout) usageWithSubAgents() store.Usage {
	usage, threads := r.usage, r.subAgents
	for i := 0; i < len(threads); i++ {
		if threads[i] == r.thread || slices.Index(threads, threads[i]) < i {
			continue
		}
		_, _ = readLines(FindTranscript(r.req, threads[i]), 0, func(line []byte) { // one that is gone counts for nothing
			var l rolloutLine
			_ = json.Unmarshal(line, &l)
			if l.Timestamp.Before(r.began) {
				return
			}
			threads = append(threads, l.Payload.Item.threads()...)
			if l.Type == "token_usage_record" {
				usage = l.Payload.Usage.addTo(usage)
			}
		})
	}
	return usage
}
