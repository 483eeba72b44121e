package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// AppendLogParams is a batch for a record log. Package transcript fills it in.
type AppendLogParams struct {
	RecordKey
	// Key makes the batch safe to retry, for as long as the session exists.
	Key     string
	Records []json.RawMessage
	// Token is as in [AppendParams], for the main log's session.
	Token string
	// Decode turns Records into entries. It runs before the write, and again if another gets there first.
	Decode func(LogEnd) DecodedRecords
}

// LogEnd is what the decoding of a batch goes on from.
type LogEnd struct {
	// HeadID is the log's last entry, and Decoder is from the batch before.
	HeadID  string
	Decoder json.RawMessage
	// Has reports whether the session has an entry, on any branch.
	Has func(entryID string) bool
	// Locate says where an entry is.
	Locate func(entryID string) LogPlace
}

// LogPlace is where an entry is, as seen from the end of a log.
type LogPlace int

// The places.
const (
	LogAbsent      LogPlace = iota
	LogLastTurn             // in the history, since its last prompt
	LogEarlierTurn          // in the history, before its last prompt
	LogOtherBranch          // on a branch that the SDK, a rewind or a splice has left
)

// DecodedRecords is a batch as entries, which are as a [Source] describes them. Each has its ID and ParentID.
type DecodedRecords struct {
	Entries []Entry
	// Calls identify the usage of entries, by their ids.
	Calls map[string]ModelCall
	// Named are the ids, in order, that records came with. A copy of a record has the same one.
	Named []string
	// ForkedFrom is the native id of a session that the records say they were copied from, as far as the entry ForkedAt.
	ForkedFrom, ForkedAt string
	// Decoder is kept for the next batch. It is of bounded size, and holds no text of the conversation.
	Decoder json.RawMessage
	// Format and Agent are those of the SDK. The others are empty unless the batch gives them.
	Format, Agent, Title, Model, CWD string
}

// AppendedRecords is the outcome of a batch.
type AppendedRecords struct {
	// SessionID is the log's session. It is empty if the batch was.
	SessionID string `json:"session_id,omitempty"`
	// Added counts the records that were not there already.
	Added int `json:"added"`
	// Repeated says that the batch had been stored before, and so added nothing now.
	Repeated bool `json:"repeated,omitempty"`
}

// AppendLog adds a batch to a record log, all or none, at a cost that does not
// depend on the log's length. One commit holds the entries, the batch's key, and
// the session's title, model and provenance. The first batch makes the session,
// which takes the SDK's id if that is free. It is an [ErrConflict] if the key
// was used for other records.
func (s *Store) AppendLog(ctx context.Context, p AppendLogParams) (AppendedRecords, error) {
	if err := p.check(); err != nil || len(p.Records) == 0 {
		return AppendedRecords{}, err
	}
	key := newWriteKey(keyOfBatch, p.Key, p.Records)
	for {
		b := &logBatch{AppendLogParams: p, key: key}
		err := s.db.Read(ctx, b.plan)
		if err == nil && !b.result.Repeated {
			err = s.writeBatch(ctx, b)
		}
		if err == nil {
			return b.result, nil
		}
		if !errors.Is(err, errLogMoved) { // else another write has succeeded, so this cannot go on for ever
			return AppendedRecords{}, err
		}
	}
}

func (p *AppendLogParams) check() error {
	if p.Decode == nil {
		return fault.Invalidf("the batch has no decoder (use transcript.AppendRecords)")
	}
	for i, record := range p.Records {
		name := fmt.Sprint("record ", i+1)
		switch {
		case len(record) == 0:
			return fault.Invalidf("%s is empty", name)
		case len(record) > MaxEntryBytes:
			return fault.TooLargef("%s is %d bytes; the limit is %d", name, len(record), MaxEntryBytes)
		}
		if err := checkJSON(name, record); err != nil {
			return err
		}
	}
	return cmp.Or(p.RecordKey.check(), checkName("key", p.Key))
}

var errLogMoved = errors.New("the log has changed since the batch was decoded")

// logBatch is one attempt to append a batch.
type logBatch struct {
	AppendLogParams
	key     writeKey
	log     recordLog // as the decoding found it
	head    node
	decoded DecodedRecords
	entries []sourceEntry
	tree    stagedTree
	origin  logOrigin
	result  AppendedRecords
}

