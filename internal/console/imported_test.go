package console

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store/transcript"
)

// The sessions that importAgents brings in.
const (
	claudeID     = "c1a0de00-0000-4000-8000-00000000a001"
	claudeForkID = "c1a0de00-0000-4000-8000-00000000a002"
	subAgentID   = "agent-a7c0ffee"
	kimiID       = "session_c1a0de00-0000-4000-8000-00000000b001"
)

const claudeName = "Why does __init__.py import so slowly?"

// picture is a small bar chart.
func picture(t testing.TB) []byte {
	chart := image.NewPaletted(image.Rect(0, 0, 240, 140), color.Palette{color.White, color.RGBA{R: 19, G: 137, B: 125, A: 255}})
	for x := range 240 {
		for y := 120 - x/40*19; y < 130 && x%40 > 10; y++ {
			chart.SetColorIndex(x, y, 1)
		}
	}
	var encoded bytes.Buffer
	require.NoError(t, png.Encode(&encoded, chart))
	return encoded.Bytes()
}

func quoted(text string) string {
	encoded, _ := json.Marshal(text) // a string always has an encoding
	return string(encoded)
}

// claudeLog writes a transcript as Claude Code does, with three records of bookkeeping after each message.
type claudeLog struct {
	session, extra, parent string
	records                int
	lines                  strings.Builder
}

func (l *claudeLog) record(fields string) {
	l.records++
	id, parent := fmt.Sprintf("00000000-0000-4000-8000-%012d", l.records), "null"
	if l.parent != "" {
		parent = quoted(l.parent)
	}
	at := time.Date(2026, 3, 2, 9, 0, l.records, 0, time.UTC).Format(time.RFC3339)
	fmt.Fprintf(&l.lines, `{"parentUuid":%s,"uuid":%q,"sessionId":%q,"timestamp":%q,"cwd":"/srv/shop",%s%s}`+"\n", parent, id, l.session, at, l.extra, fields)
	l.parent = id
}

func (l *claudeLog) say(role, content, more string) {
	l.record(fmt.Sprintf(`"type":%q,"message":{"role":%[1]q,"id":"msg_%s_%d","content":[%s]}%s`, role, l.session, l.records, content, more))
	for range 3 {
		l.record(`"type":"attachment","attachment":{"type":"todo_reminder"}`)
	}
}

func (l *claudeLog) turn(prompt, reply string) {
	l.say("user", `{"type":"text","text":`+quoted(prompt)+`}`, "")
	l.say("assistant", `{"type":"text","text":`+quoted(reply)+`}`, "")
}

func (l *claudeLog) call(name, input, output, more string) {
	id := fmt.Sprint("toolu_", l.records)
	l.say("assistant", fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":%s}`, id, name, input), "")
	l.say("user", fmt.Sprintf(`{"type":"tool_result","tool_use_id":%q,"content":%s}`, id, quoted(output)), more)
}

func counting(last int) string {
	var lines strings.Builder
	for n := range last {
		fmt.Fprintln(&lines, n+1)
	}
	return lines.String()
}

// importAgents imports made-up transcripts that have what real ones do: bookkeeping, a
// branch, output that went to a file, a sub-agent, images, and a fork that is a copy.
func (s *site) importAgents() {
	main, fork := &claudeLog{session: claudeID}, &claudeLog{session: claudeForkID, extra: `"forkedFrom":{"sessionId":"` + claudeID + `"},`}
	for _, l := range []*claudeLog{main, fork} {
		l.turn(claudeName, "It imports **pandas** at the top.")
	}
	fork.extra = ""
	for n := range 110 {
		fork.turn(fmt.Sprint("Try variant ", n), "That is no faster.")
	}

	beforeBranch := main.parent
	main.turn("Count the abandoned way", "Counting.")
	main.call("Bash", `{"command":"seq 1 20000"}`,
		"<persisted-output>\nOutput too large. Full output saved to: /home/me/.claude/projects/shop/"+claudeID+"/tool-results/b1.txt\n\n"+counting(20), "")
	main.turn("And then?", "That is the tip of the branch.")
	main.parent = beforeBranch
	main.turn("Ask a helper", "I will.")
	main.call("Agent", `{"description":"Profile the imports","prompt":"Time each import."}`, "pandas takes 2 s.", `,"toolUseResult":{"agentId":"a7c0ffee"}`)
	main.call("Edit", `{"file_path":"shop/__init__.py","old_string":"import os\nimport pandas","new_string":"import os"}`, "Updated.", "")
	main.say("user", `{"type":"text","text":"这是导入耗时的图表："},{"type":"image","source":{"type":"base64","media_type":"image/png","data":"`+
		base64.StdEncoding.EncodeToString(picture(s.t))+`"}},{"type":"image","source":{"type":"url","url":"`+s.url+`/remote.png"}}`, "")
	main.say("assistant", `{"type":"text","text":`+quoted(chineseReply)+`}`, "")
	main.call("mcp__shop_warehouse__list_items_below_threshold", `{"limit":3}`, "none", "")
	for n := range 8 {
		main.turn(fmt.Sprint("Check module ", n), "It is fine.")
	}
	helper := &claudeLog{session: claudeID, extra: `"isSidechain":true,"agentId":"a7c0ffee",`, records: 1000}
	helper.turn("Time each import.", "pandas takes 2 s.")

	const kimi = "kimi/sessions/wd_shop_000000000000/" + kimiID
	dir := s.t.TempDir()
	for name, content := range map[string]string{
		"claude/shop/" + claudeID + ".jsonl":                              main.lines.String(),
		"claude/shop/" + claudeForkID + ".jsonl":                          fork.lines.String(),
		"claude/shop/" + claudeID + "/tool-results/b1.txt":                counting(20000),
		"claude/shop/" + claudeID + "/subagents/" + subAgentID + ".jsonl": helper.lines.String(),

		kimi + "/state.json":             `{"title":"Sales chart","workDir":"/srv/shop","createdAt":1772442000000,"agents":{"main":{"type":"main"}}}`,
		kimi + "/agents/main/blobs/0f1e": string(picture(s.t)),
		kimi + "/agents/main/wire.jsonl": `{"type":"metadata","protocol_version":"1.4","created_at":1772442000000}` + "\n" +
			`{"type":"context.append_message","agentId":"main","time":1772442001000,"message":{"role":"user","origin":{"kind":"user"},"content":[` +
			`{"type":"text","text":"What is wrong here?"},{"type":"image_url","imageUrl":{"url":"blobref:image/png;0f1e"}}]}}` + "\n",
	} {
		require.NoError(s.t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(s.t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	must(transcript.Import(s.ctx, s.store, []string{filepath.Join(dir, "claude"), filepath.Join(dir, "kimi")}, transcript.ImportOptions{}))(s.t)
}

const chineseReply = "**注意：**请先备份。下面是最慢的几个模块：\n\n" +
	"| 文件 | 耗时 | 原因 | 建议 |\n|---|--:|---|---|\n" +
	"| `internal/shop/reports/monthly_summary_export.py` | 2.1 s | 在模块顶层导入了整个数据分析库 | 改为在函数内部按需导入 |\n" +
	"| `a|b` | 0.3 s | 启动时读取配置文件 | 缓存结果 |\n"
