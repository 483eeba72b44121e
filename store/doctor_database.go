package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// The checks of the database.
const (
	checkSQLite     = "sqlite"
	checkInvariants = "invariants"
	checkBlobs      = "blobs"
	checkIndex      = "index"
	checkLeases     = "leases"
	checkLeftovers  = "leftovers"
)

// examineDatabase looks for damage, in the live database or a copy.
func (c *Checkup) examineDatabase(tx *sqlite.Tx) error {
	faults, err := integrityFaults(tx)
	if err != nil {
		return err
	}
	c.addAbout(Finding{Check: checkSQLite, Severity: SeverityDamage, Problem: "the file is malformed", Advice: adviseRestore}, faults)
	if len(faults) > 0 {
		return nil
	}
	if err := c.apply(tx, invariants); err != nil {
		return err
	}
	return c.examineBlobs(tx)
}

// integrityFaults returns what SQLite finds wrong with a file.
func integrityFaults(tx *sqlite.Tx) ([]string, error) {
	faults, err := sqlite.Select[string](tx, `PRAGMA main.integrity_check(20)`)
	if sqlite.IsDamage(err) {
		faults, err = append(faults, err.Error()), nil
	}
	for i, fault := range faults {
		faults[i] = strings.Join(strings.Fields(strings.TrimPrefix(fault, "*** in database main ***")), " ")
	}
	return slices.DeleteFunc(faults, func(fault string) bool { return fault == "ok" }), err
}

func broken(problem string) Finding {
	return Finding{Check: checkInvariants, Severity: SeverityDamage, Problem: problem, Advice: adviseRestore}
}

