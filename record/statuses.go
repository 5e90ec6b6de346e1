package record

// Statuses counts the answers that came in time, by HTTP status. It is nil if
// none was recorded, as on the direct link and in format 1.
func (w *Window) Statuses() map[string]int64 {
	return w.sumByName(func(s *Stream) map[string]int64 { return s.Statuses })
}

// Causes counts the failed requests by why they failed. It is nil if none was recorded.
func (w *Window) Causes() map[string]int64 {
	return w.sumByName(func(s *Stream) map[string]int64 { return s.Causes })
}

func (w *Window) sumByName(of func(*Stream) map[string]int64) (sum map[string]int64) {
	for s := range w.eachStream() {
		for name, n := range of(s) {
			if sum == nil {
				sum = map[string]int64{}
			}
			sum[name] += n
		}
	}
	return sum
}
