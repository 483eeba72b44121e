package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

// tailConfig has an agent that is a real process, and costs next to nothing.
const tailConfig = "default_agent = 'tail'\n[agents.tail]\ncommand = ['tail', '-n', '1']\n"

// detachedTurns times how soon an idle server starts a turn, and then gives it many channels with a watcher each.
func detachedTurns(b *bench) []line {
	home := b.newDir()
	check(os.WriteFile(filepath.Join(home, "config.toml"), []byte(tailConfig), 0o600))
	server, s := b.serveIn(home), b.openStore(home)
	detach := func(channel string) string {
		var queued store.QueuedTurn
		body := fmt.Appendf(nil, `{"detach":true,"channel":%q,"prompt":"hello"}`, channel)
		check(json.Unmarshal(server.call(http.MethodPost, "/v1/run", body, http.StatusAccepted), &queued))
		return queued.TurnID
	}

	var lines []line
	for _, way := range []struct {
		name  string
		queue func(channel string) string
	}{
		{"over HTTP", detach},
		{"by another process", func(channel string) string { return queueTurn(b, s, channel) }},
	} {
		var waits []time.Duration
		for i := range 5 * b.rounds {
			time.Sleep(b.turn/2 + time.Duration(i)*time.Millisecond) // so that the server is idle, at another point of its poll
			turn := finishedTurn(b, s, way.queue(fmt.Sprint(way.name, i)))
			waits = append(waits, turn.StartedAt.Sub(turn.QueuedAt))
		}
		lines = append(lines, slowDown("p90 start of a turn queued "+way.name,
			[]timing{{took: percentile(waits, 90)}, {"the limit", 50 * time.Millisecond}}, atMost(1, 1)))
	}
	if runtime.GOOS != "linux" {
		return lines
	}

	channels := min(200, b.long/10)
	together(channels, func(i int) {
		var last string
		for range min(b.rounds, store.DefaultMaxQueued/channels) {
			last = detach(fmt.Sprint("channel-", i))
		}
		server.call(http.MethodGet, "/v1/turns/"+last+"/events", nil, http.StatusOK)
		finishedTurn(b, s, last)
	})
	return append(lines, memoryLine(fmt.Sprintf("`serve` peak memory, %d channels with detached turns", channels), server.peakMemory(), 200<<20, 100<<20))
}

func queueTurn(b *bench, s *store.Store, channel string) string {
	return must(s.QueueTurn(b.ctx, store.QueueTurnParams{
		BeginTurnParams: store.BeginTurnParams{Target: store.Target{Channel: channel}, Prompt: "hello", Agent: "tail"},
	})).TurnID
}

func finishedTurn(b *bench, s *store.Store, id string) store.Turn {
	for _, err := range runner.Watch(b.ctx, s, id, "") {
		check(err)
	}
	turn := must(s.Turn(b.ctx, id))
	if turn.Outcome != store.TurnDone {
		check(fmt.Errorf("turn %s is %s: %s", id, turn.Outcome, turn.Error))
	}
	return turn
}
