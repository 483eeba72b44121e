-- +goose Up

-- The words that are indexed have changed, and so must the tokenizer: a mark, such as
-- a vowel sign, is now part of its word. The index starts empty, and is filled in the background.
DROP TABLE search_index;

CREATE VIRTUAL TABLE search_index USING fts5 (
    words, content = '', tokenize = "unicode61 remove_diacritics 2 categories 'L* N* Co M*'");

INSERT INTO search_index (search_index, rank) VALUES ('automerge', 0);

-- A rebuild goes from the newest entry back. The index has those above waiting, up to indexed, and no other.
ALTER TABLE search_state ADD COLUMN waiting INTEGER NOT NULL DEFAULT 0;

REPLACE INTO search_state (pk, indexed, removed, waiting)
SELECT 1, newest, 0, newest FROM (SELECT coalesce(max(pk), 0) AS newest FROM entries);

-- The words of files, by the pk of their blob, so that a fork adds nothing. A blob that is not text has no words.
CREATE VIRTUAL TABLE search_file_index USING fts5 (
    words, content = '', tokenize = "unicode61 remove_diacritics 2 categories 'L* N* Co M*'");

INSERT INTO search_file_index (search_file_index, rank) VALUES ('automerge', 0);

-- As search_state, for blobs.
CREATE TABLE search_file_state (
    pk      INTEGER PRIMARY KEY CHECK (pk = 1),
    indexed INTEGER NOT NULL,
    removed INTEGER NOT NULL,
    waiting INTEGER NOT NULL
) STRICT;

INSERT INTO search_file_state (pk, indexed, removed, waiting)
SELECT 1, newest, 0, newest FROM (SELECT coalesce(max(pk), 0) AS newest FROM blobs);
