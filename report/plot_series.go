package report

import (
	"image/color"
	"iter"
	"math"
	"slices"
	"time"

	"gonum.org/v1/plot/plotter"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/chart"
)

const (
	// maxBins is about the width of a panel in points. A longer timeline is
	// drawn by the highest and lowest interval of each bin, never by an average,
	// so that no spike or dip is hidden.
	maxBins = 300
	// maxStepIntervals is how many intervals are still wide enough to draw as steps.
	maxStepIntervals = 150
	// maxRepeatsDrawn keeps the faint lines of other repeats from burying the main one.
	maxRepeatsDrawn = 10
	// minEvents is how many events an interval needs for a figure of its own; see smoothed.
	minEvents = 10
)

// A reading gives one figure of an interval, and whether it was measured.
type reading func(run *runView, interval int) (float64, bool)

func readMetric(m record.Metric) reading {
	return func(run *runView, i int) (float64, bool) { return run.timeline[i].Value(m) }
}

func readShare(m record.Metric) reading {
	return func(run *runView, i int) (float64, bool) { return run.timeline[i].Share(m) }
}

func readStream(stream int, m record.Metric) reading {
	return func(run *runView, i int) (float64, bool) {
		return record.NewWindow(run.Intervals[i:i+1], stream).Value(m)
	}
}

// smoothed is readMetric where the events behind the metric can be too few to give a figure: in intervals of 50 ms,
// a steady 30 a second flickers between 0 and 60. An interval with under minEvents is therefore pooled with the others
// like it in the same second, which keeps the total. A spike has enough events, and stands alone. So does an interval
// with an empty second before or after its own: pooled, a lone event would show before its cause.
// The events are the metric itself unless others are named.
func smoothed(m record.Metric, events ...record.Metric) reading {
	if len(events) == 0 {
		events = []record.Metric{m}
	}
	hasEnough := func(in record.Interval) bool { return windowWithoutGaps(in).Count(events...) >= minEvents }
	isEmptySecond := func(run *runView, from time.Duration) bool {
		intervals := run.Between(from, from+time.Second)
		return len(intervals) > 0 && record.NewWindow(intervals).Count(events...) == 0
	}
	return func(run *runView, i int) (float64, bool) {
		value, ok := run.timeline[i].Value(m)
		second := run.Intervals[i].From.Truncate(time.Second)
		if !ok || hasEnough(run.Intervals[i]) ||
			isEmptySecond(run, second-time.Second) || isEmptySecond(run, second+time.Second) {
			return value, ok
		}
		pool := slices.DeleteFunc(slices.Clone(run.Between(second, second+time.Second)), func(in record.Interval) bool {
			return hasEnough(in) || in.From < second
		})
		return windowWithoutGaps(pool...).Value(m)
	}
}

// subtractedFrom gives, for instance, the misses from a hit ratio.
func (r reading) subtractedFrom(total float64) reading {
	return func(run *runView, i int) (float64, bool) {
		value, ok := r(run, i)
		return total - value, ok
	}
}

// positive leaves a gap for 0, so that what is rare is drawn only when it happens.
func (r reading) positive() reading {
	return func(run *runView, i int) (float64, bool) {
		value, ok := r(run, i)
		return value, ok && value > 0
	}
}

// values holds NaN where there is no data.
func (r reading) values(run *runView) []float64 {
	values := make([]float64, len(run.timeline))
	for i := range values {
		if value, ok := r(run, i); ok {
			values[i] = value
		} else {
			values[i] = math.NaN()
		}
	}
	return values
}

// bins yields the first and last+1 interval of each bin.
func bins(intervals int) iter.Seq2[int, int] {
	size := (intervals-1)/maxBins + 1
	return func(yield func(int, int) bool) {
		for first := 0; first < intervals; first += size {
			if !yield(first, min(first+size, intervals)) {
				return
			}
		}
	}
}

// extremes finds the lowest and highest value, or the first if all are NaN.
func extremes(values []float64, first, end int) (low, high int) {
	low, high = first, first
	for i := first; i < end; i++ {
		if values[i] < values[low] || math.IsNaN(values[low]) {
			low = i
		}
		if values[i] > values[high] || math.IsNaN(values[high]) {
			high = i
		}
	}
	return low, high
}

