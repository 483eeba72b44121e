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
	Bundle   = Format(format.Bundle)   // Stemma's own archive, which loses nothing
	Claude   = Format(format.Claude)   // Claude Code
	Codex    = Format(format.Codex)    // a Codex rollout
	Pi       = Format(format.Pi)       // pi
	Pigo     = Format(format.Pigo)     // pigo, versions 1 to 3
	Kandev   = Format(format.Kandev)   // kandev's history
	Kimi     = Format(format.Kimi)     // kimi-code; only a session that came from it can be exported so
	Channels = Format(format.Channels) // a JSON object from channel to native session id; import only
	Markdown = Format(format.Markdown) // export only
	HTML     = Format(format.HTML)     // one self-contained page; export only
)

var (
	importFormats = []Format{Bundle, Claude, Codex, Pi, Pigo, Kandev, Kimi, Channels}
	exportFormats = []Format{Bundle, Claude, Codex, Pi, Pigo, Kandev, Kimi, Markdown, HTML}

	formatAliases = map[Format]Format{"claude-code": Claude, "kimi-code": Kimi, "md": Markdown, "channel-map": Channels}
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
