package console

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

// team writes two days of a made-up team's work, ending about now.
type team struct {
	*site
	behind *atomic.Int64 // how far the store's clock is behind the real one
}

func seededSite(t testing.TB) *site {
	behind := new(atomic.Int64)
	w := team{newSiteAt(t, func() time.Time { return time.Now().Add(-time.Duration(behind.Load())) }), behind}
	w.ago(49 * time.Hour)
	w.support()
	w.standup()
	w.checkout()
	w.deploys()
	w.ago(0)
	return w.site
}

// addMonth spends something on most of the last 30 days, in seven channels. One agent reports no cost.
func (s *site) addMonth() {
	for i, name := range []string{"#support", "#payments", "#研发", "#design", "#alerts", "#hiring", "#random"} {
		channel := must(s.store.OpenChannel(s.ctx, store.OpenChannelParams{
			Scope: "teams", Channel: fmt.Sprint("T", i), Label: name,
			Session: store.CreateSessionParams{Agent: []string{"claude", "codex"}[i%2], Model: []string{"claude-sonnet-4-5", "gpt-5-codex"}[i%2]},
		}))(s.t)
		var entries []store.Entry
		for day := 29; day > 0; day-- {
			e := reply(float64((day*7+i*5)%11+2)/float64(4*i+3), "Done.")[0]
			e.Time = time.Now().AddDate(0, 0, -day)
			if i == 6 {
				e.Usage.CostUSD = 0
			}
			if day%7 > 1 || i == 0 {
				entries = append(entries, e)
			}
		}
		s.append(channel.SessionID, entries...)
	}
}

// openWork starts a turn that is part way through a reply and asks for an approval, and queues another behind it.
func (s *site) openWork(session string) (store.BegunTurn, store.Approval, store.QueuedTurn) {
	to := store.BeginTurnParams{Target: store.Target{SessionID: session}, Agent: "claude", Author: "Mei", Prompt: "Clear out the old builds.", Lease: time.Hour}
	running := must(s.store.BeginTurn(s.ctx, to))(s.t)
	require.NoError(s.t, s.store.ReportTurn(s.ctx, store.ReportTurnParams{Token: running.Token, Text: "There are **14** of them. I will"}))
	approval := must(s.store.RequestApproval(s.ctx, store.RequestApprovalParams{
		Token: running.Token, Tool: "Bash", Arguments: `{"command":"rm -r build/2025-*","description":"Remove last year's builds"}`}))(s.t)
	to.Author, to.Prompt, to.Lease = "Omar", "然后告诉我释放了多少空间。", 0
	return running, approval, must(s.store.QueueTurn(s.ctx, store.QueueTurnParams{BeginTurnParams: to}))(s.t)
}

func (w team) ago(d time.Duration) { w.behind.Store(int64(d)) }

func (w team) session(id, title, agent, model string) {
	must(w.store.CreateSession(w.ctx, store.CreateSessionParams{ID: id, Title: title, Agent: agent, Model: model, CWD: "/srv/shop"}))(w.t)
}

func (w team) channel(channel, label, session, reason string) {
	must(w.store.SetChannel(w.ctx, store.SetChannelParams{Scope: "slack", Channel: channel, Label: &label, SessionID: session, Reason: reason}))(w.t)
}

func (w team) bind(session, agent, native string) {
	must(w.store.SetBinding(w.ctx, store.SetBindingParams{Target: store.Target{SessionID: session}, Agent: agent, NativeID: native}))(w.t)
}

func (w team) fork(source, id, title, reason string, turns int64) {
	must(w.store.Fork(w.ctx, store.ForkParams{SourceID: source, ID: id, Title: title, Reason: reason, Turn: &turns}))(w.t)
}

func (w team) begin(to store.Target, prompt string) store.BegunTurn {
	return must(w.store.BeginTurn(w.ctx, store.BeginTurnParams{Target: to, Prompt: prompt, Lease: 30 * time.Minute}))(w.t)
}

