package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// Severity says how much a finding matters.
type Severity string

// The severities.
const (
	// SeverityDamage is stored data that is wrong or lost. No crash causes it.
	SeverityDamage Severity = "damage"
	// SeverityWarning is something that will cause trouble if it is left.
	SeverityWarning Severity = "warning"
	// SeverityLeftover is unfinished work, which [Store.Sweep] or the next use finishes.
	SeverityLeftover Severity = "leftover"
)

// Finding is something that is not as it should be.
type Finding struct {
	Check    string   `json:"check"`
	Severity Severity `json:"severity" enum:"damage,warning,leftover"`
	Problem  string   `json:"problem"`
	// Advice says what to do about it.
	Advice string `json:"advice"`

	fix func(*Store, context.Context) error // nil if no repair is safe
}

// DoctorParams says whether to repair.
type DoctorParams struct {
	// Fix repairs what can be repaired without losing anything.
	Fix bool `json:"fix,omitempty"`
}

// Checkup is the state of a home.
type Checkup struct {
	// Damaged reports whether any of Findings is damage.
	Damaged bool `json:"damaged"`
	// Checks names the checks that ran.
	Checks []string `json:"checks"`
	// Findings is what is wrong now, and Fixed what was wrong until this call.
	Findings []Finding `json:"findings"`
	Fixed    []Finding `json:"fixed"`
}

// Damage returns the findings that are damage.
func (c Checkup) Damage() []Finding {
	return slices.DeleteFunc(slices.Clone(c.Findings), func(f Finding) bool { return f.Severity != SeverityDamage })
}

const (
	adviseRestore = "stop all that uses the home, and restore a backup (stemma restore FILE); stemma export saves the sessions that can still be read"
	adviseFlush   = "with stemma serve running, have the host call flush() or load the session"
	adviseFix     = "run stemma doctor --fix"
)

// Doctor reads the whole database and the home around it, while writes go on.
// What it finds wrong is in the result; an error means that it could not look.
//
// If SQLite finds the file malformed, here or in any other call, every process
// stops writing. A Doctor that finds it sound lets them all write again.
func (s *Store) Doctor(ctx context.Context, p DoctorParams) (Checkup, error) {
	c, err := s.examine(ctx)
	// Any write to a file that SQLite finds malformed may spread the damage.
	if err != nil || !p.Fix || c.has(checkSQLite) || !slices.ContainsFunc(c.Findings, func(f Finding) bool { return f.fix != nil }) {
		return c, err
	}
	for _, f := range c.Findings {
		if f.fix == nil {
			continue
		}
		if err := f.fix(s, ctx); err != nil {
			s.log.WarnContext(ctx, "a repair failed", "problem", f.Problem, "error", err)
		}
	}
	after, err := s.examine(ctx)
	after.Fixed = append(c.Fixed, after.Fixed...)
	for _, f := range c.Findings {
		if f.fix != nil && !slices.ContainsFunc(after.Findings, func(still Finding) bool { return still.Problem == f.Problem }) {
			after.Fixed = append(after.Fixed, f)
		}
	}
	return after, err
}

func (s *Store) examine(ctx context.Context) (Checkup, error) {
	c := Checkup{Findings: []Finding{}, Fixed: []Finding{}}
	wasStopped := s.db.Damage() != nil
	err := s.db.Inspect(ctx, c.examineDatabase)
	if err == nil && !c.has(checkSQLite) {
		err = s.examineIndex(ctx, &c)
	}
	if err == nil && !c.has(checkSQLite) {
		err = s.db.Read(ctx, c.examineLeftovers)
	}
	changed := s.db.CheckFiles()
	switch {
	case changed != nil:
		err = nil
		c.begin(checkSQLite)
		c.add(Finding{Check: checkSQLite, Severity: SeverityDamage, Problem: "this process has stopped writing: " + changed.Error(),
			Advice: "restart it, and run stemma doctor again"})
	case c.has(checkSQLite):
		_ = s.db.Stop(fault.Errorf(ErrCorrupt, "%s is damaged, as doctor has found (stemma restore a backup)", s.home.Database()))
	case errors.Is(err, ErrCorrupt):
		c.begin(checkSQLite)
		c.add(Finding{Check: checkSQLite, Severity: SeverityDamage, Problem: err.Error(), Advice: adviseRestore})
		err = nil
	// Damaged files are repaired by writes, so they do not keep writes stopped.
	case err == nil && wasStopped && !c.has(checkInvariants):
		if err := s.db.Resume(); err != nil {
			return c, fmt.Errorf("let writes go on: %w", err)
		}
		c.Fixed = append(c.Fixed, Finding{Check: checkSQLite, Severity: SeverityDamage,
			Problem: "writes had been stopped for damage, but the file is sound now", Advice: "check the disk"})
	}
	if err != nil {
		return c, err
	}
	if !c.has(checkSQLite) {
		err = s.examineInstances(ctx, &c)
	}
	return c, cmp.Or(err, s.examineHome(&c))
}

func (c *Checkup) begin(check string) {
	if !slices.Contains(c.Checks, check) {
		c.Checks = append(c.Checks, check)
	}
}

func (c *Checkup) add(f Finding) {
	if f.fix != nil {
		f.Advice = cmp.Or(f.Advice, adviseFix)
	}
	c.Findings, c.Damaged = append(c.Findings, f), c.Damaged || f.Severity == SeverityDamage
}

// addAbout adds f if it has any subjects, and names the first few.
func (c *Checkup) addAbout(f Finding, subjects []string) {
	const named = 5
	c.begin(f.Check)
	if len(subjects) == 0 {
		return
	}
	f.Problem += ": " + strings.Join(subjects[:min(named, len(subjects))], ", ")
	if len(subjects) > named {
		f.Problem += fmt.Sprintf(" and %d more", len(subjects)-named)
	}
	c.add(f)
}

func (c *Checkup) has(check string) bool {
	return slices.ContainsFunc(c.Findings, func(f Finding) bool { return f.Check == check })
}

// rule is a finding, and a query for the things that it is true of.
type rule struct {
	Finding
	query string
}

func (c *Checkup) apply(tx *sqlite.Tx, rules []rule, args ...any) error {
	for _, r := range rules {
		subjects, err := sqlite.Select[string](tx, r.query, args...)
		if err != nil {
			return fmt.Errorf("look for %s: %w", r.Problem, err)
		}
		c.addAbout(r.Finding, subjects)
	}
	return nil
}
