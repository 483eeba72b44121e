package store

import (
	"cmp"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/instancedir"
	"github.com/stemma-store/stemma/internal/sqlite"
	"github.com/stemma-store/stemma/store/agent"
)

// InstanceState says how far an instance's directory can be relied on.
type InstanceState string

// The states.
const (
	InstancePreparing InstanceState = "preparing" // it is being made
	InstanceReady     InstanceState = "ready"     // it is whole; a plain stop leaves it so
	InstanceCondemned InstanceState = "condemned" // it is gone, or will be
)

// The events of instances. SubjectID is the instance's.
const (
	EventInstanceCreated   EventKind = "instance_created"
	EventInstanceStopped   EventKind = "instance_stopped"
	EventInstanceCondemned EventKind = "instance_condemned"
)

// Instance is a private directory that stands in for an agent's home.
type Instance struct {
	ID        string        `json:"id"`
	Agent     string        `json:"agent"`
	SessionID string        `json:"session_id,omitempty"`
	State     InstanceState `json:"state" enum:"preparing,ready,condemned"`
	Dir       string        `json:"dir"`
	// Env points a process on this host at Dir.
	Env map[string]string `json:"env"`
	// Mounts and ContainerEnv do the same for a container.
	Mounts       []Mount           `json:"mounts"`
	ContainerEnv map[string]string `json:"container_env"`
	// DockerArgs is those two as arguments for docker run.
	DockerArgs []string `json:"docker_args"`

	CreatedAt  time.Time `json:"created_at"`
	PreparedAt time.Time `json:"prepared_at,omitzero"`
	// StoppedAt and Reason are those of a stop since it was last prepared.
	StoppedAt time.Time `json:"stopped_at,omitzero"`
	Reason    string    `json:"reason,omitempty"`
}

// Mount is a directory on the host, and where a container should see it, read-write.
type Mount struct {
	Source string `json:"source"`
	Target string `json:"target"`
}

func dockerArgs(mounts []Mount, env map[string]string) []string {
	args := []string{}
	for _, m := range mounts {
		if !strings.Contains(m.Source+m.Target, ":") {
			args = append(args, "-v", m.Source+":"+m.Target)
			continue
		}
		// -v cannot carry a colon. --mount takes one CSV record.
		var record strings.Builder
		_ = csv.NewWriter(&record).WriteAll([][]string{{"type=bind", "source=" + m.Source, "target=" + m.Target}})
		args = append(args, "--mount", strings.TrimSuffix(record.String(), "\n"))
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		args = append(args, "-e", name+"="+env[name])
	}
	return args
}

// Instance returns the instance with this id.
func (s *Store) Instance(ctx context.Context, id string) (Instance, error) {
	row, err := read(ctx, s, func(tx *sqlite.Tx) (instanceRow, error) { return findInstance(tx, id) })
	if err != nil {
		return Instance{}, err
	}
	return s.describeInstance(row), nil
}

// ListInstancesParams filters a list. The zero value lists every instance.
type ListInstancesParams struct {
	SessionID string
	Agent     string

	Limit int
	Page  string // the Next of the page before
}

// InstancePage is part of a list. Next is empty on the last page.
type InstancePage struct {
	Instances []Instance `json:"instances"`
	Next      string     `json:"next,omitempty"`
}

