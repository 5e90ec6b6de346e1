package compare

import (
	"math"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

const (
	// aftermath is how long after a fault still counts as during it.
	aftermath = 2 * time.Second
	// windowAnswers is the least that a window holds, so that its p99 is not just its maximum.
	windowAnswers = 300
	// minWindows is the fewest windows whose median one stall cannot move.
	minWindows = 3
	// steadyMedianAnswers is the fewest answers whose median a few unlucky ones do not move.
	steadyMedianAnswers = 30
)

// A coverage says how much of a figure a run has.
type coverage int

const (
	// inapplicable means that there was nothing to measure: no fault, or no request in the stream.
	inapplicable coverage = iota
	unmeasured
	partlyMeasured
	measured
)

// A measurement is one figure of one run.
type measurement struct {
	coverage coverage
	value    float64
	// noise is how much chance alone may have added to the value.
	noise float64
	// event is what one more request or query would add to the value. It is 0 for latency.
	event float64

	// The rest are for latency.
	lag        float64 // how late the generator was for half of the tail; latency includes that
	stallProne bool    // one stall of the machine can set the value
	timedOut   bool    // the percentile fell among the timeouts, so the true value is higher
}

// measure takes the figure from one run. stall is Limits.Stall.
func (s metricSpec) measure(r run, stall time.Duration) measurement {
	w := r.window(s.scope, s.stream)
	offered := w.Count(record.Offered)
	if offered == 0 {
		return measurement{coverage: inapplicable}
	}
	switch s.metric {
	case "p50", "p99":
		return s.measureLatency(r, w, stall)
	case record.Mean:
		return measureMean(w, stall)
	case record.Availability:
		return measureShare(w.Count(record.OK, record.NotFound), offered)
	case record.TimedOut:
		return measureShare(w.Count(record.TimedOut), offered)
	case record.OK, record.NotFound:
		// As a share of the true answers, neither rises when failures are fixed.
		return measureShare(w.Count(s.metric), w.Count(record.OK, record.NotFound))
	case httpStatus:
		return s.measureStatus(w.Statuses(), offered)
	case hitRatio:
		return measureHitRatio(w)
	case record.Wrong:
		return measureCount(w.Count(record.Wrong), 1)
	case record.DBCPU:
		return measureDBCPU(w)
	case record.RedisCommands:
		return measureServerCount(w, s.metric, float64(offered))
	}
	return measureServerCount(w, s.metric, w.Length.Seconds())
}

// measureCount is a count divided by per.
func measureCount(count int64, per float64) measurement {
	// A count of independent events is Poisson, with a standard deviation of √n. Three of those are
	// rare, and one stray event is allowed for even where there were none.
	noise := 1.5 + 3*math.Sqrt(float64(count))
	return measurement{coverage: measured, value: float64(count) / per, noise: noise / per, event: 1 / per}
}

// measureShare takes its noise from the smaller part, since a share near 1 varies as little as one near 0.
func measureShare(part, whole int64) measurement {
	if whole == 0 {
		return measurement{coverage: inapplicable}
	}
	r := measureCount(min(part, whole-part), float64(whole))
	r.value = float64(part) / float64(whole)
	return r
}

// measureStatus takes a 2xx status as a share of all 2xx answers, so that it does not rise when failures are fixed.
func (s metricSpec) measureStatus(counts map[string]int64, offered int64) measurement {
	if !isSuccess(s.status) {
		return measureShare(counts[s.status], offered)
	}
	var successes int64
	for status, count := range counts {
		if isSuccess(status) {
			successes += count
		}
	}
	return measureShare(counts[s.status], successes)
}

// coverageOf says how much of the window a server's count covers. A stampede
// may hide in the smallest part that is missing, so only all of it will do.
func coverageOf(w *record.Window, m record.Metric) coverage {
	if w.Coverage(m) >= 1 {
		return measured
	}
	if _, some := w.Total(m); some {
		return partlyMeasured
	}
	return unmeasured
}

func measureServerCount(w *record.Window, m record.Metric, per float64) measurement {
	r := measureCount(w.Count(m), per)
	r.coverage = coverageOf(w, m)
	return r
}

// measureDBCPU allows for the server's own background work, which comes and goes.
func measureDBCPU(w *record.Window) measurement {
	const backgroundWork = 0.02
	share, ok := w.Value(record.DBCPU)
	switch {
	case !ok:
		return measurement{coverage: unmeasured}
	case w.Coverage(record.DBCPU) < 1:
		return measurement{coverage: partlyMeasured}
	}
	return measurement{coverage: measured, value: share, noise: backgroundWork}
}

// measureHitRatio counts a hit in either layer as a hit, and a miss in the last layer as a miss.
func measureHitRatio(w *record.Window) measurement {
	local := coverageOf(w, record.LocalHits)
	redis := min(coverageOf(w, record.RedisHits), coverageOf(w, record.RedisMisses))
	if local == partlyMeasured || redis == partlyMeasured {
		return measurement{coverage: partlyMeasured}
	}
	hits := w.Count(record.LocalHits, record.RedisHits)
	misses := w.Count(record.RedisMisses, record.RedisErrors)
	if redis == unmeasured {
		misses = w.Count(record.LocalMisses)
	}
	if local == unmeasured && redis == unmeasured || hits+misses == 0 {
		return measurement{coverage: unmeasured}
	}
	return measureShare(hits, hits+misses)
}

// measureLatency measures a percentile, of the typical window if the scope asks for it and there are enough.
func (s metricSpec) measureLatency(r run, w *record.Window, stall time.Duration) measurement {
	answers := w.Latency().Count()
	if answers == 0 {
		return measurement{coverage: unmeasured}
	}
	percentile, _ := s.metric.Percentile()
	var values []float64
	if s.scope == typicalWindow {
		values = r.percentileByWindow(s.stream, percentile)
	}
	if len(values) < minWindows {
		values = []float64{w.Latency().Percentile(percentile).Seconds()}
	}
	// A stall need not fill the whole tail to move a percentile, since slow answers fill the rest.
	lag := w.Lag().Percentile((percentile + 100) / 2)
	result := measurement{coverage: measured, value: median(values), lag: lag.Seconds()}
	timeout := r.header.Timeout
	result.timedOut = w.Count(record.TimedOut) > 0 && timeout > 0 && result.value >= timeout.Seconds()

	// The more requests a stall has to delay to move a figure, the less of it is put down to one.
	switch {
	case s.metric == "p99" && len(values) < minWindows:
		result.stallProne = true
		result.noise = stall.Seconds() * max(stallShare(w), 0.25)
	case s.metric == "p99" || answers < steadyMedianAnswers:
		result.noise = stall.Seconds() / 4
	default:
		result.noise = stall.Seconds() / 20
	}
	return result
}

// stallShare is the share of a stall that shows in a window's p99. The slowest
// hundredth of a long window holds more requests than one stall delays, unless they are few.
func stallShare(w *record.Window) float64 {
	const shortWindow, fewAnswers = 4 * time.Second, 100
	return min(1, max(shortWindow.Seconds()/w.Length.Seconds(), fewAnswers/float64(w.Latency().Count())))
}

// measureMean sees what p99 cannot: a few requests, under one in a hundred, that are very slow.
func measureMean(w *record.Window, stall time.Duration) measurement {
	if w.Latency().IsZero() {
		return measurement{coverage: unmeasured}
	}
	return measurement{
		coverage: measured, value: w.Latency().Mean().Seconds(),
		lag: w.Lag().Mean().Seconds(), stallProne: true, noise: stall.Seconds() / 4,
	}
}

// percentileByWindow cuts the run into windows of at least windowAnswers answers, and gives each one's percentile.
// It leaves out each interval in which a fault begins. Those are not typical: in a short run they could
// be half of the windows, and so set the median. The rows of the faults and of the whole run hold them.
func (r run) percentileByWindow(stream string, percentile float64) (values []float64) {
	streams := r.streamIndexes(stream)
	var parts []record.Histogram
	var answers int64
	faultBegins := map[int]bool{}
	for _, f := range r.Faults {
		first, _ := r.Places(f.Planned, f.Planned+1)
		faultBegins[first] = true
	}
	for i := range r.Intervals {
		if faultBegins[i] {
			continue
		}
		latency := record.NewWindow(r.Intervals[i:i+1], streams...).Latency()
		parts = append(parts, latency)
		answers += latency.Count()
		if answers >= windowAnswers {
			values = append(values, record.Sum(parts...).Percentile(percentile).Seconds())
			parts, answers = parts[:0], 0
		}
	}
	return values
}

// median takes the upper of two middle values, so that it never understates.
func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