// plan only reads.
func (b *logBatch) plan(tx *sqlite.Tx) (err error) {
	b.log, err = lookUpLog(tx, b.RecordKey)
	if err != nil {
		return err
	}
	b.result = AppendedRecords{SessionID: b.log.ID}
	b.tree = newStagedTree(b.log.PK, importedUses{sessionID: cmp.Or(b.log.ID, b.NativeID), nativeID: b.NativeID})
	_, b.result.Repeated, err = b.key.find(tx, b.log.PK)
	if err != nil || b.result.Repeated {
		return err
	}
	b.head, err = nodeAt(tx, b.log.Head)
	if err != nil {
		return err
	}
	if err := b.decode(tx); err != nil {
		return err
	}
	b.entries = make([]sourceEntry, len(b.decoded.Entries))
	for i, e := range b.decoded.Entries {
		b.entries[i] = sourceEntry{Entry: e, call: b.decoded.Calls[e.ID]}
		if e.Payload != nil {
			b.result.Added++
		}
	}
	// Under a grant, other sessions are neither shown nor changed.
	if b.Subpath == "" && (b.log.PK == 0 || b.log.Copying) && !grantOf(tx).narrow() {
		b.origin, err = b.findOrigin(tx)
	}
	return err
}

func (b *logBatch) decode(tx *sqlite.Tx) (failed error) {
	b.decoded = b.Decode(LogEnd{
		HeadID: b.head.ID, Decoder: b.log.Decoder,
		Has: func(id string) bool {
			_, found, err := lookUpEntry(tx, b.log.PK, id)
			failed = cmp.Or(failed, err)
			return found
		},
		Locate: func(id string) LogPlace {
			at, err := b.locate(tx, id)
			failed = cmp.Or(failed, err)
			return at
		},
	})
	d := &b.decoded
	described := CreateSessionParams{Agent: d.Agent, Title: d.Title, Model: d.Model, CWD: d.CWD}
	return cmp.Or(failed, described.check(), checkEntries(d.Entries))
}

func (b *logBatch) locate(tx *sqlite.Tx, id string) (LogPlace, error) {
	at, found, err := lookUpEntry(tx, b.log.PK, id)
	if err != nil || !found {
		return LogAbsent, err
	}
	inHistory, err := leadsTo(tx, at, b.head.place)
	if err != nil || !inHistory {
		return LogOtherBranch, err
	}
	n, err := nodeAt(tx, at)
	if n.Turn < b.head.Turn {
		return LogEarlierTurn, err
	}
	return LogLastTurn, err
}

// writeBatch takes one commit, or for a large batch many, of which only the last can be seen.
func (s *Store) writeBatch(ctx context.Context, b *logBatch) error {
	if !needsStage(b.decoded.Entries) {
		return s.db.Write(ctx, b.publish)
	}
	stage, err := write(ctx, s, insertStage)
	if err != nil {
		return err
	}
	b.tree.own, b.tree.uses.payer.Stage = stage, stage
	left := b.entries
	err = s.db.WriteSlices(ctx, func(tx *sqlite.Tx) (bool, error) {
		if err := cmp.Or(b.checkUnchanged(tx), renewStage(tx, stage)); err != nil {
			return false, err
		}
		n := 0
		for quota := sliceBudget(tx); n < len(left) && quota.left(); n++ {
			quota.spend(int64(left[n].size()))
		}
		now := left[:n]
		left = left[n:]
		return len(left) == 0, b.insert(tx, now)
	})
	if err == nil {
		err = s.db.Write(ctx, b.publish)
	}
	if err != nil {
		s.abandonStage(ctx, stage)
	}
	return err
}

func (b *logBatch) insert(tx *sqlite.Tx, entries []sourceEntry) error {
	if err := keepEntriesRedacted(tx, entries); err != nil {
		return err
	}
	return b.tree.insert(tx, "", entries)
}

// publish is the commit in which a batch appears.
func (b *logBatch) publish(tx *sqlite.Tx) error {
	steps := []func(*sqlite.Tx) error{b.checkUnchanged, b.claim}
	if len(b.entries) > 0 {
		steps = append(steps, b.publishEntries, b.link, b.advanceHead, b.countUsage, b.recordOrigin, b.keepFieldsRedacted, b.describe)
	}
	for _, step := range steps {
		if err := step(tx); err != nil {
			return err
		}
	}
	b.result.SessionID = b.log.ID
	return b.key.insert(tx, b.log.PK, keyedWrite{Added: b.result.Added})
}