// ListInstances returns instances, the newest first.
func (s *Store) ListInstances(ctx context.Context, p ListInstancesParams) (InstancePage, error) {
	size, err := pageSize(p.Limit)
	if err != nil {
		return InstancePage{}, err
	}
	before, err := parsePage(p.Page, int64(math.MaxInt64))
	if err != nil {
		return InstancePage{}, err
	}
	var (
		rows []instanceRow
		next string
	)
	err = s.db.Read(ctx, func(tx *sqlite.Tx) error {
		session, err := optionalSession(tx, p.SessionID)
		if err != nil {
			return err
		}
		owner := `i.session = ?1`
		if session.PK == 0 {
			owner = `?1 = 0`
		}
		rows, next, err = selectPage(tx, size, func(r instanceRow) int64 { return r.PK },
			selectInstances+` WHERE `+owner+` AND ?2 IN ('', i.agent) AND i.pk < ?3 ORDER BY i.pk DESC LIMIT ?4`,
			session.PK, p.Agent, before, size+1)
		return err
	})
	page := InstancePage{Instances: make([]Instance, len(rows)), Next: next}
	for i, row := range rows {
		page.Instances[i] = s.describeInstance(row)
	}
	return page, err
}

// StopInstanceParams says that an instance's agent has stopped, and why.
type StopInstanceParams struct {
	ID string `json:"-"`
	// Reason destroys the instance if it is one of, in any case: task archived,
	// task deleted, session archived, session deleted, cascade archive, cascade
	// delete, task tree archived, task tree deleted.
	Reason string `json:"reason,omitempty"`
	// Destroy destroys it whatever the reason.
	Destroy bool `json:"destroy,omitempty"`
}

var destructiveReasons = []string{
	"task archived", "task deleted", "session archived", "session deleted",
	"cascade archive", "cascade delete", "task tree archived", "task tree deleted",
}

// StopInstance records a stop; it ends no process. The directory stays, so that
// the agent can resume, unless the stop is destructive. Then the instance is
// condemned in the same commit, and its directory is gone when the call returns.
func (s *Store) StopInstance(ctx context.Context, p StopInstanceParams) (Instance, error) {
	if err := checkText("reason", p.Reason); err != nil {
		return Instance{}, err
	}
	destroy := p.Destroy || slices.Contains(destructiveReasons, strings.ToLower(strings.TrimSpace(p.Reason)))
	row, err := write(ctx, s, func(tx *sqlite.Tx) (instanceRow, error) {
		row, err := findInstance(tx, p.ID)
		if err != nil {
			return row, err
		}
		if err := stopInstance(tx, row, p.Reason, destroy); err != nil {
			return row, err
		}
		return findInstance(tx, p.ID)
	})
	if err != nil {
		return Instance{}, err
	}
	if row.State == InstanceCondemned {
		err = s.settleInstance(ctx, row.ID, true)
	}
	return s.describeInstance(row), err
}

func stopInstance(tx *sqlite.Tx, row instanceRow, reason string, destroy bool) error {
	if row.State == InstanceCondemned {
		return nil
	}
	state, kind := row.State, EventInstanceStopped
	if destroy {
		state, kind = InstanceCondemned, EventInstanceCondemned
	}
	if err := tx.Exec(`UPDATE instances SET state = ?, stopped_at = ?, reason = ?, destroy_reason = iif(?, NULL, destroy_reason) WHERE pk = ?`,
		state, tx.Now, sqlite.Null(reason), destroy, row.PK); err != nil {
		return err
	}
	return record(tx, row.Session, Event{Kind: kind, Agent: row.Agent, SubjectID: row.ID, Reason: reason})
}

// condemnInstances marks a session's instances for the next collection. One
// that a running turn uses stays until [condemnUnusedInstances] finds it free.
func condemnInstances(tx *sqlite.Tx, session sessionRef, reason string) error {
	marked, err := tx.Change(`UPDATE instances SET destroy_reason = ? WHERE session = ? AND state <> 'condemned'`, reason, session.PK)
	if err == nil && marked > 0 {
		_, err = condemnUnusedInstances(tx)
	}
	return err
}

// unmarkInstances keeps the instances that condemnInstances marked while a turn was using them.
func unmarkInstances(tx *sqlite.Tx, session sessionRef) error {
	return tx.Exec(`UPDATE instances SET destroy_reason = NULL WHERE session = ? AND destroy_reason IS NOT NULL`, session.PK)
}

