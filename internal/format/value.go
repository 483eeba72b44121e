package format

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

// stamp is a time in any spelling that has one meaning. A time without a zone is UTC.
type stamp struct {
	time.Time
	unreadable string
}

var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05",
	"2006-01-02T15:04Z07:00", "2006-01-02T15:04", "2006-01-02", "20060102T150405Z0700",
	time.RFC1123Z, "Mon, 02 Jan 2006 15:04:05 GMT",
}

func (s *stamp) UnmarshalJSON(data []byte) error {
	*s = stampOfText(strings.Trim(string(data), `"`))
	return nil
}

func stampOfText(text string) stamp {
	text = strings.TrimSpace(text)
	if text == "" || text == "null" || text == "0" || strings.HasPrefix(text, "0001-01-01") {
		return stamp{}
	}
	t := parseTime(text)
	if t.Year() < 1971 || t.Year() > 2261 {
		return stamp{unreadable: text}
	}
	return stamp{Time: t}
}

func parseTime(text string) time.Time {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t.UTC()
	}
	if n, err := strconv.ParseFloat(text, 64); err == nil {
		return epoch(n)
	}
	if len(text) > 10 && text[4] == '-' {
		clock := strings.NewReplacer(" ", "", "UTC", "Z", "GMT", "Z").Replace(strings.ToUpper(text[11:]))
		text = text[:10] + "T" + strings.Replace(clock, "+0000Z", "Z", 1)
	}
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC()
		}
	}
	return time.Time{}
}

// epoch reads seconds, milliseconds, microseconds or nanoseconds since 1970.
// For any date from 1973 on, the size tells which.
func epoch(n float64) time.Time {
	switch {
	case !(n > 0 && n < math.MaxInt64):
		return time.Time{}
	case n < 1e11:
		n *= 1e6
	case n < 1e14:
		n *= 1e3
	case n >= 1e17:
		n /= 1e3
	}
	return time.UnixMicro(int64(math.Round(n))).UTC()
}

// blocks is a message's content, in any of the formats: a string, or a list of blocks.
type blocks []block

type block struct {
	Type       string          `json:"type"`
	Text       string          `json:"text"`
	Thinking   string          `json:"thinking"`
	Think      string          `json:"think"`
	Refusal    string          `json:"refusal"`
	Transcript string          `json:"transcript"`
	ID         string          `json:"id"`
	Name       string          `json:"name"`
	Input      json.RawMessage `json:"input"`
	Arguments  json.RawMessage `json:"arguments"`
	ToolUseID  string          `json:"tool_use_id"`
	Content    blocks          `json:"content"`
	IsError    bool            `json:"is_error"`
}

// unwrap returns the content of an object that stands where content belongs,
// as in early versions of Codex and kimi-code.
func (b blocks) unwrap() blocks {
	if len(b) == 1 && b[0].Content != nil {
		return b[0].Content
	}
	return b
}

// text joins the text of the blocks. Content that has only media is named by its kind.
func (b blocks) text() string {
	var texts, media []string
	for _, block := range b {
		if block.Text != "" {
			texts = append(texts, block.Text)
		}
		for _, kind := range []string{"image", "audio", "video", "document"} {
			if strings.Contains(block.Type, kind) {
				media = append(media, "["+kind+"]")
			}
		}
	}
	if texts == nil {
		texts = media
	}
	return strings.Join(texts, "\n")
}

// reply returns an entry for each block of a model's reply.
func (b blocks) reply() []store.Entry {
	entries := make([]store.Entry, 0, len(b))
	for _, block := range b {
		switch block.Type {
		case "text", "output_text":
			entries = append(entries, store.AgentMessage(block.Text))
		case "thinking", "redacted_thinking", "think":
			entries = append(entries, store.Entry{Type: store.EntryThinking, Content: block.Thinking + block.Think})
		case "tool_use", "toolCall":
			entries = append(entries, store.ToolCall(block.ID, block.Name, arguments(block.Input, block.Arguments)))
		default:
			entries = append(entries, other("assistant", block.Text))
		}
	}
	return entries
}

// rawText returns the text of a JSON string, nothing for null, and any other value as it is written.
func rawText(raw []byte) string {
	var text string
	if len(raw) > 0 && (raw[0] == '"' || raw[0] == 'n') {
		unmarshal(raw, &text)
		return text
	}
	return string(raw)
}

func other(role, content string) store.Entry {
	return store.Entry{Type: store.EntryOther, Role: role, Content: content}
}

func toolResult(callID, tool, output string, failed bool) store.Entry {
	e := store.ToolResult(callID, tool, output)
	e.ToolStatus = toolStatus(failed)
	return e
}

// fitName makes a name acceptable to the store, with room for a suffix.
func fitName(s string) string {
	s, _ = textio.Cut(s, store.MaxIDBytes-32)
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return '_'
		}
		return r
	}, s)
}

// fitUsage drops counts that cannot be true.
func fitUsage(u store.Usage) store.Usage {
	for _, n := range []*int64{&u.InputTokens, &u.OutputTokens, &u.CacheReadTokens, &u.CacheWriteTokens} {
		if *n < 0 || *n > math.MaxUint32 {
			*n = 0
		}
	}
	if u.CostUSD < 0 || u.CostUSD > 10_000 {
		u.CostUSD = 0
	}
	return u
}

// usageBeyond returns what total adds to counted, and raises counted to it. It is
// for formats in which each record of a reply has the usage of all of it so far.
func usageBeyond(counted *store.Usage, total store.Usage) store.Usage {
	if fitUsage(total) != total {
		return total // which emit reports
	}
	more := func(counted *int64, total int64) int64 {
		n := max(0, total-*counted)
		*counted += n
		return n
	}
	return store.Usage{
		InputTokens: more(&counted.InputTokens, total.InputTokens), OutputTokens: more(&counted.OutputTokens, total.OutputTokens),
		CacheReadTokens: more(&counted.CacheReadTokens, total.CacheReadTokens), CacheWriteTokens: more(&counted.CacheWriteTokens, total.CacheWriteTokens),
	}
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	s = strings.TrimSpace(s)
	for _, prefix := range prefixes {
		if strings.HasPrefix(s, prefix) {
			return true
		}
	}
	return false
}
