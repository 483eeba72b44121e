package format

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

var spilledOutput = regexp.MustCompile(`[/\\]([\w-]+)[/\\]tool-results[/\\](\w[\w.-]*)`)

// attachSpilled finds the file that a result was too large for. A fork's is in
// its source's folder, so it is looked for beside the transcript by its last names.
func (c *claudeReader) attachSpilled(rec record, output string) {
	if !strings.HasPrefix(output, "<persisted-output>") || c.Owner != "" || c.batch != nil {
		return
	}
	m := spilledOutput.FindStringSubmatch(output)
	if m == nil {
		return
	}
	f := File{Name: "tool-results/" + m[2], Path: path.Join(path.Dir(c.Path), m[1], "tool-results", m[2])}
	if slices.ContainsFunc(c.Files, func(have File) bool { return have.Name == f.Name }) {
		return
	}
	if info, err := fs.Lstat(c.in.FS, f.Path); err == nil && info.Mode().IsRegular() {
		c.Files = append(c.Files, f)
	} else {
		c.problem(rec.line, Note, "the tool's full output is in %s/%s, which is not here", m[1], f.Name)
	}
}

var uuidPattern = regexp.MustCompile(`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)

// IsUUID reports whether id is a UUID.
func IsUUID(id string) bool { return uuidPattern.MatchString(id) }

// identifyClaude follows Claude Code, for which the file's name is the id,
// unless the file has been renamed to something that cannot be one.
func identifyClaude(t *Transcript, head []record) error {
	var session, agent string
	for _, rec := range head {
		var l struct {
			SessionID   string `json:"sessionId"`
			AgentID     string `json:"agentId"`
			UUID        string `json:"uuid"`
			IsSidechain bool   `json:"isSidechain"`
		}
		unmarshal(rec.raw, &l)
		session = cmp.Or(l.SessionID, session)
		if l.UUID != "" {
			if l.IsSidechain {
				agent = l.AgentID
				if name, ok := strings.CutPrefix(t.ID, "agent-"); ok {
					agent = cmp.Or(agent, name)
				}
			}
			break
		}
	}
	dir := path.Dir(t.Path)
	switch {
	case path.Base(dir) == "subagents":
		t.Owner = session
		if folder := path.Base(path.Dir(dir)); IsUUID(folder) || session == "" {
			t.Owner = folder
		}
	case agent != "":
		t.ID, t.Owner = "agent-"+agent, session
	case !IsUUID(t.ID):
		t.ID = cmp.Or(session, t.ID)
	}
	if t.Owner != "" {
		var meta struct{ Description string }
		if data, err := t.in.readSmall(sidecar(t.Path) + ".meta.json"); err == nil && json.Unmarshal(data, &meta) == nil {
			t.Title = meta.Description
		}
	}
	t.findClaudeSidecar()
	return nil
}

// findClaudeSidecar adds the sub-agents and files in the folder beside a transcript.
func (t *Transcript) findClaudeSidecar() {
	dir := sidecar(t.Path)
	if t.Owner != "" || dir == t.Path || !t.in.exists(dir) {
		return
	}
	t.in.walkFiles(t, dir, func(f File) {
		if strings.HasPrefix(f.Name, "subagents/") && strings.HasPrefix(path.Base(f.Name), "agent-") && path.Ext(f.Name) == ".jsonl" {
			t.related = append(t.related, f.Path)
		} else {
			t.Files = append(t.Files, f)
		}
	})
}

// sidecar returns a transcript's path without its extension: the folder of its sub-agents and files.
func sidecar(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }
