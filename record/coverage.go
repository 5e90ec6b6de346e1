package record

import "time"

// Coverage is the share of the window's length in which a figure was measured,
// from 0 to 1. What the generator counts is always measured.
func (w *Window) Coverage(m Metric) float64 {
	var measured time.Duration
	switch m.Kind() {
	case ServerCount:
		_, measured = w.count(m)
	case ServerRatio:
		hits := RedisHits
		if m == LocalHitRatio {
			hits = LocalHits
		}
		_, measured = w.count(hits)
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
