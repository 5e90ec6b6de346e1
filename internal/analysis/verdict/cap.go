package verdict

import (
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// CapAdvice ends the reason of a miss that CapExplains.
const CapAdvice = ", but requests were waiting at cachedrill's own cap on connections, which may be the whole cause; " +
	"raise target.connections (with --link http, --pipeline)"

// fullDatabase is the share of its connections in use at which the modelled database is full.
const fullDatabase = 0.85

// databaseLoad lists the counts that a stampede drives up.
var databaseLoad = []record.Metric{record.DBDemand, record.DBQueries, record.DBWanted, record.DBHottest}

// CapExplains reports whether a check's result may be the doing of the generator's
// cap on connections, and so says nothing about the service.
//
// A request that waits at the cap is late through cachedrill. But a service that slows
// down fills any cap, so waits alone excuse nothing. The check is judged again
// as if every request that waited had been answered at once: if it would still
// be missed, the miss is the service's.
func CapExplains(h *record.Header, run *record.Run, c Check) bool {
	if c.Status != Missed {
		return capSparedDatabase(h, run, c)
	}
	e := c.Expectation
	until := c.Until
	if e.Metric.Kind() == record.OfFault {
		until = h.Duration // a fault's harm may outlast it
	}
	streams, _ := h.StreamIndexes(e.Traffic)
	intervals := run.Between(c.From, until)
	w := record.NewWindow(intervals, streams...)
	waits := w.Count(record.PoolWaits)
	if waits == 0 || databaseWasFull(h, run.Variant, intervals) {
		return false
	}

	// Waiting makes a request time out, or be refused when the queue is full.
	lost := min(waits, w.Count(record.TimedOut, record.Refused))
	_, isPercentile := e.Metric.Percentile()
	if isPercentile && e.Below != nil && w.Count(record.TimedOut) > 0 {
		// A timeout misses any ceiling, though histograms hold it at the timeout.
		e.Below = &record.Limit{Value: min(e.Below.Value, h.Timeout.Seconds()), Unit: record.Seconds}
	}
	tooHigh := e.Below != nil && c.Value >= e.Below.Value
	switch {
	case e.Metric.IsLatency():
		return tooHigh && fastEnoughWithout(w.Latency(), waits, e)
	case e.Metric == record.Recovery:
		return tooHigh
	case e.Metric == record.LostRequests:
		return tooHigh && c.Value-float64(lost) < e.Below.Value
	case e.Metric == record.TimedOut, e.Metric == record.Failed, e.Metric == record.Refused:
		ours := min(waits, w.Count(record.Refused))
		if e.Metric == record.TimedOut {
			ours = min(waits, w.Count(record.TimedOut))
		}
		return tooHigh && c.Value-inUnitOf(c, w, ours) < e.Below.Value
	case e.Metric == record.Availability, e.Metric == record.OK, e.Metric == record.NotFound:
		return !tooHigh && e.Above != nil && lost > 0 && c.Value+inUnitOf(c, w, lost) > e.Above.Value
	case e.Metric == record.Completed:
		return !tooHigh && e.Above != nil && c.Value+inUnitOf(c, w, waits) > e.Above.Value
	}
	return false
}

// capSparedDatabase reports whether a user's service may have met a ceiling on its
// database only because the cap held requests back. A stampede is as large as the
// number of requests in the service at once, so each that waited could have joined it.
func capSparedDatabase(h *record.Header, run *record.Run, c Check) bool {
	e := c.Expectation
	limitsDatabase := e.Below != nil && slices.Contains(databaseLoad, e.Metric)
	if c.Status != Met || !limitsDatabase || h.Environment.SizedConnections() {
		return false
	}
	span, _ := h.Phase(e.During)
	for w := range Windows(run.Between(span.From, span.Until), e.Each) {
		// One query is no stampede, however many requests wait for its answer.
		seen, waits := w.Count(e.Metric), w.Count(record.PoolWaits)
		if seen > 1 && waits > 0 && inUnitOf(c, w, seen+waits) >= e.Below.Value {
			return true
		}
	}
	return false
}

// capCausedHarm reports whether harm that was asked of a user's service, and seen,
// may be only the wait at the generator's cap. It asks CapExplains about the
// opposite limit, which the same figure misses.
func capCausedHarm(h *record.Header, run *record.Run, c Check) bool {
	if c.Status != Met || h.Environment.SizedConnections() || !AsksForHarm(c.Expectation) {
		return false
	}
	c.Status = Missed
	c.Expectation.Above, c.Expectation.Below = c.Expectation.Below, c.Expectation.Above
	return CapExplains(h, run, c)
}

// fastEnoughWithout reports whether a latency ceiling holds once the n slowest
// requests are taken to have been answered at once.
func fastEnoughWithout(latency record.Histogram, n int64, e record.Expectation) bool {
	total := latency.Count()
	if total == 0 {
		return false
	}
	left := total - n // the requests that keep their latency
	var slow int64
	var spent float64
	for value, count := range latency.All() {
		count = min(count, max(left, 0))
		left -= count
		spent += value.Seconds() * float64(count)
		if value.Seconds() >= e.Below.Value {
			slow += count
		}
	}
	if e.Metric == record.Mean {
		return spent/float64(total) < e.Below.Value
	}
	percentile, _ := e.Metric.Percentile() // every other latency is one
	return float64(slow) <= float64(total)*(100-percentile)/100
}

// inUnitOf gives a number of a window's requests as a check measures them: as a
// share, a total or a rate.
func inUnitOf(c Check, w *record.Window, requests int64) float64 {
	switch {
	case c.Unit == record.Share:
		return float64(requests) / float64(max(w.Count(record.Offered), 1))
	case c.Expectation.Total:
		return float64(requests)
	}
	return float64(requests) / w.Length.Seconds()
}

// databaseWasFull reports whether the reference service's database was full for
// a second. Requests then pile up in the service, and more connections would
// only move the queue.
func databaseWasFull(h *record.Header, variant string, intervals []record.Interval) bool {
	v, _ := h.Variant(variant)
	if v.DBConnections == 0 {
		return false
	}
	for w := range Windows(intervals, time.Second) {
		microseconds, measured := w.Value(record.DBBusyTime)
		if measured && microseconds/1e6 >= fullDatabase*float64(v.DBConnections) {
			return true
		}
	}
	return false
}