// invariants hold after every commit.
var invariants = []rule{
	{broken("rows that refer to one that is gone"), `
		SELECT format('%d of %s (to %s)', count(*), "table", parent) FROM pragma_foreign_key_check GROUP BY "table", parent`},

	{broken("sessions whose scopes are not those of their channels"), `
		SELECT quote(id) FROM sessions WHERE pk IN (
			SELECT session FROM channels c WHERE NOT EXISTS (SELECT 1 FROM session_scopes WHERE session = c.session AND scope = c.scope)
			UNION
			SELECT session FROM session_scopes had WHERE scope NOT IN (SELECT scope FROM channels WHERE session = had.session)
			AND EXISTS (SELECT 1 FROM channels WHERE session = had.session))`},

	{broken("sessions whose head is no entry"), `
		SELECT quote(id) FROM sessions s
		WHERE (head_branch IS NOT NULL OR head_seq <> 0)
		  AND NOT EXISTS (SELECT 1 FROM entries WHERE branch = s.head_branch AND seq = s.head_seq)`},

	{broken("sessions whose head is outside their own tree"), `
		SELECT quote(s.id) FROM sessions s JOIN branches head ON head.pk = s.head_branch
		WHERE head.session IS NOT s.pk AND NOT EXISTS (
			WITH RECURSIVE above (branch, last) AS (
				SELECT parent_branch, parent_seq FROM branches WHERE session = s.pk
				UNION
				SELECT b.parent_branch, b.parent_seq FROM above JOIN branches b ON b.pk = above.branch WHERE b.pk > s.head_branch)
			SELECT 1 FROM above WHERE branch = s.head_branch AND last >= s.head_seq)`},

	// Whatever a row descends from is older, so no walk upwards can go round.
	{broken("rows that descend from a later one"), `
		SELECT 'branch ' || pk FROM branches WHERE parent_branch >= pk
		UNION ALL SELECT 'session ' || quote(id) FROM sessions WHERE owner >= pk
		UNION ALL SELECT 'fork ' || quote(session_id) FROM forks WHERE source = session`},

	{broken("branches with two owners, or that start nowhere"), `
		SELECT CAST(pk AS TEXT) FROM branches b
		WHERE session IS NOT NULL AND stage IS NOT NULL OR (parent_branch IS NULL) <> (parent_seq = 0)
		   OR last_inherited IS NOT NULL AND NOT EXISTS (SELECT 1 FROM entries WHERE pk = b.last_inherited)`},

	{broken("entries that do not follow from the one before"), `
		SELECT format('%Q (entry %d%s)', e.id, e.seq, coalesce((SELECT ' of ' || quote(id) FROM sessions WHERE pk = b.session), ''))
		FROM entries e
		JOIN branches b     ON b.pk = e.branch
		LEFT JOIN entries p ON p.branch = iif(e.seq = b.parent_seq + 1, b.parent_branch, b.pk) AND p.seq = e.seq - 1
		WHERE e.seq <> coalesce(p.seq, 0) + 1 OR e.seq <= b.parent_seq OR e.parent_id IS NOT p.id
		   OR e.turn                     <> coalesce(p.turn, 0) + (e.type = 'user_message')
		   OR e.messages                 <> coalesce(p.messages, 0) + e.spoken
		   OR e.compaction_seq           <> iif(e.type = 'compaction', e.seq, coalesce(p.compaction_seq, 0))
		   OR e.total_input_tokens       <> min(coalesce(p.total_input_tokens, 0) + e.input_tokens, 9223372036854775807)
		   OR e.total_output_tokens      <> min(coalesce(p.total_output_tokens, 0) + e.output_tokens, 9223372036854775807)
		   OR e.total_cache_read_tokens  <> min(coalesce(p.total_cache_read_tokens, 0) + e.cache_read_tokens, 9223372036854775807)
		   OR e.total_cache_write_tokens <> min(coalesce(p.total_cache_write_tokens, 0) + e.cache_write_tokens, 9223372036854775807)
		   OR e.total_cost               <> min(coalesce(p.total_cost, 0) + e.cost, 9223372036854775807)`},

	{broken("sessions that are listed under another time than their own"), `
		SELECT quote(id) FROM sessions WHERE updated_tick <> updated_at >> 24`},

	{broken("forks recorded under another id"), `
		SELECT quote(s.id) FROM forks f JOIN sessions s ON s.pk = f.session WHERE s.id <> f.session_id`},

	{broken("bindings that have seen an entry that is gone"), `
		SELECT format('%Q in %Q', b.agent, s.id) FROM bindings b JOIN sessions s ON s.pk = b.session
		WHERE b.seen IS NOT NULL AND NOT EXISTS (SELECT 1 FROM entries WHERE pk = b.seen)`},

	{broken("turns whose prompt is gone, or that run with no token"), `
		SELECT quote(id) FROM turns t
		WHERE state = 'running' AND token IS NULL
		   OR prompt IS NOT NULL AND NOT EXISTS (SELECT 1 FROM entries WHERE pk = t.prompt)
		   OR base IS NOT NULL AND NOT EXISTS (SELECT 1 FROM entries WHERE pk = t.base)`},

	{broken("approvals that are pending after their turn has ended"), `
		SELECT quote(a.id) FROM approvals a JOIN turns t ON t.pk = a.turn
		WHERE a.state = 'pending' AND (t.state <> 'running' OR t.attempts <> a.attempt)`},

	{broken("days' totals that differ from the ledger's rows"), `
		SELECT format('%s of %Q', date(d.day * 86400, 'unixepoch'), d.session_id)
		FROM usage_days d LEFT JOIN usage u ON u.daily = d.pk WHERE d.stage IS NULL GROUP BY d.pk
		HAVING d.uses <> count(u.time) OR d.unpriced <> total(u.cost = 0) OR d.first_at > min(u.time) OR d.last_at < max(u.time)
		    OR d.cost < 1 << 53 AND d.cost <> total(u.cost) -- a total is exact up to there
		    OR d.input_tokens < 1 << 53 AND d.input_tokens <> total(u.input_tokens)
		    OR d.output_tokens < 1 << 53 AND d.output_tokens <> total(u.output_tokens)
		    OR d.cache_read_tokens < 1 << 53 AND d.cache_read_tokens <> total(u.cache_read_tokens)
		    OR d.cache_write_tokens < 1 << 53 AND d.cache_write_tokens <> total(u.cache_write_tokens)`},

	{broken("record logs of a subpath that are not under their main log"), `
		SELECT quote(s.id) FROM record_logs l JOIN sessions s ON s.pk = l.session
		WHERE l.subpath <> '' AND NOT EXISTS (
			SELECT 1 FROM record_logs WHERE session = s.owner AND project = l.project AND native_id = l.native_id AND subpath = '')`},

	{broken("record logs whose order names an entry that is gone, or a later one"), `
		SELECT DISTINCT quote(s.id) FROM record_links l JOIN sessions s ON s.pk = l.session
		LEFT JOIN entries e ON e.branch = l.branch AND e.seq = l.seq
		LEFT JOIN entries a ON a.branch = l.after_branch AND a.seq = l.after_seq
		WHERE NOT coalesce(a.pk < e.pk, false)`},

	{broken("splices whose entries are gone"), `
		SELECT format('%Q in %Q', k.key, s.id) FROM write_keys k JOIN sessions s ON s.pk = k.session
		WHERE k.old_head IS NOT NULL AND NOT EXISTS (SELECT 1 FROM entries WHERE pk = k.old_head)
		   OR k.new_head IS NOT NULL AND NOT EXISTS (SELECT 1 FROM entries WHERE pk = k.new_head)`},

	{broken("cron tasks with no session"), `
		SELECT quote(id) FROM cron_tasks t WHERE NOT EXISTS (SELECT 1 FROM cron_tags WHERE task_id = t.id AND key = 'sessionId')`},
}

