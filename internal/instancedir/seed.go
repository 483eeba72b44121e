package instancedir

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/stemma-store/stemma/internal/failpoint"
	"github.com/stemma-store/stemma/internal/safefs"
	"github.com/stemma-store/stemma/store/agent"
)

var byteOrderMark = []byte("\ufeff")

// File is one file to copy.
type File struct {
	Name   string // slash-separated, under the directory
	Source string // the user's own, which is only ever read

	// Load sets the rest.
	Missing   bool      // there is no source
	Blanked   bool      // the copy lacks a refresh token that the source has
	ExpiresAt time.Time // when the access token expires, if that is known
	content   []byte
}

// Load reads the source, which may be a symlink. A source that does not exist
// is no error. Refresh tokens are blanked unless plain is set.
func (f *File) Load(plain bool) error {
	content, err := safefs.ReadTrusted(f.Source)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		f.Missing = true
		return nil
	}
	if err != nil {
		return err
	}
	f.content, f.ExpiresAt = content, expiry(content)
	if !plain {
		f.content = withoutRefreshTokens(content)
		f.Blanked = len(f.content) < len(content)
	}
	return nil
}

// Seed is all that goes into an instance. It is read before anything is written.
type Seed struct {
	Layout agent.Layout
	// Auth and Config are the files that are copied whole.
	Auth, Config []File
	// Partial are the files from which keys are copied, if they have any.
	Partial []File

	keys map[string]object // to set, by the file's name in the instance
}

// object is a JSON object. Among keys to set, a nil value removes its key.
type object map[string]json.RawMessage

// LoadSeed reads the user's files. Without a userHome they are looked for where
// this process's environment says.
func LoadSeed(l agent.Layout, userHome string) (Seed, error) {
	seed := Seed{Layout: l, keys: map[string]object{}}
	for file, text := range l.Settings {
		seed.setKeys(file, parseObject([]byte(text)))
	}
	auth, config := AuthFilesOn(l, runtime.GOOS), l.ConfigFiles
	if !l.CopyConfig {
		config = nil
	}
	if len(auth)+len(config)+len(l.AuthKeys) == 0 {
		return seed, nil
	}
	user, err := findUser(userHome)
	if err != nil {
		return seed, err
	}
	for _, keys := range l.AuthKeys {
		seed.loadKeys(user, keys)
	}
	seed.Auth, err = user.load(l, auth)
	if err != nil {
		return seed, err
	}
	seed.Config, err = user.load(l, config)
	return seed, err
}

// user is whoever owns the login.
type user struct {
	home   string
	getenv func(string) string
}

func findUser(home string) (user, error) {
	if home != "" {
		return user{home, func(string) string { return "" }}, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return user{}, fmt.Errorf("find the auth files: %w", err)
	}
	return user{home, os.Getenv}, nil
}

func (u user) load(l agent.Layout, names []string) ([]File, error) {
	files := make([]File, len(names))
	for i, name := range names {
		files[i] = File{Name: Rel(name), Source: Source(l, name, u.home, u.getenv)}
		if err := files[i].Load(l.PlainCopy); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// loadKeys passes over a source that it cannot parse. That file is mostly other
// state, which the agent may be rewriting, and most users' login is not in it.
func (s *Seed) loadKeys(u user, keys agent.AuthKeys) {
	source, moved := movedSource(s.Layout, keys.To, u.getenv)
	if !moved {
		source = under(u.home, keys.From)
	}
	f := File{Name: Rel(keys.To), Source: source}
	err := f.Load(s.Layout.PlainCopy)
	have := parseObject(f.content)
	if err != nil || have == nil && !f.Missing {
		return
	}
	for _, key := range keys.Keys {
		s.setKeys(keys.To, object{key: have[key]})
	}
	if slices.ContainsFunc(keys.Keys, func(key string) bool { return have[key] != nil }) {
		s.Partial = append(s.Partial, File{Name: f.Name, Source: f.Source})
	}
}

func (s *Seed) setKeys(file string, keys object) {
	if s.keys[Rel(file)] == nil {
		s.keys[Rel(file)] = object{}
	}
	maps.Copy(s.keys[Rel(file)], keys)
}

// write puts the seed under root. All else there stays.
func (s Seed) write(root *os.Root) error {
	for _, dir := range slices.AppendSeq([]string{s.Layout.SessionDir}, maps.Values(s.Layout.HomeEnv)) {
		if err := safefs.MakeDirs(root, Rel(dir)); err != nil {
			return err
		}
	}
	if err := failpoint.Hit("copy an instance's auth files"); err != nil {
		return err
	}
	contents := map[string][]byte{}
	for _, f := range slices.Concat(s.Auth, s.Config) {
		if !f.Missing {
			contents[f.Name] = f.content
		}
	}
	for name, keys := range s.keys {
		base, copied := contents[name]
		if !copied {
			base, _ = safefs.Read(root, name) // what cannot be read safely is replaced
		}
		// An agent that is running may be writing the file too, so it is touched only if it must change.
		if merged, changed := withKeys(base, keys); changed {
			contents[name] = merged
		}
	}
	for name, content := range contents {
		if err := safefs.Write(root, name, content); err != nil {
			return err
		}
	}
	return nil
}

// withKeys returns base with keys set. A base that is no JSON object is of no
// use to the agent either, and counts as empty.
func withKeys(base []byte, keys object) (merged []byte, changed bool) {
	all := object{}
	maps.Copy(all, parseObject(base))
	for key, value := range keys {
		changed = changed || !bytes.Equal(all[key], value)
		all[key] = value
		if value == nil {
			delete(all, key)
		}
	}
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	_ = enc.Encode(all) // every value was parsed as JSON
	return out.Bytes(), changed
}

// parseObject returns nil for what is no JSON object.
func parseObject(content []byte) (o object) {
	_ = json.Unmarshal(bytes.TrimPrefix(content, byteOrderMark), &o)
	return o
}
