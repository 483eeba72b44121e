package fakeagent

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

// claude reports an unknown session in the words of $FAKE_STALE, if that is set.
func claude(args []string) {
	var in struct {
		Composed bool `json:"client_composed"`
		Message  struct{ Content string }
	}
	input := json.NewDecoder(os.Stdin)
	if err := input.Decode(&in); err != nil {
		exit(err.Error())
	}
	answers := make(chan claudeAnswer)
	go claudeControl(input, answers)
	id, prompt := cmp.Or(after(args, "--resume"), after(args, "--session-id")), in.Message.Content
	refusal := openTranscript(id, "projects/*/"+id+".jsonl")
	switch known := recall(id) != ""; {
	case known && after(args, "--session-id") != "":
		exit("Error: Session ID " + id + " is already in use.")
	case !known && after(args, "--resume") != "" && os.Getenv("FAKE_STALE") != "":
		exit(os.Getenv("FAKE_STALE"))
	case !known && after(args, "--resume") != "":
		text := "No conversation found with session ID: " + id
		emit(`{"type":"result","subtype":"error_during_execution","is_error":true,"session_id":%s,"errors":[%s],"startup_failure_reason":"resume_target_not_found"}`, id, text)
		exit(text)
	case prompt == "/clear" && !in.Composed:
		id = rand.Text()
	}
	if recall(id) == "" {
		startTranscript(id, "projects/work/"+id+".jsonl")
	}
	word, turns := remember(id, prompt)
	model := cmp.Or(after(args, "--model"), "fake-opus")
	block := func(message, model string, block []byte) {
		emit(`{"type":"assistant","session_id":%s,"parent_tool_use_id":null,"message":{"id":%s,"model":%s,"content":[%s]}}`, id, message, model, block)
	}
	delta := func(text string) {
		emit(`{"type":"stream_event","session_id":%s,"event":{"type":"content_block_delta","delta":{"type":"text_delta","text":%s}}}`, id, text)
	}
	say := func(message, text string) {
		delta(text[:2])
		delta(text[2:])
		block(message, model, fmt.Appendf(nil, `{"type":"text","text":%q}`, text))
	}

	fmt.Println("a warning that is not JSON")
	emit(`{"type":"system","subtype":"init","session_id":%s,"model":%s}`, id, model)
	fail := func(text string) {
		block("m", "<synthetic>", fmt.Appendf(nil, `{"type":"text","text":%q}`, text))
		emit(`{"type":"result","subtype":"success","is_error":true,"session_id":%s,"result":%s}`, id, text)
		os.Exit(1)
	}
	if text := cmp.Or(refusal, ask(id)); text != "" {
		fail(text)
	}
	switch word {
	case "FAIL":
		fail("API Error: 400 session not found upstream for " + os.Getenv("FAKE_API_KEY"))
	case "LOGIN":
		fail("Not logged in · Please run /login")
	case "HANG":
		say("m", startChild())
		time.Sleep(time.Hour)
	case "CRASH":
		delta("half a")
		exit("out of memory")
	}
	for step, calls := range toolSteps(word) {
		message := fmt.Sprint("m", step)
		if step == 0 {
			block(message, model, []byte(`{"type":"thinking","thinking":"Hm.","signature":"sig"}`))
			say(message, "Running a tool.")
		}
		for i := range calls {
			block(message, model, fmt.Appendf(nil, `{"type":"tool_use","id":"t%d-%d","name":"shell","input":%s}`, step, i, Arguments))
		}
		emit(`{"type":"assistant","parent_tool_use_id":"t0-0","message":{"content":[{"type":"text","text":"a sub-agent's words"}]}}`)
		for i := range calls {
			output := "hi"
			if after(args, "--permission-prompt-tool") == "stdio" {
				emit(`{"type":"control_request","request_id":"r","request":{"subtype":"can_use_tool","tool_name":"shell","tool_use_id":"t%d-%d","input":%s}}`,
					step, i, []byte(Arguments))
				if answer := <-answers; answer.Behavior != "allow" {
					output = answer.Message
					remember(id, output)
				}
			}
			emit(`{"type":"user","session_id":%s,"message":{"content":[{"type":"tool_result","tool_use_id":"t%d-%d","content":[{"type":"text","text":%s}]}]}}`, id, step, i, output)
		}
	}
	if word == "SPILL" {
		fail(Malformed)
	}
	say("last", saw(recall(id)))
	emit(`{"type":"result","subtype":"success","is_error":false,"session_id":%s,"result":%s,"total_cost_usd":%g,"usage":{"input_tokens":100,"output_tokens":20}}`,
		id, saw(recall(id)), 0.25*float64(turns))
}

