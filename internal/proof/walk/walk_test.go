//go:build unix

package walk_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/fakeagent"
	"github.com/stemma-store/stemma/internal/proof/rig"
	"github.com/stemma-store/stemma/internal/proof/walk"
	"github.com/stemma-store/stemma/store/runner"
)

func TestMain(m *testing.M) {
	fakeagent.Main()
	rig.Main(m)
}

func TestWalk(t *testing.T) {
	for stream := range rig.Size(2, 10) {
		t.Run(fmt.Sprint(stream), func(t *testing.T) {
			t.Parallel()
			tally := walk.Run(t, newFakes(t), rig.Rand(stream), rig.Size(30, 200))
			assert.NotZero(t, tally.Turns["native"])
		})
	}
}

// fakes is a world with a fake agent of each driver, which share one provider.
type fakes struct {
	*rig.Home
	agents   map[string]*fakeagent.Fake
	provider fakeagent.Provider
}

func newFakes(t *testing.T) *fakes {
	f := &fakes{Home: rig.NewHome(t), agents: map[string]*fakeagent.Fake{}}
	type table struct {
		Driver     string            `toml:"driver"`
		Command    []string          `toml:"command"`
		Continue   []string          `toml:"continue_command,omitempty"`
		Env        map[string]string `toml:"env"`
		SessionDir string            `toml:"session_dir,omitempty"`
		HomeEnv    map[string]string `toml:"home_env,omitempty"`
	}
	tables := map[string]table{}
	for _, name := range f.Agents() {
		fake := fakeagent.New(t, strings.TrimPrefix(name, "fake-"))
		switch fake.Name {
		case "claude", "codex":
			fake.KeepTranscripts()
		case "command":
			fake.TakeSessionIDs()
		}
		f.agents[name] = fake
		tables[name] = table{string(fake.Driver), fake.Command, fake.ContinueCommand, fake.Env, fake.SessionDir, fake.HomeEnv}
	}
	config, err := toml.Marshal(map[string]map[string]table{"agents": tables})
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(f.Dir, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(f.Dir, "config.toml"), config, 0o600))
	f.provider.Context = f.Context()
	f.set(f.provider)
	return f
}

func (*fakes) Agents() []string {
	return []string{"fake-claude", "fake-codex", "fake-opencode", "fake-command"}
}

func (f *fakes) Transcript(agent, nativeID string) (string, bool) {
	return f.agents[agent].File(nativeID), f.agents[agent].Rebuilds()
}

func (*fakes) Prompt(marker string, tool bool) string {
	if tool {
		return "#" + marker + " TOOL"
	}
	return "#" + marker + " "
}

func (*fakes) Seen(_ string, result runner.Result) []string {
	_, list, _ := strings.Cut(result.Text, "saw=[")
	return strings.Fields(strings.TrimSuffix(list, "]"))
}

func (*fakes) Context() int { return 300_000 }

// set changes the provider until stop is called.
func (f *fakes) set(p fakeagent.Provider) (stop func()) {
	for _, fake := range f.agents {
		fake.SetProvider(p)
	}
	return func() { f.set(f.provider) }
}

func (f *fakes) Fail(status int) func() {
	p := f.provider
	p.Error = map[int]string{
		http.StatusUnauthorized: fakeagent.LoggedOut, http.StatusTooManyRequests: fakeagent.Limited, http.StatusInternalServerError: fakeagent.Down,
	}[status]
	return f.set(p)
}

func (f *fakes) RefuseOnce(string) func() {
	p := f.provider
	p.Error, p.Times = fakeagent.Malformed, 1
	return f.set(p)
}

func (f *fakes) RefuseSession(_, nativeID string) {
	f.provider.Refuses = nativeID
	f.set(f.provider)
}

func (f *fakes) Hold(_ string, r *rand.Rand) (func() bool, func()) {
	p := f.provider
	p.Hold = []fakeagent.Point{fakeagent.BeforePrompt, fakeagent.AtModel}[r.IntN(2)]
	return func() bool {
		for _, fake := range f.agents {
			if fake.IsHeld() {
				return true
			}
		}
		return false
	}, f.set(p)
}
