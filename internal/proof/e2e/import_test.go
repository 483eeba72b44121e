//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/mockmodel"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

// terminal is how a person runs an agent without Stemma.
type terminal struct {
	// first and next go between the program and a prompt, in a new session and in the last one.
	first, next []string
	// delegate is a call that gives the prompt MARK_sub to a sub-agent.
	delegate mockmodel.Reply
	// log finds a session's file in the home, if Stemma can write it back.
	log string
}

var terminals = map[string]terminal{
	"claude": {
		first: []string{"--allowedTools=Bash", "-p"}, next: []string{"--continue", "-p"},
		delegate: mockmodel.Reply{Tool: "Agent", Arguments: `{"description":"A job","prompt":"MARK_sub","run_in_background":false}`},
	},
	"codex": {
		first: []string{"exec", "--model", "mock-model", "--skip-git-repo-check", "--sandbox", "danger-full-access"},
		next:  []string{"exec", "--model", "mock-model", "--skip-git-repo-check", "resume", "--last"},
	},
	"pi": {first: []string{"--model", "mock/mock-model"}, next: []string{"--model", "mock/mock-model", "--continue"}},
	"gemini": {
		first:    []string{"--skip-trust", "--yolo", "--model", "gemini-2.5-pro", "-p"},
		next:     []string{"--skip-trust", "--yolo", "--model", "gemini-2.5-pro", "--resume", "latest", "-p"},
		delegate: mockmodel.Reply{Tool: "invoke_agent", Arguments: `{"agent_name":"generalist","prompt":"MARK_sub"}`},
		log:      ".gemini/tmp/*/chats/session-*.jsonl",
	},
	"copilot": {
		first: []string{"--allow-all-tools", "-p"}, next: []string{"--allow-all-tools", "--continue", "-p"},
		delegate: mockmodel.Reply{Tool: "task", Arguments: `{"name":"job","description":"A job","prompt":"MARK_sub","agent_type":"general-purpose"}`},
		log:      ".copilot/session-state/*/events.jsonl",
	},
	"opencode": {
		first: []string{"run"}, next: []string{"run", "--continue"},
		delegate: mockmodel.Reply{Tool: "task", Arguments: `{"description":"A job","prompt":"MARK_sub","subagent_type":"general"}`},
	},
}

// typed runs the agent's own program in the user's home.
func (h *host) typed(agent string, args []string, prompt string) {
	h.t.Helper()
	s := h.agents[agent]
	program := slices.DeleteFunc(slices.Clone(s.Command), func(arg string) bool { return arg == "--acp" || arg == "acp" })
	cmd := h.command(slices.Concat(program, s.ExtraFlags, args, []string{prompt})...)
	for name, value := range s.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	h.output(cmd)
}

// importHomes imports whatever the agents have written, which must be undamaged.
func (h *host) importHomes() transcript.ImportReport {
	h.t.Helper()
	return decode[transcript.ImportReport](h.t, h.stemma("import", "--strict"))
}

// conversation outlines a session's history by its markers.
func (h *host) conversation(session string) string {
	var steps []string
	for _, e := range h.history(session) {
		switch e.Type {
		case store.EntryUserMessage:
			steps = append(steps, "prompt "+strings.Join(mockmodel.Markers(e.Content), " "))
		case store.EntryAgentMessage:
			steps = append(steps, e.Content)
		case store.EntryToolCall:
			steps = append(steps, "call")
		case store.EntryToolResult:
			steps = append(steps, "result")
		}
	}
	return strings.Join(steps, ", ")
}

func (h *host) sessionInfo(id string) store.Session {
	h.t.Helper()
	return decode[store.Session](h.t, h.stemma("info", id))
}

