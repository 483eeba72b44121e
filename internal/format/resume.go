package format

import (
	"encoding/json"
	"errors"
)

// ErrReadAgain is yielded by Entries when a reading that was resumed needs the records before it.
var ErrReadAgain = errors.New("the transcript has to be read from its start")

// Resume makes Entries start after the records of an earlier reading, whose Next
// is given. stored reports whether that reading or one before it yielded an
// entry. Resume returns false, and changes nothing, if it cannot go on.
func (t *Transcript) Resume(next json.RawMessage, stored func(entryID string) bool) bool {
	return false
}
