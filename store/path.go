package store

import (
	"cmp"
	"slices"
	"sort"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// span is the entries of one branch from First to Last.
type span struct {
	Branch, First, Last int64
	Session             int64 // that owns the branch, or 0
}

// path is the spans that lead to an entry, in order.
type path []span

// pathTo returns the path to end, leaving out all above depth first. It costs
// one step for each branch that it crosses.
func pathTo(tx *sqlite.Tx, end place, first int64) (path, error) {
	return sqlite.Select[span](tx, `
		WITH RECURSIVE path (branch, last, session, parent_branch, parent_seq) AS (
			SELECT pk, ?2, session, parent_branch, parent_seq FROM branches WHERE pk = ?1 AND ?2 >= ?3
			UNION ALL
			SELECT b.pk, path.parent_seq, b.session, b.parent_branch, b.parent_seq
			FROM path JOIN branches b ON b.pk = path.parent_branch
			WHERE path.parent_seq >= ?3)
		SELECT branch, max(parent_seq + 1, ?3) AS first, last, session FROM path ORDER BY last`,
		end.Branch, end.Seq, first)
}

// at returns the place on p at a depth, or the zero place if p has none there.
func (p path) at(seq int64) place {
	i, _ := slices.BinarySearchFunc(p, seq, func(s span, seq int64) int { return cmp.Compare(s.Last, seq) })
	if i == len(p) || seq < p[i].First {
		return place{}
	}
	return place{p[i].Branch, seq}
}

// leadsTo reports whether the path to end passes through at.
func leadsTo(tx *sqlite.Tx, at, end place) (bool, error) {
	p, err := pathTo(tx, end, at.Seq)
	return at.Seq == 0 || p.at(at.Seq) == at, err
}

// ancestorAt returns the node at a depth on the path to end.
func ancestorAt(tx *sqlite.Tx, end place, seq int64) (node, error) {
	p, err := pathTo(tx, end, seq)
	if err != nil {
		return node{}, err
	}
	return nodeAt(tx, p.at(seq))
}

// endOfTurn returns the last entry of a turn on the path to end, by bisecting on the running count.
func endOfTurn(tx *sqlite.Tx, end place, turn int64) (node, error) {
	p, err := pathTo(tx, end, 1)
	seq := sort.Search(int(end.Seq), func(above int) bool {
		n, failed := nodeAt(tx, p.at(int64(above)+1))
		err = cmp.Or(err, failed)
		return n.Turn > turn
	})
	if err != nil {
		return node{}, err
	}
	return nodeAt(tx, p.at(int64(seq)))
}

// withTree starts a query with a table of the branches that the session ?1 can
// see, each as far as last: all of its own, and the ancestors of those.
const withTree = `
	WITH RECURSIVE tree (branch, last) AS (
		SELECT pk, 1 << 62 FROM branches WHERE session = ?1
		UNION
		SELECT b.parent_branch, b.parent_seq FROM tree JOIN branches b ON b.pk = tree.branch
		WHERE b.parent_branch IS NOT NULL)`

// treeSpans returns every entry that a session can see, each span after its parent's.
func treeSpans(tx *sqlite.Tx, session int64) ([]span, error) {
	return sqlite.Select[span](tx, withTree+`
		SELECT * FROM (
			SELECT b.pk AS branch, b.parent_seq + 1 AS first, b.session,
			       min(max(tree.last), (SELECT max(seq) FROM entries WHERE branch = b.pk)) AS last
			FROM tree JOIN branches b ON b.pk = tree.branch
			GROUP BY b.pk)
		WHERE last IS NOT NULL
		ORDER BY branch`, session)
}

// findEntry returns the entry with this id in the session's tree.
func findEntry(tx *sqlite.Tx, session sessionRef, id string) (node, error) {
	if err := checkID("entry id", id); err != nil {
		return node{}, err
	}
	at, found, err := lookUpEntry(tx, session.PK, id)
	if err == nil && !found {
		err = fault.NotFoundf("session %q has no entry %q", session.ID, id)
	}
	if err != nil {
		return node{}, err
	}
	return nodeAt(tx, at)
}

func lookUpEntry(tx *sqlite.Tx, session int64, id string) (place, bool, error) {
	// Most ids are unused or the session's own, and need no walk over its branches.
	first, used, err := sqlite.Get[ownedPlace](tx, `
		SELECT e.branch, e.seq, b.session IS ?1 AS own
		FROM entries e CROSS JOIN branches b ON b.pk = e.branch WHERE e.id = ?2 LIMIT 1`, session, id)
	if err != nil || !used || first.Own {
		return first.place, used, err
	}
	return sqlite.Get[place](tx, withTree+`
		SELECT e.branch, e.seq
		FROM tree CROSS JOIN entries e INDEXED BY entries_by_id ON e.id = ?2 AND e.branch = tree.branch AND e.seq <= tree.last`, session, id)
}

// ownedPlace is a place, and whether it is on one of a session's own branches.
type ownedPlace struct {
	place
	Own bool
}

// findOnPath is findEntry for an entry that must be on the path to end.
func findOnPath(tx *sqlite.Tx, session sessionRef, id string, end place) (node, error) {
	n, err := findEntry(tx, session, id)
	if err != nil {
		return node{}, err
	}
	on, err := leadsTo(tx, n.place, end)
	if err == nil && !on {
		err = fault.Conflictf("entry %q is on another branch of session %q", id, session.ID)
	}
	return n, err
}