func (b *logBatch) checkUnchanged(tx *sqlite.Tx) error {
	now, err := lookUpLog(tx, b.RecordKey)
	if err != nil {
		return err
	}
	_, repeated, err := b.key.find(tx, now.PK)
	if err == nil && (repeated || now.PK != b.log.PK || now.Head != b.log.Head || !now.ModifiedAt.Equal(b.log.ModifiedAt)) {
		err = errLogMoved
	}
	b.log.Running = now.Running
	return err
}

// claim makes the log if need be, and checks that the caller may write to it.
func (b *logBatch) claim(tx *sqlite.Tx) (err error) {
	created := b.log.PK == 0
	if created {
		b.log, err = insertLog(tx, b.RecordKey, b.decoded.Agent)
		if err != nil {
			return err
		}
	}
	if b.Subpath == "" {
		return checkLease(tx, &b.log.sessionState, b.Token)
	}
	// The token is for the main log's session, and so says nothing about a child.
	if err := checkLease(tx, &b.log.sessionState, ""); err != nil || !created {
		return err
	}
	// A fork takes the sub-agents that had started by the time of its cut.
	var start time.Time
	if i := slices.IndexFunc(b.entries, func(e sourceEntry) bool { return !e.Time.IsZero() }); i >= 0 {
		start = b.entries[i].Time
	}
	return tx.Exec(`UPDATE sessions SET created_at = coalesce(?, created_at) WHERE pk = ?`, start, b.log.PK)
}

// insertLog makes a log, and for a subpath the main one too if there is none.
func insertLog(tx *sqlite.Tx, key RecordKey, agent string) (log recordLog, err error) {
	p := CreateSessionParams{ID: key.NativeID, Agent: steeredAgent(tx, agent)}
	if key.Subpath != "" {
		owner, err := lookUpLog(tx, key.main())
		if err == nil && owner.PK == 0 {
			owner, err = insertLog(tx, key.main(), agent)
		}
		if err != nil {
			return log, err
		}
		p.ID, p.OwnerID = key.Subpath[strings.LastIndex(key.Subpath, "/")+1:], owner.ID // as an import names a sub-agent
	}
	log.sessionState, err = sessionForLog(tx, key, p)
	if err != nil {
		return log, err
	}
	log.Copying = key.Subpath == ""
	return log, tx.Exec(`INSERT INTO record_logs (session, project, native_id, subpath, copying) VALUES (?, ?, ?, ?, ?)`,
		log.PK, key.Project, key.NativeID, key.Subpath, log.Copying)
}

// sessionForLog makes a session, which has the id in p if that is free.
func sessionForLog(tx *sqlite.Tx, key RecordKey, p CreateSessionParams) (sessionState, error) {
	narrow := grantOf(tx).narrow()
	if narrow && p.OwnerID == "" {
		return grantedSessionForLog(tx, key)
	}
	taken, err := sqlite.Value[bool](tx, `SELECT 1 FROM sessions WHERE id = ?`, p.ID)
	if err != nil {
		return sessionState{}, err
	}
	if taken || narrow || checkID("id", p.ID) != nil {
		p.ID = ""
	}
	return insertSession(tx, p)
}

// grantedSessionForLog is for a scoped token, which can make no session but a child.
// It can begin a main log in an empty session that the host has made under the SDK's id.
func grantedSessionForLog(tx *sqlite.Tx, key RecordKey) (sessionState, error) {
	session, found, err := lookUpSession(tx, key.NativeID)
	if err != nil {
		return session, err
	}
	usable, err := sqlite.Value[bool](tx, `
		SELECT NOT EXISTS (SELECT 1 FROM branches WHERE session = ?1) AND NOT EXISTS (SELECT 1 FROM record_logs WHERE session = ?1)
		   AND NOT EXISTS (SELECT 1 FROM record_logs WHERE project = ?2 AND native_id = ?3)`, session.PK, key.Project, key.NativeID)
	if err != nil {
		return session, err
	}
	if !found || !usable {
		return session, fault.Forbiddenf("a scoped token can begin a record log only in an empty session of its grant whose id is the native_id")
	}
	// A title that it has is the host's, which the SDK's must not replace.
	return session, tx.Exec(`UPDATE sessions SET title_from = ? WHERE pk = ? AND title <> ''`, titleFromUpdate, session.PK)
}

func (b *logBatch) publishEntries(tx *sqlite.Tx) (err error) {
	t := &b.tree
	t.session = b.log.PK
	if err := setModel(tx, t.session, b.decoded.Model, ""); err != nil {
		return err
	}
	if t.own != 0 {
		return cmp.Or(publishUses(tx, t.own, t.session, ""), publishStage(tx, t.own, t.session))
	}
	t.uses.payer, err = findPayer(tx, t.session, "")
	if err != nil {
		return err
	}
	return b.insert(tx, b.entries)
}

