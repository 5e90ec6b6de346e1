package verdict

import (
	"math"
	"strconv"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// An estimate is what is known of a figure in one window: its true value lies
// between least and most. The two are equal unless readings are missing.
type estimate struct {
	least, most float64
	measured    bool
	// idle says that there is no value only because nothing was asked of the
	// layer, which leaves nothing to judge.
	idle bool
	// unanswered says that there is no upper bound because the server failed to answer something.
	unanswered bool
}

func exactly(value float64, measured bool) estimate {
	return estimate{least: value, most: value, measured: measured}
}

// estimateAsRecorded takes the window's own figure as exact. That is right for
// whatever the generator counts.
func estimateAsRecorded(w *record.Window, m record.Metric, share, total bool) estimate {
	switch {
	case share:
		return exactly(w.Share(m))
	case total:
		n, measured := w.Total(m)
		return exactly(float64(n), measured)
	}
	e := exactly(w.Value(m))
	e.idle = m == record.StaleMax && !e.measured
	return e
}

// An evaluation is a bound held against one window.
type evaluation struct {
	estimate
	status Status
	// value is the end of the estimate that decides the status.
	value, limit float64
	unit         record.Unit
	// margin is how far inside the bound the value lies, relative to the limit.
	margin float64

	timedOut  bool // the latency is that of a request that was never answered
	allFailed bool // there is no latency, because every request failed
}

// evaluate holds a bound against a window, and gives the limit that fares worst.
// measure estimates the metric, as a share of the requests or in its own unit.
func evaluate(w *record.Window, b record.Bound, measure func(share bool) estimate) evaluation {
	var worst evaluation
	for i, l := range b.Limits() {
		share := l.Unit == record.Share && b.Metric.IsCount()
		r := evaluation{estimate: measure(share), status: NoData, unit: b.Metric.Unit(), limit: l.Value}
		if share {
			r.unit = record.Share
		}
		if !r.measured {
			if b.Metric.IsLatency() && w.Count(record.Failed) > 0 {
				// A dead service has no latency, and that is no excuse.
				r.status, r.allFailed, r.margin = Missed, true, math.Inf(-1)
			}
			return r
		}
		isCeiling := l == b.Below
		r.compare(isCeiling)
		if b.Metric.IsLatency() && restsOnTimeout(w, b.Metric, l.Value) {
			r.takeAsTimeout(isCeiling)
		}
		if i == 0 || r.worseThan(worst) {
			worst = r
		}
	}
	return worst
}

// compare meets the limit only if the whole estimate does, and misses it only
// if none of the estimate meets it.
func (r *evaluation) compare(isCeiling bool) {
	best, worst, sign := r.most, r.least, 1.0
	if isCeiling {
		best, worst, sign = r.least, r.most, -1
	}
	margin := func(value float64) float64 { return sign * (value - r.limit) / math.Max(r.limit, 1e-9) }
	switch {
	case margin(worst) > 0:
		r.status, r.value = Met, worst
	case margin(best) <= 0:
		r.status, r.value = Missed, best
	default:
		r.value = r.least
	}
	r.margin = margin(r.value)
}

func (r evaluation) worseThan(other evaluation) bool {
	if r.status == other.status {
		return r.margin < other.margin
	}
	return r.status.worseThan(other.status)
}

// restsOnTimeout reports whether a latency is that of a request that timed out.
// Histograms hold those at the timeout, though no answer came at all.
func restsOnTimeout(w *record.Window, m record.Metric, limit float64) bool {
	timeouts := w.Count(record.TimedOut)
	if timeouts == 0 {
		return false
	}
	latency := w.Latency()
	if p, isPercentile := m.Percentile(); isPercentile {
		return latency.Rank(p) > latency.Count()-timeouts
	}
	// A mean counts the time that clients waited. With more than a few timeouts, a
	// shorter timeout would be a way to meet the limit. And it can never reach a limit
	// at or over the timeout; 0.999 allows for the width of the timeout's bucket.
	tooMany := float64(timeouts) > (1-impliedFloor)*float64(latency.Count())
	return tooMany || limit >= 0.999*latency.Max().Seconds()
}

// takeAsTimeout makes the latency slower than any limit.
func (r *evaluation) takeAsTimeout(isCeiling bool) {
	status := Met
	if isCeiling {
		status = Missed
	}
	if r.status != status {
		r.status, r.margin = status, 0
	}
	r.timedOut = true
}

// text is the value for people.
func (r evaluation) text(m record.Metric, total bool) string {
	switch {
	case r.allFailed:
		return "every request failed"
	case !r.measured:
		return "not measured"
	case r.timedOut:
		return "over " + format.Seconds(r.value) + " (timed out)"
	}
	least, most, unit := r.number(r.least, total), r.number(r.most, total), ""
	if !total {
		unit = suffix(m, r.unit, false)
	}
	switch {
	case least == most:
		return least + unit
	case r.unanswered:
		return "at least " + least + unit + " (some work failed or got no answer)"
	case math.IsInf(r.most, 1):
		return "at least " + least + unit + " (readings are missing)"
	}
	return "between " + least + " and " + most + unit + " (readings are missing)"
}

// number writes a value in the limit's unit, or nothing if it is unbounded.
func (r evaluation) number(value float64, total bool) string {
	switch {
	case math.IsInf(value, 1):
		return ""
	case total && r.unit == record.Number:
		return format.Count(int64(value))
	}
	text := format.In(r.unit, value)
	// Rounding must not make a value look like the limit that it is held against.
	if text == format.In(r.unit, r.limit) && math.Abs(value-r.limit) > 1e-9*r.limit {
		exact, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 7, 64), 64)
		return record.Limit{Value: exact, Unit: r.unit}.String()
	}
	return text
}
