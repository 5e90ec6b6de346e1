package report

import (
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// peakLength is the stretch that a peak is taken over: a second, or the least
// number of whole intervals that holds one.
func (v *view) peakLength() time.Duration {
	if v.Interval <= 0 {
		return time.Second
	}
	return (time.Second + v.Interval - 1).Truncate(v.Interval)
}

// peakTitle calls a figure a peak only if it is a second's.
func (v *view) peakTitle() string {
	if v.peakLength() == time.Second {
		return "DB peak/s"
	}
	// Without its space the length stays on one line of a terminal's heading.
	return "DB/s, busiest " + strings.ReplaceAll(format.Duration(v.peakLength()), " ", "")
}

// A peak is the highest rate of a count.
type peak struct {
	rate     float64
	measured bool
	partial  bool // a higher rate may lie in what was not measured
}

// peak is the highest rate of a count in any whole stretch of that length in a
// span, over all repeats. A span that is shorter has none.
func (v *variantView) peak(span record.Phase, length time.Duration, m record.Metric) peak {
	var p peak
	raise := func(count int64, over time.Duration) {
		p.rate = max(p.rate, float64(count)/over.Seconds())
		p.measured = true
	}
	for _, run := range v.runs {
		intervals := run.Between(span.From, span.Until)
		for w := range verdict.Windows(intervals, length) {
			if w.Length < length {
				continue
			}
			// Dividing by the measured part alone would make a burst of 50 ms a whole second's rate.
			if count, ok := w.Total(m); ok {
				raise(count, w.Length)
			}
			p.partial = p.partial || w.Coverage(m) < 1
		}
		// Of the stretches that a gap touches, one holds at least an even share of its growth.
		for _, g := range gapsOf(intervals, m) {
			if g.From < span.From || intervals[len(intervals)-1].Until()-span.From < length {
				continue
			}
			first, last := (g.From - span.From).Truncate(length), (g.until - 1 - span.From).Truncate(length)
			raise(g.Growth, last-first+length)
			p.partial = p.partial || g.AtLeast
		}
	}
	return p
}
