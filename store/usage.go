package store

import (
	"cmp"
	"context"
	"database/sql"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/schedule"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// UsageGroup is a way to split a report of usage.
type UsageGroup string

// The groups. A channel comes with its scope.
const (
	UsageByDay     UsageGroup = "day"
	UsageBySession UsageGroup = "session"
	UsageByChannel UsageGroup = "channel"
	UsageByAgent   UsageGroup = "agent"
	UsageByModel   UsageGroup = "model"
)

var usageGroups = []UsageGroup{UsageByDay, UsageBySession, UsageByChannel, UsageByAgent, UsageByModel}

var usageColumns = map[UsageGroup][]string{
	UsageBySession: {"session_id"}, UsageByChannel: {"scope", "channel"}, UsageByAgent: {"agent"}, UsageByModel: {"model"},
}

// UsageParams chooses a part of the ledger, and how to split it. Every field is optional.
type UsageParams struct {
	// By gives a row for each combination of these that had any use.
	By []UsageGroup
	// Since is included, and Until is not.
	Since, Until time.Time
	// Zone is the IANA name of the zone in which days are counted. It defaults to UTC.
	Zone string
	// These take only the uses that have exactly this value. The session may be gone.
	// Channel may also be a label, with or without its leading #.
	SessionID, Scope, Channel, Agent, Model string

	Limit int    // the most rows; 0 for all
	Page  string // the Next of the page before
}

func (p *UsageParams) check() error {
	for _, by := range p.By {
		if !slices.Contains(usageGroups, by) {
			return fault.Invalidf("by %.64q is not one of day, session, channel, agent, model", by)
		}
	}
	if p.Limit < 0 {
		return fault.Invalidf("limit %d is negative", p.Limit)
	}
	if !p.Until.IsZero() && p.Until.Before(p.Since) {
		return fault.Invalidf("until %s is before since %s", p.Until.Format(time.RFC3339), p.Since.Format(time.RFC3339))
	}
	return cmp.Or(checkTime("since", p.Since), checkTime("until", p.Until), checkName("session id", p.SessionID),
		checkName("scope", p.Scope), checkName("channel", p.Channel), checkName("agent", p.Agent), checkName("model", p.Model))
}

// UsageRow is what one group used. Of the fields that name it, only those that were grouped by are set.
type UsageRow struct {
	Day       string `json:"day,omitempty" doc:"The date, in the zone that was asked for."`
	SessionID string `json:"session_id,omitempty" doc:"The session, which may be gone."`
	Scope     string `json:"scope,omitempty" doc:"The channel's scope."`
	Channel   string `json:"channel,omitempty" doc:"The channel that the session had at the time, if any."`
	Agent     string `json:"agent,omitempty" doc:"The agent, if it is known."`
	Model     string `json:"model,omitempty" doc:"The model, if it is known."`
	// Uses counts the rows of the ledger.
	Uses int64 `json:"uses" doc:"The number of uses of a model."`
	// Unpriced counts the uses that reported no cost. Their tokens are in Usage, and their cost is unknown.
	Unpriced int64 `json:"unpriced" doc:"How many of them reported no cost. Their tokens are counted, and their cost is unknown."`
	Usage    Usage `json:"usage" doc:"The tokens of all the uses, and the cost of those that reported one."`
}

// UsageReport is a page of rows. Next is empty on the last page.
type UsageReport struct {
	Rows []UsageRow `json:"rows" doc:"The groups, by day and then the most costly first."`
	// Total covers every page.
	Total UsageRow `json:"total" doc:"The sum of the rows of every page."`
	Next  string   `json:"next,omitempty" doc:"The value of page for the next page. It is absent on the last."`
}

// Usage sums the ledger, which has each use of a model once, from the commit that
// reported it. No rewind, clear, deletion or prune lowers it, and a fork or an
// import of the same records adds nothing. Rows come by day, and then the most costly first.
func (s *Store) Usage(ctx context.Context, p UsageParams) (UsageReport, error) {
	if err := p.check(); err != nil {
		return UsageReport{}, err
	}
	zone, err := schedule.Zone(cmp.Or(p.Zone, "UTC"))
	if err != nil {
		return UsageReport{}, err
	}
	skipped, err := parsePage(p.Page, uint(0))
	if err != nil {
		return UsageReport{}, err
	}
	return read(ctx, s, func(tx *sqlite.Tx) (UsageReport, error) {
		periods, err := p.periods(tx, zone)
		if err != nil {
			return UsageReport{}, err
		}
		var sums []usageSum
		for _, period := range periods {
			some, err := p.sum(tx, period)
			if err != nil {
				return UsageReport{}, err
			}
			sums = append(sums, some...)
		}
		return usagePage(sums, skipped, p.Limit), nil
	})
}

// period is a stretch of time in Unix nanoseconds, without its end. It is all or part of a day, if it has one.
type period struct {
	day        string
	start, end int64
}

// periods returns the stretches to sum: the whole, or each day that may have a use.
func (p *UsageParams) periods(tx *sqlite.Tx, zone *time.Location) ([]period, error) {
	whole := period{start: math.MinInt64, end: math.MaxInt64}
	if !p.Since.IsZero() {
		whole.start = p.Since.UnixNano()
	}
	if !p.Until.IsZero() {
		whole.end = p.Until.UnixNano()
	}
	if !slices.Contains(p.By, UsageByDay) {
		return []period{whole}, nil
	}
	used, err := sqlite.Select[struct{ First, Last time.Time }](tx,
		`SELECT min(first_at) AS first, max(last_at) AS last FROM usage_days d WHERE `+p.filter(`BETWEEN ?1 AND ?2`)+` GROUP BY day`, p.args(whole)...)
	days := map[string]period{}
	for _, u := range used {
		for day := dayAround(u.First, zone); day.start <= u.Last.UnixNano(); day = dayAround(time.Unix(0, day.end), zone) {
			days[day.day] = period{day.day, max(day.start, whole.start), min(day.end, whole.end)}
		}
	}
	return slices.SortedFunc(maps.Values(days), func(a, b period) int { return cmp.Compare(a.day, b.day) }), err
}

// dayAround returns the day that has t in it.
func dayAround(t time.Time, zone *time.Location) period {
	year, month, day := t.In(zone).Date()
	// Where clocks go forward at midnight, Date gives a time in the day before.
	startOf := func(day int) int64 {
		midnight := time.Date(year, month, day, 0, 0, 0, 0, zone)
		if midnight.Hour() > 12 {
			_, midnight = midnight.ZoneBounds()
		}
		return midnight.UnixNano()
	}
	return period{t.In(zone).Format(time.DateOnly), startOf(day), max(startOf(day+1), t.UnixNano()+1)}
}

// filter chooses the rows of usage_days d, on some days, that may have uses in a period. Its parameters are args.
func (p *UsageParams) filter(days string) string {
	session := `?5 = ''`
	if p.SessionID != "" {
		session = `d.session_id = ?5` // which has an index
	}
	return session + ` AND d.day ` + days + ` AND d.last_at >= ?3 AND d.first_at < ?4 AND d.stage IS NULL
		AND ?6 IN ('', d.scope) AND ?8 IN ('', d.agent) AND ?9 IN ('', d.model)
		AND (?7 IN ('', d.channel) OR (d.scope, d.channel) IN (
			SELECT scope, channel FROM channels WHERE label IN (?7, '#' || ?7) AND label <> ''
			UNION ALL
			SELECT scope, channel FROM events WHERE kept AND kind = 'channel_closed' AND new IN (?7, '#' || ?7)))`
}

func (p *UsageParams) args(in period) []any {
	return []any{utcDay(in.start), utcDay(in.end - 1), in.start, in.end, p.SessionID, p.Scope, p.Channel, p.Agent, p.Model}
}

// usageSum is a UsageRow whose usage is still exact.
type usageSum struct {
	UsageRow
	Used tally
}

// sum takes the totals of each payer's day that lies in the period, and adds up
// single uses only where one of its ends cuts through such a day.
func (p *UsageParams) sum(tx *sqlite.Tx, in period) ([]usageSum, error) {
	var columns, groupBy string
	if names := p.columns(); len(names) > 0 {
		columns = strings.Join(names, ", ") + ", "
		groupBy = "GROUP BY " + strings.Join(names, ", ")
	}
	return sqlite.Select[usageSum](tx, `
		SELECT ?10 AS day, `+columns+`sum(uses) AS uses, sum(unpriced) AS unpriced,`+sumsAsUsed+`
		FROM (
			SELECT `+columns+`uses, unpriced, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost
			FROM usage_days d
			WHERE `+p.filter(`BETWEEN ?1 AND ?2`)+` AND d.first_at >= ?3 AND d.last_at < ?4
			UNION ALL
			SELECT `+columns+`count(*), sum(u.cost = 0),
			       total(u.input_tokens), total(u.output_tokens), total(u.cache_read_tokens), total(u.cache_write_tokens), total(u.cost)
			FROM usage_days d CROSS JOIN usage u ON u.daily = d.pk AND u.time >= ?3 AND u.time < ?4
			WHERE `+p.filter(`IN (?11, ?12)`)+` AND (d.first_at < ?3 OR d.last_at >= ?4)
			GROUP BY d.day, d.pk)
		`+groupBy+` HAVING sum(uses) > 0
		ORDER BY "used.cost" DESC, "used.output" DESC, `+columns+`1`,
		append(p.args(in), in.day, dayCutAt(in.start), dayCutAt(in.end))...)
}

// columns returns those of usage_days that tell the report's rows of one day apart.
func (p *UsageParams) columns() (names []string) {
	for _, by := range usageGroups {
		if slices.Contains(p.By, by) {
			names = append(names, usageColumns[by]...)
		}
	}
	return names
}

// dayCutAt returns the UTC day that lies on both sides of a time, or NULL at midnight.
func dayCutAt(unixNano int64) sql.Null[int64] {
	return sql.Null[int64]{V: utcDay(unixNano), Valid: utcDay(unixNano-1) == utcDay(unixNano)}
}

// sumsAsUsed fill a tally named Used. Unlike sum, total cannot overflow.
const sumsAsUsed = `
	CAST(total(input_tokens) AS INTEGER) AS "used.input", CAST(total(output_tokens) AS INTEGER) AS "used.output",
	CAST(total(cache_read_tokens) AS INTEGER) AS "used.cache_read", CAST(total(cache_write_tokens) AS INTEGER) AS "used.cache_write",
	CAST(total(cost) AS INTEGER) AS "used.cost"`

func usagePage(sums []usageSum, skipped uint, limit int) UsageReport {
	report := UsageReport{Rows: []UsageRow{}}
	var total tally
	for i, sum := range sums {
		total = total.plus(sum.Used)
		report.Total.Uses += sum.Uses
		report.Total.Unpriced += sum.Unpriced
		switch {
		case uint(i) < skipped:
		case limit == 0 || len(report.Rows) < limit:
			sum.Usage = sum.Used.usage()
			report.Rows = append(report.Rows, sum.UsageRow)
		case report.Next == "":
			report.Next = pageToken(i)
		}
	}
	report.Total.Usage = total.usage()
	return report
}

// spentBy returns what the ledger has for a session.
func spentBy(tx *sqlite.Tx, session sessionRef) (usageSum, error) {
	return sqlite.Value[usageSum](tx,
		`SELECT sum(unpriced) AS unpriced,`+sumsAsUsed+` FROM usage_days WHERE session_id = ? AND session = ?`, session.ID, session.PK)
}
