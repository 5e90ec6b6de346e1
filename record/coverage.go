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
