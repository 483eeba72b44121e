package format

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func piV1Message(second int, role, content string) string {
	return fmt.Sprintf(`{"type":"message","timestamp":"2026-03-01T10:00:%02dZ","message":{"role":%q,"content":%s,"usage":{"input":3}}}`, second, role, content)
}

var piV1Fork = []string{
	`{"type":"session","id":"f","timestamp":"2026-03-01T10:00:05Z","modelId":"m","branchedFrom":"/x/2026-03-01T10-00-00-000Z_src.jsonl"}`,
	piV1Message(1, "user", `"old"`),
	piV1Message(2, "assistant", `[{"type":"thinking","thinking":"kept"},{"type":"text","text":"too"}]`),
	`{"type":"compaction","timestamp":"2026-03-01T10:00:06Z","summary":"so far","firstKeptEntryIndex":2}`,
	piV1Message(7, "assistant", `"new"`),
}

func TestPiVersion1(t *testing.T) {
	r := readLines(t, piV1Fork...)
	assert.Equal(t, []string{"src", "m"}, []string{r.ForkedFrom, r.Model})
	assert.Equal(t, "kept", r.content(r.entries[3].FirstKept))
	assert.Equal(t, []Use{{Copied: true, Model: "m"}, {Copied: true, Model: "m"}, {Model: "m"}}, r.uses)
}
