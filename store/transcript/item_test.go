package transcript_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

func (h host) tryChange(p transcript.ChangeItemsParams) (transcript.ItemChange, error) {
	p.SessionID = "chat"
	return transcript.ChangeItems(h.ctx, h.Store, p)
}

func (h host) change(p transcript.ChangeItemsParams) transcript.ItemChange {
	h.t.Helper()
	change, err := h.tryChange(p)
	require.NoError(h.t, err)
	return change
}

func (h host) addItems(items ...string) {
	h.t.Helper()
	h.change(transcript.ChangeItemsParams{Action: transcript.ItemsAdd, Items: rawValues(items...)})
}

func (h host) items(last, limit int) (items []string) {
	h.t.Helper()
	for p := (transcript.ItemsParams{SessionID: "chat", Last: last, Limit: limit}); ; {
		page, err := transcript.Items(h.ctx, h.Store, p)
		require.NoError(h.t, err)
		items, p.Page = append(items, textsOf(page.Items)...), page.Next
		if p.Page == "" {
			return items
		}
	}
}

func TestItemsBecomeEntries(t *testing.T) {
	cases := [][2]string{
		{`{"role":"user","content":"Hi \ud83d"}`, "user_message    Hi \uFFFD"},
		{`{"type":"message","role":"user","content":[{"type":"input_image","image":"data:,"}]}`, "user_message    [image]"},
		{`{"role":"developer","content":"Be brief."}`, "other    Be brief."},
		{`{"type":"reasoning","content":[{"type":"input_text","text":"Hm."}]}`, "thinking    Hm."},
		{`{"type":"reasoning","id":"rs","summary":[{"type":"summary_text","text":"So."}]}`, "thinking    So."},
		{`{"type":"function_call","callId":"c1","name":"weather","arguments":"{\"day\":5}"}`, `tool_call weather c1  {"day":5}`},
		{`{"type":"function_call_result","callId":"c1","name":"weather","status":"completed","output":{"type":"text","text":"Dry."}}`, "tool_result weather c1 complete Dry."},
		{`{"type":"function_call","id":"__fake_id__","call_id":"c2","name":"rota","arguments":"{}"}`, "tool_call rota c2  {}"},
		{`{"type":"function_call_output","call_id":"c2","output":"Mei."}`, "tool_result rota c2 complete Mei."},
		{`{"type":"shell_call","callId":"c3","action":{ "commands" : ["ls"] }}`, `tool_call shell c3  {"commands":["ls"]}`},
		{`{"type":"shell_call_output","callId":"c3","status":"failed","output":[{"stdout":"no"}]}`, `tool_result shell c3 error [{"stdout":"no"}]`},
		{`{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Friday."},{"type":"refusal","refusal":"No more."}]}`, "agent_message    Friday.\nNo more."},
		{`{"type":"compaction","encrypted_content":"x"}`, "compaction    (The conversation so far was compacted into a summary that only its provider can read.)"},
		{`{"type":5,"role":[],"n":1e400}`, "other    "},
		{`null`, "other    "},
	}
	h := newHost(t)
	var items, want, got []string
	for _, c := range cases {
		items, want = append(items, c[0]), append(want, c[1])
	}
	h.addItems(items...)
	for _, e := range h.tree("chat") {
		got = append(got, strings.Join([]string{string(e.Type), e.ToolName, e.ToolCallID, e.ToolStatus, e.Content}, " "))
	}
	require.Equal(t, want, got)
	require.Equal(t, items, h.items(0, 0))
}

// TestItemsAgainstAList makes each change twice, and some of them again much later.
func TestItemsAgainstAList(t *testing.T) {
	h, r := newHost(t), rand.New(rand.NewPCG(18, 0))
	call := func(id, n int) string { return fmt.Sprintf(`{"type":"function_call","callId":"c%d","n":%d}`, id, n) }
	list, stored := []string{call(0, 0)}, 1
	h.addItems(list...)
	var made []transcript.ChangeItemsParams
	for step := range 200 {
		p, popped := transcript.ChangeItemsParams{Key: fmt.Sprint(step)}, ""
		fresh := []string{call(r.IntN(3), step), fmt.Sprintf(`{"role":"user","content":"%d"}`, step)}[:r.IntN(3)]
		switch n := r.IntN(20); {
		case n < 9:
			p.Action, p.Items, list = transcript.ItemsAdd, rawValues(fresh...), append(list, fresh...)
		case n < 12 && len(list) > 0:
			p.Action, popped, list = transcript.ItemsPop, list[len(list)-1], list[:len(list)-1]
		case n < 12:
			p.Action = transcript.ItemsPop
		case n < 15:
			keep := max(0, len(list)-r.IntN(3))
			p.Action, p.Expected, p.Items = transcript.ItemsReplaceSuffix, rawValues(list[keep:]...), rawValues(fresh...)
			list = append(list[:keep], fresh...)
		case n < 18:
			id := r.IntN(3)
			p.Action, p.Calls = transcript.ItemsReplaceCalls, []transcript.CallReplacement{{CallID: fmt.Sprint("c", id), Item: json.RawMessage(call(id, -step))}}
			isCall := func(item string) bool { return strings.Contains(item, fmt.Sprintf(`"c%d"`, id)) }
			if first := slices.IndexFunc(list, isCall); first >= 0 {
				list = slices.Insert(slices.DeleteFunc(list, isCall), first, call(id, -step))
			}
		case n < 19:
			p.Action, p.Items, list = transcript.ItemsReplaceAll, rawValues(fresh...), fresh
		default:
			p.Action, list = transcript.ItemsClear, nil
		}
		change := h.change(p)
		require.Equal(t, popped, string(change.Popped))
		change.Repeated, made, stored = true, append(made, p), stored+change.Added
		require.Equal(t, change, h.change(p))
		require.True(t, h.change(made[r.IntN(len(made))]).Repeated)

		last := 1 + r.IntN(8)
		require.Equal(t, fmt.Sprint(list), fmt.Sprint(h.items(0, r.IntN(4))), "step %d: %s", step, p.Action)
		require.Equal(t, fmt.Sprint(list[max(0, len(list)-last):]), fmt.Sprint(h.items(last, r.IntN(4))))
	}
	require.Len(t, h.tree("chat"), stored, "nothing is erased")
}