// examineBlobs hashes every chunk and every file's content.
func (c *Checkup) examineBlobs(tx *sqlite.Tx) error {
	blobs, err := sqlite.Select[struct {
		blob
		PK int64
	}](tx, `SELECT pk, sha256, size FROM blobs WHERE pk IN (SELECT blob FROM files)`)
	if err != nil {
		return err
	}
	var damaged []string
	for _, b := range blobs {
		whole, size, sound := sha256.New(), int64(0), true
		for part, err := range sqlite.Rows[chunk](tx, `
			SELECT bc.seq, c.sha256, c.data FROM blob_chunks bc JOIN chunks c ON c.pk = bc.chunk WHERE bc.blob = ? ORDER BY bc.seq`, b.PK) {
			if err != nil {
				return err
			}
			whole.Write(part.Data)
			size, sound = size+int64(len(part.Data)), sound && size == part.Seq*chunkBytes && hashOf(part.Data) == part.SHA256
		}
		if sound && b.blob == (blob{SHA256: hex.EncodeToString(whole.Sum(nil)), Size: size}) {
			continue
		}
		files, err := sqlite.Select[string](tx, `SELECT format('%Q in %Q', f.path, s.id) FROM files f JOIN sessions s ON s.pk = f.session WHERE f.blob = ?`, b.PK)
		if err != nil {
			return err
		}
		damaged = slices.Concat(damaged, files)
	}
	c.addAbout(Finding{Check: checkBlobs, Severity: SeverityDamage, Problem: "files that do not match their hash",
		Advice: "put each again (stemma file put), or restore a backup"}, damaged)
	return nil
}

func leftover(check, problem string) Finding {
	return Finding{Check: check, Severity: SeverityLeftover, Problem: problem, fix: (*Store).Sweep}
}

// unqueuedBranches hold entries that nobody needs, and no sweep will come to them.
const unqueuedBranches = `
	SELECT pk FROM branches b
	WHERE session IS NULL AND stage IS NULL AND pk NOT IN branch_trims
	  AND coalesce((SELECT max(parent_seq) FROM branches WHERE parent_branch = b.pk), -1)
	    < coalesce((SELECT max(seq) FROM entries WHERE branch = b.pk), 0)`

// counted is a query for how many rows there are, if there are any.
func counted(from string) string {
	return fmt.Sprintf(`SELECT CAST(count(*) AS TEXT) FROM %s HAVING count(*) > 0`, from)
}

