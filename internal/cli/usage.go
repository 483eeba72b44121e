package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

func (a *app) usageCommand() *cobra.Command {
	var (
		p            store.UsageParams
		by           []string
		since, until string
		limit        uint
		format       outputFormat
	)
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Sum the tokens and dollars that were spent",
		Long: `Sum the ledger, which has each use of a model once. No rewind, clear, rm or
prune lowers it. Stemma has no price list: where an agent reported no cost, the
tokens are counted and the cost is unknown.

A time is a date, a date and time, RFC 3339, or an age such as 30d.`,
		Example: `  stemma usage --since 30d
  stemma usage --by channel,model --since 2026-11-01 --until 2026-12-01 --csv`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, _ []string) (err error) {
			for _, group := range by {
				p.By = append(p.By, store.UsageGroup(group))
			}
			p.Zone = cmp.Or(p.Zone, hostZone())
			p.Since, p.Until, err = parsePeriod(since, until, p.Zone)
			if err != nil {
				return err
			}
			asCSV, err := format.choose(a)
			if err != nil {
				return err
			}
			p.Limit = int(limit)
			report, err := s.Usage(ctx, p)
			if err != nil {
				return err
			}
			if report.Next != "" {
				a.notef("warning: only the first %d rows are shown (raise --limit)", limit)
			}
			if asCSV {
				return a.printCSV(usageRecords(report, usageKeys(p.By)))
			}
			return a.printUsage(report, usageKeys(p.By), p.Zone)
		}),
	}
	cmd.Flags().StringSliceVar(&by, "by", []string{"day"}, "a row for each day, session, channel, agent or model, or for several `groups` at once")
	cmd.Flags().StringVar(&since, "since", "", "only uses from this `time` on")
	cmd.Flags().StringVar(&until, "until", "", "only uses before this `time`")
	cmd.Flags().StringVar(&p.Zone, "tz", "", "the IANA `zone` of days and times (default this machine's)")
	cmd.Flags().StringVar(&p.SessionID, "session", "", "only this session's")
	cmd.Flags().StringVar(&p.Scope, "scope", "", "only this scope's")
	cmd.Flags().StringVar(&p.Channel, "channel", "", "only this channel's, by name or label")
	cmd.Flags().StringVar(&p.Agent, "agent", "", "only this agent's")
	cmd.Flags().StringVar(&p.Model, "model", "", "only this model's")
	limitFlag(cmd, &limit)
	format.bind(cmd)
	return cmd
}

// usageKey is a column that names a row of a report.
type usageKey struct {
	group        store.UsageGroup
	name, header string
	of           func(store.UsageRow) string
}

func usageKeys(by []store.UsageGroup) []usageKey {
	return slices.DeleteFunc([]usageKey{
		{store.UsageByDay, "day", "DAY", func(r store.UsageRow) string { return r.Day }},
		{store.UsageBySession, "session_id", "SESSION", func(r store.UsageRow) string { return r.SessionID }},
		{store.UsageByChannel, "scope", "SCOPE", func(r store.UsageRow) string { return r.Scope }},
		{store.UsageByChannel, "channel", "CHANNEL", func(r store.UsageRow) string { return r.Channel }},
		{store.UsageByAgent, "agent", "AGENT", func(r store.UsageRow) string { return r.Agent }},
		{store.UsageByModel, "model", "MODEL", func(r store.UsageRow) string { return r.Model }},
	}, func(key usageKey) bool { return !slices.Contains(by, key.group) })
}

// usageRecords leaves a cost that is wholly unknown empty.
func usageRecords(report store.UsageReport, keys []usageKey) (result store.QueryResult) {
	for _, key := range keys {
		result.Columns = append(result.Columns, key.name)
	}
	result.Columns = append(result.Columns, "uses", "unpriced", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "cost_usd")
	for _, r := range report.Rows {
		var record []any
		for _, key := range keys {
			record = append(record, key.of(r))
		}
		var cost any
		if r.Unpriced < r.Uses {
			cost = strconv.FormatFloat(r.Usage.CostUSD, 'f', -1, 64)
		}
		u := r.Usage
		result.Rows = append(result.Rows, append(record, r.Uses, r.Unpriced, u.InputTokens, u.OutputTokens, u.CacheReadTokens, u.CacheWriteTokens, cost))
	}
	return result
}

func (a *app) printUsage(report store.UsageReport, keys []usageKey, zone string) error {
	list := table[store.UsageRow]{empty: "No usage.", row: func(r store.UsageRow) (cells []string) {
		for _, key := range keys {
			cells = append(cells, cmp.Or(cell(key.of(r)), "-"))
		}
		u := r.Usage
		for _, n := range []int64{r.Uses, u.InputTokens, u.OutputTokens, u.CacheReadTokens, u.CacheWriteTokens} {
			cells = append(cells, humanize.Comma(n))
		}
		return append(cells, describeCost(r))
	}}
	for _, key := range keys {
		if key.group == store.UsageByDay {
			key.header += " (" + zone + ")"
		}
		list.header = append(list.header, key.header)
	}
	list.header = append(list.header, "USES", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST")
	total := report.Total
	if err := list.print(a, each(report.Rows, nil)); err != nil || a.json || total.Uses == 0 {
		return err
	}
	summary := fmt.Sprintf("Total: %s, %s.", textio.Count(total.Uses, "use", "uses"), describeUsage(total.Usage))
	if total.Unpriced > 0 && total.Unpriced < total.Uses {
		summary += fmt.Sprintf(" The cost of %d of them is unknown.", total.Unpriced)
	}
	return a.printText(summary)
}

func describeCost(r store.UsageRow) string {
	switch r.Unpriced {
	case r.Uses:
		return "unknown"
	case 0:
		return dollars(r.Usage.CostUSD)
	}
	return dollars(r.Usage.CostUSD) + " + unknown"
}

func describeUsage(u store.Usage) string {
	if u == (store.Usage{}) {
		return ""
	}
	cost := "cost unknown"
	if u.CostUSD > 0 {
		cost = dollars(u.CostUSD)
	}
	return fmt.Sprintf("%d tokens in, %d out, %d cached, %s", u.InputTokens, u.OutputTokens, u.CacheReadTokens+u.CacheWriteTokens, cost)
}

// dollars never rounds a cost down to nothing.
func dollars(cost float64) string {
	if cost < 0.00005 {
		return "$" + strconv.FormatFloat(cost, 'f', -1, 64)
	}
	return fmt.Sprintf("$%.4f", cost)
}
