//go:build linux

package limits

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/rig"
)

const acpMessage = "ACP message"

func TestALongACPMessageIsRefusedAndTheNextIsAnswered(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t)
	if !rig.Racing() {
		home.Under = []string{"/bin/sh", "-c", fmt.Sprintf(`ulimit -d %d && exec "$@"`, memoryCap()/kib), "sh"}
	}
	cmd := home.Command("acp", "--agent", "echo")
	cmd.Stdin = io.MultiReader(
		strings.NewReader(`{"jsonrpc":"2.0","method":"session/list","params":{"cwd":"`), io.LimitReader(repeated('x'), rig.Size[int64](10*mib, 3*gib)),
		strings.NewReader(`"},"id":1}`+"\n"+`{"jsonrpc":"2.0","id":2,"method":"session/list"}`))
	out, err := cmd.Output()
	require.NoError(t, err, acpMessage)
	assert.Regexp(t, `"id":1,"error":\{"code":-32600,.*limit of 10485760 bytes.*\n.*"id":2,"result"`, string(out))
}
