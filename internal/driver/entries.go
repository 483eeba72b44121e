package driver

import "github.com/stemma-store/stemma/store"

func toolResult(callID, tool, output string, failed bool) store.Entry {
	e := store.ToolResult(callID, tool, output)
	if failed {
		e.ToolStatus = store.ToolError
	}
	return e
}

const (
	compactedNotice = "the agent has compacted its conversation"
	noImagesNotice  = "the agent takes no images, so it gets only their paths"
)

// recordCompaction records the agent's own summary. Unless that is known to be the
// whole of what the agent kept, it is only noted, and the history stays in effect.
func recordCompaction(sink Sink, req Request, summary string, whole, midTurn bool) {
	sink.Notice(compactedNotice)
	switch {
	case !whole || summary == "":
		sink.Entry(store.Entry{Type: store.EntryOther, Role: "system", Content: summary})
	case midTurn:
		sink.Entry(store.Compaction(summary, ""))
	default:
		sink.Entry(store.Compaction(summary, req.PromptID))
	}
}

// restartText ends text that the agent streamed and then gave up.
func restartText(sink Sink) {
	sink.Text("\n\n")
	sink.Notice("the model's reply broke off, and it starts again")
}

func addTokens(u store.Usage, input, output, cacheRead, cacheWrite int64) store.Usage {
	u.InputTokens += input
	u.OutputTokens += output
	u.CacheReadTokens += cacheRead
	u.CacheWriteTokens += cacheWrite
	return u
}

// steps numbers the steps of an agent that does not mark them: a call made
// while no other is open starts one.
type steps struct{ step, open int }

func (s *steps) begin() int {
	if s.open == 0 {
		s.step++
	}
	s.open++
	return s.step
}

func (s *steps) end() { s.open-- }
