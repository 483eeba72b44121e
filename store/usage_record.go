package store

import (
	"cmp"
	"math"
	"time"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// payer is whom the ledger puts a use down to. Under a stage that is not known yet, but for the model.
type payer struct {
	sessionRef
	Stage                                int64
	Scope, Channel, Agent, Model, TurnID string

	// The row of usage_days that its last use went to.
	daily    int64
	dailyFor payerDay
}

type payerDay struct {
	day   int64
	model string
}

// findPayer describes a session as it is now. Its running turn knows best. A
// sub-agent's log has its owner's channel, and of several channels the one named comes first.
func findPayer(tx *sqlite.Tx, session int64, channel string) (payer, error) {
	return sqlite.Value[payer](tx, `
		SELECT s.pk, s.id, s.model, t.id AS turn_id, coalesce(nullif(t.agent, ''), s.agent) AS agent,
		       coalesce(t.scope, c.scope) AS scope, coalesce(t.channel, c.channel) AS channel
		FROM sessions s
		LEFT JOIN turns t    ON t.session = s.pk AND t.state = 'running'
		LEFT JOIN channels c ON (c.scope, c.channel) = (
			SELECT scope, channel FROM channels WHERE session IN (s.pk, s.owner) ORDER BY channel = ?2 DESC, created_at LIMIT 1)
		WHERE s.pk = ?1`, session, channel)
}

// use is one use of a model, on its way into the ledger.
type use struct {
	tally
	time          time.Time
	entry         int64 // the pk of the entry that reports it, if one does
	entryID, call string
}

func useOf(e *Entry, pk int64) use {
	return use{tally: tallyOf(e.Usage), time: e.Time, entry: pk, entryID: e.ID}
}

func utcDay(unixNano int64) int64 { return unixNano / int64(24*time.Hour) }

// addTally adds ?2 to ?6 to a row's sums, which stop at ?1: the largest integer.
const addTally = `
	input_tokens       = input_tokens       + min(?2, ?1 - input_tokens),
	output_tokens      = output_tokens      + min(?3, ?1 - output_tokens),
	cache_read_tokens  = cache_read_tokens  + min(?4, ?1 - cache_read_tokens),
	cache_write_tokens = cache_write_tokens + min(?5, ?1 - cache_write_tokens),
	cost               = cost               + min(?6, ?1 - cost)`

// record adds a use to the ledger.
func (p *payer) record(tx *sqlite.Tx, u use) error {
	if u.tally == (tally{}) {
		return nil
	}
	if day := (payerDay{utcDay(u.time.UnixNano()), p.Model}); p.daily == 0 || p.dailyFor != day {
		daily, err := p.dailyTotals(tx, u.time)
		if err != nil {
			return err
		}
		p.daily, p.dailyFor = daily, day
	}
	if err := tx.Exec(`
		UPDATE usage_days SET`+addTally+`,
			uses = uses + 1, unpriced = unpriced + (?6 = 0), first_at = min(first_at, ?7), last_at = max(last_at, ?7)
		WHERE pk = ?8`, int64(math.MaxInt64), u.Input, u.Output, u.CacheRead, u.CacheWrite, u.Cost, u.time, p.daily); err != nil {
		return err
	}
	return tx.Exec(`
		INSERT INTO usage (daily, time, n, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost, entry, entry_id, turn_id, call)
		VALUES (?1, ?2, (SELECT coalesce(max(n), 0) + 1 FROM usage WHERE daily = ?1 AND time = ?2), ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)`,
		p.daily, u.time, u.Input, u.Output, u.CacheRead, u.CacheWrite, u.Cost,
		sqlite.Null(u.entry), sqlite.Null(u.entryID), sqlite.Null(p.TurnID), sqlite.Null(u.call))
}

// dailyTotals returns the payer's row of usage_days for a time, which it makes if need be.
func (p *payer) dailyTotals(tx *sqlite.Tx, at time.Time) (int64, error) {
	args := []any{utcDay(at.UnixNano()), sqlite.Null(p.Stage), sqlite.Null(p.PK), p.ID, p.Scope, p.Channel, p.Agent, p.Model}
	daily, found, err := sqlite.Get[int64](tx, `
		SELECT pk FROM usage_days INDEXED BY usage_days_by_session
		WHERE day = ? AND stage IS ? AND session IS ? AND session_id = ? AND scope = ? AND channel = ? AND agent = ? AND model = ?`, args...)
	if err != nil || found {
		return daily, err
	}
	return tx.Insert(`INSERT INTO usage_days VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 0, 0, 0, 0, 0, 0)`, append(args, at, at)...)
}

// recordUse puts the usage of an entry that was just appended in the ledger.
func (plan *appendPlan) recordUse(tx *sqlite.Tx, e *Entry) error {
	if e.Usage == (Usage{}) {
		return nil
	}
	u := useOf(e, plan.tip.PK)
	copied, err := u.isCopy(tx)
	if err != nil || copied {
		return err
	}
	if plan.payer == (payer{}) {
		plan.payer, err = findPayer(tx, plan.session.PK, plan.Channel)
		if err != nil {
			return err
		}
	}
	plan.payer.Model = cmp.Or(plan.Model, plan.payer.Model)
	return plan.payer.record(tx, u)
}

// isCopy reports whether the ledger has the use under the same entry id and
// time, as when one session's history is appended to another.
func (u use) isCopy(tx *sqlite.Tx) (bool, error) {
	if u.time.Equal(tx.Now) {
		return false, nil // the caller gave no time
	}
	return sqlite.Value[bool](tx, `
		SELECT EXISTS (
			SELECT 1 FROM usage u CROSS JOIN usage_days d ON d.pk = u.daily AND d.stage IS NULL
			WHERE u.entry_id = ? AND u.time = ?
			  AND (u.input_tokens, u.output_tokens, u.cache_read_tokens, u.cache_write_tokens, u.cost) = (?, ?, ?, ?, ?))`,
		u.entryID, u.time, u.Input, u.Output, u.CacheRead, u.CacheWrite, u.Cost)
}

// recordTurnUse records what was given to the end of a turn that is still running,
// and notes that its native session's transcript has nothing to add for that time.
func recordTurnUse(tx *sqlite.Tx, turn turnRow, used tally) error {
	if used != (tally{}) {
		p, err := findPayer(tx, turn.Session, "")
		if err != nil {
			return err
		}
		if err := cmp.Or(p.record(tx, use{tally: used, time: tx.Now}), addTurnUsage(tx, turn.PK, used)); err != nil {
			return err
		}
	}
	return tx.Exec(`
		INSERT OR IGNORE INTO usage_turns (native_id, ended_at, started_at)
		SELECT b.native_id, ?, t.started_at FROM turns t CROSS JOIN bindings b ON b.session = t.session AND b.agent = t.agent
		WHERE t.pk = ? AND max(t.input_tokens, t.output_tokens, t.cache_read_tokens, t.cache_write_tokens) > 0`, tx.Now, turn.PK)
}

// publishUses puts the uses under a stage down to a session.
func publishUses(tx *sqlite.Tx, stage, session int64, channel string) error {
	p, err := findPayer(tx, session, channel)
	if err != nil {
		return err
	}
	return tx.Exec(`
		UPDATE usage_days SET stage = NULL, session = ?, session_id = ?, scope = ?, channel = ?, agent = ?, model = iif(model = '', ?, model)
		WHERE stage = ?`, p.PK, p.ID, p.Scope, p.Channel, p.Agent, p.Model, stage)
}

// abandonedUsage is the rows of usage_days whose stage was thrown away.
const abandonedUsage = `usage_days WHERE stage IS NOT NULL AND stage NOT IN (SELECT pk FROM stages)`

// trimUses deletes some of the uses of a write that was given up, and reports whether none is left.
func trimUses(tx *sqlite.Tx, quota *budget) (done bool, _ error) {
	for quota.left() {
		daily, found, err := sqlite.Get[int64](tx, `SELECT pk FROM `+abandonedUsage+` LIMIT 1`)
		if err != nil || !found {
			return true, err
		}
		deleted, err := tx.Change(`
			DELETE FROM usage WHERE daily = ?1 AND (time, n) IN (SELECT time, n FROM usage WHERE daily = ?1 LIMIT ?2)`, daily, quota.entries)
		if err == nil && deleted < quota.entries {
			err = tx.Exec(`DELETE FROM usage_days WHERE pk = ?`, daily)
		}
		if err != nil {
			return false, err
		}
		quota.entries -= max(deleted, 1)
	}
	return false, nil
}
