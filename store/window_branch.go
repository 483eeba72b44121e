package store

import (
	"cmp"
	"slices"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// Branch is another way that a history went.
type Branch struct {
	// After is the depth of the last entry that it shares with the path that it leaves.
	After int64
	// EntryID is its first entry, and Entries counts from there to its tip.
	EntryID string
	Entries int64
	// Preview is the start of its first message, if it has one before it branches again.
	Preview string
	// Present says that the session's history goes this way.
	Present bool
	// Bookkeeping says that all its entries are of type other.
	Bookkeeping bool
}

// pathView is one path through a session's tree: the history, or a branch as far as its tip.
type pathView struct {
	session       sessionState
	tip           node
	path, history path
	tree          map[int64]span   // all that the session can see, by branch
	under         map[place][]span // the same, by the entry that each goes on from, oldest first
}

// findPathView returns the history if that passes through an entry, or none is given, and otherwise that entry's branch.
func findPathView(tx *sqlite.Tx, sessionID, through string) (v pathView, err error) {
	v.session, err = findSession(tx, sessionID)
	if err != nil {
		return v, err
	}
	v.history, err = pathTo(tx, v.session.Head, 1)
	if err := cmp.Or(err, v.loadTree(tx)); err != nil {
		return v, err
	}
	tip := v.session.Head
	v.path = v.history
	if through != "" {
		n, err := findEntry(tx, v.session.sessionRef, through)
		if err != nil {
			return v, err
		}
		if v.history.at(n.Seq) != n.place {
			tip = v.tipOf(n.Branch)
			v.path, err = pathTo(tx, tip, 1)
			if err != nil {
				return v, err
			}
		}
	}
	v.tip, err = nodeAt(tx, tip)
	return v, err
}

func (v *pathView) loadTree(tx *sqlite.Tx) error {
	spans, err := treeSpans(tx, v.session.PK)
	if err != nil {
		return err
	}
	parents, err := sqlite.Select[struct{ PK, ParentBranch int64 }](tx,
		withTree+` SELECT pk, parent_branch FROM branches WHERE pk IN (SELECT branch FROM tree) ORDER BY pk`, v.session.PK)
	v.tree, v.under = map[int64]span{}, map[place][]span{}
	for _, s := range spans {
		v.tree[s.Branch] = s
	}
	for _, b := range parents {
		if s, hasEntries := v.tree[b.PK]; hasEntries {
			parent := place{b.ParentBranch, s.First - 1}
			v.under[parent] = append(v.under[parent], s)
		}
	}
	return err
}

// tipOf follows a branch to its end, and then the newest of any that go on from there.
func (v *pathView) tipOf(branch int64) place {
	for {
		end := place{branch, v.tree[branch].Last}
		next := v.under[end]
		if len(next) == 0 {
			return end
		}
		branch = next[len(next)-1].Branch
	}
}

// shared is the depth to which the path and the history are the same.
func (v *pathView) shared() (depth int64) {
	for i := 0; i < min(len(v.path), len(v.history)) && v.path[i].Branch == v.history[i].Branch; i++ {
		depth = min(v.path[i].Last, v.history[i].Last)
	}
	return depth
}

// branches describes those that leave the path after an entry from depth first to last.
func (v *pathView) branches(tx *sqlite.Tx, first, last int64) (branches []Branch, _ error) {
	var leaving []span
	for _, s := range v.path { // the rest of a branch from which the path turns off
		s.First, s.Last = s.Last+1, v.tree[s.Branch].Last
		leaving = append(leaving, s)
	}
	for parent, spans := range v.under {
		if v.path.at(parent.Seq) == parent {
			leaving = append(leaving, spans...)
		}
	}
	leaving = slices.DeleteFunc(leaving, func(s span) bool {
		return s.First > s.Last || s.First-1 < first || s.First-1 > last || v.path.at(s.First).Branch == s.Branch
	})
	slices.SortFunc(leaving, func(a, b span) int { return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(a.Branch, b.Branch)) })
	for _, s := range leaving {
		branch, err := v.describe(tx, s)
		if err != nil {
			return nil, err
		}
		branches = append(branches, branch)
	}
	return branches, nil
}

func (v *pathView) describe(tx *sqlite.Tx, s span) (Branch, error) {
	b, err := sqlite.Value[Branch](tx, `
		SELECT (SELECT id FROM entries WHERE branch = ?1 AND seq = ?2) AS entry_id,
		       (SELECT substr(content, 1, 400) FROM entries INDEXED BY entries_spoken
		        WHERE branch = ?1 AND seq BETWEEN ?2 AND ?3 AND spoken ORDER BY seq LIMIT 1) AS preview,
		       NOT EXISTS (SELECT 1 FROM entries WHERE branch = ?1 AND seq BETWEEN ?2 AND ?3 AND type <> 'other')
		       AND NOT EXISTS (SELECT 1 FROM branches WHERE parent_branch = ?1 AND parent_seq BETWEEN ?2 AND ?3) AS bookkeeping`,
		s.Branch, s.First, s.Last)
	b.After, b.Preview, b.Present = s.First-1, preview(b.Preview), v.history.at(s.First).Branch == s.Branch
	b.Entries = v.tipOf(s.Branch).Seq - b.After
	if b.Present {
		b.Entries = v.session.Head.Seq - b.After
	}
	return b, err
}
