-- +goose Up

-- The list of archived sessions reads these alone, however many others there are.
CREATE INDEX sessions_archived ON sessions (updated_at) WHERE archived_at IS NOT NULL;