// condemnUnusedInstances condemns each instance that is to be destroyed and that
// no running turn uses, and reports whether there was one.
func condemnUnusedInstances(tx *sqlite.Tx) (condemned bool, _ error) {
	rows, err := sqlite.Select[instanceRow](tx, selectInstances+` WHERE i.destroy_reason IS NOT NULL`)
	if err != nil {
		return false, err
	}
	for _, row := range rows {
		used, err := instanceInUse(tx, row)
		if err != nil {
			return false, err
		}
		if used {
			continue
		}
		if err := stopInstance(tx, row, row.DestroyReason, true); err != nil {
			return false, err
		}
		condemned = true
	}
	return condemned, nil
}

// instanceInUse reports whether a turn is running in the instance's session, or in one that is bound to the instance.
func instanceInUse(tx *sqlite.Tx, row instanceRow) (bool, error) {
	return leaseIsHeld(tx, `(t.session = ? OR EXISTS (SELECT 1 FROM bindings WHERE session = t.session AND instance_id = ?))`, row.Session.PK, row.ID)
}

// instanceRow is a row of selectInstances.
type instanceRow struct {
	PK                               int64
	ID, Agent, Reason, DestroyReason string
	Session                          sessionRef
	State                            InstanceState
	CreatedAt, PreparedAt, StoppedAt time.Time
	Layout                           storedLayout
}

const selectInstances = `
	SELECT i.pk, i.id, i.agent, i.reason, i.destroy_reason, s.pk AS "session.pk", s.id AS "session.id",
	       i.state, i.created_at, i.prepared_at, i.stopped_at, i.layout
	FROM instances i
	LEFT JOIN sessions s ON s.pk = i.session`

// storedLayout is a layout in a column.
type storedLayout agent.Layout

func (l *storedLayout) Scan(src any) error {
	*l = storedLayout{}
	if err := json.Unmarshal(fmt.Append(nil, src), l); err != nil {
		return fmt.Errorf("an instance's layout: %w", err)
	}
	return nil
}

func encodeLayout(l agent.Layout) json.RawMessage {
	encoded, _ := json.Marshal(l) // it holds only strings and booleans
	return encoded
}

func lookUpInstance(tx *sqlite.Tx, id string) (instanceRow, bool, error) {
	return sqlite.Get[instanceRow](tx, selectInstances+` WHERE i.id = ?`, id)
}

func findInstance(tx *sqlite.Tx, id string) (instanceRow, error) {
	if err := instancedir.CheckID(id); err != nil {
		return instanceRow{}, err
	}
	row, found, err := lookUpInstance(tx, id)
	if !found {
		err = cmp.Or[error](err, fault.Missing{Kind: "instance", ID: id})
	}
	return row, err
}

// optionalSession is findSession, with the zero sessionRef for an empty id.
func optionalSession(tx *sqlite.Tx, id string) (sessionRef, error) {
	if id == "" {
		return sessionRef{}, nil
	}
	session, err := findSession(tx, id)
	return session.sessionRef, err
}

func (s *Store) describeInstance(row instanceRow) Instance {
	layout, dir := agent.Layout(row.Layout), s.home.Path(home.InstancesDir, row.ID)
	mounts, containerEnv := []Mount{}, instancedir.ContainerEnv(layout)
	if instancedir.Mounted(layout) {
		mounts = append(mounts, Mount{Source: filepath.Join(dir, instancedir.Rel(layout.SessionDir)), Target: layout.Target})
	}
	return Instance{
		ID: row.ID, Agent: row.Agent, SessionID: row.Session.ID, State: row.State,
		Dir: dir, Env: instancedir.Env(layout, dir), Mounts: mounts, ContainerEnv: containerEnv, DockerArgs: dockerArgs(mounts, containerEnv),
		CreatedAt: row.CreatedAt, PreparedAt: row.PreparedAt, StoppedAt: row.StoppedAt, Reason: row.Reason,
	}
}
