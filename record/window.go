package record

import (
	"slices"
	"time"
)

// A Window is the sum of some intervals over some streams. It adds up only what
// it is asked for, and keeps the histograms, so it is not for concurrent use
// until it is Summed or joined.
type Window struct {
	From, Length time.Duration

	intervals               []Interval
	streams                 []int
	latency, lag, staleness *Histogram
	counts                  map[Metric]int64 // of the streams; nil until Summed or joined
}

// NewWindow sums the streams at these indexes in Header.Streams, or all if none
// is given. The intervals need not be consecutive: repeats can be pooled.
func NewWindow(intervals []Interval, streams ...int) *Window {
	w := &Window{intervals: intervals, streams: streams}
	for i := range intervals {
		w.Length += intervals[i].Length
	}
	if len(intervals) > 0 {
		w.From = intervals[0].From
	}
	return w
}

// Until is when the window ends, if its intervals are consecutive.
func (w *Window) Until() time.Duration { return w.From + w.Length }

// Join is the window of parts that cover the same streams at different times.
// Their histograms are added, not those of each interval again.
func Join(parts ...*Window) *Window {
	if len(parts) == 1 {
		return parts[0].Summed()
	}
	var intervals [][]Interval
	var streams []int
	for _, p := range parts {
		intervals, streams = append(intervals, p.intervals), p.streams
	}
	return NewWindow(slices.Concat(intervals...), streams...).sumFrom(parts)
}

// Beside is Join for parts that cover different streams at the same time.
func Beside(parts ...*Window) *Window {
	var intervals []Interval
	var streams []int
	for _, p := range parts {
		intervals, streams = p.intervals, append(streams, p.streams...)
	}
	return NewWindow(intervals, streams...).sumFrom(parts)
}

// sumFrom fills in the window's sums from those of parts that together cover it.
func (w *Window) sumFrom(parts []*Window) *Window {
	var latency, lag, staleness []Histogram
	w.counts = map[Metric]int64{}
	for _, p := range parts {
		w.addCounts(p.Summed().counts)
		latency = append(latency, p.Latency())
		lag = append(lag, p.Lag())
		staleness = append(staleness, p.Staleness())
	}
	w.latency, w.lag, w.staleness = new(Sum(latency...)), new(Sum(lag...)), new(Sum(staleness...))
	return w
}

// Summed adds up the streams now, which makes w safe for concurrent use.
func (w *Window) Summed() *Window {
	if w.counts == nil {
		w.counts = map[Metric]int64{}
		for s := range w.eachStream {
			w.addCounts(s.Counts)
		}
	}
	_, _, _ = w.Latency(), w.Lag(), w.Staleness()
	return w
}

func (w *Window) addCounts(counts map[Metric]int64) {
	for m, n := range counts {
		w.counts[m] += n
	}
}

// eachStream yields the window's streams in each of its intervals.
func (w *Window) eachStream(yield func(*Stream) bool) {
	for i := range w.intervals {
		for s := range w.intervals[i].Streams {
			if len(w.streams) > 0 && !slices.Contains(w.streams, s) {
				continue
			}
			if !yield(&w.intervals[i].Streams[s]) {
				return
			}
		}
	}
}

// sum adds up one of the histograms on first use, and caches it.
func (w *Window) sum(cached **Histogram, of func(*Stream) Histogram) Histogram {
	if *cached == nil {
		var parts []Histogram
		for s := range w.eachStream {
			if h := of(s); !h.IsZero() {
				parts = append(parts, h)
			}
		}
		*cached = new(Sum(parts...))
	}
	return **cached
}

// Latency holds the answers that came in time, and the timeouts.
func (w *Window) Latency() Histogram {
	return w.sum(&w.latency, func(s *Stream) Histogram { return s.Latency })
}

// Lag is how late the generator was.
func (w *Window) Lag() Histogram { return w.sum(&w.lag, func(s *Stream) Histogram { return s.Lag }) }

// Staleness is how long each stale answer had been outdated.
func (w *Window) Staleness() Histogram {
	return w.sum(&w.staleness, func(s *Stream) Histogram { return s.Staleness })
}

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
	for s := range w.eachStream {
		for name, n := range of(s) {
			if sum == nil {
				sum = map[string]int64{}
			}
			sum[name] += n
		}
	}
	return sum
}

// Count is the sum of some counts, taking what was not measured as 0.
func (w *Window) Count(metrics ...Metric) (sum int64) {
	for _, m := range metrics {
		n, _ := w.count(m)
		sum += n
	}
	return sum
}

// Total is a count over the window, or false if it was not measured.
func (w *Window) Total(m Metric) (int64, bool) {
	n, measured := w.count(m)
	return n, measured > 0
}

// count also gives how much of the window the count was measured in.
func (w *Window) count(m Metric) (sum int64, measured time.Duration) {
	if slices.Contains(StreamCounts, m) {
		if w.counts != nil {
			return w.counts[m], w.Length
		}
		for s := range w.eachStream {
			sum += s.Counts[m]
		}
		return sum, w.Length
	}
	if m == DBWanted {
		sum, measured = w.count(DBDemand)
		return sum + w.Count(DBShed), measured
	}
	sum, exact, partly := w.serverCount(m)
	return sum, exact + partly
}

