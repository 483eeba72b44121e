package store

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store/agent"
)

const pngStart = "\x89PNG\r\n\x1a\n and some pixels"

func withFiles(id string, namesAndContents ...string) BeginTurnParams {
	p := message(id)
	for i := 0; i < len(namesAndContents); i += 2 {
		p.Attach = append(p.Attach, NewAttachment{Name: namesAndContents[i], Content: strings.NewReader(namesAndContents[i+1])})
	}
	return p
}

func TestAttachmentsAreStoredOnceAndFollowTheirMessage(t *testing.T) {
	s, elsewhere, ctx := newStore(t), newStore(t), t.Context()
	send := func() BegunTurn {
		return must(s.BeginTurn(ctx, withFiles("1", `C:\Photos\pear.txt`, pngStart, "../pear.txt", "key "+leaked, "", "x")))(t)
	}
	must(s.EndTurn(ctx, EndTurnParams{Token: send().Token, Error: "down"}))(t)
	turn := send()
	must(s.EndTurn(ctx, EndTurnParams{Token: turn.Token, Reply: "A pear."}))(t)
	send()
	redact(t, s)
	must(s.Fork(ctx, ForkParams{SourceID: turn.SessionID, ID: "fork"}))(t)
	must(elsewhere.Import(ctx, ImportParams{Bundle: must(s.Export(ctx, "fork"))(t)}))(t)

	files, got := filesOf(t, elsewhere, "fork"), []string{}
	for _, a := range readHistory(t, elsewhere, HistoryParams{SessionID: "fork"})[0].Attachments {
		got = append(got, filepath.Base(a.Path)+"|"+a.MediaType+"|"+files[a.Path])
	}
	assert.Equal(t, []string{"pear.txt|image/png|" + pngStart, "pear.txt||key [redacted]", "file||x"}, got)
	assert.Len(t, files, 3)
}

func TestATurnThatIsRefusedStoresNoAttachment(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	broken := message("1")
	broken.Attach = []NewAttachment{{Name: "cut", Content: iotest.ErrReader(assert.AnError)}}
	require.ErrorIs(t, errOf(s.BeginTurn(ctx, broken)), assert.AnError)

	must(s.BeginTurn(ctx, message("2")))(t)
	busy := withFiles("3", "notes", strings.Repeat("large ", 1<<20))
	busy.NoWait = true
	require.ErrorIs(t, errOf(s.BeginTurn(ctx, busy)), ErrBusy)
	requireNoContent(t, s)
}

func TestAnAgentsCopyOfAnAttachmentIsRedactedInPlace(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	turn := must(s.BeginTurn(ctx, withFiles("1", "notes.txt", "key "+leaked)))(t)
	copies := must(s.PrepareInstance(ctx, PrepareInstanceParams{Agent: agent.Spec{Name: "copies"}, SessionID: turn.SessionID}))(t).Dir
	must(s.CheckoutFiles(ctx, CheckoutFilesParams{SessionID: turn.SessionID, Dir: copies}))(t)
	must(s.EndTurn(ctx, EndTurnParams{Token: turn.Token, Reply: "Noted."}))(t)

	redact(t, s)
	attached := must(s.Entry(ctx, turn.SessionID, turn.PromptID))(t).Attachments[0]
	assert.Equal(t, "key [redacted]", string(must(os.ReadFile(filepath.Join(copies, attached.Path)))(t)))
}
