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
	// mostBins is about the width of a panel in points. A longer timeline is
	// drawn by the highest and lowest interval of each bin, never by an average,
	// so that no spike or dip is hidden.
	mostBins = 300
	// mostSteps is how many intervals are still wide enough to draw as steps.
	mostSteps = 150
)

// A reading is one figure of an interval.
type reading func(run *runView, interval int) (float64, bool)

func metric(m record.Metric) reading {
	return func(run *runView, i int) (float64, bool) { return run.timeline[i].Value(m) }
}

// sparse is metric where the events behind it can be too few to give a figure:
// in 50 ms, 30 a second flickers between 0 and 60. Intervals with under ten are
// pooled with the others like them in that second. A spike stands alone, and so
// does what has an empty second beside it: pooled, it would show before its cause.
func sparse(m record.Metric, events ...record.Metric) reading {
	if len(events) == 0 {
		events = []record.Metric{m}
	}
	enough := func(in record.Interval) bool {
		return record.NewWindow([]record.Interval{withoutGaps(in)}).Count(events...) >= 10
	}
	return func(run *runView, i int) (float64, bool) {
		if value, ok := run.timeline[i].Value(m); !ok || enough(run.Intervals[i]) {
			return value, ok
		}
		second := run.Intervals[i].From.Truncate(time.Second)
		for _, from := range []time.Duration{second - time.Second, second + time.Second} {
			if beside := run.Between(from, from+time.Second); len(beside) > 0 && record.NewWindow(beside).Count(events...) == 0 {
				return run.timeline[i].Value(m)
			}
		}
		alike := slices.DeleteFunc(slices.Clone(run.Between(second, second+time.Second)), func(in record.Interval) bool {
			return enough(in) || in.From < second
		})
		for i := range alike {
			alike[i] = withoutGaps(alike[i])
		}
		return record.NewWindow(alike).Value(m)
	}
}

func (r reading) times(factor float64) reading {
	return func(run *runView, i int) (float64, bool) {
		value, ok := r(run, i)
		return value * factor, ok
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
	size := (intervals-1)/mostBins + 1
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
	return plotter.XYs{{X: run.Intervals[first].From.Seconds(), Y: value}, {X: run.Intervals[end-1].Until().Seconds(), Y: value}}
}

func line(run *runView, values []float64) (points plotter.XYs) {
	for first, end := range bins(len(values)) {
		if len(values) <= mostSteps {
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
			points = append(points, plotter.XY{X: (run.Intervals[i].From + run.Intervals[i].Length/2).Seconds(), Y: values[i]})
		}
	}
	return points
}

// A layer is one series, or one part of a stack.
type layer struct {
	name  string
	color color.Color
	style chart.Style
	of    reading
}

// lines draws the variant's deciding run, and its other repeats behind the
// main lines.
func lines(v *variantView, layers ...layer) (series []chart.Series) {
	for _, l := range layers {
		for _, run := range v.runs {
			switch {
			case run == v.shown:
				series = append(series, chart.Series{Name: l.name, Color: l.color, Style: l.style, Points: line(run, l.of.values(run))})
			case l.style == chart.Line && run.Repeat < 10:
				series = append(series, chart.Series{Color: l.color, Style: chart.Faint, Points: line(run, l.of.values(run))})
			}
		}
	}
	return series
}

// countLines is lines for one counter, with its mean across each gap.
func countLines(v *variantView, m record.Metric, l layer) []chart.Series {
	return append(lines(v, l), gapMeans(v, l, m)...)
}

// stack piles layers up from the first. Each bin shows the one interval in
// which notable is highest, so that its parts still add up.
func stack(v *variantView, notable reading, layers ...layer) (series []chart.Series) {
	run := v.shown
	if run == nil {
		return nil
	}
	rank, top := notable.values(run), make([]float64, len(run.timeline))
	for _, l := range layers {
		values := l.of.values(run)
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

// level is a limit drawn across the run, or nothing for 0.
func (v *view) level(name string, value float64) []chart.Series {
	if value <= 0 {
		return nil
	}
	return []chart.Series{{Name: name, Color: chart.Ink, Style: chart.Dashed, Points: plotter.XYs{{Y: value}, {X: v.Duration.Seconds(), Y: value}}}}
}
