package transcript

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store"
)

// DefaultPromptTemplate frames a resume prompt. In a template, {conversation}
// stands for the labelled messages, {request} for the prompt, and {omitted} for
// the number of messages left out.
const DefaultPromptTemplate = `You are picking up a conversation that you can no longer see, so here is a record of it.

<earlier-conversation>
{conversation}
</earlier-conversation>

<current-request>
{request}
</current-request>

<instruction>
Answer the current request, carrying on from where the earlier conversation stopped. What it shows as done is done: do not do it again.
</instruction>`

// ResumePromptParams describes a resume prompt. SessionID and Prompt are required.
type ResumePromptParams struct {
	SessionID string `json:"-"`
	Prompt    string `json:"prompt"`
	// Before, an entry id, leaves out that entry and all after it. Pass the
	// prompt's own entry if it has been recorded.
	Before string `json:"before,omitempty"`
	// MaxMessages defaults to 50.
	MaxMessages int `json:"max_messages,omitempty"`
	// MaxBytes is where each message is cut, 2000 by default. A summary gets 16 times as much.
	MaxBytes int `json:"max_bytes,omitempty"`
	// Template defaults to [DefaultPromptTemplate].
	Template string `json:"template,omitempty"`
}

// Prompt is a request with the conversation before it.
type Prompt struct {
	Text string `json:"text"`
	// Messages counts those shown, and Omitted those that are neither shown nor summarised.
	Messages int   `json:"messages"`
	Omitted  int64 `json:"omitted"`
	// Shortened counts those that are shown only in part, the summary included.
	Shortened int64 `json:"shortened,omitempty"`
}

const (
	maxPromptMessages   = 10_000
	defaultMessageBytes = 2000
)

// ResumePrompt puts a session's recent conversation before a prompt, for an
// agent that cannot load the session itself. With nothing to show, or no such
// session, the prompt comes back unchanged.
func ResumePrompt(ctx context.Context, s *store.Store, p ResumePromptParams) (Prompt, error) {
	if p.MaxMessages < 0 || p.MaxMessages > maxPromptMessages {
		return Prompt{}, fault.Invalidf("max_messages %d is not from 1 to %d", p.MaxMessages, maxPromptMessages)
	}
	if p.MaxBytes < 0 || p.MaxBytes > store.MaxEntryBytes {
		return Prompt{}, fault.Invalidf("max_bytes %d is not from 1 to %d", p.MaxBytes, store.MaxEntryBytes)
	}
	template := cmp.Or(p.Template, DefaultPromptTemplate)
	if strings.Count(template, "{conversation}") != 1 || strings.Count(template, "{request}") != 1 {
		return Prompt{}, fault.Invalidf("template must hold {conversation} and {request}, once each")
	}
	recent, err := s.RecentMessages(ctx, store.RecentMessagesParams{SessionID: p.SessionID, Before: p.Before, Limit: cmp.Or(p.MaxMessages, 50)})
	if err != nil && (p.Before != "" || !errors.Is(err, store.ErrNotFound)) {
		return Prompt{}, err
	}
	return fillTemplate(template, recent, p.Prompt, cmp.Or(p.MaxBytes, defaultMessageBytes)), nil
}

// InjectedPrompt is [ResumePrompt] with its defaults, for messages that the caller has chosen.
func InjectedPrompt(recent store.RecentMessages, prompt string) Prompt {
	return fillTemplate(DefaultPromptTemplate, recent, prompt, defaultMessageBytes)
}

func fillTemplate(template string, recent store.RecentMessages, prompt string, maxBytes int) Prompt {
	lines, shortened := labelledLines(recent, maxBytes)
	if len(lines) == 0 {
		return Prompt{Text: prompt}
	}
	text := strings.NewReplacer(
		"{conversation}", strings.Join(lines, "\n"),
		"{request}", prompt,
		"{omitted}", strconv.FormatInt(recent.Omitted, 10),
	).Replace(template)
	return Prompt{Text: text, Messages: len(recent.Messages), Omitted: recent.Omitted, Shortened: shortened}
}

const catchUpTemplate = `These earlier messages got no answer from you, and you may not have seen them. Answer the current request.

<earlier-conversation>
{conversation}
</earlier-conversation>

<current-request>
{request}
</current-request>`

// CatchUpPrompt puts messages before a prompt, whole, for a native session that has missed only those.
func CatchUpPrompt(missed []store.Entry, prompt string) string {
	lines, _ := labelledLines(store.RecentMessages{Messages: missed}, store.MaxEntryBytes)
	return strings.NewReplacer("{conversation}", strings.Join(lines, "\n"), "{request}", prompt).Replace(catchUpTemplate)
}

func labelledLines(recent store.RecentMessages, maxBytes int) (lines []string, shortened int64) {
	if strings.TrimSpace(recent.Summary) != "" {
		lines = append(lines, "[SUMMARY]: "+format.Quote(recent.Summary, 16*maxBytes))
		if len(recent.Summary) > 16*maxBytes {
			shortened++
		}
	}
	for _, m := range recent.Messages {
		lines = append(lines, format.Labelled(m, maxBytes))
		if len(m.Content) > maxBytes {
			shortened++
		}
	}
	return lines, shortened
}
