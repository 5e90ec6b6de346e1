package verdict

import (
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A Peak is the highest rate of a count.
type Peak struct {
	Rate     float64 // per second
	Measured bool
	Partial  bool // a higher rate may lie in what was not measured
}

// PeakLength is the time that a peak is taken over: a second, rounded up to whole intervals.
func PeakLength(interval time.Duration) time.Duration {
	if interval <= 0 {
		return time.Second
	}
	return (time.Second + interval - 1).Truncate(interval)
}

// PeakRate finds a count's busiest window of the given length within a phase of
// any of the runs. A phase that is shorter than that has no peak.
func PeakRate(runs []*record.Run, phase record.Phase, length time.Duration, m record.Metric) Peak {
	var p Peak
	raise := func(count int64, over time.Duration) {
		p.Rate = max(p.Rate, float64(count)/over.Seconds())
		p.Measured = true
	}
	for _, run := range runs {
		intervals := run.Between(phase.From, phase.Until)
		for w := range Windows(intervals, length) {
			if w.Length < length {
				continue
			}
			// Dividing by the measured part alone would make a burst of 50 ms a whole second's rate.
			if count, ok := w.Total(m); ok {
				raise(count, w.Length)
			}
			p.Partial = p.Partial || w.Coverage(m) < 1
		}
		// Of the windows that a gap touches, one holds at least an even share of its growth.
		for _, gap := range record.GapsOf(intervals, m) {
			recorded := intervals[len(intervals)-1].Until() - phase.From
			if gap.From < phase.From || recorded < length {
				continue
			}
			firstWindow := (gap.From - phase.From).Truncate(length)
			lastWindow := (gap.Until - 1 - phase.From).Truncate(length)
			raise(gap.Growth, lastWindow-firstWindow+length)
			p.Partial = p.Partial || gap.AtLeast
		}
	}
	return p
}
