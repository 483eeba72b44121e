package main

import (
	"encoding/json"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"strings"
	"sync"

	"github.com/stemma-store/stemma/store"
)

// workload is the entries that everything is fed, over and over, the same in
// every run. Sizes run from 200 B to 4 KB, evenly in their logarithm, and one
// in a hundred is 50 KB. Three in ten are conversation.
var workload = sync.OnceValue(func() []store.Entry {
	random := rand.New(rand.NewPCG(1, 2))
	text := prose(random)
	entries := make([]store.Entry, workloadSize)
	for i := range entries {
		size := int(200 * math.Pow(4096.0/200, random.Float64()))
		if i%100 == 57 {
			size = 50 << 10
		}
		switch step := i % 10; step {
		case 0:
			entries[i] = store.UserMessage(text(size))
		case 1:
			entries[i] = store.Entry{Type: store.EntryThinking, Content: text(size)}
		case 2, 4, 6:
			arguments := must(json.Marshal(map[string]string{"command": text(size)}))
			entries[i] = store.ToolCall(fmt.Sprint("call_", i), "bash", string(arguments))
		case 3, 5, 7:
			entries[i] = store.ToolResult(fmt.Sprint("call_", i-1), "bash", text(size))
		default:
			entries[i] = store.AgentMessage(text(size))
			entries[i].Usage = store.Usage{InputTokens: 1200, OutputTokens: int64(size / 4), CacheReadTokens: 30_000, CostUSD: 0.02}
		}
	}
	return entries
})

const workloadSize = 2000

// entries returns the first n entries of the endless workload.
func entries(n int) []store.Entry {
	batch := make([]store.Entry, 0, n)
	for len(batch) < n {
		batch = append(batch, workload()[:min(n-len(batch), workloadSize)]...)
	}
	return batch
}

// feed returns a function that deals out the items in order, to any goroutine, for ever.
func feed[T any](items []T) func() T {
	var mu sync.Mutex
	next := -1
	return func() T {
		mu.Lock()
		defer mu.Unlock()
		next++
		return items[next%len(items)]
	}
}

// prose returns a source of text whose search index is a little larger than that of
// Markdown documentation. Words follow Zipf's law, the rarer are the longer, and
// a text often returns to the words that it has used.
func prose(random *rand.Rand) func(size int) string {
	const vocabulary, letters = 50_000, "eeettaaooiinnsshhrrdlcumwfgypbvk"
	ranks := rand.NewZipf(random, 1.2, 2.7, vocabulary-1)
	words := make([]string, vocabulary)
	gaps := []string{". ", ", ", "\n", "\n\t", `: "`, `" `, "(", ") "}
	return func(size int) string {
		var text strings.Builder
		var used []uint64
		for text.Len() < size {
			rank := ranks.Uint64()
			if len(used) > 0 && random.IntN(3) == 0 {
				rank = used[random.IntN(len(used))]
			}
			for used = append(used, rank); len(words[rank]) < 3+bits.Len64(rank)/2; {
				words[rank] += string(letters[random.IntN(len(letters))])
			}
			gap := " "
			if i := random.IntN(4 * len(gaps)); i < len(gaps) {
				gap = gaps[i]
			}
			text.WriteString(words[rank])
			text.WriteString(gap)
		}
		return text.String()[:size]
	}
}
