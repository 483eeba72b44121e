package fakeagent

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
)

// replayLength is ten times what the ACP library's queue holds.
const replayLength = 10_000

type acpMessage struct {
	ID     json.RawMessage
	Method string
	Params struct {
		SessionID string
		Prompt    []struct{ Text string }
		Servers   json.RawMessage `json:"mcpServers"`
	}
	Result struct{ Outcome struct{ OptionID string } }
}

type acpServer struct {
	kind      string
	open      map[string]int // prompts since each session was opened
	answers   chan string
	cancelled sync.Map // by session, a channel that its session/cancel closes
}

func serveACP(kind string) {
	s := acpServer{kind: kind, open: map[string]int{}, answers: make(chan string, 1)}
	for in := json.NewDecoder(os.Stdin); ; {
		var m acpMessage
		if in.Decode(&m) != nil {
			return
		}
		if m.Method == "" {
			logf("permission %s", m.Result.Outcome.OptionID)
			s.answers <- m.Result.Outcome.OptionID
			continue
		}
		logf("%s", m.Method)
		if m.Params.Servers != nil {
			appendTo("servers", fmt.Sprintf(`{"pid":%d,"servers":%s}`, os.Getpid(), m.Params.Servers))
		}
		s.handle(m)
	}
}

func (m acpMessage) reply(result string) {
	emit(`{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, []byte(result))
}

func (m acpMessage) refuse(code int, message string) {
	emit(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s}}`, m.ID, code, message)
}

