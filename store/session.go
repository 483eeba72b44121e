package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// Session is a conversation. Its counts and usage are those of the path to its head.
type Session struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	// FirstPrompt is the start of the first prompt, on one line. It is set only
	// if there is no Title: see [Session.Name].
	FirstPrompt string `json:"first_prompt,omitempty"`
	Agent       string `json:"agent,omitempty"` // that took the latest turn
	Model       string `json:"model"`
	Provider    string `json:"provider"`
	// ChosenModel is the model that each turn asks for: the one that the session
	// was created or updated with. Model is the one last used.
	ChosenModel  string          `json:"chosen_model,omitempty"`
	SystemPrompt string          `json:"system_prompt,omitempty"`
	CWD          string          `json:"cwd"`
	Metadata     json.RawMessage `json:"metadata,omitempty"`
	// OwnerID is set on a child session: a sub-agent's log, which is forked,
	// archived and deleted with its owner.
	OwnerID string `json:"owner_id,omitempty"`
	// SourceID is the session that this one was forked from, which may be gone.
	SourceID  string    `json:"source_id,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
	Archived  bool      `json:"archived"`

	HeadID           string `json:"head_id,omitempty"`
	Entries          int64  `json:"entries"`
	InheritedEntries int64  `json:"inherited_entries"`
	Turns            int64  `json:"turns"`
	// Messages counts the user and agent messages that are not blank.
	Messages int64 `json:"messages"`
	// Spent is all that the ledger has for the session, whatever was rewound or cleared since.
	Spent Usage `json:"spent,omitzero" doc:"All that the session has spent, whatever was rewound or cleared since."`
	// Unpriced counts the uses in Spent that reported no cost, so that its cost is only a lower bound.
	Unpriced int64 `json:"unpriced,omitempty" doc:"How many of the uses in spent reported no cost. If any did, its cost is a lower bound."`
	// Usage is that of the entries in its history now, without InheritedUsage.
	Usage Usage `json:"usage"`
	// InheritedUsage was spent in another session: before the fork, or in the
	// records that an imported transcript had copied.
	InheritedUsage Usage `json:"inherited_usage"`

	// Notices is set only by [Store.Fork]: what it did to cron tasks for their channels' sake.
	Notices []string `json:"notices,omitempty"`
}

// Name is what to list the session by: its title, or else the start of its
// first prompt. It is empty if there is neither.
func (s Session) Name() string { return cmp.Or(s.Title, s.FirstPrompt) }

// HasHistory reports whether the session has any entry.
func (s Session) HasHistory() bool { return s.Entries > 0 }

// CreateSessionParams describes a new session. Every field is optional.
type CreateSessionParams struct {
	ID           string          `json:"id,omitempty"`
	Title        string          `json:"title,omitempty"`
	Agent        string          `json:"agent,omitempty"`
	Model        string          `json:"model,omitempty"`
	Provider     string          `json:"provider,omitempty"`
	SystemPrompt string          `json:"system_prompt,omitempty"`
	CWD          string          `json:"cwd,omitempty"`
	Metadata     json.RawMessage `json:"metadata,omitempty"`
	OwnerID      string          `json:"owner_id,omitempty"`
}

func (p *CreateSessionParams) check() error {
	return cmp.Or(
		checkName("id", p.ID),
		checkText("title", p.Title),
		checkName("agent", p.Agent),
		checkName("model", p.Model),
		checkName("provider", p.Provider),
		checkText("system_prompt", p.SystemPrompt),
		checkText("cwd", p.CWD),
		checkMetadata(p.Metadata),
		checkName("owner_id", p.OwnerID),
	)
}

// CreateSession makes an empty session. An id that is taken is an [ErrConflict].
func (s *Store) CreateSession(ctx context.Context, p CreateSessionParams) (Session, error) {
	if err := cmp.Or(p.check(), grantIn(ctx).admitSession(p)); err != nil {
		return Session{}, err
	}
	return write(ctx, s, func(tx *sqlite.Tx) (Session, error) {
		session, err := insertSession(tx, p)
		if err != nil {
			return Session{}, err
		}
		return loadSession(tx, session.ID)
	})
}

// Session returns the session with this id.
func (s *Store) Session(ctx context.Context, id string) (Session, error) {
	if err := checkID("session id", id); err != nil {
		return Session{}, err
	}
	return read(ctx, s, func(tx *sqlite.Tx) (Session, error) { return loadSession(tx, id) })
}

// UpdateSessionParams says what to change. A nil field stays as it is.
type UpdateSessionParams struct {
	SessionID    string  `json:"-"`
	Title        *string `json:"title,omitempty"`
	Agent        *string `json:"agent,omitempty"`
	Model        *string `json:"model,omitempty"`
	Provider     *string `json:"provider,omitempty"`
	SystemPrompt *string `json:"system_prompt,omitempty"`
	CWD          *string `json:"cwd,omitempty"`
	// Metadata replaces the session's metadata.
	Metadata json.RawMessage `json:"metadata,omitempty"`
	// MergeMetadata is then applied to it as a JSON merge patch, in which null removes a key.
	MergeMetadata json.RawMessage `json:"merge_metadata,omitempty"`
}

func (p *UpdateSessionParams) check() error {
	given := CreateSessionParams{
		Title: deref(p.Title), Agent: deref(p.Agent), Model: deref(p.Model), Provider: deref(p.Provider),
		SystemPrompt: deref(p.SystemPrompt), CWD: deref(p.CWD), Metadata: p.Metadata,
	}
	return cmp.Or(given.check(), checkMetadata(p.MergeMetadata))
}

func deref(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

// UpdateSession changes a session's description.
func (s *Store) UpdateSession(ctx context.Context, p UpdateSessionParams) (Session, error) {
	if err := cmp.Or(p.check(), grantIn(ctx).admitUpdate(p)); err != nil {
		return Session{}, err
	}
	return write(ctx, s, func(tx *sqlite.Tx) (Session, error) {
		session, err := findSession(tx, p.SessionID)
		if err != nil {
			return Session{}, err
		}
		metadata, err := sqlite.Value[json.RawMessage](tx, `
			UPDATE sessions SET
				title = coalesce(?1, title), title_from = iif(?1 IS NULL, title_from, 'update'), agent = coalesce(?2, agent),
				model = coalesce(?3, model), chosen_model = coalesce(?3, chosen_model), provider = coalesce(?4, provider),
				system_prompt = coalesce(?5, system_prompt), cwd = coalesce(?6, cwd),
				metadata = iif(?8 IS NULL, coalesce(?7, metadata), json_patch(coalesce(?7, metadata, '{}'), ?8)),
				updated_at = ?9, updated_tick = ?11
			WHERE pk = ?10
			RETURNING metadata`,
			p.Title, p.Agent, p.Model, p.Provider, p.SystemPrompt, p.CWD, p.Metadata, p.MergeMetadata, tx.Now, session.PK, tickOf(tx.Now.UnixNano()))
		if err := cmp.Or(err, checkMetadata(metadata)); err != nil {
			return Session{}, err
		}
		if err := record(tx, session.sessionRef, Event{Kind: EventSessionUpdated}); err != nil {
			return Session{}, err
		}
		return loadSession(tx, session.ID)
	})
}

// ArchiveSession hides a session and its children from lists and stops their
// cron tasks from firing. Their history and files stay; their instances are destroyed,
// once no running turn uses them.
func (s *Store) ArchiveSession(ctx context.Context, id string) (Session, error) {
	session, err := s.setArchived(ctx, id, true)
	if err == nil {
		s.cleanUp(ctx)
	}
	return session, err
}

// UnarchiveSession undoes [Store.ArchiveSession].
func (s *Store) UnarchiveSession(ctx context.Context, id string) (Session, error) {
	return s.setArchived(ctx, id, false)
}

func (s *Store) setArchived(ctx context.Context, id string, archived bool) (Session, error) {
	return write(ctx, s, func(tx *sqlite.Tx) (Session, error) {
		if err := archiveFamily(tx, id, archived); err != nil {
			return Session{}, err
		}
		return loadSession(tx, id)
	})
}

func archiveFamily(tx *sqlite.Tx, id string, archived bool) error {
	sessions, err := withChildren(tx, id)
	if err != nil {
		return err
	}
	for _, session := range sessions {
		if err := markArchived(tx, session, archived); err != nil {
			return err
		}
	}
	return nil
}

func markArchived(tx *sqlite.Tx, session sessionRef, archived bool) error {
	at, kind := time.Time{}, EventSessionUnarchived
	if archived {
		at, kind = tx.Now, EventSessionArchived
		if err := condemnInstances(tx, session, "session archived"); err != nil {
			return err
		}
	} else if err := unmarkInstances(tx, session); err != nil {
		return err
	}
	changed, err := tx.Change(`UPDATE sessions SET archived_at = ? WHERE pk = ? AND (archived_at IS NULL) = ?`, at, session.PK, archived)
	if err != nil || changed == 0 {
		return err
	}
	if err := archiveCronTasks(tx, session, archived); err != nil {
		return err
	}
	return record(tx, session, Event{Kind: kind})
}

// sessionRef names a session to the database and to people.
type sessionRef struct {
	PK int64
	ID string
}

// sessionState is what a write needs to know of a session.
type sessionState struct {
	sessionRef
	Head    place
	Running int64 // the pk of the turn in state running, if any
}

func errNoSession(id string) error { return fault.Missing{Kind: "session", ID: id} }

func findSession(tx *sqlite.Tx, id string) (sessionState, error) {
	session, found, err := lookUpSession(tx, id)
	if err == nil && !found {
		err = errNoSession(id)
	}
	return session, err
}

func lookUpSession(tx *sqlite.Tx, id string) (sessionState, bool, error) {
	if err := checkID("session id", id); err != nil {
		return sessionState{}, false, err
	}
	return getCovered[sessionState](tx, "sessions.pk", `
		SELECT pk, id, head_branch AS "head.branch", head_seq AS "head.seq",
		       (SELECT pk FROM turns WHERE session = sessions.pk AND state = 'running') AS running
		FROM sessions WHERE id = ?`, id)
}

// withChildren returns a session and all below it, each after its owner.
func withChildren(tx *sqlite.Tx, id string) ([]sessionRef, error) {
	session, err := findSession(tx, id)
	if err != nil {
		return nil, err
	}
	return sqlite.Select[sessionRef](tx, `
		WITH RECURSIVE family (pk, id) AS (
			SELECT ?, ?
			UNION ALL
			SELECT s.pk, s.id FROM family JOIN sessions s ON s.owner = family.pk)
		SELECT pk, id FROM family`, session.PK, session.ID)
}

func insertSession(tx *sqlite.Tx, p CreateSessionParams) (session sessionState, err error) {
	grant := grantOf(tx)
	if err := grant.admitInsert(p); err != nil {
		return session, err
	}
	session.ID = orNewID(p.ID)
	if _, taken, err := lookUpSession(tx, session.ID); err != nil || taken {
		return session, cmp.Or(err, fault.Conflictf("session %q already exists (pick another id)", session.ID))
	}
	var owner sessionState
	if p.OwnerID != "" {
		owner, err = findSession(tx, p.OwnerID)
		if err != nil {
			return session, err
		}
	}
	session.PK, err = tx.Insert(`
		INSERT INTO sessions (id, owner, created_at, updated_at, updated_tick, agent, model, chosen_model, provider, title, cwd, metadata, system_prompt)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		session.ID, sqlite.Null(owner.PK), tx.Now, tx.Now, tickOf(tx.Now.UnixNano()),
		p.Agent, p.Model, p.Model, p.Provider, p.Title, p.CWD, p.Metadata, p.SystemPrompt)
	if err == nil && grant.Scope != "" && p.OwnerID == "" {
		err = joinScope(tx, session.PK, grant.Scope) // its channel follows in this commit
	}
	if err != nil {
		return session, err
	}
	return session, record(tx, session.sessionRef, Event{Kind: EventSessionCreated})
}

