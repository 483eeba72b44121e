// Package store keeps the sessions of AI agents in one SQLite file.
//
// [Open] a home directory to get a [Store]. Any number of goroutines and
// processes may use a home at once. Each write is one commit: when it returns
// nil it is on disk, and when it returns an error it changed nothing, unless the
// disk failed in the commit itself and the error says so.
//
// A [Session] is a conversation. Its history is the path to its head through a
// tree of immutable [Entry] values. [Store.Append] extends the path,
// [Store.History] reads it, and [Store.Rewind] moves the head and loses nothing.
//
// [Store.Fork] makes a session that shares another's history up to a point. The
// fork, its provenance, its files and clones of its [CronTask] values commit
// together, at a cost that does not depend on the history's length.
//
// A [Channel] maps a chat channel to a session, and a [Binding] maps a session
// to an agent's own id for it. A [Turn] is one user message and the work on it.
// It holds the session's lease, so turns run one at a time, and it is unique to
// its message, so redelivery is safe. Package runner takes a whole turn with an
// agent program; a host with its own loop calls [Store.BeginTurn],
// [Store.KeepTurn] and [Store.EndTurn].
//
// An [Instance] is a private directory that stands in for an agent's home.
//
// There is no public transaction, as a caller's code would stall the writer
// that all callers share. Compound calls, preconditions and idempotency keys do
// that job. A call that is cancelled before its write starts writes nothing;
// after that it waits, and returns the true outcome.
//
// Ids are exact UTF-8 strings, the caller's or ULIDs. Errors belong to classes,
// such as [ErrNotFound] and [ErrConflict], for errors.Is. [Store.Query] answers
// any other question in read-only SQL.
package store
