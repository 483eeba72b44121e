package fault

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOf(t *testing.T) {
	for want, err := range map[Outcome]error{
		{"too_large", 413, 2}: fmt.Errorf("entry 3: %w", TooLargef("too long")),
		{"invalid", 400, 2}:   Invalidf("no such type"),
		{"not_found", 404, 3}: Missing{"session", "a"},
		{"disk_full", 507, 1}: OfDisk(&fs.PathError{Op: "write", Err: syscall.ENOSPC}),
		{"internal", 500, 1}:  OfDisk(errors.New("something else")),
	} {
		assert.Equal(t, want, Of(err), err)
	}
}

func TestAClassKeepsTheCauseAndAddsNoText(t *testing.T) {
	err := Conflictf("open plan: %w", fs.ErrExist)
	assert.Equal(t, "open plan: file already exists", err.Error())
	assert.True(t, errors.Is(err, ErrConflict) && errors.Is(err, fs.ErrExist))
}
