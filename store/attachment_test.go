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

func TestAnAgentsCopyOfAnAttachmentIsDeletedWithIt(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	turn := must(s.BeginTurn(ctx, withFiles("1", "gone.txt", "x", "kept.txt", "y")))(t)
	copies := must(s.PrepareInstance(ctx, PrepareInstanceParams{Agent: agent.Spec{Name: "copies"}, SessionID: turn.SessionID}))(t).Dir
	must(s.CheckoutFiles(ctx, CheckoutFilesParams{SessionID: turn.SessionID, Dir: copies}))(t)

	attached := must(s.Entry(ctx, turn.SessionID, turn.PromptID))(t).Attachments
	must(s.DeleteFiles(ctx, DeleteFilesParams{SessionID: turn.SessionID, Paths: []string{attached[0].Path}}))(t)
	assert.NoFileExists(t, filepath.Join(copies, attached[0].Path))
	assert.FileExists(t, filepath.Join(copies, attached[1].Path))
}

func TestASnapshotPrunesNoAttachment(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	turn := must(s.BeginTurn(ctx, withFiles("1", "notes.txt", "attached")))(t)
	must(s.PutFile(ctx, PutFileParams{SessionID: turn.SessionID, Path: "attachments/mine/notes.txt", Content: strings.NewReader("put")}))(t)

	must(s.SnapshotFiles(ctx, SnapshotFilesParams{SessionID: turn.SessionID, Dir: t.TempDir(), Prune: true}))(t)
	attached := must(s.Entry(ctx, turn.SessionID, turn.PromptID))(t).Attachments[0]
	assert.Equal(t, map[string]string{attached.Path: "attached"}, filesOf(t, s, turn.SessionID))
}

func TestAMessageThatLeavesTheQueueUnreadTakesItsAttachments(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	queue := func(id string) {
		must(s.QueueTurn(ctx, QueueTurnParams{BeginTurnParams: withFiles(id, "notes.txt", "of "+id)}))(t)
	}
	failed := must(s.BeginTurn(ctx, withFiles("1", "notes.txt", "of 1")))(t)
	must(s.EndTurn(ctx, EndTurnParams{Token: failed.Token, Error: "down"}))(t)
	inHistory := filesOf(t, s, failed.SessionID)
	queue("1")
	queue("2")
	backup := must(s.Backup(ctx, BackupParams{}))(t)

	must(s.CancelTurns(ctx, CancelTurnsParams{Target: Target{SessionID: failed.SessionID}}))(t)
	assert.Equal(t, inHistory, filesOf(t, s, failed.SessionID))
	assert.Equal(t, 1, countRows(t, s, "blobs"))

	dir := t.TempDir()
	must(Restore(ctx, dir, RestoreParams{Path: backup.Path}))(t)
	restored := must(Open(ctx, dir, Options{}))(t)
	defer restored.Close()
	assert.Equal(t, inHistory, filesOf(t, restored, failed.SessionID))
	assert.Equal(t, 1, countRows(t, restored, "blobs"))
}
