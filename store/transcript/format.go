package transcript

import "github.com/stemma-store/stemma/internal/format"

// Format names a way of writing a session down.
type Format string

// The formats.
const (
	FormatBundle   = Format(format.Bundle)   // Stemma's own archive, which loses nothing
	FormatClaude   = Format(format.Claude)   // Claude Code
	FormatCodex    = Format(format.Codex)    // a Codex rollout
	FormatCopilot  = Format(format.Copilot)  // Copilot CLI; only a session that came from it can be exported so
	FormatGemini   = Format(format.Gemini)   // Gemini CLI; only a session that came from it can be exported so
	FormatOpenCode = Format(format.OpenCode) // OpenCode's database, or its export; import only
	FormatPi       = Format(format.Pi)       // pi
	FormatPigo     = Format(format.Pigo)     // pigo, versions 1 to 3
	FormatKandev   = Format(format.Kandev)   // kandev's history
	FormatKimi     = Format(format.Kimi)     // kimi-code; only a session that came from it can be exported so
	FormatChannels = Format(format.Channels) // a JSON object from channel to native session id; import only
	FormatMarkdown = Format(format.Markdown) // export only
	FormatHTML     = Format(format.HTML)     // one self-contained page; export only
)

// oneOf returns the usual name of f, which may be empty.
func (f Format) oneOf(can func(format.Format) bool) (Format, error) {
	if f == "" {
		return "", nil
	}
	chosen, err := format.Choose(format.Name(f), can)
	return Format(chosen.Name), err
}
