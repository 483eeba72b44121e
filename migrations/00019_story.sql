-- +goose Up

-- What a channel's move or closing, a rewind or a clear did to the conversation. It is worked out in
-- the event's own commit, as the entries may go later. All are NULL for other events, and for older ones.
ALTER TABLE events ADD COLUMN lost       INTEGER; -- messages that it left behind
ALTER TABLE events ADD COLUMN regained   INTEGER; -- messages that an earlier event left behind, and this one brought back
ALTER TABLE events ADD COLUMN shared_seq INTEGER; -- the last entry that it kept

-- If it lost any, where the conversation ended until then. A fork may bring part of that back.
ALTER TABLE events ADD COLUMN left_branch INTEGER;
ALTER TABLE events ADD COLUMN left_seq    INTEGER;

CREATE INDEX events_by_left_branch ON events (left_branch) WHERE left_branch IS NOT NULL;

-- +goose StatementBegin
CREATE TRIGGER left_branch_removed AFTER DELETE ON branches BEGIN
    UPDATE events SET left_branch = old.parent_branch, left_seq = old.parent_seq WHERE left_branch = old.pk;
END;
-- +goose StatementEnd
