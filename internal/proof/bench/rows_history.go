package main

import (
	"fmt"
	"time"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

func (b *bench) prompting(name string, s *store.Store, id string) contender {
	return b.alone(name, func() {
		prompt := must(transcript.ResumePrompt(b.ctx, s, transcript.ResumePromptParams{SessionID: id, Prompt: "Go on."}))
		expect("messages", prompt.Messages, 50)
	})
}

func (b *bench) reading(name string, s *store.Store, p store.HistoryParams, want int) contender {
	return b.alone(name, func() {
		n := 0
		for _, err := range s.History(b.ctx, p) {
			check(err)
			n++
		}
		expect("entries", n, want)
	})
}

func (b *bench) forking(name string, s *store.Store) contender {
	return b.alone(name, func() { must(s.Fork(b.ctx, store.ForkParams{SourceID: session})) })
}

func resumePrompt(b *bench) []line {
	files, plain := b.shared.longJSONL(), b.shared.longSQLite()
	contenders := b.withPi([]contender{
		b.prompting("Stemma", b.shared.longStore(), session),
		b.alone("JSONL", func() { expect("messages", len(files.lastMessages(50)), 50) }),
		b.alone("plain SQLite, the query alone", func() {
			expect("messages", plain.read(`AND type IN ('user_message', 'agent_message') ORDER BY id DESC LIMIT 50`), 50)
		}),
	}, "prompt", b.shared.longPi)
	return speedUps("Resume prompt at "+number(b.long)+" entries", duration, b.race(b.slowRounds, contenders...), atLeast(1000, 10_000))
}

func fullRead(b *bench) []line {
	files, plain := b.shared.longJSONL(), b.shared.longSQLite()
	contenders := b.withPi([]contender{
		b.reading("Stemma", b.shared.longStore(), store.HistoryParams{SessionID: session}, b.long),
		b.alone("JSONL", func() { expect("entries", parseLines(files.path(session), func(message) {}), b.long) }),
		b.alone("plain SQLite", func() { expect("entries", plain.read(`ORDER BY id`), b.long) }),
	}, "read", b.shared.longPi)
	return speedUps("Full read of "+number(b.long)+" entries", duration, b.race(b.slowRounds, contenders...), atLeast(3, 8))
}

func fork(b *bench) []line {
	contenders := b.withPi([]contender{
		b.forking("Stemma", b.shared.longStore()),
		{"a synced file copy", b.shared.longJSONL().fork},
		{"plain SQLite", b.shared.longSQLite().fork},
	}, "fork", b.shared.longPi)
	return speedUps("Fork at "+number(b.long)+" entries, three cron tasks", duration, b.race(b.slowRounds, contenders...), atLeast(100, 300))
}

// flat rewinds before each turn of appends, so that the short history stays short.
func flat(b *bench) []line {
	huge, short := b.shared.hugeStore(), b.seededStore(100)
	at := " at " + number(b.huge) + " entries"
	compare := func(work string, of func(name string, s *store.Store) contender) line {
		return slowDown(work+at, b.race(2*b.rounds, of("Stemma", huge), of("at 100", short)), atMost(1.5, 1.1))
	}
	return []line{
		compare("Resume prompt", func(name string, s *store.Store) contender {
			// A hundred entries hold thirty messages, so both read that many.
			return b.alone(name, func() {
				p := transcript.ResumePromptParams{SessionID: session, Prompt: "Go on.", MaxMessages: 30}
				expect("messages", must(transcript.ResumePrompt(b.ctx, s, p)).Messages, 30)
			})
		}),
		compare("Fork", b.forking),
		compare("Append", func(name string, s *store.Store) contender {
			head, next := must(s.Session(b.ctx, session)).HeadID, feed(workload())
			appends := b.alone(name, func() { b.append(s, session, next()) })
			return contender{name, func() time.Duration {
				must(s.Rewind(b.ctx, store.RewindParams{SessionID: session, EntryID: head}))
				return appends.turn()
			}}
		}),
	}
}

func newestSessions(b *bench) []line {
	listing := func(name string, n int) contender {
		s := b.newStore()
		together(writers, func(first int) {
			for i := first; i < n; i += writers {
				b.append(s, fmt.Sprint("session-", i), store.UserMessage("Hello."))
			}
		})
		return b.alone(name, func() {
			expect("sessions", len(must(s.ListSessions(b.ctx, store.ListSessionsParams{Limit: 20})).Sessions), min(n, 20))
		})
	}
	return []line{slowDown("Newest 20 of "+number(b.sessions)+" sessions",
		b.race(b.rounds, listing("Stemma", b.sessions), listing("of "+number(b.sessions/100), b.sessions/100)), atMost(2, 1.1))}
}

// nestedForks takes the worst case: each fork adds one entry, so every entry is on a branch of its own.
func nestedForks(b *bench) []line {
	const start = 200
	s, history := b.newStore(), entries(start+b.forks)
	b.append(s, "unforked", history...)
	deepest := "root"
	b.append(s, deepest, history[:start]...)
	for _, e := range history[start:] {
		deepest = must(s.Fork(b.ctx, store.ForkParams{SourceID: deepest})).ID
		b.append(s, deepest, e)
	}
	after := " after " + number(b.forks) + " nested forks"
	return []line{
		slowDown("Last 50 entries"+after, b.race(b.rounds,
			b.reading("Stemma", s, store.HistoryParams{SessionID: deepest, Last: 50}, 50),
			b.reading("after none", s, store.HistoryParams{SessionID: "unforked", Last: 50}, 50)), atMost(4, 2)),
		slowDown("Resume prompt"+after, b.race(b.rounds,
			b.prompting("Stemma", s, deepest), b.prompting("after none", s, "unforked")), atMost(4, 2)),
	}
}
