package acp

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/stemma-store/stemma/internal/jsonio"
)

// toolKinds has the built-in agents' tools, in lower case. An entry has no kind of its own.
var toolKinds = map[string]sdk.ToolKind{
	"read": sdk.ToolKindRead, "read_file": sdk.ToolKindRead, "view": sdk.ToolKindRead, "view_image": sdk.ToolKindRead,

	"edit": sdk.ToolKindEdit, "multiedit": sdk.ToolKindEdit, "notebookedit": sdk.ToolKindEdit, "replace": sdk.ToolKindEdit,
	"write": sdk.ToolKindEdit, "write_file": sdk.ToolKindEdit, "apply_patch": sdk.ToolKindEdit,

	"grep": sdk.ToolKindSearch, "grep_search": sdk.ToolKindSearch, "glob": sdk.ToolKindSearch,

	"bash": sdk.ToolKindExecute, "shell": sdk.ToolKindExecute, "exec_command": sdk.ToolKindExecute, "run_shell_command": sdk.ToolKindExecute,

	"webfetch": sdk.ToolKindFetch, "web_fetch": sdk.ToolKindFetch, "websearch": sdk.ToolKindFetch, "web_search": sdk.ToolKindFetch,
}

// display is how a client shows a tool call.
type display struct {
	title     string
	kind      sdk.ToolKind
	input     json.RawMessage
	locations []sdk.ToolCallLocation
	content   []sdk.ToolCallContent
}

// usualArguments are those that say most about a call, under the names that agents give them.
type usualArguments struct {
	Command  string `json:"command"`
	Cmd      string `json:"cmd"`
	FilePath string `json:"file_path"`
	Path     string `json:"path"`
	Pattern  string `json:"pattern"`
	Query    string `json:"query"`
	URL      string `json:"url"`
	Message  string `json:"message"`

	OldString *string `json:"old_string"`
	NewString *string `json:"new_string"`
}

func describeCall(tool, arguments string) display {
	d := display{kind: cmp.Or(toolKinds[strings.ToLower(tool)], sdk.ToolKindOther), input: json.RawMessage(arguments)}
	if jsonio.Check(d.input) != nil {
		d.input, _ = json.Marshal(arguments) // as a string
	}
	var a usualArguments
	_ = json.Unmarshal(d.input, &a) // a field of another shape stays zero

	file := cmp.Or(a.FilePath, a.Path)
	d.title = cmp.Or(tool, "tool")
	if subject := cmp.Or(a.Command, a.Cmd, a.Pattern, a.Query, a.URL, file, a.Message); subject != "" {
		d.title += ": " + subject
	}
	d.title = oneLine(d.title)
	if !filepath.IsAbs(file) {
		return d
	}
	d.locations = []sdk.ToolCallLocation{{Path: file}}
	if a.OldString != nil && a.NewString != nil {
		d.content = []sdk.ToolCallContent{sdk.ToolDiffContent(file, *a.NewString, *a.OldString)}
	}
	return d
}
