package format

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/stemma-store/stemma/internal/jsonio"
)

const (
	kimiState = "state.json"
	kimiLog   = "wire.jsonl"
)

// claimKimi takes a session's folder, also when it is named by its state or its main log.
func claimKimi(in *Input, at location) bool {
	if !in.wants(Kimi) {
		return false
	}
	dir := at.path
	switch above := path.Join(dir, "..", "..", ".."); {
	case at.isDir && path.Base(path.Dir(dir)) == "cron" && strings.HasPrefix(path.Base(dir), "wd_"):
		in.afterFind = append(in.afterFind, func() { in.reportUnclaimed(at.path) })
		return false
	case at.isDir:
	case at.changed:
		dir = in.kimiSessionAbove(dir)
	case !at.named:
		return false
	case path.Base(dir) == kimiState:
		dir = path.Dir(dir)
	case dir == path.Join(above, "agents", "main", kimiLog):
		dir = above
	default:
		return false
	}
	if !in.isKimiSession(dir) {
		return false
	}
	if !in.seen[dir] {
		in.seen[dir] = true
		in.findKimi(dir)
	}
	return true
}

// kimiSessionAbove returns the folder of the session that has a file, or else the file's name.
func (in *Input) kimiSessionAbove(name string) string {
	for dir := path.Dir(name); dir != path.Dir(dir); dir = path.Dir(dir) {
		if strings.HasPrefix(path.Base(dir), "session_") && in.isKimiSession(dir) {
			return dir
		}
	}
	return name
}

func (in *Input) isKimiSession(dir string) bool {
	return in.exists(path.Join(dir, "agents", "main", kimiLog)) ||
		strings.HasPrefix(path.Base(dir), "session_") && in.exists(path.Join(dir, kimiState))
}

// findKimi reads a session's folder: its state, a log for each agent, files and cron tasks.
func (in *Input) findKimi(dir string) {
	t := in.kimiAgent(dir, "main")
	var state struct {
		ID, Cwd, WorkDir, Title, CustomTitle, ForkedFrom string
		CreatedAt, UpdatedAt                             stamp
		Archived                                         bool
		Custom                                           json.RawMessage
		Agents                                           map[string]struct{ ParentAgentID string }
	}
	if err := in.readJSON(path.Join(dir, kimiState), &state); err != nil {
		t.Add(path.Join(dir, kimiState), 0, Lost, "the session's title and times cannot be read: %v", err)
	}
	t.Header = Header{
		ID: cmp.Or(state.ID, path.Base(dir)), Cwd: cmp.Or(state.Cwd, state.WorkDir), Title: cmp.Or(state.CustomTitle, state.Title),
		ForkedFrom: state.ForkedFrom, Created: cmp.Or(state.CreatedAt.Time, t.Created), Updated: state.UpdatedAt.Time,
	}
	t.Archived = state.Archived
	if t.ForkedFrom != "" {
		t.copiedBefore = state.CreatedAt.Time
	}
	if strings.HasPrefix(string(state.Custom), "{") {
		t.Metadata = state.Custom
	}
	in.Transcripts = append(in.Transcripts, t)

	// Agents are numbered within a session, so their ids need the session's.
	agentID := func(agent string) string {
		if agent == "" || agent == "main" {
			return t.ID
		}
		return t.ID + "/" + agent
	}
	in.walkFiles(t, dir, func(f File) {
		switch parts := strings.Split(f.Name, "/"); {
		case parts[0] == "logs", f.Name == "agents/main/"+kimiLog:
		case len(parts) == 3 && parts[0] == "agents" && parts[2] == kimiLog:
			child := in.kimiAgent(dir, parts[1])
			child.ID, child.Owner, child.Cwd = agentID(parts[1]), agentID(state.Agents[parts[1]].ParentAgentID), t.Cwd
			child.copiedBefore = t.copiedBefore
			in.Transcripts = append(in.Transcripts, child)
		case len(parts) == 4 && parts[0] == "agents" && parts[2] == "cron":
			if task, ok := in.readTask(f.Path, &t.Problems); ok {
				t.Tasks = append(t.Tasks, task)
			}
		default:
			t.Files = append(t.Files, f)
		}
	})
	in.claimTasks(t, dir)

	parts := []string{t.Stamp, strconv.Itoa(len(t.Tasks))}
	for _, f := range t.Files {
		parts = append(parts, f.Name, in.stampOf(f.Path))
	}
	t.Stamp = UUID(strings.Join(parts, " "))
}

func (in *Input) kimiAgent(dir, agent string) *Transcript {
	name := path.Join(dir, "agents", agent, kimiLog)
	t, _, err := in.peek(name)
	if err != nil {
		t = &Transcript{Path: name, in: in}
		if !errors.Is(err, fs.ErrNotExist) {
			t.Add(name, 0, Lost, "%v", err)
		}
	}
	t.Format = Kimi
	return t
}

func (in *Input) readTask(name string, problems *Problems) (task Task, ok bool) {
	if err := in.readJSON(name, &task); err != nil {
		problems.Add(name, 0, Lost, "the cron task cannot be read: %v", err)
		return task, false
	}
	task.ID = cmp.Or(task.ID, sidecar(path.Base(name)))
	return task, true
}

// taggedTasks are those of one workspace, from the time when kimi-code kept
// them outside its sessions, in <home>/cron/<workspace>.
type taggedTasks struct {
	files    []taggedTask
	problems Problems
}

type taggedTask struct {
	Task
	path string
}

func (in *Input) workspaceTasks(dir string) *taggedTasks {
	if in.tagged[dir] == nil {
		tagged := new(taggedTasks)
		in.tagged[dir] = tagged
		files, _ := fs.ReadDir(in.FS, dir) // most homes have none
		for _, f := range files {
			if name := path.Join(dir, f.Name()); path.Ext(name) == ".json" {
				if task, ok := in.readTask(name, &tagged.problems); ok {
					tagged.files = append(tagged.files, taggedTask{task, name})
				}
			}
		}
	}
	return in.tagged[dir]
}

func (in *Input) claimTasks(t *Transcript, dir string) {
	workspace := path.Dir(dir)
	tagged := in.workspaceTasks(path.Join(workspace, "..", "..", "cron", path.Base(workspace)))
	tagged.files = slices.DeleteFunc(tagged.files, func(task taggedTask) bool {
		own := task.Tags["sessionId"] == t.ID
		if own {
			t.Tasks = append(t.Tasks, task.Task)
		}
		return own
	})
}

// reportUnclaimed names the tasks of a workspace that no session took.
func (in *Input) reportUnclaimed(dir string) {
	tagged := in.workspaceTasks(dir)
	for _, p := range tagged.problems.List {
		in.Add(p.File, p.Line, p.Kind, "%s", p.Message)
	}
	for _, task := range tagged.files {
		if id := task.Tags["sessionId"]; id != "" {
			in.Add(task.path, 0, Lost, "the cron task is for session %.64q, which is not here", id)
		} else {
			in.Add(task.path, 0, Lost, "the cron task names no session (add it to one with stemma cron add)")
		}
	}
}

func (in *Input) readJSON(name string, v any) error {
	data, err := in.readSmall(name)
	if err != nil {
		return err
	}
	if err := jsonio.Check(data); err != nil {
		return err
	}
	unmarshal(data, v)
	return nil
}
