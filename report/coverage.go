package report

import (
	"slices"
	"strings"
	"time"

	"gonum.org/v1/plot/plotter"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/chart"
)

// partialMark follows a figure that was measured in only part of its window.
const partialMark = "‡"

// A counterGap is a record.Gap with its end.
type counterGap struct {
	record.Gap
	until time.Duration
}

// gapsOf lists a counter's gaps that end in these intervals.
func gapsOf(intervals []record.Interval, m record.Metric) []counterGap {
	var gaps []counterGap
	for _, in := range intervals {
		if g, ok := in.Gaps[m]; ok && g.From < in.Until() {
			gaps = append(gaps, counterGap{g, in.Until()})
		}
	}
	return gaps
}

// withoutGaps is the interval with only what is known to belong to it.
func withoutGaps(in record.Interval) record.Interval {
	in.Gaps = nil
	return in
}

// gapMeans draws a counter's mean rate across each of its gaps. The line is
// dashed and apart from the measured one, since the true shape is unknown.
func gapMeans(variant *variantView, l layer, m record.Metric) []chart.Series {
	if variant.shown == nil {
		return nil
	}
	var points plotter.XYs
	for _, g := range gapsOf(variant.shown.Intervals, m) {
		if g.AtLeast {
			continue
		}
		mean := float64(g.Growth) / (g.until - g.From).Seconds()
		points = append(points, plotter.XY{X: g.From.Seconds(), Y: mean},
			plotter.XY{X: g.until.Seconds(), Y: mean}, noPoint())
	}
	return []chart.Series{{Name: "mean across missed readings", Color: l.color, Style: chart.Estimate, Points: points}}
}

// whollyMeasured reports whether a figure stands for all of its window.
func whollyMeasured(w *record.Window, m record.Metric) bool { return w.Coverage(m) >= 1 }

// markPartial marks a figure that does not stand for its whole window.
func markPartial(c cell) cell {
	return cell{c.Text + partialMark, warning}
}

// footnotes explains the marks and words that the table's figures use.
func (v *view) footnotes(t *table) []string {
	var notes []string
	if t.hasFigure(func(text string) bool { return text == format.Timeout }) {
		notes = append(notes, format.Timeout+": these requests got no answer within "+format.Duration(v.Timeout)+
			", so their latency is unknown.")
	}
	if t.hasFigure(func(text string) bool { return strings.HasSuffix(text, partialMark) }) {
		notes = append(notes, partialMark+" Measured in only part of that time: a mean is of that part, "+
			"and a peak may be higher. "+
			"result.json says how much, under coverage.")
	}
	return notes
}

func (t *table) hasFigure(matches func(text string) bool) bool {
	return slices.ContainsFunc(t.Rows, func(r row) bool {
		for i, c := range r.Cells {
			if t.Columns[i].Numeric && matches(c.Text) {
				return true
			}
		}
		return false
	})
}
