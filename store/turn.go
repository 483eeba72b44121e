package store

import (
	"cmp"
	"context"
	"math"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// TurnOutcome is how a turn ended, or that it has not.
type TurnOutcome string

// The outcomes. A message whose turn failed or was interrupted can be taken again, unless it was cancelled.
const (
	TurnQueued      TurnOutcome = "queued" // only a detached turn is
	TurnRunning     TurnOutcome = "running"
	TurnDone        TurnOutcome = "done"
	TurnFailed      TurnOutcome = "failed"
	TurnInterrupted TurnOutcome = "interrupted"
)

func (o TurnOutcome) ended() bool { return o != TurnQueued && o != TurnRunning }

// ResumeMode is how an agent came by the earlier conversation.
type ResumeMode string

// The modes, from the best.
const (
	ResumeNew      ResumeMode = "new"      // there was none
	ResumeNative   ResumeMode = "native"   // it resumed its own session
	ResumeRebuilt  ResumeMode = "rebuilt"  // it resumed a transcript written for it
	ResumeInjected ResumeMode = "injected" // recent messages were put before the prompt
)

func (m ResumeMode) check(field string) error {
	switch m {
	case "", ResumeNew, ResumeNative, ResumeRebuilt, ResumeInjected:
		return nil
	}
	return fault.Invalidf("%s %.64q is not one of new, native, rebuilt, injected", field, m)
}

// Turn is one user message and the work on it.
type Turn struct {
	ID        string      `json:"id"`
	SessionID string      `json:"session_id"`
	Scope     string      `json:"scope,omitempty"`
	Channel   string      `json:"channel,omitempty"`
	MessageID string      `json:"message_id,omitempty"`
	FireKey   string      `json:"fire_key,omitempty"`
	Agent     string      `json:"agent,omitempty"`
	Outcome   TurnOutcome `json:"outcome" enum:"queued,running,done,failed,interrupted"`
	Attempts  int         `json:"attempts"`
	// PromptID is the entry that holds the user's message.
	PromptID string `json:"prompt_id,omitempty"`
	Reply    string `json:"reply,omitempty"`
	Error    string `json:"error,omitempty"`
	// Code is the Error's class, as the HTTP API names them, if that is known.
	Code string `json:"code,omitempty" doc:"The class of the error, as in a problem, if that is known."`
	// Model is the one that answered, if the turn said.
	Model string `json:"model,omitempty" doc:"The model that answered, if the turn said."`
	// Provider is that model's.
	Provider string `json:"provider,omitempty" doc:"That model's provider."`
	// Failure is the class of a failed turn, and RetryAt when the provider said to try again.
	Failure Failure   `json:"failure,omitempty" enum:"auth_expired,rate_limited,agent_unavailable,context_full,agent_failed"`
	RetryAt time.Time `json:"retry_at,omitzero"`
	// StopReason says why the reply ended early, such as "max_tokens" or "refusal".
	StopReason string `json:"stop_reason,omitempty"`

	ResumeMode   ResumeMode `json:"resume_mode,omitempty" enum:"new,native,rebuilt,injected"`
	ResumeReason string     `json:"resume_reason,omitempty"`
	// FirstMode is the mode that a runner tried first.
	FirstMode ResumeMode `json:"first_mode,omitempty" enum:"new,native,rebuilt,injected" doc:"The resume mode that was tried first."`
	// Omitted counts the messages that an injection left out.
	Omitted int64 `json:"omitted,omitempty"`
	// LeftOut is all that the agent lacked in this turn, on any rung.
	LeftOut LeftOut `json:"left_out,omitzero"`
	Usage   Usage   `json:"usage,omitzero"`

	// QueuedAt is set for a detached turn. Until that starts, StartedAt and LeaseExpiresAt are the same.
	QueuedAt       time.Time `json:"queued_at,omitzero" doc:"When a detached turn was queued. Until it starts, started_at and lease_expires_at are the same."`
	StartedAt      time.Time `json:"started_at"`
	EndedAt        time.Time `json:"ended_at,omitzero"`
	LeaseExpiresAt time.Time `json:"lease_expires_at"`
	// CancelledAt is set once it has been cancelled. If it is still running, its holder should end it.
	CancelledAt time.Time `json:"cancelled_at,omitzero" doc:"When it was cancelled. If it is still running, its holder should end it."`
	// CancelledBy is who asked for that, if they said.
	CancelledBy string `json:"cancelled_by,omitempty" doc:"Who cancelled it, if they said."`
	// AckedAt is when the host said that it had delivered the result.
	AckedAt time.Time `json:"acked_at,omitzero" doc:"When the host said that it had delivered the result."`
}

// EndTurnParams is the outcome of a turn. Only Token is required.
type EndTurnParams struct {
	Token string `json:"token"`
	// Outcome defaults to done, or to failed if there is an Error or a Failure.
	Outcome TurnOutcome `json:"outcome,omitempty" enum:"done,failed,interrupted"`
	Error   string      `json:"error,omitempty"`
	// Failure is only for a failed turn, and defaults to [FailureAgentFailed].
	Failure Failure `json:"failure,omitempty" enum:"auth_expired,rate_limited,agent_unavailable,context_full,agent_failed"`
	// RetryAt is when the provider said to try again.
	RetryAt time.Time `json:"retry_at,omitzero"`
	// StopReason says why the reply ended early, such as "max_tokens" or "refusal".
	StopReason string `json:"stop_reason,omitempty"`
	// Entries are appended in the same commit.
	Entries []Entry `json:"entries,omitempty"`
	// Reply is what a redelivered message gets. It defaults to the turn's agent
	// messages; if there are none, it is appended as one.
	Reply string `json:"reply,omitempty"`
	// Model and Provider, if not empty, become the session's.
	Model    string `json:"model,omitempty"`
	Provider string `json:"provider,omitempty"`
	// Usage is what no entry carries. It counts toward the turn, the ledger
	// and the session's Spent, but not its Usage, which is that of its entries.
	Usage Usage `json:"usage,omitzero"`
	// NativeUsage is the agent's running total for its native session, if it
	// reports one. The binding keeps it, so that the next turn can subtract it.
	NativeUsage Usage `json:"native_usage,omitzero"`

	// ResumeMode, if set, also says that the agent was given the prompt.
	ResumeMode   ResumeMode `json:"resume_mode,omitempty" enum:"new,native,rebuilt,injected"`
	ResumeReason string     `json:"resume_reason,omitempty"`
	Omitted      int64      `json:"omitted,omitempty"`
	// LeftOut is all that the agent lacked in this turn.
	LeftOut LeftOut `json:"left_out,omitzero"`
	// Native, if set, says what the native session now holds, in place of ResumeMode.
	Native *NativeReport `json:"-"`
	// FirstMode is the mode that was tried first.
	FirstMode ResumeMode `json:"-"`
	// Code is the Error's class, as the HTTP API names them.
	Code string `json:"-"`
	// Notes are the last for its watchers, which spares a call of [Store.ReportTurn].
	Notes []TurnNote `json:"-"`
}

func (p *EndTurnParams) check() error {
	if p.Outcome == "" && (p.Error != "" || p.Failure != "") {
		p.Outcome = TurnFailed
	}
	p.Outcome = cmp.Or(p.Outcome, TurnDone)
	if p.Outcome == TurnFailed {
		p.Failure = cmp.Or(p.Failure, FailureAgentFailed)
	} else if p.Failure != "" || !p.RetryAt.IsZero() {
		return fault.Invalidf("failure and retry_at are only for the outcome failed, not %.64q", p.Outcome)
	}
	switch p.Outcome {
	case TurnDone, TurnFailed, TurnInterrupted:
	default:
		return fault.Invalidf("outcome %.64q is not one of done, failed, interrupted", p.Outcome)
	}
	if err := cmp.Or(p.ResumeMode.check("resume_mode"), p.FirstMode.check("first_mode"), checkName("code", p.Code)); err != nil {
		return err
	}
	if len(p.Entries) > sliceEntries {
		return fault.TooLargef("%d entries are too many to end a turn with; the limit is %d (append them first)", len(p.Entries), sliceEntries)
	}
	return cmp.Or(checkID("token", p.Token), checkText("error", p.Error), checkEntries(p.Entries),
		checkString("reply", p.Reply, MaxEntryBytes), checkName("model", p.Model), checkName("provider", p.Provider),
		p.Usage.check(), p.NativeUsage.check(), checkText("resume_reason", p.ResumeReason),
		p.Failure.check(), checkTime("retry_at", p.RetryAt), checkName("stop_reason", p.StopReason), p.LeftOut.check(), p.Native.check(),
		checkNotes(p.Notes))
}

// EndTurn stores a turn's last entries and its outcome, and frees the session,
// in one commit. Ending it again with the same token changes nothing. Once the
// lease has expired, it is an [ErrLeaseLost].
func (s *Store) EndTurn(ctx context.Context, p EndTurnParams) (Turn, error) {
	if err := p.check(); err != nil {
		return Turn{}, err
	}
	var condemned bool
	ended, err := write(ctx, s, func(tx *sqlite.Tx) (Turn, error) {
		turn, err := findHeldTurn(tx, p.Token)
		if err != nil || turn.Outcome != TurnRunning {
			return turn.Turn, err
		}
		if err := insertNotes(tx, turn.PK, p.Notes); err != nil {
			return Turn{}, err
		}
		if err := s.endTurn(tx, turn, p); err != nil {
			return Turn{}, err
		}
		if err := releaseMessages(tx, sessionRef{turn.Session, turn.SessionID}); err != nil {
			return Turn{}, err
		}
		condemned, err = condemnUnusedInstances(tx)
		if err != nil {
			return Turn{}, err
		}
		turn, err = turnByPK(tx, turn.PK)
		return turn.Turn, err
	})
	if err == nil && condemned {
		s.cleanUp(ctx)
	}
	return ended, err
}

func (s *Store) endTurn(tx *sqlite.Tx, turn turnRow, p EndTurnParams) error {
	if err := settleCancellation(tx, turn, &p); err != nil {
		return err
	}
	if err := setModel(tx, turn.Session, p.Model, p.Provider); err != nil {
		return err
	}
	if err := appendEntries(tx, AppendParams{SessionID: turn.SessionID, Token: p.Token, Entries: p.Entries}); err != nil {
		return err
	}
	reply, err := settleReply(tx, turn, p)
	if err != nil {
		return err
	}
	session, err := findSession(tx, turn.SessionID)
	if err != nil {
		return err
	}
	if err := recordTurnUse(tx, turn, tallyOf(p.Usage)); err != nil {
		return err
	}
	if err := setNativeUsage(tx, turn, tallyOf(p.NativeUsage)); err != nil {
		return err
	}
	if err := s.settleBinding(tx, session, turn, p); err != nil {
		return err
	}
	if err := tx.Exec(`
		UPDATE turns SET state = ?, ended_at = ?, error = ?, reply = ?, resume_mode = ?, resume_reason = ?, omitted = ?,
			failure = ?, retry_at = ?, stop_reason = ?, left_out = ?, model = ?, provider = ?, first_mode = ?, code = ?
		WHERE pk = ?`,
		p.Outcome, tx.Now, sqlite.Null(p.Error), sqlite.Null(reply), sqlite.Null(p.ResumeMode), sqlite.Null(p.ResumeReason),
		max(p.Omitted, 0), sqlite.Null(p.Failure), p.RetryAt, sqlite.Null(p.StopReason), p.LeftOut.stored(),
		sqlite.Null(p.Model), sqlite.Null(p.Provider), sqlite.Null(p.FirstMode), sqlite.Null(p.Code), turn.PK); err != nil {
		return err
	}
	return announceEnd(tx, turn, p.Outcome, string(p.Failure))
}

// announceEnd follows every way in which a turn can end, and tells whoever waits for it.
func announceEnd(tx *sqlite.Tx, turn turnRow, outcome TurnOutcome, reason string) error {
	if turn.Outcome == TurnRunning {
		if err := endWatchedWork(tx, turn); err != nil {
			return err
		}
	}
	if err := cmp.Or(withdrawApprovals(tx, turn.PK), dropTurnTokens(tx, turn.PK)); err != nil {
		return err
	}
	if !turn.QueuedAt.IsZero() {
		if err := awaitDelivery(tx, turn.ID, channelKey{turn.Scope, turn.Channel}); err != nil {
			return err
		}
	}
	return recordTurn(tx, turn, EventTurnEnded, outcome, reason)
}

// settleReply returns the turn's reply, and sees that the history has one.
func settleReply(tx *sqlite.Tx, turn turnRow, p EndTurnParams) (string, error) {
	session, err := findSession(tx, turn.SessionID)
	if err != nil {
		return "", err
	}
	spans, err := pathTo(tx, session.Head, turn.StartSeq+1)
	if err != nil {
		return "", err
	}
	var texts []string
	for _, s := range spans {
		messages, err := sqlite.Select[string](tx, `
			SELECT content FROM entries INDEXED BY entries_spoken
			WHERE spoken AND branch = ? AND seq BETWEEN ? AND ? AND type = 'agent_message' ORDER BY seq`, s.Branch, s.First, s.Last)
		if err != nil {
			return "", err
		}
		texts = append(texts, messages...)
	}
	if p.Reply == "" {
		return strings.Join(texts, "\n\n"), nil
	}
	if len(texts) == 0 {
		err = appendEntries(tx, AppendParams{SessionID: turn.SessionID, Token: p.Token, Entries: []Entry{AgentMessage(p.Reply)}})
	}
	return p.Reply, err
}

// creditTurn follows an append by the holder of the session's lease.
func creditTurn(tx *sqlite.Tx, session sessionState, used tally) error {
	if err := addTurnUsage(tx, session.Running, used); err != nil {
		return err
	}
	return catchUpBinding(tx, session)
}

// addTurnUsage stops at the largest integer. An overflow would be an error, and
// that of an accepted append fails every write in its commit.
func addTurnUsage(tx *sqlite.Tx, turn int64, used tally) error {
	if used == (tally{}) {
		return nil
	}
	return tx.Exec(`
		UPDATE turns SET`+addTally+`
		WHERE pk = ?7`, int64(math.MaxInt64), used.Input, used.Output, used.CacheRead, used.CacheWrite, used.Cost, turn)
}

func recordTurn(tx *sqlite.Tx, turn turnRow, kind EventKind, outcome TurnOutcome, reason string) error {
	return record(tx, sessionRef{turn.Session, turn.SessionID},
		Event{Kind: kind, Scope: turn.Scope, Channel: turn.Channel, Agent: turn.Agent, SubjectID: turn.ID, New: string(outcome), Reason: reason})
}

// Turn returns the turn with this id.
func (s *Store) Turn(ctx context.Context, id string) (Turn, error) {
	return read(ctx, s, func(tx *sqlite.Tx) (Turn, error) {
		turn, err := findTurn(tx, id)
		return turn.Turn, err
	})
}

// findTurn returns a turn that is queued, or else one that has left the queue or was never in it.
func findTurn(tx *sqlite.Tx, id string) (turnRow, error) {
	turn, found, err := getCovered[turnRow](tx, "s.pk", selectQueued+` WHERE q.id = ?`, id)
	if err == nil && !found {
		turn, found, err = getCovered[turnRow](tx, "s.pk", selectTurns+` WHERE t.id = ?`, id)
	}
	if err == nil && !found {
		err = fault.NotFoundf("turn %.600q does not exist", id)
	}
	return turn, err
}

// ListTurnsParams chooses a page of a session's turns.
type ListTurnsParams struct {
	SessionID string
	Limit     int
	Page      string // the Next of the page before
}

// TurnPage is part of a list. Next is empty on the last page.
type TurnPage struct {
	Turns []Turn `json:"turns"`
	Next  string `json:"next,omitempty"`
}

// ListTurns returns a session's own turns, newest first. For those that have not started, see [Store.ListQueued].
func (s *Store) ListTurns(ctx context.Context, p ListTurnsParams) (TurnPage, error) {
	size, err := pageSize(p.Limit)
	if err != nil {
		return TurnPage{}, err
	}
	before, err := parsePage(p.Page, int64(math.MaxInt64))
	if err != nil {
		return TurnPage{}, err
	}
	return read(ctx, s, func(tx *sqlite.Tx) (TurnPage, error) {
		session, err := findSession(tx, p.SessionID)
		if err != nil {
			return TurnPage{}, err
		}
		rows, next, err := selectPage(tx, size, func(t turnRow) int64 { return t.PK },
			selectTurns+` WHERE t.session = ? AND t.pk < ? ORDER BY t.pk DESC LIMIT ?`, session.PK, before, size+1)
		return turnPage(rows, next), err
	})
}

func turnPage(rows []turnRow, next string) TurnPage {
	page := TurnPage{Turns: make([]Turn, len(rows)), Next: next}
	for i, row := range rows {
		page.Turns[i] = row.Turn
	}
	return page
}

type turnRow struct {
	Turn
	leaseStart
	PK, Session  int64
	Token        string
	Lease        time.Duration
	Prompt, Base int64 // pks of entries
	StartSeq     int64
	Position     int64 // in the queue, or among the undelivered, if it was read from there
}

const selectTurns = `SELECT t.scope, t.channel,` + turnColumns + ` FROM turns t JOIN sessions s ON s.pk = t.session`

// turnColumns are those of the turn t in the session s, but for its scope and channel.
const turnColumns = `
	       t.pk, t.id, t.session, s.id AS session_id, t.message_id, t.fire_key, t.agent,
	       t.queued_at, t.cancelled_at, t.cancelled_by, t.acked_at,
	       t.state AS outcome, t.attempts, t.token, t.lease, t.lease_expires_at, t.leased_at, t.leased_uptime,
	       t.prompt, t.base, t.start_seq,
	       (SELECT id FROM entries WHERE pk = t.prompt) AS prompt_id, t.reply, t.error,
	       t.model, t.provider, t.first_mode, CASE WHEN t.state = 'running' THEN NULL WHEN t.cancelled_at THEN 'canceled' ELSE t.code END AS code,
	       t.resume_mode, t.resume_reason, t.omitted, t.started_at, t.ended_at, t.stop_reason,` + failureColumns + `,` + leftOutColumns + `,
	       t.input_tokens AS "usage.input_tokens", t.output_tokens AS "usage.output_tokens", t.cost / 1e9 AS "usage.cost_usd",
	       t.cache_read_tokens AS "usage.cache_read_tokens", t.cache_write_tokens AS "usage.cache_write_tokens"`

func turnByPK(tx *sqlite.Tx, pk int64) (turnRow, error) {
	return sqlite.Value[turnRow](tx, selectTurns+` WHERE t.pk = ?`, pk)
}
