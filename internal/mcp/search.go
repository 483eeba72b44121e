package mcp

import (
	"cmp"
	"context"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/schedule"
	"github.com/stemma-store/stemma/store"
)

const (
	maxTitleBytes   = 120
	maxSnippetBytes = 400
)

type searchInput struct {
	Query     string          `json:"query" jsonschema:"words that must all appear; a phrase goes in double quotes, and a word may end in *"`
	SessionID string          `json:"session_id,omitempty" jsonschema:"only this conversation; by default all that you may read"`
	Type      store.EntryType `json:"type,omitempty" jsonschema:"only entries of this type, such as user_message or agent_message; or file"`
	Since     string          `json:"since,omitempty" jsonschema:"only from this date or time on, such as 2030-01-31; in UTC unless it has an offset"`
	Until     string          `json:"until,omitempty" jsonschema:"only from before this date or time"`
	paged
}

type searchResult struct {
	quotation
	Hits     []hit  `json:"hits"`
	NextPage string `json:"next_page,omitempty"`
	Warning  string `json:"warning,omitempty"`
}

type hit struct {
	SessionID string          `json:"session_id"`
	Title     string          `json:"session_title,omitempty"`
	EntryID   string          `json:"entry_id,omitempty"`
	Path      string          `json:"path,omitempty"` // of a file, in place of EntryID
	Time      string          `json:"time"`
	Type      store.EntryType `json:"type"`
	Author    string          `json:"author,omitempty"`
	Rewound   bool            `json:"taken_back,omitempty"`
	Snippet   string          `json:"snippet"`
}

func (in searchInput) params() (store.SearchParams, error) {
	since, badSince := parseBound("since", in.Since)
	until, badUntil := parseBound("until", in.Until)
	// With Rewound, naming a session hides none of the hits that it has otherwise.
	p := store.SearchParams{
		Query: in.Query, SessionID: in.SessionID, Rewound: true, NoLookUps: true, Type: in.Type, Since: since, Until: until, Page: in.Page,
	}
	return p, cmp.Or(badSince, badUntil)
}

func parseBound(name, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	for _, full := range []string{text, text + "T00:00"} {
		if at, ok := schedule.ParseTime(full, time.UTC); ok {
			return at, nil
		}
	}
	return time.Time{}, fault.Invalidf("%s %.64q is not a date or time such as 2030-01-31 or 2030-01-31T09:00:00Z", name, text)
}

func search(ctx context.Context, s *store.Store, in searchInput) (searchResult, error) {
	p, err := in.params()
	if err != nil {
		return searchResult{}, err
	}
	return fitPage(in.paged, func(limit int) (searchResult, error) {
		p.Limit = limit
		page, err := s.Search(ctx, p)
		result := searchResult{quotation: quoted, Hits: []hit{}, NextPage: page.Next}
		if page.Behind {
			result.Warning = "The index is not up to date, so some matches may be missing."
		}
		for _, h := range page.Hits {
			result.Hits = append(result.Hits, hit{
				SessionID: h.SessionID, Title: shorten(cmp.Or(h.SessionTitle, h.SessionFirstPrompt), maxTitleBytes), EntryID: h.EntryID, Path: h.Path,
				Time: timestamp(h.Time), Type: h.Type, Author: h.Author, Rewound: h.Rewound, Snippet: shorten(h.Snippet, maxSnippetBytes),
			})
		}
		return result, err
	})
}
