package store

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// The kinds of writeKey, which a session keeps apart.
const (
	keyOfBatch     = "batch"
	keyOfSplice    = "splice"
	keyOfOperation = "operation"
)

// writeKey makes a whole write safe to retry. Unlike an entry's key, it holds
// wherever the head has gone since. With an empty key it does nothing.
type writeKey struct{ kind, key, hash string }

// newWriteKey takes a request that has been checked, and so can be encoded.
func newWriteKey(kind, key string, request any) writeKey {
	if key == "" {
		return writeKey{}
	}
	encoded, _ := json.Marshal(request)
	// A retry from a spool may have been parsed and written again, even in another language.
	value := jsontext.Value(encoded)
	_ = value.Canonicalize(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	hash := sha256.Sum256(value)
	return writeKey{kind, key, hex.EncodeToString(hash[:16])}
}

// keyedWrite is what the write with a key did.
type keyedWrite struct {
	Added, Dropped   int
	OldHead, NewHead int64 // entries, by pk
}

// find returns the write that the session has taken under this key, if there is one.
func (k writeKey) find(tx *sqlite.Tx, session int64) (keyedWrite, bool, error) {
	if k.key == "" {
		return keyedWrite{}, false, nil
	}
	row, found, err := sqlite.Get[struct {
		keyedWrite
		Hash string
	}](tx, `SELECT added, dropped, old_head, new_head, hash FROM write_keys WHERE session = ? AND kind = ? AND key = ?`, session, k.kind, k.key)
	if row.Hash != "" && row.Hash != k.hash {
		return keyedWrite{}, false, fault.Conflictf("%q already names a different %s (give each its own)", k.key, k.kind)
	}
	return row.keyedWrite, found, err
}

func (k writeKey) insert(tx *sqlite.Tx, session int64, w keyedWrite) error {
	if k.key == "" {
		return nil
	}
	return tx.Exec(`INSERT INTO write_keys (session, kind, key, hash, added, dropped, old_head, new_head) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
		session, k.kind, k.key, k.hash, w.Added, w.Dropped, sqlite.Null(w.OldHead), sqlite.Null(w.NewHead))
}

// clearWriteKeys keeps only the keys themselves, so that a retry brings nothing back.
func clearWriteKeys(tx *sqlite.Tx, session int64) error {
	return tx.Exec(`UPDATE write_keys SET hash = '', old_head = NULL, new_head = NULL WHERE session = ?`, session)
}

// forgetWriteHashes is for the redaction of an entry, whose secret could be guessed from a hash.
func forgetWriteHashes(tx *sqlite.Tx, at place) error {
	return tx.Exec(withHolders+` UPDATE write_keys SET hash = '' WHERE session IN (SELECT session FROM holders) AND hash <> ''`, at.Branch, at.Seq)
}
