package record

import "time"

// Coverage is the share of the window's length in which a figure was measured,
// from 0 to 1. What the generator counts is always measured. A gap counts if it
// lies wholly inside the window and its growth is exact.
func (w *Window) Coverage(m Metric) float64 {
	var measured time.Duration
	switch m.Kind() {
	case ServerCount:
		if m == DBWanted {
			m = DBDemand
		}
		_, measured, _ = w.serverCount(m)
	case ServerRatio:
		hits, misses, _ := m.HitCounts()
		return min(w.Coverage(hits), w.Coverage(misses))
	case ServerLatency:
		_, replies, _ := m.WaitCounts()
		return w.Coverage(replies)
	case Gauge:
		for i := range w.intervals {
			if _, ok := w.intervals[i].Gauges[m]; ok {
				measured += w.intervals[i].Length
			}
		}
	default:
		measured = w.Length
	}
	share, _ := divide(float64(measured), float64(w.Length))
	return share
}

// A GapSpan is a Gap together with its end, which is that of the interval that holds it.
type GapSpan struct {
	Gap
	Until time.Duration
}

// GapsOf lists a counter's gaps that end in these intervals.
func GapsOf(intervals []Interval, m Metric) []GapSpan {
	var gaps []GapSpan
	for _, in := range intervals {
		if gap, ok := in.Gaps[m]; ok && gap.From < in.Until() {
			gaps = append(gaps, GapSpan{gap, in.Until()})
		}
	}
	return gaps
}
