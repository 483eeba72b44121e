package store

import (
	"context"
	"time"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// OutlineParams chooses prompts of a history.
type OutlineParams struct {
	SessionID string
	// Through is as in [WindowParams].
	Through string
	// After leaves out the entries down to this depth.
	After int64
	Limit int
	// Spread, if there are more than Limit, picks them from all along the history, and not from its start.
	Spread bool
}

// Outline is what to find one's way around a history by.
type Outline struct {
	Prompts []OutlinePrompt
	// More says that some prompts are left out.
	More bool
	// Branches are those that leave the path in the stretch that the prompts are from.
	Branches []Branch
}

// OutlinePrompt is a user message that is not blank.
type OutlinePrompt struct {
	EntryID   string
	Seq, Turn int64
	Time      time.Time
	Author    string
	// Preview is the start of its first line.
	Preview string
}

// Outline lists a history's prompts and branches. Its cost depends on Limit, and not on the history's length.
func (s *Store) Outline(ctx context.Context, p OutlineParams) (Outline, error) {
	size, err := pageSize(p.Limit)
	if err != nil {
		return Outline{}, err
	}
	return read(ctx, s, func(tx *sqlite.Tx) (o Outline, _ error) {
		view, err := findPathView(tx, p.SessionID, p.Through)
		if err != nil {
			return o, err
		}
		last := view.tip.Seq
		if p.Spread && view.tip.Turn > int64(size) {
			o.More = true
			o.Prompts, err = spreadPrompts(tx, view.path, p.After, last, int64(size))
		} else {
			o.Prompts, err = firstPrompts(tx, view.path.between(p.After+1, last), size+1)
		}
		if err != nil {
			return o, err
		}
		if len(o.Prompts) > size {
			o.Prompts, o.More, last = o.Prompts[:size], true, o.Prompts[size-1].Seq-1
		}
		o.Branches, err = view.branches(tx, p.After, last)
		return o, err
	})
}

// spreadPrompts divides a path into parts of one length, and returns the first prompt of each that has any.
func spreadPrompts(tx *sqlite.Tx, p path, after, last, parts int64) (prompts []OutlinePrompt, _ error) {
	length := last - after
	for i := range parts {
		found, err := firstPrompts(tx, p.between(after+length*i/parts+1, after+length*(i+1)/parts), 1)
		if err != nil {
			return nil, err
		}
		prompts = append(prompts, found...)
	}
	return prompts, nil
}

func firstPrompts(tx *sqlite.Tx, p path, limit int) (prompts []OutlinePrompt, _ error) {
	for _, s := range p {
		for prompt, err := range sqlite.Rows[OutlinePrompt](tx, `
			SELECT id AS entry_id, seq, turn, time, author, substr(ltrim(content, char(9, 10, 13, 32)), 1, 400) AS preview
			FROM entries INDEXED BY entries_spoken
			WHERE branch = ? AND seq BETWEEN ? AND ? AND spoken AND type = 'user_message' ORDER BY seq`, s.Branch, s.First, s.Last) {
			if err != nil {
				return nil, err
			}
			prompt.Preview = preview(prompt.Preview)
			prompts = append(prompts, prompt)
			if len(prompts) == limit {
				return prompts, nil
			}
		}
	}
	return prompts, nil
}