// serverCount adds up a counter's readings, and the gaps that lie wholly inside
// the window: their growth is known, though its timing is not. It gives the time
// for which the sum is exact, and the time for which it is only a lower bound.
func (w *Window) serverCount(m Metric) (sum int64, exact, partly time.Duration) {
	var contiguousFrom time.Duration // where the consecutive intervals up to this one begin
	for i := range w.intervals {
		in := &w.intervals[i]
		if i == 0 || in.From != w.intervals[i-1].Until() {
			contiguousFrom = in.From
		}
		if n, ok := in.Counts[m]; ok {
			sum += n
			exact += in.Length
			continue
		}
		gap, ok := in.Gaps[m]
		if !ok || gap.From < contiguousFrom {
			continue
		}
		sum += gap.Growth
		if gap.AtLeast {
			partly += in.Until() - gap.From
		} else {
			exact += in.Until() - gap.From
		}
	}
	return sum, exact, partly
}

// Value is the metric as it is judged, or false if there is no data: a count
// per second, a time in seconds, a ratio, the mean of a CPU gauge or the peak
// of any other.
func (w *Window) Value(m Metric) (float64, bool) {
	switch m.Kind() {
	case StreamCount, ServerCount:
		n, measured := w.count(m)
		return divide(float64(n)*float64(time.Second), float64(measured))
	case StreamRatio:
		return w.Share(OK, NotFound)
	case ServerRatio:
		return w.hitRatio(m)
	case ServerLatency:
		waited, replies, _ := m.WaitCounts()
		return divide(float64(w.Count(waited))*time.Microsecond.Seconds(), float64(w.Count(replies)))
	case Latency:
		return w.duration(m)
	case Gauge:
		return w.gauge(m)
	}
	return 0, false
}

// Share is the sum of some stream counts as a share of the requests that ended.
func (w *Window) Share(metrics ...Metric) (float64, bool) {
	return divide(float64(w.Count(metrics...)), float64(w.Ended()))
}

// Ended counts the requests offered, but for those still in flight when the run
// was stopped, which are neither good nor bad.
func (w *Window) Ended() int64 { return w.Count(Offered) - w.Count(Unfinished) }

// HitCounts names what a hit ratio is made of: the hits, the misses, and any
// other lookups, which a source need not count.
func (m Metric) HitCounts() (hits, misses Metric, others []Metric) {
	if m == RedisHitRatio {
		return RedisHits, RedisMisses, []Metric{RedisErrors}
	}
	return LocalHits, LocalMisses, nil
}

// WaitCounts names what a server's latency is made of: the microseconds waited, and the replies. It also
// names the counts which show that the service waited in vain, and for longer than the mean can tell.
func (m Metric) WaitCounts() (waited, replies Metric, unanswered []Metric) {
	if m == RedisLatency {
		return RedisWaitTime, RedisReplies, []Metric{RedisErrors, RedisDownTime}
	}
	return DBWaitTime, DBReplies, []Metric{DBErrors, DBDownTime}
}

func (w *Window) hitRatio(m Metric) (float64, bool) {
	hits, misses, others := m.HitCounts()
	hit, hasHits := w.Total(hits)
	missed, hasMisses := w.Total(misses)
	if !hasHits || !hasMisses {
		return 0, false
	}
	return divide(float64(hit), float64(hit+missed+w.Count(others...)))
}

func (w *Window) duration(m Metric) (float64, bool) {
	if m == StaleMax {
		return w.Staleness().Max().Seconds(), w.Count(OK) > 0
	}
	latency := w.Latency()
	if p, ok := m.Percentile(); ok {
		return latency.Percentile(p).Seconds(), !latency.IsZero()
	}
	return latency.Mean().Seconds(), !latency.IsZero()
}

func (w *Window) gauge(m Metric) (float64, bool) {
	if m == DBCPU {
		used, allowed := w.DBCPUTime()
		return divide(min(used, allowed), allowed)
	}
	var peak, area, measured float64
	for i := range w.intervals {
		if v, ok := w.intervals[i].Gauges[m]; ok {
			length := w.intervals[i].Length.Seconds()
			peak = max(peak, v)
			area += v * length
			measured += length
		}
	}
	if m.IsCPU() {
		return divide(area, measured)
	}
	return peak, measured > 0
}

// DBCPUTime gives the seconds of processor time that the database used and was allowed, in the intervals
// that measured both. A mean of their shares would overrate the intervals in which the allowance was small.
func (w *Window) DBCPUTime() (used, allowed float64) {
	for i := range w.intervals {
		in := &w.intervals[i]
		if share, ok := in.Gauges[DBCPU]; ok {
			allowance := in.Gauges[DBCPULimit] * in.Length.Seconds()
			used += share * allowance
			allowed += allowance
		}
	}
	return used, allowed
}

func divide(a, b float64) (float64, bool) {
	if b == 0 {
		return 0, false
	}
	return a / b, true
}