// link keeps in the log what the SDK has left for another branch. If the SDK
// goes on from an entry that a rewind took out of the log, that undoes the rewind.
func (b *logBatch) link(tx *sqlite.Tx) error {
	before := b.head.ID
	for _, e := range b.entries {
		if e.ParentID != before && before != "" {
			if err := linkRecord(tx, b.log.sessionRef, RecordLink{e.ID, before}); err != nil {
				return err
			}
		}
		before = e.ID
	}
	return nil
}

func (b *logBatch) advanceHead(tx *sqlite.Tx) error {
	session, end := &b.log.sessionState, b.tree.last
	shared := b.head
	continues, err := leadsTo(tx, b.head.place, end.place)
	if err == nil && !continues {
		shared, err = commonAncestor(tx, b.head.place, end.place)
	}
	if err == nil && !continues {
		err = recordRewind(tx, session.sessionRef, b.head, shared, "its SDK took another branch")
	}
	if err != nil {
		return err
	}
	if err := moveHead(tx, session, end.place); err != nil {
		return err
	}
	if session.Running != 0 {
		if err := creditTurn(tx, *session, end.Total.minus(shared.Total)); err != nil {
			return err
		}
	}
	return recordAppend(tx, session.sessionRef, shared.Seq+1, end.place)
}

// commonAncestor returns the last entry that the paths to a and b share. It costs one step for each branch below that.
func commonAncestor(tx *sqlite.Tx, a, b place) (_ node, err error) {
	for a.Branch != b.Branch {
		if a.Branch < b.Branch { // a branch is newer than its parent, so the newer one is not shared
			a, b = b, a
		}
		a, err = sqlite.Value[place](tx, `SELECT parent_branch AS branch, parent_seq AS seq FROM branches WHERE pk = ?`, a.Branch)
		if err != nil {
			return node{}, err
		}
	}
	return nodeAt(tx, place{a.Branch, min(a.Seq, b.Seq)})
}

// countUsage leaves out of the session's usage what it began by copying.
func (b *logBatch) countUsage(tx *sqlite.Tx) error {
	if grantOf(tx).narrow() {
		return nil
	}
	if b.tree.uses.sessionID == b.log.ID {
		if err := b.tree.uses.adopt(tx, b.log.PK); err != nil {
			return err
		}
	}
	copied, err := sqlite.Value[int64](tx, `SELECT max(coalesce(last_copied, 0), coalesce(last_inherited, 0)) FROM branches WHERE pk = ?`, b.head.Branch)
	if err != nil {
		return err
	}
	base, err := nodeByPK(tx, copied)
	if err != nil || b.head.PK > base.PK && b.head.Total != base.Total { // it has made a call of its own
		return err
	}
	return b.tree.leaveOutCopiedCalls(tx)
}

func (b *logBatch) describe(tx *sqlite.Tx) error {
	d, session := &b.decoded, b.log.sessionRef
	// A cwd steers an agent on the host, so only the home's token sets one.
	if err := tx.Exec(`UPDATE sessions SET cwd = ? WHERE pk = ? AND cwd = '' AND ?`, d.CWD, session.PK, grantOf(tx).allows(AccessHome)); err != nil {
		return err
	}
	if err := b.followTitle(tx); err != nil {
		return err
	}
	// An export writes the records back for as long as they are the whole history, and else converts that.
	if err := tx.Exec(`
		INSERT INTO imports (session, format, head_id) VALUES (?1, iif(?4 = '', ?2, ''), ?3)
		ON CONFLICT DO UPDATE SET format = iif(head_id = ?4, format, ''), head_id = ?3`, session.PK, d.Format, b.tree.last.ID, b.head.ID); err != nil {
		return err
	}
	if err := tx.Exec(`UPDATE record_logs SET decoder = ? WHERE session = ?`, d.Decoder, session.PK); err != nil {
		return err
	}
	return touchLog(tx, session.PK)
}

func (b *logBatch) followTitle(tx *sqlite.Tx) error {
	title := b.decoded.Title
	if title == "" {
		return nil
	}
	now, err := loadTitle(tx, b.log.PK)
	if err != nil || now.isKept() || now.Title == title {
		return err
	}
	return setTitle(tx, b.log.sessionRef, title, titleFromTranscript)
}
