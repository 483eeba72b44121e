-- +goose Up

-- The turns that a story tells one by one, however many ordinary ones have followed.
CREATE INDEX turns_eventful ON turns (session)
WHERE state <> 'running' AND (state <> 'done' OR resume_mode <> 'native' OR attempts > 1);

-- A channel that has gone can still be asked about by the label that it had.
CREATE INDEX events_by_label ON events (new) WHERE kept AND kind = 'channel_closed';
