package verdict

import (
	"fmt"
	"math"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// An Abort stops a run once its bound has been true for long enough:
// availability below 80% for 10s.
type Abort struct {
	record.Bound `yaml:",inline"`
	For          time.Duration `yaml:"for" max:"24h" doc:"How long the condition must last; by default, one interval."`
}

// Check refuses a rule that cannot be watched as the run goes.
func (a Abort) Check() error {
	if a.Metric.Kind() == record.OfFault {
		return fmt.Errorf("%s is known only after the run, so it cannot abort it", a.Metric)
	}
	return a.Bound.Check()
}

// An AbortMonitor applies abort rules to the intervals of one run, as they close.
type AbortMonitor struct{ rules []ruleState }

// A ruleState is an abort rule and how long its condition has held.
type ruleState struct {
	Abort
	streams []int
	// Intervals are judged a second at a time, so that one lucky 50 ms does not
	// start the count again.
	pending []record.Interval
	lasted  time.Duration
}

// NewAbortMonitor takes the rules and the names of the run's streams, in order.
func NewAbortMonitor(abort []Abort, streams []string) *AbortMonitor {
	m, h := &AbortMonitor{}, record.Header{Streams: streams}
	for _, a := range abort {
		indexes, _ := h.StreamIndexes(a.Traffic) // an unknown name selects nothing
		m.rules = append(m.rules, ruleState{Abort: a, streams: indexes})
	}
	return m
}

// Add takes the next interval, and says whether and why to stop.
func (m *AbortMonitor) Add(in record.Interval) (reason string, stop bool) {
	for i := range m.rules {
		rule := &m.rules[i]
		found, holds := rule.add(in)
		if holds && rule.lasted >= rule.For {
			condition := describe(rule.Bound, false, false)
			return fmt.Sprintf("aborted at %s: %s for %s (%s)",
				format.Instant(in.Until()), condition, format.Duration(rule.lasted), found), true
		}
	}
	return "", false
}

// add reports whether the interval ends a window in which the condition held,
// and what was measured there. No data neither counts nor clears.
func (rule *ruleState) add(in record.Interval) (found string, holds bool) {
	fromCounters := rule.Metric.IsFromCounters()
	if fromCounters {
		in.Streams = nil // a gap can be long, and their histograms are large
	}
	rule.pending = append(rule.pending, in)
	// A source is likeliest to miss readings when it is overloaded. The window
	// stays open until the gap closes, and is then judged by its mean.
	if fromCounters && !wasRead(&in, rule.Metric) {
		return "", false
	}
	window := record.NewWindow(rule.pending, rule.streams...)
	if window.Length < min(time.Second, rule.For-rule.lasted) {
		return "", false
	}
	rule.pending = nil

	measure := func(share bool) estimate { return estimateForAbort(window, rule.Metric, share) }
	r := evaluate(window, rule.Bound, measure)
	held := window.Length
	server, refusedFor := rule.hiddenOutage(window)
	switch {
	case r.allFailed && rule.Above != nil:
		found = r.text(rule.Metric, false)
	case rule.Metric == record.DBLatency && rule.Above != nil && !r.measured && in.Gauges[record.DBOverdue] > 0:
		found = "the database answered nothing" // which has no latency, and is slower than any
	case r.status == Met:
		found = "last " + r.text(rule.Metric, false)
	case r.status == NoData && refusedFor > 0:
		found, held = server+" refused connections, and the wire cannot count what failed", refusedFor
	case r.status == Missed && !r.allFailed:
		rule.lasted = 0
		return "", false
	default:
		return "", false
	}
	rule.lasted += held
	return found, true
}

// hiddenOutage says for how much of a window a proxy refused connections, if the rule watches for the failures
// that this causes. The proxy never sees a client that it refuses, so the rule would wait for them in vain.
func (rule *ruleState) hiddenOutage(w *record.Window) (server string, refusedFor time.Duration) {
	var downTime record.Metric
	switch {
	case rule.Metric == record.DBErrors && rule.Above != nil:
		server, downTime = "the database", record.DBDownTime
	case rule.Metric == record.RedisErrors && rule.Above != nil, rule.Metric == record.RedisHitRatio && rule.Below != nil:
		server, downTime = "Redis", record.RedisDownTime
	default:
		return "", 0
	}
	return server, time.Duration(w.Count(downTime)) * time.Microsecond
}

// wasRead reports whether the counters behind a metric were read at an interval's end.
func wasRead(in *record.Interval, m record.Metric) bool {
	switch {
	case m == record.DBWanted:
		return wasRead(in, record.DBDemand)
	case m.Kind() == record.ServerRatio:
		hits, misses, _ := m.HitCounts()
		return wasRead(in, hits) && wasRead(in, misses)
	case m.Kind() == record.ServerLatency:
		_, replies, _ := m.WaitCounts()
		return wasRead(in, replies)
	}
	_, counted := in.Counts[m]
	_, closesGap := in.Gaps[m]
	return counted || closesGap
}

// estimateForAbort goes by what was seen: a rule that protects a service must not
// wait for certainty. Only a rate that may lack some of its count is left open above.
func estimateForAbort(w *record.Window, m record.Metric, share bool) estimate {
	seen := estimateAsRecorded(w, m, share, false)
	if m.Kind() == record.ServerCount && w.Coverage(m) < 1 {
		seen.most = math.Inf(1)
	}
	return seen
}
