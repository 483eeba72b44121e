package readgate

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// enter begins a request and takes the gate. It fails if another request holds that.
func enter(t *testing.T, g *Gate, client io.Writer) (*Request, error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	ctx, r := g.Begin(ctx, client)
	t.Cleanup(r.Close)
	return r, From(ctx).Enter(ctx)
}

func write(t *testing.T, r *Request, text string) {
	t.Helper()
	_, err := io.WriteString(r, text)
	require.NoError(t, err)
}

func allowance(t *testing.T, r *Request) int {
	t.Helper()
	n, err := r.BeginRead()
	require.NoError(t, err)
	return n
}

func TestTheAllowanceLastsFromOneWriteToTheNext(t *testing.T) {
	var client bytes.Buffer
	_, r := New(t.TempDir()).Begin(t.Context(), &client)
	r.EndRead(100)
	assert.Equal(t, FreeBytes-100, allowance(t, r))
	write(t, r, "small")
	assert.Equal(t, "small", client.String())
	assert.Equal(t, FreeBytes, allowance(t, r))
	assert.Equal(t, Unlimited, allowance(t, From(t.Context())), "outside a request")
}

func TestASlowClientDoesNotHoldTheGate(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		g := New(dir)
		received, client := io.Pipe()
		slow, err := enter(t, g, client)
		require.NoError(t, err)
		write(t, slow, "one ")
		write(t, slow, "two")
		_, err = enter(t, g, io.Discard)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		go func() { client.CloseWithError(slow.Flush()) }()
		_, err = enter(t, g, io.Discard)
		require.NoError(t, err)
		text, err := io.ReadAll(received)
		require.NoError(t, err)
		assert.Equal(t, "one two", string(text))
		assert.Zero(t, g.spooled.Load())
	})
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestALongStreamLetsOthersIn(t *testing.T) {
	var client bytes.Buffer
	r, err := enter(t, New(t.TempDir()), &client)
	require.NoError(t, err)
	r.EndRead(turnBytes)
	assert.Equal(t, Unlimited, allowance(t, r), "it has yet to write what it loaded")
	write(t, r, "first")
	assert.Equal(t, FreeBytes, allowance(t, r))
	assert.Equal(t, "first", client.String())
}

func TestWithNoRoomOnDiskOutputGoesStraightOut(t *testing.T) {
	var client bytes.Buffer
	g := New(t.TempDir())
	r, err := enter(t, g, &client)
	require.NoError(t, err)
	write(t, r, "one ")
	g.spooled.Add(maxSpooledBytes)
	write(t, r, "two ")
	g.spooled.Add(-maxSpooledBytes)
	g.dir = filepath.Join(g.dir, "gone")
	write(t, r, "three")
	assert.Equal(t, "one two three", client.String())
}
