package transcript

import (
	"os"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/format"
)

// Home is a place where an agent keeps its sessions.
type Home struct {
	// Program is the agent, as people call it.
	Program string
	// Path is the file or folder to give to [Import] or [Watch].
	Path string
	// Exists is false until the agent has made it.
	Exists bool
}

// Homes returns where the known agents keep this user's sessions, heeding their
// own environment variables. If only is not empty, it keeps to that format.
func Homes(only Format) ([]Home, error) {
	only, err := only.oneOf(func(f format.Format) bool { return f.Paths != nil })
	if err != nil {
		return nil, err
	}
	userHome, err := os.UserHomeDir()
	if err != nil {
		return nil, fault.Invalidf("cannot tell where the agents keep their sessions: %w (give a path)", err)
	}
	var homes []Home
	for _, f := range format.All() {
		if f.Paths == nil || only != "" && only != Format(f.Name) {
			continue
		}
		for _, path := range f.Paths(format.Env{Home: userHome, Getenv: os.Getenv}) {
			_, err := os.Stat(path)
			// An import says why, if there is something that cannot be read.
			homes = append(homes, Home{Program: f.Program, Path: path, Exists: err == nil || os.IsPermission(err)})
		}
	}
	return homes, nil
}
