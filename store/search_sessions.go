package store

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/fulltext"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// namesSessions reports whether the search is of particular conversations.
func (p *SearchParams) namesSessions() bool {
	return p.SessionID != "" || p.Scope != "" || p.Channel != ""
}

func (p *SearchParams) coversRewound() bool { return p.Rewound || !p.namesSessions() }

// chooseSessions returns the pks of the sessions to search, in order, or nil for all. None is outside the caller's grant.
func (p *SearchParams) chooseSessions(tx *sqlite.Tx) ([]int64, error) {
	sessions, err := p.namedSessions(tx)
	if err != nil || p.Agent == "" && p.CWD == "" {
		return sessions, err
	}
	from, args := `sessions s`, []any{p.Agent, "", ""}
	if p.CWD != "" {
		dir := filepath.Clean(p.CWD)
		args[1], args[2] = dir, strings.TrimSuffix(dir, string(filepath.Separator))+string(filepath.Separator)
	}
	if sessions != nil {
		from, args = `json_each(?4) chosen CROSS JOIN sessions s ON s.pk = chosen.value`, append(args, jsonOfKeys(sessions))
	}
	return sqlite.Select[int64](tx, `
		SELECT s.pk FROM `+from+`
		WHERE (?1 IN ('', s.agent) OR EXISTS (SELECT 1 FROM bindings WHERE session = s.pk AND agent = ?1))
		  AND (?2 IN ('', s.cwd) OR instr(s.cwd, ?3) = 1)
		ORDER BY s.pk`, args...)
}

func (p *SearchParams) namedSessions(tx *sqlite.Tx) ([]int64, error) {
	if p.SessionID != "" {
		session, err := findSession(tx, p.SessionID)
		return []int64{session.PK}, err
	}
	if !p.namesSessions() {
		return grantedSessions(tx)
	}
	args := []any{p.Scope, p.Channel}
	inGrant := grantedChannels(tx, &args)
	sessions, err := sqlite.Select[int64](tx, `
		WITH named AS (
			SELECT scope, channel, session FROM (
				SELECT scope, channel, label, session FROM channels
				UNION ALL
				SELECT scope, channel, new, NULL FROM events INDEXED BY events_by_label WHERE kept AND kind = 'channel_closed') c
			WHERE ?1 IN ('', scope) AND (?2 IN ('', channel) OR label IN (?2, '#' || ?2))`+inGrant+`)
		SELECT session FROM named WHERE session IS NOT NULL
		UNION
		SELECT e.session FROM named CROSS JOIN events e ON e.channel = named.channel AND e.scope = named.scope
		WHERE e.kept AND e.kind = 'channel_moved'
		ORDER BY 1`, args...)
	if err == nil {
		sessions, err = keepCovered(tx, sessions, func(pk int64) int64 { return pk })
	}
	switch {
	case err != nil || len(sessions) > 0:
		return sessions, err
	case p.Channel == "":
		return nil, fault.NotFoundf("scope %q has no channels", p.Scope)
	}
	return nil, fault.NotFoundf("no channel has the name or label %q", p.Channel)
}

// jsonOfKeys returns an argument for json_each, which is NULL if keys is nil.
func jsonOfKeys(keys []int64) json.RawMessage {
	if keys == nil {
		return nil
	}
	text, _ := json.Marshal(keys) // it holds only numbers
	return text
}

// nameMatches is a condition on sessions s, whose arguments come from [nameMatchArgs].
const nameMatches = `(instr(lower(s.id), ?) OR instr(lower(s.title), ?) OR s.pk IN (SELECT value FROM json_each(?)))`

// nameMatchArgs looks for part of an id or title, whatever its case and accents.
// SQLite can fold only ASCII, so the names that have anything else are compared here.
func nameMatchArgs(tx *sqlite.Tx, part string) ([]any, error) {
	if folded := fulltext.Fold(part); folded != "" {
		part = folded
	}
	var found []int64
	for s, err := range sqlite.Rows[struct {
		PK        int64
		ID, Title string
	}](tx, `SELECT pk, id, title FROM sessions WHERE length(id) < octet_length(id) OR length(title) < octet_length(title)`) {
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc([]string{s.Title, s.ID}, func(name string) bool { return strings.Contains(fulltext.Fold(name), part) }) {
			found = append(found, s.PK)
		}
	}
	return []any{part, part, jsonOfKeys(found)}, nil
}