func TestImportOfWhatTheAgentsWrite(t *testing.T) {
	t.Parallel()
	for agent, term := range terminals {
		t.Run(agent, func(t *testing.T) {
			t.Parallel()
			h := newPiHost(t)
			h.typed(agent, term.first, "MARK_1 TOOL")
			report := h.importHomes()
			require.Equal(t, transcript.ImportTally{Found: 1, Created: 1}, report.Sessions, report)
			id := report.Results[0].SessionID
			require.Equal(t, "prompt 1, call, result, reply to 1", h.conversation(id))
			assert.True(t, slices.ContainsFunc(h.history(id), func(e store.Entry) bool {
				return e.Type == store.EntryToolResult && e.ToolName != "" && strings.Contains(e.Content, "output of 1")
			}), "the tool's output")

			h.typed(agent, term.next, "MARK_2")
			report = h.importHomes()
			require.Equal(t, transcript.ImportTally{Found: 1, Updated: 1}, report.Sessions, report)
			assert.Empty(t, report.Problems)
			assert.Equal(t, "prompt 1, call, result, reply to 1, prompt 2, reply to 2", h.conversation(id))
			assert.Zero(t, h.importHomes().EntriesAdded)

			s := h.sessionInfo(id)
			assert.Equal(t, []string{agent, h.work}, []string{s.Agent, s.CWD})
			assert.Equal(t, []int64{3 * mockmodel.InputTokens, 3 * mockmodel.OutputTokens}, []int64{s.Usage.InputTokens, s.Usage.OutputTokens})

			if slices.Contains([]string{"gemini", "copilot", "opencode"}, agent) {
				h.agents[agent].Home = "host"
				h.expect(h.run(agent, "MARK_3", "--resume", id), store.ResumeNative, "1 2 3")
			}
		})
	}
}

func TestImportOfSubagents(t *testing.T) {
	eachAgent(t, []string{"claude", "gemini", "copilot", "opencode"}, func(t *testing.T, h *host, agent string) {
		term := terminals[agent]
		h.model.Script("1", term.delegate)
		if agent == "gemini" { // its sub-agents end by calling a tool
			h.model.Script("sub", mockmodel.Reply{Tool: "complete_task", Arguments: `{"result":{"response":"done"}}`})
		}
		h.typed(agent, term.first, "MARK_1")
		report := h.importHomes()
		require.Equal(t, transcript.ImportTally{Found: 2, Created: 2}, report.Sessions, report)
		owner, child := h.sessionInfo(report.Results[0].SessionID), h.sessionInfo(report.Results[1].SessionID)
		assert.Equal(t, "prompt 1, call, result, reply to 1", h.conversation(owner.ID))
		assert.Equal(t, owner.ID, child.OwnerID)
		assert.Regexp(t, "^prompt sub, (reply to sub|call)", h.conversation(child.ID))
		assert.EqualValues(t, mockmodel.InputTokens*len(h.model.Requests("1")), owner.Usage.InputTokens)
		assert.EqualValues(t, mockmodel.InputTokens*len(h.model.Requests("sub")), child.Usage.InputTokens)
	})
}

func TestAgentsResumeALogThatStemmaContinued(t *testing.T) {
	eachAgent(t, []string{"gemini", "copilot"}, func(t *testing.T, h *host, agent string) {
		term := terminals[agent]
		h.typed(agent, term.first, "MARK_1")
		id := h.importHomes().Results[0].SessionID
		var batch strings.Builder
		for _, e := range []string{
			`"type":"user_message","content":"MARK_2"`, `"type":"tool_call","tool_call_id":"c","tool_name":"sh","content":"{}"`,
			`"type":"tool_result","tool_call_id":"c","content":"output of 2"`, `"type":"agent_message","content":"reply to 2"`,
		} {
			fmt.Fprintf(&batch, "{%s}\n", e)
		}
		cmd := h.stemmaCommand("append", id, "--jsonl")
		cmd.Stdin = strings.NewReader(batch.String())
		h.output(cmd)

		logs, err := filepath.Glob(filepath.Join(h.user, term.log))
		require.NoError(t, err)
		require.Len(t, logs, 1)
		h.stemma("export", id, "--out", logs[0])
		h.typed(agent, term.next, "MARK_3")
		assert.Equal(t, []string{"1", "2", "3"}, h.seen("3"))
		assert.True(t, slices.ContainsFunc(h.request("3").Items, func(item mockmodel.Item) bool {
			return item.Kind == mockmodel.Result && strings.Contains(item.Text, "output of 2")
		}), "the tool's output")
	})
}
