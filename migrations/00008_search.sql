-- +goose Up

-- The words of each entry, by its pk. The index keeps no copy of the text, so
-- taking a row out means giving it the same words again. It can be rebuilt.
CREATE VIRTUAL TABLE search_index USING fts5 (words, content = '', tokenize = 'unicode61 remove_diacritics 2');

-- FTS5 would merge its segments in bursts that hold up other writes. Each change merges a little instead.
INSERT INTO search_index (search_index, rank) VALUES ('automerge', 0);

-- Appends do not touch the index. It follows them, and a search first catches it up.
CREATE TABLE search_state (
    pk      INTEGER PRIMARY KEY CHECK (pk = 1),
    indexed INTEGER NOT NULL, -- every entry up to this pk is in the index, and no other
    removed INTEGER NOT NULL  -- entries taken out, whose words take up room until it is compacted
) STRICT;

INSERT INTO search_state VALUES (1, 0, 0);
