// Package migrations holds Stemma's schema, as goose SQL files.
//
// Tables are STRICT. A row's pk is its private key and its id the public one;
// rows refer to each other by pk, which is never used twice, so a session that
// takes a deleted one's id adopts nothing of it. Times are Unix nanoseconds and
// costs are billionths of a dollar. The v_ views are the stable interface, and
// use nothing newer than SQLite 3.40.
//
// A released file is never edited.
package migrations

import "embed"

// FS holds the SQL files.
//
//go:embed *.sql
var FS embed.FS
