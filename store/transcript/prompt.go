package transcript

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/textio"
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

const maxPromptMessages = 10_000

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
	lines, shortened := labelledLines(recent, cmp.Or(p.MaxBytes, 2000))
	if len(lines) == 0 {
		return Prompt{Text: p.Prompt}, nil
	}
	text := strings.NewReplacer(
		"{conversation}", strings.Join(lines, "\n"),
		"{request}", p.Prompt,
		"{omitted}", strconv.FormatInt(recent.Omitted, 10),
	).Replace(template)
	return Prompt{Text: text, Messages: len(recent.Messages), Omitted: recent.Omitted, Shortened: shortened}, nil
}

const catchUpTemplate = `These earlier messages got no answer, and you may not have seen them.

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
	add := func(label, text string, limit int) {
		lines = append(lines, label+quoteStored(text, limit))
		if len(text) > limit {
			shortened++
		}
	}
	if strings.TrimSpace(recent.Summary) != "" {
		add("[SUMMARY]: ", recent.Summary, 16*maxBytes)
	}
	for _, m := range recent.Messages {
		if m.Type == store.EntryUserMessage {
			add("[USER]: ", m.Content, maxBytes)
		} else {
			add("[ASSISTANT]: ", m.Content, maxBytes)
		}
	}
	return lines, shortened
}

var (
	lineBreaks  = []string{"\r\n", "\r", "\v", "\f", "\u0085", "\u2028", "\u2029"}
	labelLike   = regexp.MustCompile(`\[(\s*(?i:user|assistant|summary)\s*)](\s*:)`)
	sectionLike = regexp.MustCompile(`<(\s*/?\s*(?i:earlier-conversation|current-request|instruction))`)
)

// quoteStored cuts stored text, and keeps it from posing as part of the frame:
// only the frame starts a line, whatever the template, and what looks like a
// label or a section's tag loses its brackets.
func quoteStored(text string, maxBytes int) string {
	text, cut := textio.Cut(text, maxBytes)
	// A quick pass for each costs far less than a strings.Replacer's one.
	for _, lineBreak := range lineBreaks {
		text = strings.ReplaceAll(text, lineBreak, "\n")
	}
	text = strings.ReplaceAll(text, "\n", "\n  ")
	text = strings.ReplaceAll(text, "\x00", "\ufffd")
	if labelLike.MatchString(text) {
		text = labelLike.ReplaceAllString(text, "($1)$2")
	}
	if sectionLike.MatchString(text) {
		text = sectionLike.ReplaceAllString(text, "&lt;$1")
	}
	if cut {
		text += " … [truncated]"
	}
	return text
}
