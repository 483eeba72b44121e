package transcript

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/format"
)

// Format names a way of writing a session down.
type Format string

// The formats.
const (
	FormatBundle   = Format(format.Bundle)   // Stemma's own archive, which loses nothing
	FormatClaude   = Format(format.Claude)   // Claude Code
	FormatCodex    = Format(format.Codex)    // a Codex rollout
	FormatPi       = Format(format.Pi)       // pi
	FormatPigo     = Format(format.Pigo)     // pigo, versions 1 to 3
	FormatKandev   = Format(format.Kandev)   // kandev's history
	FormatKimi     = Format(format.Kimi)     // kimi-code; only a session that came from it can be exported so
	FormatChannels = Format(format.Channels) // a JSON object from channel to native session id; import only
	FormatMarkdown = Format(format.Markdown) // export only
	FormatHTML     = Format(format.HTML)     // one self-contained page; export only
)

var (
	importFormats = []Format{FormatBundle, FormatClaude, FormatCodex, FormatPi, FormatPigo, FormatKandev, FormatKimi, FormatChannels}
	exportFormats = []Format{FormatBundle, FormatClaude, FormatCodex, FormatPi, FormatPigo, FormatKandev, FormatKimi, FormatMarkdown, FormatHTML}

	formatAliases = map[Format]Format{"claude-code": FormatClaude, "kimi-code": FormatKimi, "md": FormatMarkdown, "channel-map": FormatChannels}
)

// oneOf returns the usual name of f, which may be empty.
func (f Format) oneOf(known []Format) (Format, error) {
	if usual, ok := formatAliases[f]; ok {
		f = usual
	}
	if f != "" && !slices.Contains(known, f) {
		list := strings.ReplaceAll(strings.Trim(fmt.Sprint(known), "[]"), " ", ", ")
		return "", fault.Invalidf("format %.64q is not one of %s", f, list)
	}
	return f, nil
}
