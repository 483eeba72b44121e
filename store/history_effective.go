package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// effectiveSpans returns the effective history at end, which has a compaction
// above it: that compaction, then what it kept and all since, less any compaction.
func effectiveSpans(tx *sqlite.Tx, end node) ([]span, error) {
	kept, err := pathTo(tx, end.place, end.KeptSeq)
	if err != nil {
		return nil, err
	}
	var spans []span
	last := end.Seq
	for seq := end.CompactionSeq; seq >= end.KeptSeq; {
		spans = slices.Concat(kept.between(seq+1, last), spans)
		above, err := nodeAt(tx, kept.at(seq-1))
		if err != nil {
			return nil, err
		}
		seq, last = above.CompactionSeq, seq-1
	}
	return slices.Concat(kept.between(end.CompactionSeq, end.CompactionSeq), kept.between(end.KeptSeq, last), spans), nil
}

// between returns the part of p from one depth to another.
func (p path) between(first, last int64) (spans []span) {
	for _, s := range p {
		s.First, s.Last = max(s.First, first), min(s.Last, last)
		if s.First <= s.Last {
			spans = append(spans, s)
		}
	}
	return spans
}

// spansAfter returns what follows an entry in an effective history. After one
// that the summary has replaced, that is everything.
func spansAfter(spans []span, after place) []span {
	if len(spans) == 0 || after.Seq == 0 {
		return spans
	}
	summary, rest := spans[0], path(spans[1:])
	switch {
	case after.Seq == summary.First:
		return rest
	case after.Seq < summary.First && (len(rest) == 0 || after.Seq < rest[0].First):
		return spans
	}
	return rest.between(after.Seq+1, 1<<62)
}

// RecentMessagesParams chooses the end of a conversation.
type RecentMessagesParams struct {
	SessionID string
	Limit     int
	// Before, an entry id, reads the history as it was before that entry.
	Before string
}

// RecentMessages is the end of a session's effective conversation.
type RecentMessages struct {
	// Summary is that of the latest compaction, if there is one.
	Summary string
	// Messages are user and agent messages that are not blank, oldest first.
	Messages []Entry
	// Omitted counts the earlier messages that neither they nor the summary cover.
	Omitted int64
}

// RecentMessages returns the last messages of the effective history. Its cost
// depends on neither the history's length nor how much of it is tool activity.
func (s *Store) RecentMessages(ctx context.Context, p RecentMessagesParams) (RecentMessages, error) {
	if p.Limit < 1 {
		return RecentMessages{}, fault.Invalidf("limit %d is less than 1", p.Limit)
	}
	return read(ctx, s, func(tx *sqlite.Tx) (recent RecentMessages, err error) {
		session, err := findSession(tx, p.SessionID)
		if err != nil {
			return recent, err
		}
		end, err := endBefore(tx, session, p.Before)
		if err != nil {
			return recent, err
		}
		var replaced node // the last entry that the summary stands in for
		recent.Summary, replaced, err = summaryAt(tx, end)
		if err != nil {
			return recent, err
		}
		available := end.Messages - replaced.Messages
		count := min(available, int64(p.Limit))
		recent.Omitted = available - count
		recent.Messages, err = lastMessages(tx, session.PK, end.place, count)
		return recent, err
	})
}

func summaryAt(tx *sqlite.Tx, end node) (summary string, replaced node, err error) {
	if end.CompactionSeq == 0 {
		return "", node{}, nil
	}
	p, err := pathTo(tx, end.place, end.KeptSeq-1)
	if err != nil {
		return "", node{}, err
	}
	at := p.at(end.CompactionSeq)
	summary, err = sqlite.Value[string](tx, `SELECT content FROM entries WHERE branch = ? AND seq = ?`, at.Branch, at.Seq)
	if err != nil {
		return "", node{}, err
	}
	replaced, err = nodeAt(tx, p.at(end.KeptSeq-1))
	return summary, replaced, err
}

// withLastSpoken starts a query with a table of the last ?3 spoken entries on
// the path to (?1, ?2). SQLite runs the walk lazily, so it stops with the LIMIT.
const withLastSpoken = `
	WITH RECURSIVE path (branch, last, session, parent_branch, parent_seq) AS (
		SELECT pk, ?2, session, parent_branch, parent_seq FROM branches WHERE pk = ?1
		UNION ALL
		SELECT b.pk, path.parent_seq, b.session, b.parent_branch, b.parent_seq
		FROM path JOIN branches b ON b.pk = path.parent_branch),
	last_spoken (entry, session) AS (
		SELECT found.value, path.session
		FROM path CROSS JOIN json_each((
			SELECT json_group_array(pk) FROM (
				SELECT pk FROM entries INDEXED BY entries_spoken
				WHERE spoken AND branch = path.branch AND seq <= path.last
				ORDER BY seq DESC LIMIT ?3))) found
		LIMIT ?3)`

// lastMessages returns the last count spoken entries on the path to end, oldest first.
func lastMessages(tx *sqlite.Tx, session int64, end place, count int64) ([]Entry, error) {
	messages, err := sqlite.Select[Entry](tx, withLastSpoken+`
		SELECT `+entryColumns+`, last_spoken.session IS NOT ?4 AS inherited
		FROM last_spoken CROSS JOIN entries ON pk = entry`, end.Branch, end.Seq, count, session)
	slices.SortFunc(messages, func(a, b Entry) int { return cmp.Compare(a.Seq, b.Seq) })
	return messages, err
}

// lastSpoken returns the pk of the last spoken entry on the path to end, or 0.
func lastSpoken(tx *sqlite.Tx, end place) (int64, error) {
	return sqlite.Value[int64](tx, withLastSpoken+` SELECT entry FROM last_spoken`, end.Branch, end.Seq, 1)
}