type claudeAnswer struct{ Behavior, Message string }

// claudeControl reads what follows the prompt: answers to its questions, or an interrupt.
func claudeControl(input *json.Decoder, answers chan<- claudeAnswer) {
	for {
		var line struct {
			Request  struct{ Subtype string }
			Response struct{ Response claudeAnswer }
		}
		if input.Decode(&line) != nil {
			close(answers)
			return
		}
		if line.Request.Subtype == "interrupt" {
			logf("interrupt")
			emit(`{"type":"result","subtype":"error_during_execution","is_error":true,"terminal_reason":"aborted_streaming"}`)
			os.Exit(1)
		}
		answers <- line.Response.Response
	}
}

func codex(args []string) {
	prompt, _ := io.ReadAll(os.Stdin)
	id := after(args, "resume")
	refusal := openTranscript(id, "sessions/*/*/*/rollout-*-"+id+".jsonl")
	if known := recall(id) != ""; !known && strings.HasPrefix(id, "thread-") {
		exit("Error: thread/resume: thread/resume failed: no rollout found for thread id " + id + " (code -32600)")
	} else if !known { // a name that it does not know starts a thread, without a word
		id = "thread-" + rand.Text()
		startTranscript(id, "sessions/2026/01/01/rollout-2026-01-01T00-00-00-"+id+".jsonl")
	}
	if strings.HasSuffix(string(prompt), "BUSY") {
		exit("Error: thread/resume: thread " + id + " already has an active writer (code -32600)")
	}
	emit(`{"type":"thread.started","thread_id":%s}`, id)
	word, turns := remember(id, string(prompt))
	say := func(text string) {
		emit(`{"type":"item.completed","item":{"id":"m","type":"agent_message","text":%s}}`, text)
	}

	emit(`{"type":"item.completed","item":{"id":"e","type":"error","message":"Model metadata not found."}}`)
	emit(`{"type":"turn.started"}`)
	fail := func(text string) {
		emit(`{"type":"turn.failed","error":{"message":%s}}`, text)
		os.Exit(1)
	}
	if text := cmp.Or(refusal, ask(id)); text != "" {
		fail(text)
	}
	switch word {
	case "FAIL":
		fail("400 bad request")
	case "HANG":
		say(startChild())
		time.Sleep(time.Hour)
	}
	for step := range toolSteps(word) {
		if step == 0 {
			emit(`{"type":"item.completed","item":{"id":"r","type":"reasoning","text":"Hm."}}`)
			say("Running a tool.")
		}
		emit(`{"type":"item.started","item":{"id":"item_%d","type":"command_execution","command":"echo hi","exit_code":null,"status":"in_progress"}}`, step)
		emit(`{"type":"item.completed","item":{"id":"item_%d","type":"command_execution","command":"echo hi","aggregated_output":"hi","status":"completed"}}`, step)
	}
	if word == "SPILL" {
		fail(Malformed)
	}
	say(saw(recall(id)))
	emit(`{"type":"turn.completed","usage":{"input_tokens":%d,"cached_input_tokens":0,"output_tokens":%d}}`, 100*turns, 20*turns)
}

// command takes "--new ID" or "--continue ID", and the prompt after "--prompt" or on stdin.
// To WHERE it replies with $FAKE_HOME and its working directory.
func command(args []string) {
	input, _ := io.ReadAll(os.Stdin)
	id := cmp.Or(after(args, "--continue"), after(args, "--new"), rand.Text())
	if after(args, "--continue") != "" && recall(id) == "" {
		exit("Session not found")
	}
	word, _ := remember(id, cmp.Or(after(args, "--prompt"), string(input)))
	if text := ask(id); text != "" {
		exit(text)
	}
	switch word {
	case "FAIL", "SPILL":
		exit("400 bad request")
	case "WHERE":
		dir, _ := os.Getwd()
		fmt.Println(os.Getenv("FAKE_HOME") + "\n" + dir)
		return
	case "HANG":
		fmt.Println(startChild())
		time.Sleep(time.Hour)
	}
	fmt.Println(saw(recall(id)))
}