func (m acpMessage) update(format string, args ...any) {
	emit(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":%s,"update":`+format+`}}`, append([]any{m.Params.SessionID}, args...)...)
}

func (m acpMessage) say(text string) {
	for _, part := range []string{text[:2], text[2:]} {
		m.update(`{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":%s}}`, part)
	}
}

func (s *acpServer) handle(m acpMessage) {
	const options = `"configOptions":[{"id":"model","category":"model","currentValue":"mock/m1"}],` +
		`"modes":{"currentModeId":"auto","availableModes":[{"id":"auto"},{"id":"ask"}]}`
	id := m.Params.SessionID
	_, isOpen := s.open[id]
	switch m.Method {
	case "initialize":
		m.reply(`{"protocolVersion":1,` + map[string]string{
			"opencode":  `"agentCapabilities":{"loadSession":true,"mcpCapabilities":{"http":true},"sessionCapabilities":{"close":{},"list":{},"resume":{}}}}`,
			"copilot":   `"agentInfo":{"name":"Copilot","version":"1"},"agentCapabilities":{"loadSession":true,"sessionCapabilities":{"close":{},"list":{}}}}`,
			"forgetful": `"agentCapabilities":{}}`,
		}[s.kind])
	case "session/new":
		id = rand.Text()
		s.open[id] = 0
		m.reply(`{"sessionId":"` + id + `",` + options + `}`)
	case "session/load", "session/resume":
		switch {
		case s.kind == "opencode" && (recall(id) == "" || os.Getenv("FAKE_FAULT") != ""):
			m.refuse(-32603, "Internal error: OpenCode service failure")
		case recall(id) == "":
			m.refuse(-32002, "Resource not found")
		case isOpen:
			m.refuse(-32602, "Session "+id+" is already loaded")
		default:
			for i := 0; m.Method == "session/load" && i < replayLength; i += 2 {
				m.say("replayed")
			}
			s.open[id] = 0
			m.reply(`{` + options + `}`)
		}
	case "session/list": // $FAKE_FAULT names a session that exists and cannot be opened
		m.reply(fmt.Sprintf(`{"sessions":[{"sessionId":%q,"cwd":"/"}]}`, os.Getenv("FAKE_FAULT")))
	case "session/close":
		delete(s.open, id)
		m.reply(`{}`)
	case "session/cancel":
		if cancelled, ok := s.cancelled.LoadAndDelete(id); ok {
			close(cancelled.(chan struct{}))
		}
	case "session/prompt":
		if !isOpen {
			m.refuse(-32602, "Session "+id+" not found")
			return
		}
		cancelled := make(chan struct{})
		s.cancelled.Store(id, cancelled)
		word, _ := remember(id, m.Params.Prompt[0].Text)
		if word != "FAIL" {
			s.open[id]++
		}
		go s.prompt(m, word, s.open[id], cancelled)
	default:
		m.reply(`{}`)
	}
}

// prompt also knows WAIT, which is a HANG that heeds session/cancel, PID, LEAK, which prints its MCP servers,
// and UNASKED, which begins a tool without asking or giving its arguments, and exits.
func (s *acpServer) prompt(m acpMessage, word string, prompts int, cancelled <-chan struct{}) {
	if s.kind != "copilot" { // which alone counts from when the session was opened
		prompts = 1
	}
	end := fmt.Sprintf(`{"stopReason":"end_turn","usage":{"inputTokens":%d,"outputTokens":%d,"totalTokens":0}}`, 100*prompts, 20*prompts)
	if text := ask(m.Params.SessionID); text != "" {
		m.refuse(-32603, "Internal error: "+text)
		return
	}
	switch word {
	case "FAIL":
		if s.kind == "copilot" {
			m.say("Error: 400 bad request")
			m.reply(end)
		} else {
			m.say("400 bad request")
			m.refuse(-32603, "Internal error: 400 bad request")
		}
		return
	case "HANG":
		m.say(startChild())
		m.update(`{"sessionUpdate":"agent_thought_chunk","content":{"type":"text","text":"Hm."}}`)
		time.Sleep(time.Hour)
	case "WAIT":
		m.say("waiting")
		<-cancelled
		m.reply(`{"stopReason":"cancelled"}`)
		return
	case "CRASH":
		m.say("half a")
		exit("out of memory")
	case "UNASKED":
		m.update(`{"sessionUpdate":"tool_call","toolCallId":"t","title":"deploy","kind":"execute","status":"in_progress"}`)
		exit("out of memory")
	case "LEAK":
		m.say(strings.Join(self().lines("servers"), "\n"))
		m.reply(end)
		return
	case "PID":
		m.say(fmt.Sprintf("pids=%d", os.Getpid()))
		m.reply(end)
		return
	}
	for step, calls := range toolSteps(word) {
		if step == 0 {
			m.update(`{"sessionUpdate":"agent_thought_chunk","content":{"type":"text","text":"Hm."}}`)
			m.say("Running a tool.")
		}
		s.step(m, step, calls)
	}
	if word == "SPILL" {
		m.refuse(-32603, "Internal error: "+Malformed)
		return
	}
	m.say(saw(recall(m.Params.SessionID)))
	m.reply(end)
}

func (s *acpServer) step(m acpMessage, step, calls int) {
	for i := range calls {
		m.update(`{"sessionUpdate":"tool_call","toolCallId":"t%d-%d","title":"shell","kind":"execute","status":"pending","rawInput":{}}`, step, i)
	}
	for i := range calls {
		m.update(`{"sessionUpdate":"tool_call_update","toolCallId":"t%d-%d","title":"echo hi","rawInput":%s}`, step, i, []byte(Arguments))
		emit(`{"jsonrpc":"2.0","id":%d,"method":"session/request_permission","params":{"sessionId":%s,"toolCall":{"toolCallId":"t%d-%d"},"options":[`+
			`{"optionId":"always","kind":"allow_always","name":""},{"optionId":"yes","kind":"allow_once","name":""},{"optionId":"no","kind":"reject_once","name":""}]}}`,
			step*calls+i, m.Params.SessionID, step, i)
		status, output := "failed", "refused"
		if <-s.answers == "yes" {
			status, output = "completed", "hi"
		}
		m.update(`{"sessionUpdate":"tool_call_update","toolCallId":"t%d-%d","status":%s,"content":[{"type":"content","content":{"type":"text","text":%s}}]}`, step, i, status, output)
	}
}