// turn takes a session id, or a channel's, which starts with C. Each step takes the given time.
func (w team) turn(to, prompt string, step time.Duration, end store.EndTurnParams, entries ...[]store.Entry) {
	target := store.Target{SessionID: to}
	if strings.HasPrefix(to, "C") {
		target = store.Target{Scope: "slack", Channel: to}
	}
	end.Token = w.begin(target, prompt).Token
	for _, group := range entries {
		for _, e := range group {
			e.Time = time.Now().Add(-time.Duration(w.behind.Add(-int64(step))))
			end.Entries = append(end.Entries, e)
		}
	}
	must(w.store.EndTurn(w.ctx, end))(w.t)
	w.behind.Add(-int64(2 * time.Minute))
}

var (
	fresh   = store.EndTurnParams{ResumeMode: store.ResumeNew}
	native  = store.EndTurnParams{ResumeMode: store.ResumeNative}
	rebuilt = store.EndTurnParams{ResumeMode: store.ResumeRebuilt, ResumeReason: "a fork has no native session"}
)

func reply(usd float64, text string) []store.Entry {
	e := store.AgentMessage(text)
	e.Usage = store.Usage{InputTokens: int64(usd * 91_300), OutputTokens: int64(usd * 6_170), CostUSD: usd}
	return []store.Entry{e}
}

func tool(id, name, arguments, output string) []store.Entry {
	result := store.ToolResult(id, name, output)
	if strings.HasPrefix(output, "--- FAIL") || strings.HasPrefix(output, "error") {
		result.ToolStatus = store.ToolError
	}
	return []store.Entry{store.ToolCall(id, name, arguments), result}
}

func (w team) support() {
	w.session("support-old", "Refunds and billing", "claude", "claude-sonnet-4-5")
	w.channel("C042", "#support", "support-old", "")
	w.bind("support-old", "claude", "7d6e3d91-52c4")
	w.turn("C042", "Order 8812 was charged twice. Can you look?", time.Second, fresh, reply(0.12, "Two captures, 40 seconds apart. I have refunded the second."))
	w.turn("C042", "Tell finance, please.", time.Second, native, reply(0.05, "Done: finance has the refund id."))
	w.ago(26 * time.Hour)
	w.turn("C042", "What did we do about 8812?", time.Second,
		store.EndTurnParams{ResumeMode: store.ResumeInjected, ResumeReason: "the agent's transcript is gone", Omitted: 2}, reply(0.08, "Finance has the refund id."))
	w.ago(7 * time.Hour)
	w.session("support", "Customer support", "claude", "claude-sonnet-4-5")
	w.channel("C042", "#support", "support", "someone typed /new")
	w.turn("C042", "Any news on that refund?", time.Second, fresh, reply(0.03, "Which refund do you mean? I have no earlier messages here."))
}

func (w team) standup() {
	w.ago(48 * time.Hour)
	w.session("standup", "Morning stand-up", "codex", "gpt-5-codex")
	w.channel("C117", "#platform", "standup", "")
	w.turn("C117", "What is still open?", time.Second, fresh, reply(0.21, "Three pull requests, and the Postgres upgrade."))
	w.bind("standup", "codex", "019a4c1e-77b0")
	add := func(p store.AddCronTaskParams) { must(w.store.AddCronTask(w.ctx, p))(w.t) }
	add(store.AddCronTaskParams{SessionID: "standup", Name: "open-work", Expr: "0 9 * * *", Zone: "Europe/Lisbon",
		Prompt: "List what is still open, and who is waiting on whom.", FirePolicy: store.FirePolicy{MaxAttempts: 1}})
	w.ago(0)
	for _, fire := range must(w.store.ClaimFires(w.ctx, store.ClaimFiresParams{}))(w.t) {
		must(w.store.AckFire(w.ctx, store.AckFireParams{Token: fire.Token, Error: "the login has expired"}))(w.t)
	}
	add(store.AddCronTaskParams{SessionID: "support", Name: "old-tickets", Expr: "30 */4 * * *", Prompt: "Which tickets have waited over a day?", Paused: true})
	w.fork("standup", "standup-mobile", "Stand-up for the mobile team", "", 1)
}

