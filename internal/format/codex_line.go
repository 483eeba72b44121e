package format

import (
	"encoding/json"

	"github.com/stemma-store/stemma/store"
)

// CodexEntry returns the entry for one line of a rollout, as an import reads it,
// with the line as its payload. It reports false for a line that the model never sees.
func CodexEntry(line []byte) (store.Entry, bool) {
	var l codexRecord
	unmarshal(line, &l)
	e := other("", "")
	switch l.Type {
	case "response_item":
		if known, ok := l.entry(UUID(string(line))); ok {
			e = known
		} else if l.Payload.Type == "agent_message" { // from a sub-agent
			e.Content = l.Payload.Content.text()
		}
	case "compacted":
		if summary := l.Payload.summary(); summary != "" {
			e = store.Compaction(summary, "")
		}
	default:
		return store.Entry{}, false
	}
	e.Payload = json.RawMessage(line)
	return e, true
}
