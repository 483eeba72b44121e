package format

import (
	"regexp"
	"strings"

	"github.com/stemma-store/stemma/store"
)

// claudeInjected start the text that Claude Code puts in the user's role. Old versions give it no flag.
var claudeInjected = []string{
	"<command-name>", "<command-message>", "<local-command-", "<bash-input>", "<bash-stdout>", "<bash-stderr>",
	"<task-notification>", "[Request interrupted by user",
}

// claudeWrapped matches text that is all a reminder or a hook's output.
var claudeWrapped = regexp.MustCompile(`(?s)^\s*<(system-reminder|[a-z-]+-hook)>.*</(system-reminder|[a-z-]+-hook)>\s*$`)

// prompt tells what a person sent from what Claude Code put in the user's role.
func (l *claudeRecord) prompt(text string) store.Entry {
	flagged := l.IsMeta || l.PromptSource == "system" || l.Origin.Kind == "task-notification"
	if flagged || l.PromptSource == "" && (hasAnyPrefix(text, claudeInjected...) || claudeWrapped.MatchString(text)) {
		return other("user", text)
	}
	return store.UserMessage(text)
}

// isCommand reports whether the record is a slash command. A custom one is a
// prompt and a local one is not, but only what follows tells them apart.
func (l *claudeRecord) isCommand() bool {
	content := l.Message.Content
	return l.Type == "user" && l.UUID != "" && !l.IsMeta && !l.IsSummary && l.PromptSource != "system" &&
		len(content) > 0 && hasAnyPrefix(content[0].Text, "<command-name>", "<command-message>")
}

// commandOutcome is what came of a slash command.
type commandOutcome int

const (
	outcomeUnknown  commandOutcome = iota
	outcomeExpanded                // Claude Code put the command's text after it
	outcomeAnswered                // the model replied
	outcomeLocal                   // something else came first
)

// commandOutcome returns what this record shows about a command before it.
func (l *claudeRecord) commandOutcome() commandOutcome {
	switch {
	case l.Type == "assistant" && (l.IsAPIError || !l.isSynthetic()):
		return outcomeAnswered
	case l.Type == "user" && l.IsMeta && !hasAnyPrefix(l.Message.Content.text(), "<local-command-", "Caveat:", "<system-reminder>", "Continue from where you left off"):
		return outcomeExpanded
	case l.Type == "user" && claudeWrapped.MatchString(l.Message.Content.text()):
		return outcomeUnknown
	case l.Type == "user", l.Type == "assistant", l.Subtype == "local_command", l.Subtype == "compact_boundary":
		return outcomeLocal
	}
	return outcomeUnknown
}

var (
	commandName = regexp.MustCompile(`<command-name>\s*/?(.*?)\s*</command-name>`)
	commandArgs = regexp.MustCompile(`(?s)<command-args>(.*)</command-args>`)
)

// command returns a slash command's entry. A prompt has the text that the person typed.
func (l *claudeRecord) command(outcome commandOutcome) store.Entry {
	text := l.Message.Content.text()
	// With nothing after it, the order of its tags decides: a custom command has its message first.
	sent := outcome == outcomeAnswered || outcome == outcomeUnknown && hasAnyPrefix(text, "<command-message>")
	name := commandName.FindStringSubmatch(text)
	if name == nil || outcome != outcomeExpanded && (!sent || l.PromptSource != "") {
		return l.prompt(text)
	}
	typed := "/" + name[1]
	if args := commandArgs.FindStringSubmatch(text); args != nil {
		typed += " " + args[1]
	}
	return store.UserMessage(strings.TrimSpace(typed))
}
