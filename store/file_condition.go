package store

import (
	"errors"
	"fmt"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// ErrPreconditionFailed is returned when a file is not as an IfMatch or an
// IfNoneMatch requires. It is also an [ErrConflict].
var ErrPreconditionFailed = fault.Conflictf("the precondition does not hold")

// AnyFile stands for a file with any content, in an IfMatch or an IfNoneMatch.
const AnyFile = "*"

// fileCondition is what a put or a delete requires of the file that is there now.
type fileCondition struct{ ifMatch, ifNoneMatch string }

func (c fileCondition) check(tx *sqlite.Tx, session sessionRef, name string) error {
	if c == (fileCondition{}) {
		return nil
	}
	file, err := findFile(tx, session, name)
	missing := errors.Is(err, ErrNotFound)
	switch {
	case missing && c.ifMatch != "":
		return fmt.Errorf("%w: there is no file %q", ErrPreconditionFailed, name)
	case missing:
		return nil
	case err != nil:
		return err
	case c.ifMatch != "" && !listsHash(c.ifMatch, file.SHA256):
		return fmt.Errorf("%w: file %q now has the SHA-256 %s (read it again)", ErrPreconditionFailed, name, file.SHA256)
	case listsHash(c.ifNoneMatch, file.SHA256):
		return fmt.Errorf("%w: file %q already exists, with the SHA-256 %s", ErrPreconditionFailed, name, file.SHA256)
	}
	return nil
}

func listsHash(list, sha256 string) bool {
	for item := range strings.SplitSeq(list, ",") {
		item = strings.TrimSpace(item)
		if item == AnyFile || strings.EqualFold(item, sha256) {
			return true
		}
	}
	return false
}
