package store

import "github.com/stemma-store/stemma/internal/sqlite"

// inheritChosenModel gives a copy of a session the model that was chosen for
// its source, which is none if an agent only reported the source's model.
func inheritChosenModel(tx *sqlite.Tx, copyID, sourceID string) error {
	return tx.Exec(`UPDATE sessions SET chosen_model = (SELECT chosen_model FROM sessions WHERE id = ?) WHERE id = ?`, sourceID, copyID)
}
