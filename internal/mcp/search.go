package mcp

import (
	"cmp"
	"context"
	"strings"

	"github.com/stemma-store/stemma/store"
)

const (
	maxTitleBytes   = 120
	maxSnippetBytes = 400
)

type searchInput struct {
	Query     string          `json:"query" jsonschema:"words that must all appear; a phrase goes in double quotes, and a word may end in *"`
	SessionID string          `json:"session_id,omitempty" jsonschema:"only this conversation; by default all that you may read"`
	Type      store.EntryType `json:"type,omitempty" jsonschema:"only entries of this type, such as user_message or agent_message"`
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
	EntryID   string          `json:"entry_id"`
	Time      string          `json:"time"`
	Type      store.EntryType `json:"type"`
	Author    string          `json:"author,omitempty"`
	Rewound   bool            `json:"taken_back,omitempty"`
	Snippet   string          `json:"snippet"`
}

// isOwnLookUp reports whether a tool is this server's search or history. Their calls and
// results only repeat other entries, and in a turn each search would find its own call.
func isOwnLookUp(tool string) bool {
	return strings.Contains(tool, "stemma") && (strings.HasSuffix(tool, "search") || strings.HasSuffix(tool, "history"))
}

func search(ctx context.Context, s *store.Store, in searchInput) (searchResult, error) {
	return fitPage(in.paged, func(limit int) (searchResult, error) {
		page, err := s.Search(ctx, store.SearchParams{Query: in.Query, SessionID: in.SessionID, Type: in.Type, Limit: limit, Page: in.Page})
		result := searchResult{quotation: quoted, Hits: []hit{}, NextPage: page.Next}
		if page.Behind {
			result.Warning = "The newest entries may be missing."
		}
		for _, h := range page.Hits {
			if isOwnLookUp(h.ToolName) {
				continue
			}
			result.Hits = append(result.Hits, hit{
				SessionID: h.SessionID, Title: shorten(cmp.Or(h.SessionTitle, h.SessionFirstPrompt), maxTitleBytes), EntryID: h.EntryID,
				Time: timestamp(h.Time), Type: h.Type, Author: h.Author, Rewound: h.Rewound, Snippet: shorten(h.Snippet, maxSnippetBytes),
			})
		}
		return result, err
	})
}
