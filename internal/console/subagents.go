package console

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/store"
)

// No format says which call started a sub-agent in the same way, and a host need not say at
// all. So a call is linked to the child that fits it best, and to none if two fit alike.

var (
	startsAgent = regexp.MustCompile(`(?i)^task$|agent|spawn|delegate`)
	idWord      = regexp.MustCompile(`[\w-]+`)
)

// clues are what a call and its result say of the sub-agent that they may have started.
type clues struct {
	arguments []string        // each on one line, and cut
	words     map[string]bool // of the result and its record
}

func (c *clues) note(e store.Entry) {
	if e.Type == store.EntryToolCall {
		for _, m := range membersOf(e.Content) {
			c.arguments = append(c.arguments, strings.Join(strings.Fields(m.text[:min(len(m.text), leadBytes)]), " "))
		}
		return
	}
	c.words = map[string]bool{}
	for _, text := range []string{e.Content, string(e.Payload)} {
		if len(text) > 2*shownBytes {
			text = text[:shownBytes] + " " + text[len(text)-shownBytes:]
		}
		for _, word := range idWord.FindAllString(text, -1) {
			c.words[strings.Clone(word)] = true
		}
	}
}

// fit is higher for better evidence, and 0 for none.
func (c *clues) fit(call *block, child store.Session) (fit int) {
	const minIDBytes = 6 // a shorter id could be any word
	for _, id := range []string{child.ID, child.SourceID} {
		if len(id) >= minIDBytes && (c.words[id] || c.words[strings.TrimPrefix(id, "agent-")]) {
			fit = 4
		}
	}
	if slices.ContainsFunc(c.arguments, func(text string) bool {
		return child.Title != "" && text == child.Title || child.FirstPrompt != "" && strings.HasPrefix(text, child.FirstPrompt)
	}) {
		fit += 2
	}
	if !child.CreatedAt.Before(call.Time) && (call.Result == nil || !child.CreatedAt.After(call.Result.Time)) {
		fit++
	}
	return fit
}

// linkSubAgents gives blocks their sub-agents, from the clues that each has by its index.
func (c *console) linkSubAgents(ctx context.Context, sessionID string, blocks []block, found map[int]*clues) error {
	if len(found) == 0 {
		return nil
	}
	children, err := c.Store.ListSessions(ctx, store.ListSessionsParams{OwnerID: sessionID, Archived: store.ArchivedInclude, Limit: store.MaxPageSize})
	if err != nil {
		return err
	}
	names := c.namer(ctx)
	for i, clues := range found {
		best, bestID := 0, ""
		for _, child := range children.Sessions {
			fit := clues.fit(&blocks[i], child)
			if fit > best {
				best, bestID = fit, child.ID
			} else if fit == best {
				bestID = ""
			}
		}
		blocks[i].SubAgent = names.of(bestID)
	}
	return names.err
}
