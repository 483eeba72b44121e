package format

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"path"
	"path/filepath"
	"strings"
)

// Gemini is the format of Gemini CLI: a log to replay or, in old versions, one document.
const Gemini Name = "gemini"

func geminiFormat() Format {
	return Format{
		Name: Gemini, Aliases: []Name{"gemini-cli"}, Program: "Gemini CLI", Agent: "gemini", Binds: true, InPlace: true, OwnSessionsOnly: true,
		Paths: func(env Env) []string { return []string{filepath.Join(env.dir("GEMINI_CLI_HOME"), ".gemini", "tmp")} },
		claim: claimGeminiDocument,
		detect: func(f fields) bool {
			return isGeminiHeader(f) || f.kind() == "gemini" && f.has("id") && f.has("content")
		},
		identify: identifyGeminiLog,
		codec: func(*Transcript) codec {
			return codec{keys: []string{"id", "type", "content"}, idKey: "id", decoder: geminiDecoder}
		},
		encoder: func(o *output) encoder { return geminiEncoder{o} },
	}
}

func isGeminiHeader(f fields) bool {
	return f.has("sessionId") && f.has("projectHash") && !f.has("type")
}

func claimGeminiDocument(in *Input, at location) bool {
	if at.isDir || !in.wants(Gemini) || hasRecordsExtension(at.path) {
		return false
	}
	inChats := path.Ext(at.path) == ".json" && geminiProject(at.path) != ""
	if inChats && !at.named && (in.exists(at.path+"l") || in.skips(at.path)) {
		return true // resuming a document starts a log beside it, with all of its messages
	}
	kind := documentKind{Gemini, []string{"sessionId", "projectHash", "messages"}, isGeminiHeader, identifyGemini}
	return (inChats || at.named) && in.claimDocument(at, kind)
}

// geminiProject returns the project folder that a session's file is in, if it is in one.
func geminiProject(name string) string {
	for _, chats := range []string{path.Dir(name), path.Dir(path.Dir(name))} {
		if path.Base(chats) == "chats" {
			return path.Dir(chats)
		}
	}
	return ""
}

func identifyGeminiLog(t *Transcript, head []record) error {
	for _, rec := range head {
		if f := fieldsOf(rec.raw); isGeminiHeader(f) {
			identifyGemini(t, f)
			t.Preamble = rec.raw
			if f.has("messages") {
				t.Preamble = nil // it is read like any other record
			}
			return nil
		}
	}
	t.Add(t.Path, 1, Repaired, "the header is missing, so the session is named after the file")
	return nil
}

func identifyGemini(t *Transcript, header fields) {
	var h struct {
		SessionID, ProjectHash, Kind, Summary string
		StartTime, LastUpdated                stamp
	}
	t.Preamble = marshal(header)
	unmarshal(t.Preamble, &h)
	t.ID, t.Title, t.Cwd = cmp.Or(h.SessionID, sidecar(path.Base(t.Path))), h.Summary, t.in.geminiCwd(t.Path, h.ProjectHash)
	t.Created, t.Updated = cmp.Or(h.StartTime.Time, t.Created), h.LastUpdated.Time
	if folder := path.Base(path.Dir(t.Path)); h.Kind == "subagent" && folder != "chats" && folder != "." {
		t.Owner = folder
	}
	if bad := cmp.Or(h.StartTime.unreadable, h.LastUpdated.unreadable); bad != "" {
		t.Add(t.Path, 1, Repaired, "time %.64q is not RFC 3339 or a Unix time, and is ignored", bad)
	}
}

// geminiCwd finds the directory of a session, whose own file has only a hash of it.
func (in *Input) geminiCwd(name, projectHash string) string {
	project := geminiProject(name)
	if project == "" {
		return ""
	}
	if root, _ := in.readBeside(path.Join(project, ".project_root")); len(root) > 0 { // without it, the registry may know
		return strings.TrimSpace(string(root))
	}
	var registry struct{ Projects map[string]string }
	data, _ := in.readBeside(path.Join(project, "..", "..", "projects.json")) // old versions have neither
	unmarshal(data, &registry)
	for dir, folder := range registry.Projects {
		if sum := sha256.Sum256([]byte(dir)); folder == path.Base(project) || hex.EncodeToString(sum[:]) == projectHash {
			return dir
		}
	}
	return ""
}