// sessionRow is a row of selectSessions.
type sessionRow struct {
	Session
	PK          int64
	Total, Base tally // at the head, and at the last entry that was inherited or copied
}

const selectSessions = `
	SELECT s.pk, s.id, s.title, s.agent, s.model, s.chosen_model, s.provider, s.system_prompt, s.cwd, s.metadata,
	       o.id AS owner_id, f.source_id, s.created_at, s.updated_at, s.archived_at IS NOT NULL AS archived,
	       h.id AS head_id, s.head_seq AS entries, i.seq AS inherited_entries, h.turn AS turns, h.messages,
	       h.total_input_tokens AS "total.input", h.total_output_tokens AS "total.output", h.total_cost AS "total.cost",
	       h.total_cache_read_tokens AS "total.cache_read", h.total_cache_write_tokens AS "total.cache_write",
	       u.total_input_tokens AS "base.input", u.total_output_tokens AS "base.output", u.total_cost AS "base.cost",
	       u.total_cache_read_tokens AS "base.cache_read", u.total_cache_write_tokens AS "base.cache_write",
	       (SELECT substr(ltrim(content, char(9, 10, 13, 32)), 1, 400) FROM entries
	        WHERE s.title = '' AND h.turn > 0 AND pk = coalesce(b.first_prompt, (
	            SELECT pk FROM entries INDEXED BY entries_spoken
	            WHERE branch = h.branch AND seq <= h.seq AND spoken AND type = 'user_message'
	            ORDER BY seq LIMIT 1))) AS first_prompt
	FROM sessions s
	LEFT JOIN sessions o ON o.pk = s.owner
	LEFT JOIN forks f    ON f.session = s.pk
	LEFT JOIN entries h  ON h.branch = s.head_branch AND h.seq = s.head_seq
	LEFT JOIN branches b ON b.pk = s.head_branch
	LEFT JOIN entries i  ON i.pk = iif(b.session IS s.pk, b.last_inherited, h.pk)
	LEFT JOIN entries u  ON u.pk = max(coalesce(i.pk, 0), coalesce(min(b.last_copied, h.pk), 0))`

// firstPromptRunes is the most that Session.FirstPrompt has.
const firstPromptRunes = 100

func (r sessionRow) session(tx *sqlite.Tx) (Session, error) {
	r.Usage, r.InheritedUsage = r.Total.minus(r.Base).usage(), r.Base.usage()
	r.FirstPrompt = fmt.Sprintf("%.*s", firstPromptRunes, strings.Join(strings.Fields(r.FirstPrompt), " "))
	if err := hideOutside(tx, &r.OwnerID, &r.SourceID); err != nil {
		return Session{}, err
	}
	spent, err := spentBy(tx, sessionRef{r.PK, r.ID})
	r.Spent, r.Unpriced = spent.Used.usage(), spent.Unpriced
	return r.Session, err
}

func loadSession(tx *sqlite.Tx, id string) (Session, error) {
	row, found, err := getCovered[sessionRow](tx, "s.pk", selectSessions+` WHERE s.id = ?`, id)
	if err != nil || !found {
		return Session{}, cmp.Or(err, errNoSession(id))
	}
	return row.session(tx)
}
