package console

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

const (
	chartSeries = 5 // with colours of their own; the others are drawn as one
	maxDays     = 366
)

// usageSplits are what the page can split by, the default first.
var usageSplits = []store.UsageGroup{store.UsageByChannel, store.UsageByAgent, store.UsageByModel, store.UsageBySession}

type usageView struct {
	// Choices are the rows of links that change the page.
	Choices [][]choice
	By      store.UsageGroup
	Days    int64
	Zone    string
	Session heading
	// Tokens says that the chart shows tokens, and not dollars.
	Tokens bool

	Total  usageLine
	Groups []usageLine
	Next   string
	Chart  chart
}

type choice struct {
	Name, Address string
	Chosen        bool
}

// usageLine is a row of the ledger's report, with its name.
type usageLine struct {
	store.UsageRow
	Name, Address string
	// Series is its colour in the chart, from 1, or 0 if it is among the others.
	Series int
}

// Cost never shows an unknown cost as none.
func (l usageLine) Cost() string { return costOf(l.UsageRow) }

func costOf(row store.UsageRow) string {
	switch {
	case row.Unpriced == 0:
		return cmp.Or(money(row.Usage.CostUSD), "$0")
	case row.Usage.CostUSD == 0:
		return "unknown"
	}
	return "at least " + money(row.Usage.CostUSD)
}

// costOfSession is empty for one that has spent nothing.
func costOfSession(spent store.Usage, unpriced int64) string {
	if spent == (store.Usage{}) {
		return ""
	}
	return costOf(store.UsageRow{Unpriced: unpriced, Usage: spent})
}

// tokensOf counts them all, cached or not.
func tokensOf(u store.Usage) int64 {
	return u.InputTokens + u.OutputTokens + u.CacheReadTokens + u.CacheWriteTokens
}

func (c *console) usage(_ http.ResponseWriter, r *http.Request) (*page, error) {
	ctx, names := r.Context(), c.namer(r.Context())
	zone, err := zoneIn(r.Form)
	if err != nil {
		return nil, err
	}
	v := &usageView{
		By: cmp.Or(store.UsageGroup(r.FormValue("by")), usageSplits[0]), Days: cmp.Or(numberIn(r.Form, "days"), 30),
		Zone: zone.String(), Session: names.of(r.FormValue("session")),
	}
	if !slices.Contains(usageSplits, v.By) || v.Days > maxDays {
		return nil, fault.Invalidf("usage is shown by channel, agent, model or session, for 1 to %d days (stemma usage has the rest)", maxDays)
	}
	year, month, today := time.Now().In(zone).Date()
	since := time.Date(year, month, today-int(v.Days)+1, 0, 0, 0, 0, zone)
	p := store.UsageParams{
		By: []store.UsageGroup{v.By}, Since: since, Until: time.Date(year, month, today+1, 0, 0, 0, 0, zone),
		Zone: v.Zone, SessionID: v.Session.ID, Limit: listSize, Page: r.FormValue("page"),
	}
	report, err := c.Store.Usage(ctx, p)
	if err != nil {
		return nil, err
	}
	v.Total.UsageRow = report.Total
	v.Tokens = r.FormValue("show") == "tokens" || r.FormValue("show") == "" && report.Total.Usage.CostUSD == 0 && report.Total.Unpriced > 0
	if report.Next != "" {
		v.Next = changed("/usage", r.Form, "page", report.Next)
	}
	for _, row := range report.Rows {
		named, err := c.nameUsage(ctx, row, v.By, names)
		if err != nil {
			return nil, err
		}
		v.Groups = append(v.Groups, named)
	}
	v.offerChoices(r.Form)
	p.By, p.Limit, p.Page = []store.UsageGroup{store.UsageByDay, v.By}, 0, ""
	daily, err := c.Store.Usage(ctx, p)
	v.Chart = newChart(time.Date(year, month, today, 0, 0, 0, 0, time.UTC), int(v.Days), v.pickSeries(), daily.Rows, v.measure())
	return &page{Template: "usage", Title: "Usage", Section: "usage", View: v}, cmp.Or(err, names.err)
}

func (c *console) nameUsage(ctx context.Context, row store.UsageRow, by store.UsageGroup, names *namer) (usageLine, error) {
	l := usageLine{UsageRow: row, Name: line(100, cmp.Or(row.Agent, row.Model, row.Channel, "No "+string(by)))}
	switch {
	case row.SessionID != "":
		session := names.of(row.SessionID)
		l.Name = session.Name()
		if !session.Gone {
			l.Address = link("/session", "id", row.SessionID)
		}
	case row.Channel != "":
		channel, err := c.Store.Channel(ctx, row.Scope, row.Channel)
		if err != nil {
			return l, unlessGone(err)
		}
		l.Name, l.Address = channelName(channel), link("/channel", "scope", row.Scope, "name", row.Channel)
	}
	return l, nil
}

func (v *usageView) offerChoices(query url.Values) {
	offer := func(name, key, value string, chosen bool) choice {
		return choice{name, changed("/usage", query, "page", "", key, value), chosen}
	}
	var splits, periods []choice
	for _, by := range usageSplits {
		splits = append(splits, offer("By "+string(by), "by", string(by), by == v.By))
	}
	for _, days := range []int64{7, 30, 90, 365} {
		periods = append(periods, offer(count(days, "day", "days"), "days", strconv.FormatInt(days, 10), days == v.Days))
	}
	v.Choices = [][]choice{splits, periods, {offer("Cost", "show", "cost", !v.Tokens), offer("Tokens", "show", "tokens", v.Tokens)}}
}

// pickSeries gives the largest groups a colour each. The others share the last series.
func (v *usageView) pickSeries() (picked []series) {
	largest, value := make([]*usageLine, len(v.Groups)), v.measure().value
	for i := range v.Groups {
		largest[i] = &v.Groups[i]
	}
	slices.SortStableFunc(largest, func(a, b *usageLine) int { return cmp.Compare(value(b.UsageRow), value(a.UsageRow)) })
	for i, group := range largest[:min(len(largest), chartSeries)] {
		group.Series = i + 1
		picked = append(picked, series{group.Name, group.Series, groupOf(group.UsageRow)})
	}
	return picked
}

func (v *usageView) measure() measure {
	if v.Tokens {
		return measure{
			value:  func(row store.UsageRow) float64 { return float64(tokensOf(row.Usage)) },
			figure: func(row store.UsageRow) string { return humanize.Comma(tokensOf(row.Usage)) },
			tick:   func(tokens float64) string { return humanize.SIWithDigits(tokens, 1, "") },
		}
	}
	return measure{
		value:  func(row store.UsageRow) float64 { return row.Usage.CostUSD },
		figure: costOf,
		tick:   func(usd float64) string { return "$" + humanize.Commaf(math.Round(usd*1e9)/1e9) },
	}
}
