package fakeagent

import (
	"os"
	"path/filepath"
	"regexp"
)

// repeatedSummary is the copy in a Codex compaction that the model does not get.
var repeatedSummary = regexp.MustCompile(`"message":".*","replacement_history"`)

// adopt takes up a session that the fake does not know, if a transcript under
// $FAKE_HOME matches pattern. It returns $FAKE_REFUSAL, the model's error for one.
func adopt(id, pattern string) (refusal string) {
	home := os.Getenv("FAKE_HOME")
	files, _ := filepath.Glob(filepath.Join(home, pattern))
	if home == "" || id == "" || len(files) != 1 || recall(id) != "" {
		return ""
	}
	records, err := os.ReadFile(files[0])
	if err != nil {
		exit(err.Error())
	}
	appendTo("session-"+id, repeatedSummary.ReplaceAllString(string(records), ""))
	return os.Getenv("FAKE_REFUSAL")
}