func (c *Checkup) examineLeases(tx *sqlite.Tx) error {
	_, expired, err := turnLeases(tx, `true`)
	if err != nil {
		return err
	}
	sessions := make([]string, len(expired))
	for i, lease := range expired {
		sessions[i], err = sqlite.Value[string](tx, `SELECT quote(id) FROM sessions WHERE pk = ?`, lease.Session)
		if err != nil {
			return err
		}
	}
	c.addAbout(leftover(checkLeases, "sessions with a turn whose lease has expired"), sessions)
	return nil
}

// examineLeftovers looks for what a crash, or a process that is still at work, has not finished.
func (c *Checkup) examineLeftovers(tx *sqlite.Tx) error {
	if err := c.examineLeases(tx); err != nil {
		return err
	}
	return c.apply(tx, []rule{
		{Finding{Check: "cron", Severity: SeverityWarning, Problem: "channels that get one job twice",
			Advice: "pause or remove the task whose session does not have the channel (stemma cron pause TASK)"}, `
			WITH live AS NOT MATERIALIZED (SELECT * FROM cron_tasks WHERE channel <> '' AND wake_at IS NOT NULL)
			SELECT format('%Q (tasks %s and %s)', a.channel, a.id, b.id)
			FROM live a JOIN live b ON b.channel = a.channel AND b.scope = a.scope AND b.pk > a.pk
			WHERE (a.expr, a.zone, a.prompt) = (b.expr, b.zone, b.prompt)`},
		{Finding{Check: checkLeases, Severity: SeverityWarning, Problem: "sessions that one turn has held for over six hours",
			Advice: "stop the process that is running it; the session is free once the lease expires"}, `
			SELECT quote(s.id) FROM turns t JOIN sessions s ON s.pk = t.session
			WHERE t.state = 'running' AND t.lease_expires_at > ?1 AND t.attempts = 1 AND t.started_at < ?1 - 6 * 3600e9`},
		{Finding{Check: checkLeases, Severity: SeverityWarning, Problem: "detached turns that have been queued for over an hour",
			Advice: "see that stemma serve is running, or cancel them (stemma turn ls --queued)"}, counted(`queued_turns WHERE queued_at < ? - 3600e9`)},
		{leftover(checkLeftovers, "sessions with messages held for a turn that has ended"), `SELECT quote(id) FROM ` + strandedSessions},
		{leftover(checkLeftovers, "abandoned large writes"), counted(`stages WHERE expires_at <= ?`)},
		{leftover(checkLeftovers, "days of usage from abandoned writes"), counted(abandonedUsage)},
		{leftover(checkLeftovers, "abandoned uploads"), counted(`uploads WHERE expires_at <= ?`)},
		{leftover(checkLeftovers, "branches of deleted history that are yet to be removed"), counted(`branch_trims`)},
		{leftover(checkLeftovers, "pieces of file content that are yet to be collected"), counted(`pins WHERE upload NOT IN (SELECT id FROM uploads)`)},
		{leftover(checkLeftovers, "instances that are being made or removed"), `SELECT quote(id) FROM instances WHERE state <> 'ready'`},
		{Finding{Check: checkLeftovers, Severity: SeverityWarning, Problem: "branches that no session needs and no sweep would remove", fix: (*Store).trimUnqueued},
			counted(`(` + unqueuedBranches + `)`)},
	}, tx.Now)
}

func (s *Store) trimUnqueued(ctx context.Context) error {
	// Where an owner or a link has been lost, what looks unneeded may be somebody's history.
	var c Checkup
	if err := s.db.Read(ctx, func(tx *sqlite.Tx) error { return c.apply(tx, invariants) }); err != nil || c.Damaged {
		return err
	}
	if err := s.db.Write(ctx, func(tx *sqlite.Tx) error { return tx.Exec(`INSERT INTO branch_trims ` + unqueuedBranches) }); err != nil {
		return err
	}
	return s.trimBranches(ctx)
}
