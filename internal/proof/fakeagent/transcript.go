package fakeagent

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// repeatedSummary is the copy in a Codex compaction that the model does not get.
var repeatedSummary = regexp.MustCompile(`"message":".*","replacement_history"`)

// promptKey starts each record of a prompt.
const promptKey = `{"fake_prompt":`

// A session is the file session-ID in $FAKE_DIR. For an agent that keeps
// transcripts under $FAKE_HOME, that is a link to the transcript.
func sessionFile(dir, id string) string { return filepath.Join(dir, "session-"+id) }

// openTranscript takes up the transcript that matches pattern, if there is one.
// It returns $FAKE_REFUSAL, the model's error for a transcript that the fake did not write.
func openTranscript(id, pattern string) (refusal string) {
	home := os.Getenv("FAKE_HOME")
	files, _ := filepath.Glob(filepath.Join(home, pattern))
	if home == "" || id == "" || len(files) != 1 || os.Symlink(files[0], sessionFile(os.Getenv("FAKE_DIR"), id)) != nil {
		return ""
	}
	return os.Getenv("FAKE_REFUSAL")
}

// startTranscript has a new session kept in the named file under $FAKE_HOME, if that is set.
func startTranscript(id, name string) {
	home := os.Getenv("FAKE_HOME")
	if home == "" {
		return
	}
	file := filepath.Join(home, name)
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		exit(err.Error())
	}
	if err := os.Symlink(file, sessionFile(os.Getenv("FAKE_DIR"), id)); err != nil {
		exit(err.Error())
	}
	appendTo("session-"+id, `{"type":"start"}`)
}

// Prompts returns all that a native session holds.
func (f *Fake) Prompts(nativeID string) string {
	data, _ := os.ReadFile(sessionFile(f.dir, nativeID))
	return repeatedSummary.ReplaceAllString(string(data), "")
}

// File returns the file that holds a native session, or "" if there is none.
func (f *Fake) File(nativeID string) string {
	file, _ := filepath.EvalSymlinks(sessionFile(f.dir, nativeID))
	return file
}

// Forget deletes a native session.
func (f *Fake) Forget(nativeID string) error { return os.Remove(f.File(nativeID)) }

func recall(id string) string { return self().Prompts(id) }

// remember adds a prompt to a session, and returns its last word and the session's count of turns.
func remember(id, prompt string) (word string, turns int) {
	holdAt(BeforePrompt)
	record := prompt + "\x1e"
	if info, err := os.Lstat(sessionFile(self().dir, id)); err == nil && !info.Mode().IsRegular() {
		text, _ := json.Marshal(prompt)
		record = promptKey + string(text) + `,"id":"` + rand.Text() + `"}`
	}
	appendTo("session-"+id, record)
	words, held := strings.Fields(prompt), recall(id)
	return words[len(words)-1], strings.Count(held, "\x1e") + strings.Count(held, promptKey)
}
