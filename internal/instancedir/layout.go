package instancedir

import (
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store/agent"
)

// homeMark stands for a home directory at the start of a path template.
const homeMark = "{home}"

// Rel returns a layout's path relative to the home, and "." for the home itself.
func Rel(template string) string {
	if template == homeMark || template == "~" {
		return "."
	}
	for _, prefix := range []string{homeMark + "/", "~/"} {
		if rest, ok := strings.CutPrefix(template, prefix); ok {
			return path.Clean(rest)
		}
	}
	return path.Clean(template)
}

// AuthFilesOn returns the auth files for an operating system, as Go names it.
func AuthFilesOn(l agent.Layout, goos string) []string {
	if files, ok := l.AuthFilesByOS[goos]; ok {
		return files
	}
	return l.AuthFiles
}

// Env returns the variables that give a process on this host dir as its home.
// It is empty for a layout that names no state and no login.
func Env(l agent.Layout, dir string) map[string]string {
	env := map[string]string{}
	for name, template := range homeEnv(l) {
		env[name] = under(dir, template)
	}
	return env
}

// Mounted reports whether a container gets a mount.
func Mounted(l agent.Layout) bool { return l.SessionDir != "" && l.Target != "" }

// ContainerEnv is Env as seen by a container that mounts SessionDir at Target.
// A variable that has no place there is left out.
func ContainerEnv(l agent.Layout) map[string]string {
	env := map[string]string{}
	if !Mounted(l) {
		return env
	}
	state, target := Rel(l.SessionDir), path.Clean(l.Target)
	for name, template := range homeEnv(l) {
		if below, ok := within(state, Rel(template)); ok {
			env[name] = path.Join(target, below)
		} else if above, ok := within(Rel(template), state); ok && strings.HasSuffix(target, "/"+above) {
			env[name] = path.Clean(strings.TrimSuffix(target, above))
		}
	}
	return env
}

// Source returns where the user keeps one of the layout's files: under home,
// unless getenv has one of HomeEnv's variables pointing elsewhere.
func Source(l agent.Layout, file, home string, getenv func(string) string) string {
	if source, moved := movedSource(l, file, getenv); moved {
		return source
	}
	return under(home, file)
}

func movedSource(l agent.Layout, file string, getenv func(string) string) (source string, moved bool) {
	for _, name := range slices.Sorted(maps.Keys(l.HomeEnv)) {
		if rest, ok := within(Rel(l.HomeEnv[name]), Rel(file)); ok && getenv(name) != "" {
			return under(getenv(name), rest), true
		}
	}
	return "", false
}

func under(dir, template string) string { return filepath.Join(dir, filepath.FromSlash(Rel(template))) }

// Secrets returns the files in an instance that may hold a credential of the user's.
func Secrets(l agent.Layout) []string {
	files := slices.Concat(AuthFilesOn(l, runtime.GOOS), l.ConfigFiles)
	for _, keys := range l.AuthKeys {
		files = append(files, keys.To)
	}
	for i, file := range files {
		files[i] = Rel(file)
	}
	return files
}

func homeEnv(l agent.Layout) map[string]string {
	if len(l.HomeEnv) == 0 && (l.SessionDir != "" || len(l.AuthFiles)+len(l.AuthFilesByOS) > 0) {
		return map[string]string{"HOME": homeMark}
	}
	return l.HomeEnv
}

// within returns name relative to dir, if it is dir or lies under it.
func within(dir, name string) (string, bool) {
	switch dir {
	case ".":
		return name, true
	case name:
		return ".", true
	}
	return strings.CutPrefix(name, dir+"/")
}

var envName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Check refuses a layout with a path that leaves the home, or a malformed field.
func Check(l agent.Layout) error {
	if l.SessionDir != "" && !underHome(l.SessionDir) {
		return outsideHome("session_dir", l.SessionDir)
	}
	if l.Target != "" && !path.IsAbs(l.Target) {
		return fault.Invalidf("target %q must be an absolute path in the container, such as /root/.codex", l.Target)
	}
	for name, dir := range l.HomeEnv {
		if !envName.MatchString(name) {
			return fault.Invalidf("home_env: %q is not a variable's name", name)
		}
		if !underHome(dir) {
			return outsideHome("home_env."+name, dir)
		}
	}
	for file, text := range l.Settings {
		if parseObject([]byte(text)) == nil {
			return fault.Invalidf("settings for %q must be a JSON object", file)
		}
	}
	var partial []string
	for _, keys := range l.AuthKeys {
		partial = append(partial, keys.From, keys.To)
	}
	for field, files := range map[string][]string{
		"auth_files":       l.AuthFiles,
		"auth_files_by_os": slices.Concat(slices.Collect(maps.Values(l.AuthFilesByOS))...),
		"auth_keys":        partial,
		"config_files":     l.ConfigFiles,
		"settings":         slices.Collect(maps.Keys(l.Settings)),
	} {
		for _, file := range files {
			if !underHome(file) || Rel(file) == "." {
				return outsideHome(field, file)
			}
		}
	}
	return nil
}

func underHome(template string) bool {
	rel := Rel(template)
	return fs.ValidPath(rel) && filepath.IsLocal(rel) && !strings.Contains(rel, homeMark) && !strings.ContainsAny(rel, "\\\x00")
}

func outsideHome(field, template string) error {
	return fault.Invalidf("%s: %q must be a path under the home, such as {home}/.codex/auth.json", field, template)
}
