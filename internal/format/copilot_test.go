package format

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

// copilotEvents returns a log of the given events, each a type, a space and its data.
func copilotEvents(events ...string) (records []string) {
	for i, event := range append([]string{`session.start {"sessionId":"c","context":{"cwd":"/dock"}}`}, events...) {
		kind, data, _ := strings.Cut(event, " ")
		records = append(records, fmt.Sprintf(`{"type":%q,"id":"e%d","timestamp":"2026-03-01T10:00:00Z","data":%s}`, kind, i, data))
	}
	return records
}

func copilotExit(input int) string {
	return fmt.Sprintf(`session.shutdown {"modelMetrics":{"m":{"usage":{"inputTokens":%d}}}}`, input)
}

var copilotSession = copilotEvents(
	`user.message {"content":"Depth?","transformedContent":"<t/>Depth?"}`,
	`user.message {"content":"How to sound.","source":"skill-sounding"}`,
	`session.usage_record {"usage":{"inputTokens":10,"cacheReadTokens":4,"outputTokens":2}}`,
	`assistant.message {"content":"","model":"m","reasoningText":"hm","toolRequests":[{"toolCallId":"a","name":"task","arguments":{}},{"toolCallId":"b","name":"sh","arguments":{}}]}`,
	`tool.execution_start {"toolCallId":"a","toolName":"task"}`,
	`subagent.started {"toolCallId":"a","agentDescription":"Sounding"},"agentId":"kid"`,
	`user.message {"content":"Sound it.","source":"agent-c"},"agentId":"kid"`,
	`session.usage_record {"usage":{"inputTokens":5}},"agentId":"kid"`,
	`assistant.message {"content":"Four.","parentToolCallId":"a"}`,
	`tool.execution_complete {"toolCallId":"a","success":true,"result":{"content":"Four."}}`,
	`tool.execution_complete {"toolCallId":"b","success":false,"error":{"message":"denied"}}`,
	`assistant.message {"content":"Four metres."}`, copilotExit(15),
	`session.compaction_complete {"success":true,"summaryContent":"so far","compactionTokensUsed":{"inputTokens":1}}`,
)

func TestCopilotLog(t *testing.T) {
	tree := files("c/events.jsonl", lines(copilotSession...), "c/workspace.yaml", "name: 'Dock: \"depth\"'\n")
	r := readOne(t, tree, ".")
	assert.Equal(t, ">Depth? | ~hm | call:{} | call:{} | =Four. | !denied | Four metres. | summary:so far", r.outline())
	assert.Equal(t, []string{"c", "/dock", `Dock: "depth"`, "m"}, []string{r.ID, r.Cwd, r.Title, r.Model})
	assert.Equal(t, store.Usage{InputTokens: 7, CacheReadTokens: 4, OutputTokens: 2}, r.usage())
	assert.Equal(t, lines(copilotSession...), r.records())
	assert.Empty(t, r.List)

	require.Len(t, r.Children, 1)
	child := readAll(r.Children[0])
	assert.Equal(t, []string{"c/kid", "c", "Sounding", ">Sound it. | Four."}, []string{child.ID, child.Owner, child.Title, child.outline()})
	assert.Equal(t, store.Usage{InputTokens: 5}, child.usage())

	tree["c/workspace.yaml"].Data = []byte("name: Renamed\n")
	in := Input{FS: tree, Skip: func(_, stamp string) bool { return stamp == r.Stamp }}
	in.FindChanged("c/workspace.yaml")
	require.Len(t, in.Transcripts, 1)
	assert.Equal(t, "Renamed", in.Transcripts[0].Title)
}

func TestCopilotUsageFromTheTotalsAtEachExit(t *testing.T) {
	r := readLines(t, copilotEvents(`user.message {"content":"Go."}`, copilotExit(10), copilotExit(10), copilotExit(25))...)
	assert.Equal(t, store.Usage{InputTokens: 25}, r.usage())
}
