//go:build unix

package crash

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/rig"
	"github.com/stemma-store/stemma/store"
)

// TestAKilledRedaction kills a redaction of many things, which takes many
// commits. A second must finish it, and still know all that the first changed.
func TestAKilledRedaction(t *testing.T) {
	t.Parallel()
	const secret = "made-up-secret-zq7xk2"
	ctx, source := t.Context(), rig.NewHome(t).Open()
	say := func(text string) {
		_, err := source.Append(ctx, store.AppendParams{SessionID: "a", Create: true, Entries: []store.Entry{store.UserMessage(text)}})
		require.NoError(t, err)
	}
	bring := func(t *testing.T, s *store.Store) {
		bundle, err := source.Export(ctx, "a")
		require.NoError(t, err)
		_, err = s.Import(ctx, store.ImportParams{Bundle: bundle})
		require.NoError(t, err)
	}
	say("use " + secret)
	_, err := source.PutFile(ctx, store.PutFileParams{SessionID: "a", Path: "env", Content: strings.NewReader("KEY=" + secret)})
	require.NoError(t, err)
	_, err = source.AddCronTask(ctx, store.AddCronTaskParams{SessionID: "a", Name: secret, Expr: "@yearly", Prompt: "use " + secret})
	require.NoError(t, err)
	template := rig.NewHome(t)
	s := template.Open()
	bring(t, s)
	require.NoError(t, s.Close())
	say("and more")

	redact := rig.State{}.Redact(secret)
	chosen := rig.Sample(rig.Distinct(template.Clone(t).Steps(redact)), 3)
	for _, n := range chosen {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			h := template.Clone(t)
			_, err := h.KillAt(n).Run(redact)
			require.ErrorIs(t, err, rig.ErrNoAnswer)
			s := h.Recover()
			_, err = s.Redact(ctx, store.RedactParams{Secret: secret})
			require.NoError(t, err)
			require.NoError(t, s.DeleteSession(ctx, store.DeleteSessionParams{SessionID: "a"}))
			bring(t, s)
			require.NoError(t, s.Close())
			require.NoError(t, filepath.WalkDir(h.Dir, func(path string, e fs.DirEntry, err error) error {
				if err != nil || e.IsDir() {
					return err
				}
				content, err := os.ReadFile(path)
				require.NotContains(t, string(content), secret, path)
				return err
			}))
		})
	}
	t.Logf("%d kills", len(chosen))
}
