// Package config reads a home's optional config.toml.
package config

import (
	"bytes"
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store/agent"
)

const (
	fileName = "config.toml"
	maxBytes = 1 << 20
)

// Config is the built-in settings with config.toml laid over them.
type Config struct {
	// DefaultAgent runs a turn that names no agent.
	DefaultAgent string
	// Synchronous is "full" (the default) or "normal".
	Synchronous string
	// AllowNetworkFS lets the home be on a network file system.
	AllowNetworkFS bool
	// Prune holds the limits that serve keeps the store to.
	Prune Prune
	// Queue holds the limits on detached turns and cron fires.
	Queue Queue
	// Watch lists the files and folders that serve keeps importing, as absolute paths.
	Watch []string

	agents   map[string]agent.Spec
	askFirst bool
}

// document is the file's shape.
type document struct {
	DefaultAgent   string                `toml:"default_agent"`
	Synchronous    synchronous           `toml:"synchronous"`
	AllowNetworkFS bool                  `toml:"allow_network_fs"`
	Prune          Prune                 `toml:"prune"`
	Queue          Queue                 `toml:"queue"`
	Watch          []string              `toml:"watch"`
	Agents         map[string]agentTable `toml:"agents"`
}

type synchronous struct{ level string }

func (s *synchronous) UnmarshalText(text []byte) error {
	s.level = string(text)
	if s.level != "full" && s.level != "normal" {
		return fmt.Errorf(`%.64q is not "full" or "normal"`, text)
	}
	return nil
}

// values is a first pass over the file. The decoder gives a wrong word its line
// only where the field is a struct, and a bare number only where it is a string.
type values struct {
	Prune struct {
		OlderThan string `toml:"older_than"`
		MaxSize   string `toml:"max_size"`
	} `toml:"prune"`
	Queue struct {
		Grace string `toml:"grace"`
	} `toml:"queue"`
	Agents map[string]struct {
		Driver      word[agent.Driver, *agent.Driver] `toml:"driver"`
		Home        word[agent.Home, *agent.Home]     `toml:"home"`
		Permissions word[agent.Policy, *agent.Policy] `toml:"permissions"`
		Timeout     string                            `toml:"timeout"`
		Silence     string                            `toml:"silence_timeout"`
		Approval    string                            `toml:"approval_timeout"`
		IdleTTL     string                            `toml:"idle_ttl"`
	} `toml:"agents"`
}

type word[T any, P interface {
	*T
	encoding.TextUnmarshaler
}] struct{}

func (*word[T, P]) UnmarshalText(text []byte) error { return P(new(T)).UnmarshalText(text) }

// Load reads config.toml in home. Without one it returns the built-in settings.
func Load(home string) (*Config, error) {
	path := filepath.Join(home, fileName)
	data, err := read(path)
	if err != nil {
		return nil, err
	}
	if err := toml.Unmarshal(data, new(values)); err != nil {
		return nil, describe(path, err)
	}
	doc := document{Synchronous: synchronous{"full"}, Queue: defaultQueue}
	if err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&doc); err != nil {
		return nil, describe(path, err)
	}

	c := &Config{
		DefaultAgent:   doc.DefaultAgent,
		Synchronous:    doc.Synchronous.level,
		AllowNetworkFS: doc.AllowNetworkFS,
		Prune:          doc.Prune,
		Queue:          doc.Queue,
	}
	for _, item := range doc.Watch {
		watched, err := absolute(item, home)
		if err != nil {
			return nil, fault.Invalidf("%s: watch: %w", path, err)
		}
		c.Watch = append(c.Watch, watched)
	}
	c.agents, err = readAgents(data)
	if err != nil {
		return nil, fault.Invalidf("%s: %w", path, err)
	}
	if c.DefaultAgent != "" {
		if _, err := c.Agent(c.DefaultAgent); err != nil {
			return nil, fault.Invalidf("%s: default_agent: %s", path, err.Error())
		}
	}
	return c, nil
}

// absolute takes "~" for the user's home, and any other relative path from dir.
func absolute(path, dir string) (string, error) {
	switch {
	case path == "":
		return "", errors.New("a path is empty")
	case path == "~" || strings.HasPrefix(path, "~/"):
		userHome, err := os.UserHomeDir()
		return filepath.Join(userHome, path[1:]), err
	case filepath.IsAbs(path):
		return filepath.Clean(path), nil
	}
	return filepath.Abs(filepath.Join(dir, path))
}

// Agent returns the agent of that name, built in or configured.
func (c *Config) Agent(name string) (agent.Spec, error) {
	spec, ok := c.agents[name]
	if !ok {
		return agent.Spec{}, fault.NotFoundf("agent %.64q is not one of %s (add it as an [agents.NAME] table in %s)",
			name, strings.Join(slices.Sorted(maps.Keys(c.agents)), ", "), fileName)
	}
	if c.askFirst {
		return asking(spec)
	}
	return spec, nil
}

// Agents returns every agent, in order of name.
func (c *Config) Agents() []agent.Spec {
	return slices.SortedFunc(maps.Values(c.agents), func(a, b agent.Spec) int { return cmp.Compare(a.Name, b.Name) })
}

// read returns the file as UTF-8, whichever byte order mark an editor gave it.
func read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(textio.NewReader(f), maxBytes+1))
	if len(data) > maxBytes {
		return nil, fault.TooLargef("%s is larger than the limit of %d bytes", path, maxBytes)
	}
	return data, err
}

// describe names the line and the key. It never quotes the line, which may hold an API key.
func describe(path string, err error) error {
	at, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fault.Invalidf("%s: %w", path, err)
	}
	line, _ := at.Position()
	key, cause := strings.Join(at.Key(), "."), strings.TrimPrefix(at.Error(), "toml: ")
	if _, unknown := errors.AsType[*toml.StrictMissingError](err); unknown {
		return fault.Invalidf("%s line %d: unknown key %q (docs/configuration.md lists the keys)", path, line, key)
	}
	if _, goType, mismatch := strings.Cut(cause, " of type "); mismatch {
		cause = "must be " + expected(goType)
	}
	if key != "" {
		cause = key + ": " + cause
	}
	return fault.Invalidf("%s line %d: %s", path, line, cause)
}

func expected(goType string) string {
	switch {
	case strings.HasPrefix(goType, "[]"):
		return `an array of strings, such as ["program", "--flag"]`
	case strings.HasPrefix(goType, "map["):
		return "a table"
	case goType == "bool":
		return "true or false"
	case goType == "uint":
		return "a whole number"
	default:
		return "a string in quotes"
	}
}