// noPoint breaks a line.
func noPoint() plotter.XY { return plotter.XY{Y: math.NaN()} }

func step(run *runView, first, end int, value float64) plotter.XYs {
	return horizontal(run.Intervals[first].From, run.Intervals[end-1].Until(), value)
}

func horizontal(from, until time.Duration, y float64) plotter.XYs {
	return plotter.XYs{{X: from.Seconds(), Y: y}, {X: until.Seconds(), Y: y}}
}

// points draws a short run as steps, and a long one through the extremes of each bin.
func (r reading) points(run *runView) (points plotter.XYs) {
	values := r.values(run)
	for first, end := range bins(len(values)) {
		if len(values) <= maxStepIntervals {
			points = append(points, step(run, first, end, values[first])...)
			continue
		}
		low, high := extremes(values, first, end)
		drawn := []int{low, high}
		// The line must not bridge an interval that was not measured.
		if missing := slices.IndexFunc(values[first:end], math.IsNaN); missing >= 0 {
			drawn = append(drawn, first+missing)
		}
		slices.Sort(drawn)
		for _, i := range slices.Compact(drawn) {
			middle := run.Intervals[i].From + run.Intervals[i].Length/2
			points = append(points, plotter.XY{X: middle.Seconds(), Y: values[i]})
		}
	}
	return points
}

// A layer is one series, or one part of a stack.
type layer struct {
	name  string
	color color.Color
	style chart.Style
	read  reading
}

// lines draws the variant's deciding run, and its other repeats behind the
// main lines.
func lines(v *variantView, layers ...layer) (series []chart.Series) {
	for _, l := range layers {
		for _, run := range v.runs {
			switch {
			case run == v.deciding:
				series = append(series, chart.Series{Name: l.name, Color: l.color, Style: l.style, Points: l.read.points(run)})
			case l.style == chart.Line && run.Repeat < maxRepeatsDrawn:
				series = append(series, chart.Series{Color: l.color, Style: chart.Faint, Points: l.read.points(run)})
			}
		}
	}
	return series
}

// counterLines is lines for one counter, with its mean rate across each gap in its readings. That line is dashed
// and apart from the measured one, since the true shape is unknown.
func counterLines(v *variantView, m record.Metric, l layer) []chart.Series {
	if v.deciding == nil {
		return nil
	}
	means := chart.Series{Name: "mean across missed readings", Color: l.color, Style: chart.Estimate}
	for _, gap := range record.GapsOf(v.deciding.Intervals, m) {
		if !gap.AtLeast {
			mean := float64(gap.Growth) / (gap.Until - gap.From).Seconds()
			means.Points = append(means.Points, horizontal(gap.From, gap.Until, mean)...)
			means.Points = append(means.Points, noPoint())
		}
	}
	return append(lines(v, l), means)
}

// stack piles layers up from the first. Each bin shows the one interval in
// which priority is highest, so that its parts still add up.
func stack(v *variantView, priority reading, layers ...layer) (series []chart.Series) {
	run := v.deciding
	if run == nil {
		return nil
	}
	rank, top := priority.values(run), make([]float64, len(run.timeline))
	for _, l := range layers {
		values := l.read.values(run)
		if !slices.ContainsFunc(values, func(v float64) bool { return v > 0 }) {
			continue
		}
		s := chart.Series{Name: l.name, Color: l.color, Style: chart.Area}
		for first, end := range bins(len(values)) {
			_, i := extremes(rank, first, end)
			if values[i] > 0 {
				top[i] += values[i]
				s.Points = append(s.Points, step(run, first, end, top[i])...)
			} else {
				// Hidden behind the layer below, it would still tint that one's edge.
				s.Points = append(s.Points, noPoint())
			}
		}
		series = append(series, s)
	}
	return series
}

// limitLine is a limit drawn across the run, or nothing for 0.
func (v *view) limitLine(name string, value float64) []chart.Series {
	if value <= 0 {
		return nil
	}
	return []chart.Series{{Name: name, Color: chart.Ink, Style: chart.Dashed, Points: horizontal(0, v.Duration, value)}}
}
