package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

const tableHead = "| Work | Stemma | Against | Ratio | Must | Goal | Result |\n|---|--:|---|--:|--:|--:|---|\n"

// line is a line of the table.
type line struct {
	work, stemma, against string
	ratio                 float64
	target                target
}

// target is what a ratio is held to. A line that only informs has the zero target.
type target struct {
	must, goal float64
	atMost     bool
}

func atLeast(must, goal float64) target { return target{must, goal, false} }
func atMost(must, goal float64) target  { return target{must, goal, true} }

// columns returns Must, Goal and Result.
func (t target) columns(ratio float64) (must, goal, result string) {
	if t == (target{}) {
		return "", "", ""
	}
	sign, meets := "≥ ", func(bound float64) bool { return ratio >= bound }
	if t.atMost {
		sign, meets = "≤ ", func(bound float64) bool { return ratio <= bound }
	}
	switch {
	case meets(t.goal):
		result = "goal met"
	case meets(t.must):
		result = "must met"
	default:
		result = "**missed**"
	}
	return sign + number(t.must), sign + number(t.goal), result
}

// markdown names a piece of work only on the first of its lines.
func markdown(lines []line) string {
	var text strings.Builder
	for i, l := range lines {
		if i > 0 && l.work == lines[i-1].work {
			l.work = ""
		}
		must, goal, result := l.target.columns(l.ratio)
		fmt.Fprintf(&text, "| %s | %s | %s | %s× | %s | %s | %s |\n", l.work, l.stemma, l.against, number(l.ratio), must, goal, result)
	}
	return text.String()
}

// speedUps says how many times as fast the first timing is as each of the
// others. The first of those are held to the targets.
func speedUps(work string, show func(time.Duration) string, timings []timing, targets ...target) []line {
	stemma, baselines := timings[0], timings[1:]
	lines := make([]line, len(baselines))
	for i, base := range baselines {
		lines[i] = line{work: work, against: base.name + ": " + show(base.took), ratio: float64(base.took) / float64(stemma.took)}
		if i < len(targets) {
			lines[i].target = targets[i]
		}
	}
	lines[0].stemma = show(stemma.took)
	return lines
}

// slowDown says how many times as long the first of two timings is as the second.
func slowDown(work string, timings []timing, t target) line {
	hard, easy := timings[0], timings[1]
	return line{work, duration(hard.took), easy.name + ": " + duration(easy.took), float64(hard.took) / float64(easy.took), t}
}

func duration(d time.Duration) string {
	if d >= time.Second {
		return number(d.Seconds()) + " s"
	}
	return number(d.Seconds()*1000) + " ms"
}

func rate(each time.Duration) string { return number(1/each.Seconds()) + "/s" }

func mebibytes(n int64) string { return number(float64(n)/(1<<20)) + " MiB" }

// number rounds to three digits, and separates thousands.
func number[N int | float64](n N) string {
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.3g", float64(n)), 64)
	text := strconv.FormatFloat(rounded, 'f', -1, 64)
	for at := len(text) - 3; at > 0 && math.Abs(rounded) >= 1000; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}
