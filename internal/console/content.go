package console

import (
	"bytes"
	"encoding/json"
	"html"
	"html/template"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

const (
	// shownBytes is how much of an entry a page holds. The rest is a link away.
	shownBytes = 16 << 10
	// leadBytes is how much comes before a searched word, in a text that has to start late to show it.
	leadBytes = 1 << 10
	// maxFields is the most that a tool's JSON is taken apart into.
	maxFields = 40
)

// excerpt is as much of a text as a page holds.
type excerpt struct {
	HTML template.HTML
	Cut  bool
}

// excerptOf returns the start of a text, or the part with the first of a query's words, which it marks.
func excerptOf(text, query string, limit int) excerpt {
	var before, after string
	if found := store.Highlights(query, text); len(found) > 0 && found[0].End > limit {
		start := max(0, found[0].Start-min(leadBytes, limit/4))
		for start > 0 && !utf8.RuneStart(text[start]) {
			start--
		}
		before, text = "…", text[start:]
	}
	text, cut := textio.Cut(text, limit)
	if cut {
		after = "…"
	}
	return excerpt{template.HTML(before + marked(text, query) + after), before != "" || cut}
}

// marked returns a text as HTML, with a query's words marked.
func marked(text, query string) string {
	return markSpans(text, store.Highlights(query, text), textio.Escape)
}

func markSpans(text string, spans []store.Highlight, escape func(string) string) string {
	var out strings.Builder
	at := 0
	for _, m := range spans {
		out.WriteString(html.EscapeString(escape(text[at:m.Start])) + "<mark>" + html.EscapeString(escape(text[m.Start:m.End])) + "</mark>")
		at = m.End
	}
	return out.String() + html.EscapeString(escape(text[at:]))
}

var betweenTags = regexp.MustCompile(`>[^<]+`)

// prose renders a reply. It reports false if that would hide a query's words, as in a link's address.
func prose(text, query string) (excerpt, bool) {
	start, cut := textio.Cut(text, shownBytes)
	rendered := string(renderMarkdown(textio.Escape(start)))
	if query == "" || len(store.Highlights(query, text)) == 0 {
		return excerpt{template.HTML(rendered), cut}, true
	}
	rendered = betweenTags.ReplaceAllStringFunc(rendered, func(part string) string { return ">" + marked(html.UnescapeString(part[1:]), query) })
	return excerpt{template.HTML(rendered), cut}, strings.Contains(rendered, "<mark>")
}

// field is a part of a tool's arguments or output. Without a name, it is all of it.
type field struct {
	Name string
	excerpt
	// Short marks one that fits beside its name.
	Short bool
}

// member is a name in a JSON object, and the text that its value stands for.
type member struct {
	name, text string
	raw        json.RawMessage
}

func (m member) isString() bool { return bytes.HasPrefix(m.raw, []byte(`"`)) }

// membersOf takes a JSON object apart, in its own order. It returns nil for anything else.
func membersOf(content string) (members []member) {
	decoder := json.NewDecoder(strings.NewReader(content))
	if open, _ := decoder.Token(); open != json.Delim('{') || !json.Valid([]byte(content)) {
		return nil
	}
	for decoder.More() {
		var m member
		name, err := decoder.Token()
		if err != nil || decoder.Decode(&m.raw) != nil || len(members) == maxFields {
			return nil
		}
		m.name, _ = name.(string)
		if !m.isString() || json.Unmarshal(m.raw, &m.text) != nil {
			m.text = indented(m.raw)
		}
		members = append(members, m)
	}
	return members
}

// indented lays out JSON, unless it is short, or so large or deep that the spaces would swamp it.
func indented(raw []byte) string {
	const shortBytes, maxBytes, maxDepth = 80, 1 << 20, 16
	var out bytes.Buffer
	if len(raw) <= shortBytes || len(raw) > maxBytes || depthOf(raw) > maxDepth || json.Indent(&out, raw, "", "  ") != nil {
		return string(raw)
	}
	return out.String()
}

func depthOf(raw []byte) (deepest int) {
	decoder, depth := json.NewDecoder(bytes.NewReader(raw)), 0
	decoder.UseNumber() // so that no number is out of range
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		switch token {
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
		deepest = max(deepest, depth)
	}
	return deepest
}

// editNames are what agents' tools call the text to find and the text to put in its place.
var editNames = [][2]string{{"old_string", "new_string"}, {"oldString", "newString"}, {"oldText", "newText"}, {"old_str", "new_str"}}

// editIn returns the change that an object describes, as a diff, and its other members.
func editIn(members []member) (change string, rest []member) {
	for _, names := range editNames {
		old := slices.IndexFunc(members, func(m member) bool { return m.name == names[0] })
		next := slices.IndexFunc(members, func(m member) bool { return m.name == names[1] })
		if old < 0 || next < 0 || members[old].text == members[next].text {
			continue
		}
		_, hunks, _ := strings.Cut(string(diff.Diff("", asLines(members[old].text), "", asLines(members[next].text))), " @@\n")
		// The line numbers of its hunks would be taken for the file's.
		change = hunkHeader.ReplaceAllString(hunks, "⋯")
		for i, m := range members {
			if i != old && i != next {
				rest = append(rest, m)
			}
		}
		return change, rest
	}
	return "", members
}

var (
	hunkHeader = regexp.MustCompile(`(?m)^@@.*$`)
	patchStart = regexp.MustCompile(`^(\*\*\* Begin Patch|diff --git |--- .*\n\+\+\+ )`)
)

func asLines(text string) []byte {
	if text == "" {
		return nil
	}
	return []byte(text + "\n")
}

// fieldsOf shows a call's arguments or a tool's output: strings as the text that they stand for, and edits as diffs.
func fieldsOf(content, query string) []field {
	b := fieldBuilder{query: query, left: shownBytes}
	members := membersOf(content)
	if len(members) == 0 {
		b.add("", content, false)
		return b.fields
	}
	change, members := editIn(members)
	for _, m := range members {
		if changes := editsIn(m); changes != "" {
			b.add(m.name, changes, true)
		} else {
			b.add(m.name, m.text, false)
		}
	}
	if change != "" {
		b.add("", change, true)
	}
	if query != "" && !b.found { // the word is in a name, or in a line that a diff leaves out
		b.addIfFound(content)
	}
	return b.fields
}

// editsIn returns a list of edits as one diff, or "" if a member is anything else.
func editsIn(m member) string {
	var edits []json.RawMessage
	if m.name != "edits" || json.Unmarshal(m.raw, &edits) != nil {
		return ""
	}
	changes := make([]string, len(edits))
	for i, edit := range edits {
		change, rest := editIn(membersOf(string(edit)))
		if change == "" || len(rest) > 0 {
			return ""
		}
		changes[i] = change
	}
	return strings.Join(changes, "⋯\n")
}

type fieldBuilder struct {
	query  string
	left   int // of shownBytes
	found  bool
	fields []field
}

func (b *fieldBuilder) add(name, text string, isDiff bool) {
	const shortBytes = 100
	f := field{Name: line(60, name), excerpt: excerptOf(text, b.query, max(b.left, leadBytes))}
	if isDiff || patchStart.MatchString(text) {
		f.HTML = colourDiff(f.HTML)
	} else {
		f.Short = name != "" && len(text) <= shortBytes && !strings.Contains(text, "\n")
	}
	b.left -= len(text)
	b.found = b.found || strings.Contains(string(f.HTML), "<mark>")
	b.fields = append(b.fields, f)
}

func (b *fieldBuilder) addIfFound(content string) {
	text := store.Entry{Type: store.EntryToolCall, Content: content}.SearchText()
	if len(store.Highlights(b.query, text)) > 0 {
		b.add("as searched", text, false)
	}
}

var changedLine = regexp.MustCompile(`(?m)^[-+].*\n?`)

func colourDiff(text template.HTML) template.HTML {
	return template.HTML(changedLine.ReplaceAllStringFunc(string(text), func(line string) string {
		if line[0] == '+' {
			return "<ins>" + line + "</ins>"
		}
		return "<del>" + line + "</del>"
	}))
}

// previewOf is one line for a folded entry. For a call, it is the first text among the arguments.
func previewOf(content string) string {
	for _, m := range membersOf(content) {
		if m.isString() {
			return line(160, m.text)
		}
	}
	return line(160, content)
}
