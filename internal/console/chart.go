package console

import (
	"math"
	"slices"
	"time"

	"github.com/stemma-store/stemma/store"
)

const chartLabels = 5 // dates under the bars

// chart is a stacked bar for each day. Its places and sizes are percentages of the plot.
type chart struct {
	Series []series
	Days   []chartDay
	Ticks  []tick
	Width  float64 // of a bar
}

type series struct {
	Name   string
	Colour int // 0 for the groups that have no series of their own
	group  usageGroup
}

type usageGroup struct{ sessionID, scope, channel, agent, model string }

func groupOf(row store.UsageRow) usageGroup {
	return usageGroup{row.SessionID, row.Scope, row.Channel, row.Agent, row.Model}
}

type chartDay struct {
	Date  time.Time
	Total chartBar
	Bars  []chartBar // one for each series
	// X is the bar's left edge, and Middle its centre. Labelled puts the date under it.
	X, Middle float64
	Labelled  bool
}

type chartBar struct {
	series
	store.UsageRow
	Figure    string
	Y, Height float64
}

type tick struct {
	Y     float64
	Label string
}

// measure is what a chart shows of the ledger's rows.
type measure struct {
	value  func(store.UsageRow) float64
	figure func(store.UsageRow) string
	tick   func(float64) string
}

// newChart draws the days up to the last, from rows by day and group.
func newChart(last time.Time, days int, picked []series, rows []store.UsageRow, m measure) chart {
	seriesOf := func(row store.UsageRow) int {
		return slices.IndexFunc(picked, func(s series) bool { return s.group == groupOf(row) })
	}
	c := chart{Series: picked, Days: make([]chartDay, days)}
	if slices.ContainsFunc(rows, func(row store.UsageRow) bool { return seriesOf(row) < 0 }) {
		c.Series = append(slices.Clip(picked), series{Name: "Others"})
	}
	byDate := map[string]*chartDay{}
	for i := range c.Days {
		day := &c.Days[i]
		day.Date = last.AddDate(0, 0, i+1-days)
		byDate[day.Date.Format(time.DateOnly)] = day
		for _, s := range c.Series {
			day.Bars = append(day.Bars, chartBar{series: s})
		}
	}
	for _, row := range rows {
		day, i := byDate[row.Day], seriesOf(row)
		if i < 0 {
			i = len(picked)
		}
		if day != nil { // a zone that skips a midnight puts an hour on another date
			day.Bars[i].add(row)
			day.Total.add(row)
		}
	}
	c.draw(m)
	return c
}

func (b *chartBar) add(row store.UsageRow) {
	b.Uses, b.Unpriced = b.Uses+row.Uses, b.Unpriced+row.Unpriced
	b.Usage.InputTokens += tokensOf(row.Usage) // a bar needs only their sum
	b.Usage.CostUSD += row.Usage.CostUSD
}

func (c *chart) draw(m measure) {
	highest := 0.0
	for _, day := range c.Days {
		highest = max(highest, m.value(day.Total.UsageRow))
	}
	step := tickStep(highest)
	steps := max(1, math.Ceil(highest/step))
	for n := range int(steps) + 1 {
		c.Ticks = append(c.Ticks, tick{100 - 100*float64(n)/steps, m.tick(float64(n) * step)})
	}
	slot, every := 100/float64(len(c.Days)), (len(c.Days)+chartLabels-1)/chartLabels
	c.Width = 0.76 * slot
	for i := range c.Days {
		day, top := &c.Days[i], 100.0
		day.Middle, day.Labelled = (float64(i)+0.5)*slot, (len(c.Days)-1-i)%every == 0
		day.X, day.Total.Figure = day.Middle-c.Width/2, m.figure(day.Total.UsageRow)
		for j := range day.Bars {
			bar := &day.Bars[j]
			bar.Height = 100 * m.value(bar.UsageRow) / (steps * step)
			top -= bar.Height
			bar.Y, bar.Figure = top, m.figure(bar.UsageRow)
		}
	}
}

// tickStep returns a round number, of which five at most reach a value.
func tickStep(highest float64) float64 {
	if highest <= 0 {
		return 1
	}
	power := math.Pow(10, math.Floor(math.Log10(highest/5)))
	for _, multiple := range []float64{1, 2, 5} {
		if 5*multiple*power >= highest {
			return multiple * power
		}
	}
	return 10 * power
}

// Latest returns the days that had any use, the latest first.
func (c chart) Latest() []chartDay {
	days := slices.DeleteFunc(slices.Clone(c.Days), func(day chartDay) bool { return day.Total.Uses == 0 })
	slices.Reverse(days)
	return days
}