func (w team) checkout() {
	const test = `{"command":"go test ./checkout -run TestRetry -count 200"}`
	w.ago(95 * time.Minute)
	w.session("checkout", "Double charges at checkout", "claude", "claude-sonnet-4-5")
	w.turn("checkout", "Some customers are charged twice when the gateway is slow. Find out why.", 2300*time.Millisecond, fresh,
		tool("t1", "Grep", `{"pattern":"Capture\\(","path":"checkout"}`, "checkout/pay.go:88:\treceipt, err := gateway.Capture(ctx, order.Total)"),
		tool("t2", "Bash", test, "--- FAIL: TestRetry (0.31s)\n    pay_test.go:54: want 1 capture, got 2"),
		reply(0.46, "`pay.go` retries after a **timeout**, but the first capture may have gone through. We can lock the order, or send an idempotency key."))
	w.turn("checkout", "Try the lock.", 41*time.Second, native,
		tool("t3", "Bash", test, "--- FAIL: TestRetry (0.30s)"), tool("t4", "Bash", test, "--- FAIL: TestRetry (0.33s)"), tool("t5", "Bash", test, "--- FAIL: TestRetry (0.29s)"),
		reply(1.12, "A lock cannot help: the second capture comes from the same request."))
	w.turn("checkout", "Then leave it.", time.Second, native, reply(0.04, "I have reverted it."))
	w.fork("checkout", "checkout-timeout", "Checkout: a longer timeout", "a stopgap for tonight", 2)
	w.turn("checkout-timeout", "Raise the timeout to 30 seconds.", time.Second, rebuilt, reply(0.19, "Done. That makes it rarer, but not impossible."))
	w.ago(25 * time.Minute)
	w.fork("checkout", "checkout-keys", "Checkout: idempotency keys", "try the other fix", 1)
	w.channel("C208", "#payments", "checkout-keys", "")
	w.turn("C208", "Use the key.", 1400*time.Millisecond, rebuilt,
		tool("t6", "Edit", `{"file_path":"checkout/pay.go","old_string":"receipt, err := gateway.Capture(ctx, order.Total)\nif err != nil {",`+
			`"new_string":"key := payments.IdempotencyKey(order.ID)\nreceipt, err := gateway.Capture(ctx, order.Total, key)\nif err != nil {"}`, "Updated checkout/pay.go"),
		tool("t7", "Bash", test, "ok  \tshop/checkout\t1.284s"),
		reply(0.38, "Every attempt now sends the same key, so the gateway captures once. All 200 runs pass."))
	w.bind("checkout-keys", "claude", "b41f0c2a-9e17")
	must(w.store.AddCronTask(w.ctx, store.AddCronTaskParams{SessionID: "checkout-keys", Name: "duplicates", Expr: "0 7 1 * *", Prompt: "Look for orders with two captures."}))(w.t)
	w.fork("checkout-keys", "checkout-refunds", "Refunds: the same fix", "refunds retry too", 2)
	must(w.store.PauseCronTask(w.ctx, must(w.store.ListCronTasks(w.ctx, store.ListCronTasksParams{SessionID: "checkout-refunds"}))(w.t).Tasks[0].ID))(w.t)
	w.ago(time.Minute)
	w.begin(store.Target{SessionID: "checkout-refunds"}, "Do the same for refunds.")
}

func (w team) deploys() {
	w.ago(4 * time.Hour)
	w.session("deploy", "Roll out 2.14", "codex", "gpt-5-codex")
	w.turn("deploy", "Why is the canary unhealthy?", time.Second, store.EndTurnParams{Error: "rate limited"},
		tool("d1", "shell", `{"command":"kubectl logs deploy/shop-canary"}`, strings.Repeat("dial tcp: connection refused\n", 900)))
	w.begin(store.Target{SessionID: "deploy"}, "Roll it back.")
}