func TestOperationIDs(t *testing.T) {
	h := newHost(t)
	first := transcript.ChangeItemsParams{Action: transcript.ItemsAdd, OperationID: "op", Items: rawValues(`{"a":1,"b":"\ud83d"}`)}
	h.change(first)
	respelt := rawValues(`{"b":"\uD83D","a":1.0}`)
	require.True(t, h.change(transcript.ChangeItemsParams{Action: transcript.ItemsAdd, OperationID: "op", Items: respelt}).Repeated)

	for class, refused := range map[error][]transcript.ChangeItemsParams{
		store.ErrConflict: {
			{Action: transcript.ItemsAdd, OperationID: "op", Items: rawValues(`{}`)},
			{Action: transcript.ItemsReplaceSuffix, OperationID: "op", Items: first.Items},
			{Action: transcript.ItemsReplaceSuffix, OperationID: "next", Expected: rawValues(`{"a":1,"b":"\ud83e"}`)},
			{Action: transcript.ItemsReplaceSuffix, OperationID: "next", Expected: append(rawValues(`{}`), respelt...)},
		},
		store.ErrInvalid: {
			{Action: transcript.ItemsAdd, OperationID: " "},
			{Action: transcript.ItemsAdd, OperationID: "next", Key: "k"},
			{Action: transcript.ItemsAdd, Items: rawValues(`{`)},
			{Action: transcript.ItemsPop, Items: respelt},
			{Action: "erase"},
		},
	} {
		for _, p := range refused {
			_, err := h.tryChange(p)
			require.ErrorIs(t, err, class, "%+v", p)
		}
	}
	require.Equal(t, 1, h.change(transcript.ChangeItemsParams{Action: transcript.ItemsReplaceSuffix, OperationID: "next", Expected: respelt}).Dropped)
	require.True(t, h.change(first).Repeated)
	require.Empty(t, h.items(0, 0))

	h.change(transcript.ChangeItemsParams{Action: transcript.ItemsClear})
	require.Equal(t, 1, h.change(first).Added, "a clear forgets the ids")
}

func TestItemsOfASessionThatDoesNotExist(t *testing.T) {
	h := newHost(t)
	for _, action := range []transcript.ItemAction{transcript.ItemsPop, transcript.ItemsClear, transcript.ItemsAdd, transcript.ItemsReplaceCalls} {
		require.Zero(t, h.change(transcript.ChangeItemsParams{Action: action, Key: "k"}))
	}
	_, err := h.tryChange(transcript.ChangeItemsParams{Action: transcript.ItemsReplaceSuffix, Expected: rawValues(`{}`)})
	require.ErrorIs(t, err, store.ErrConflict)
	_, err = transcript.Items(h.ctx, h.Store, transcript.ItemsParams{SessionID: "chat", Last: 1})
	require.ErrorIs(t, err, store.ErrNotFound)
}

func TestMessagesFromElsewhereAreItems(t *testing.T) {
	h := newHost(t)
	h.add("chat", store.UserMessage("Who drives?"), store.AgentMessage("Mei."), store.ToolCall("c", "rota", "{}"), store.Entry{Type: store.EntryOther})
	want := []string{
		`{"type":"message","role":"user","content":"Who drives?"}`,
		`{"type":"message","role":"assistant","status":"completed","content":[{"type":"output_text","text":"Mei."}]}`,
	}
	require.Equal(t, want, h.items(2, 0))
	require.Equal(t, want[1], string(h.change(transcript.ChangeItemsParams{Action: transcript.ItemsPop}).Popped))
	require.Equal(t, want[:1], h.items(0, 0))
}

func TestConcurrentPopsTakeAnItemEach(t *testing.T) {
	h := newHost(t)
	items := []string{`1`, `2`, `3`, `4`, `5`, `6`}
	h.addItems(items...)
	popped := make([]string, len(items))
	var poppers sync.WaitGroup
	for i := range popped {
		poppers.Go(func() {
			change, err := h.tryChange(transcript.ChangeItemsParams{Action: transcript.ItemsPop})
			assert.NoError(t, err)
			popped[i] = string(change.Popped)
		})
	}
	poppers.Wait()
	require.ElementsMatch(t, items, popped)
}

func TestARedactedSecretStaysOutOfItems(t *testing.T) {
	h := newHost(t)
	p := transcript.ChangeItemsParams{Action: transcript.ItemsAdd, Key: "k", Items: rawValues(`{"role":"user","content":"made-up-secret"}`)}
	h.change(p)
	h.redact("made-up-secret")
	require.True(t, h.change(p).Repeated)
	require.Equal(t, []string{`{"role":"user","content":"` + store.RedactedMark + `"}`}, h.items(0, 0))
}
