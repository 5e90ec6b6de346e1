package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// The generator's lag is part of every latency, and a request that it never sent
// was not served. This file keeps the service from being blamed for either.

const (
	// maxUnsentShare is the share of its requests that the generator may fail to send.
	maxUnsentShare = 0.001
	defaultMaxLag  = 10 * time.Millisecond
	// stallEffect is how many times its own length a stall is taken to delay a
	// request: once while it lasts, and once while the burst after it drains.
	stallEffect = 2
)

func maxLag(h *record.Header) time.Duration { return cmp.Or(h.MaxLag, defaultMaxLag) }

// generatorShortfall says how the generator fell behind in a window, if it did.
// Its lag is judged at a percentile.
func generatorShortfall(h *record.Header, w *record.Window, percentile float64) string {
	if unsent, _ := w.Share(record.Unsent); unsent > maxUnsentShare {
		return fmt.Sprintf("the generator could not send %s of the requests (at most %s is allowed)",
			format.Percent(unsent), format.Percent(maxUnsentShare))
	}
	lag := w.Lag().Percentile(percentile)
	if lag <= maxLag(h) {
		return ""
	}
	name := fmt.Sprintf("lag p%v", percentile)
	if percentile == 100 {
		name = "longest lag"
	}
	return fmt.Sprintf("the generator ran late: its %s was %s (max_lag is %s)",
		name, format.Duration(lag), format.Duration(maxLag(h)))
}

// shortfallInScopes holds the generator to its limits in each expectation's own
// time and streams, where a stall that the whole run averages away can be most
// of the evidence.
func (j *judge) shortfallInScopes() string {
	for _, s := range distinct(j.userScopes()) {
		if shortfall := generatorShortfall(j.header, j.window(s), 99); shortfall != "" {
			return fmt.Sprintf("in %s, where %s is judged, %s", format.Span(s.from, s.until), s.expectation.Metric, shortfall)
		}
	}
	return ""
}

// lostByGenerator counts the bad requests that may be the generator's doing: the
// unsent, and as many timeouts as it sent with over half of their time gone.
func lostByGenerator(h *record.Header, w *record.Window) int64 {
	lost := w.Count(record.Unsent)
	if timeouts := w.Count(record.TimedOut); timeouts > 0 {
		lost += min(timeouts, w.Lag().CountOver(h.Timeout/stallEffect))
	}
	return lost
}

func lostByGeneratorText(h *record.Header, w *record.Window) string {
	return "the generator sent " + format.Count(lostByGenerator(h, w)) + " of those requests too late or not at all"
}

// blameGenerator says how the generator may have caused a window's result, or
// nothing if it cannot have. A miss that is too large for it stays the service's.
func (j *judge) blameGenerator(f windowResult, e record.Expectation, streams []int) string {
	isCeiling := e.Below != nil && f.limit == e.Below.Value
	switch m := e.Metric; {
	case f.status == Met:
		return j.blameForPass(f, e)
	case f.allFailed:
		return ""
	case m.IsLatency() && isCeiling:
		return j.blameForLatency(f, m)
	case isCeiling && (m == record.TimedOut || m == record.Unsent),
		!isCeiling && slices.Contains([]record.Metric{record.Availability, record.OK, record.NotFound}, m):
		if blame := j.blameForLosses(f, e); blame != "" || f.unit == record.Share {
			return blame
		}
	}
	if e.Metric.IsCount() && f.unit == record.Number && !slices.Contains(excusable, e.Metric) {
		return j.blameForCount(f, streams)
	}
	return ""
}

// blameForPass finds a short window whose limit was met without its whole load,
// or whose slowness, though asked for, may be the generator's own.
func (j *judge) blameForPass(f windowResult, e record.Expectation) string {
	if p, ok := e.Metric.Percentile(); ok && e.Below == nil {
		if f.value-stallEffect*f.window.Lag().Max().Seconds() <= f.limit {
			return generatorShortfall(j.header, f.window, max(p, 99))
		}
	}
	if e.Each == 0 {
		return "" // shortfallInScopes checks this same window
	}
	if f.window.Count(record.Unsent) == 0 && f.window.Lag().Max() < f.window.Length/2 {
		return ""
	}
	return generatorShortfall(j.header, f.window, 99)
}

// blameForLatency finds a missed ceiling that a stall of the generator is large enough to
// explain: in how many requests were slow, and in how slow they were.
func (j *judge) blameForLatency(f windowResult, m record.Metric) string {
	w := f.window
	percentile, _ := m.Percentile()
	if f.timedOut && lostByGenerator(j.header, w)-w.Count(record.Unsent) < w.Count(record.TimedOut) {
		return ""
	}
	// A stall touches only the requests that were due while it, or its burst, lasted.
	slow := w.Latency().CountIf(func(latency time.Duration) bool { return latency.Seconds() >= f.limit })
	late := w.Lag().CountIf(func(lag time.Duration) bool {
		return lag > maxLag(j.header) || lag.Seconds() > f.limit/stallEffect
	})
	allowed := w.Latency().Count() - w.Latency().Rank(percentile)
	tooMany := m != record.Mean && slow-allowed > stallEffect*late
	tooSlow := f.value-stallEffect*w.Lag().Max().Seconds() >= f.limit
	if tooMany || tooSlow {
		return ""
	}
	return generatorShortfall(j.header, w, max(percentile, 99))
}

// blameForLosses finds a miss that is smaller than the number of requests that the generator lost.
func (j *judge) blameForLosses(f windowResult, e record.Expectation) string {
	requests := -f.margin * f.limit // by how much the limit was missed; the switch makes it a number of requests
	switch {
	case f.unit == record.Share:
		requests *= float64(f.window.Ended())
	case !e.Total:
		requests *= f.window.Length.Seconds()
	}
	if float64(lostByGenerator(j.header, f.window)) <= requests+1e-6 {
		return ""
	}
	return lostByGeneratorText(j.header, f.window)
}

// blameForCount allows for the load that a stall moves from one window to the
// next. Lag is recorded where a request was due, so the time before counts too.
func (j *judge) blameForCount(f windowResult, streams []int) string {
	w := f.window
	around := record.NewWindow(j.run.Between(w.From-min(j.header.Timeout, w.Length), w.Until()), streams...)
	unsent, _ := w.Share(record.Unsent)
	moved := unsent + around.Lag().Max().Seconds()/w.Length.Seconds()
	if -f.margin >= moved {
		return ""
	}
	return generatorShortfall(j.header, around, 99)
}

// lostRequests reports whether the service lost requests that neither the generator
// nor an expectation accounts for. Making such a run again could hide a failure
// that comes and goes.
func (j *judge) lostRequests() bool {
	whole := record.NewWindow(j.run.Intervals)
	level, _ := j.levels(whole, j.allStreams())
	return level.asked-level.served > lostByGenerator(j.header, whole)
}
