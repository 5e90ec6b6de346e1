package diagnose

import (
	"maps"
	"slices"

	"github.com/cachedrill/cachedrill/record"
)

// closeShortGaps shares a counter's growth evenly over each gap that is no longer
// than episodeGap. The growth is exact, and no rule dates anything more finely. A
// longer gap, or one whose growth is only a lower bound, stays unmeasured.
func closeShortGaps(intervals []record.Interval) []record.Interval {
	closed := slices.Clone(intervals)
	for last, in := range intervals {
		closed[last].Gaps = nil
		for m, g := range in.Gaps {
			if g.AtLeast || in.Until()-g.From > episodeGap {
				continue
			}
			first := last
			for first > 0 && intervals[first-1].From >= g.From {
				first--
			}
			left := g.Growth
			for i := first; i <= last; i++ {
				share := left / int64(last-i+1)
				left -= share
				counts := map[record.Metric]int64{m: share}
				maps.Copy(counts, closed[i].Counts)
				closed[i].Counts = counts
			}
		}
	}
	return closed
}

// measured reports whether every one of these counts is known for the whole bucket.
func (b *bucket) measured(metrics ...record.Metric) bool {
	for _, m := range metrics {
		for i := range b.intervals {
			if _, ok := b.intervals[i].Counts[m]; !ok {
				return false
			}
		}
	}
	return true
}

// measured reports whether every one of these counts is known for every bucket.
func (s series) measured(metrics ...record.Metric) bool {
	return s.all(func(b *bucket) bool { return b.measured(metrics...) })
}

// whereMeasured keeps the buckets in which these counts are known, so that the others
// do not pass for zeros in a rate or a usual level.
func (s series) whereMeasured(metrics ...record.Metric) series {
	return s.filter(func(b *bucket) bool { return b.measured(metrics...) })
}

// lacking lists the signals that are not known throughout the series.
func (t timeline) lacking(s series) []record.Metric {
	return slices.DeleteFunc(t.source.signals(), func(m record.Metric) bool { return s.measured(m) })
}

// coverage lists the signals that were never measured, and those measured only at times.
func (t timeline) coverage(intervals []record.Interval) (missing, partial []record.Metric) {
	w := record.NewWindow(intervals)
	signals := t.source.signals()
	if t.source == (wire{}) && w.Coverage(record.DBBusyTime) == 0 {
		signals = append(signals, record.DBWaitTime) // no failure of the cache needs it, but a slow database does
	}
	for _, m := range signals {
		switch share := w.Coverage(m); {
		case share == 0:
			missing = append(missing, m)
		case share < 1:
			partial = append(partial, m)
		}
	}
	return missing, partial
}
