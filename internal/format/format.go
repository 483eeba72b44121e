// Package format reads and writes the transcripts of agent programs. It owns
// their bytes, and knows nothing of the database or of where an agent looks
// for its files.
//
// Reading turns each record of a file into entries, the last of which has the
// record's id and the record itself as its payload. So a session can go back
// to its own format unchanged, and to any other by way of its entries alone.
package format

// Name is the name of a format.
type Name string

// The formats.
const (
	Bundle   Name = "bundle"
	Channels Name = "channels"
	Claude   Name = "claude"
	Codex    Name = "codex"
	HTML     Name = "html"
	Kandev   Name = "kandev"
	Kimi     Name = "kimi"
	Markdown Name = "markdown"
	Pi       Name = "pi"
	Pigo     Name = "pigo"
)
