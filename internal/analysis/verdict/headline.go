package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// A service has collapsed when it fails this share of the requests of a window,
// or of any one second in it.
const (
	collapsedOverall = 0.1
	collapsedAtWorst = 0.5
)

// A harm is a way of doing badly that a scenario can ask for.
type harm struct {
	phrase       string
	above, below []record.Metric // the metrics that show it by being high, or low
}

// harms are in order, the gravest first.
var harms = []harm{
	{phrase: "answered wrongly", above: []record.Metric{record.Wrong}},
	{
		phrase: "lost requests",
		above: []record.Metric{
			record.Failed, record.TimedOut, record.Refused, record.Reset, record.LostRequests, record.Recovery,
		},
		below: []record.Metric{record.Availability, record.OK, record.Completed},
	},
	{phrase: "served stale data", above: []record.Metric{record.Stale, record.StaleMax}},
	{phrase: "database spiked", above: append(slices.Clone(databaseLoad), record.DBNotFound)},
	{phrase: "slowed", above: []record.Metric{record.Max, record.QueueLength}}, // Max stands for any latency
	{
		phrase: "Redis strained",
		above:  []record.Metric{record.RedisBusiest, record.RedisBytes, record.RedisMemory, record.RedisEvicted},
	},
	{phrase: "missed the cache", below: []record.Metric{record.RedisHitRatio, record.LocalHitRatio}},
}

// askedBy reports whether e asks for the harm. A range is a known answer, and
// db_demand above 0 only proves that the database was reached.
func (h harm) askedBy(e record.Expectation) bool {
	m := e.Metric
	if m.IsLatency() {
		m = record.Max
	}
	if e.Above != nil && e.Above.Value == 0 && (m.Kind() == record.ServerCount || m == record.Max) {
		return false
	}
	return e.Below == nil && slices.Contains(h.above, m) || e.Above == nil && slices.Contains(h.below, m)
}

// AsksForHarm reports whether an expectation is there to show a failure.
func AsksForHarm(e record.Expectation) bool {
	return slices.ContainsFunc(harms, func(h harm) bool { return h.askedBy(e) })
}

// headline is a run's verdict for people.
func headline(h *record.Header, whole *record.Window, r Run) string {
	switch {
	case r.Verdict == Fail:
		return "failed"
	case r.Verdict.Worse(Fail):
		return string(r.Verdict)
	case h.Shard.Count > 1:
		return "valid shard"
	case r.Verdict == NotJudged:
		return "not judged: availability " + format.Of(whole, record.Availability)
	case r.Harmed:
		return r.harm + ", as expected"
	}
	return "passed"
}

// expectedHarm names the gravest harm that a passed run was asked to show, or gives "" if none was.
func expectedHarm(h *record.Header, run *record.Run, checks []Check) string {
	gravest := ""
	for _, harm := range harms {
		for _, c := range checks {
			if !harm.askedBy(c.Expectation) {
				continue
			}
			if collapsed(h, run, c.Expectation) {
				return "collapsed"
			}
			gravest = cmp.Or(gravest, harm.phrase)
		}
	}
	return gravest
}

// collapsed reports whether the service collapsed in an expectation's time and streams.
func collapsed(h *record.Header, run *record.Run, e record.Expectation) bool {
	span, _ := h.Phase(e.During)
	streams, _ := h.StreamIndexes(e.Traffic)
	intervals := run.Between(span.From, span.Until)
	failsOver := func(w *record.Window, limit float64) bool {
		share, _ := w.Share(record.Failed, record.TimedOut)
		return share > limit
	}
	for w := range Windows(intervals, time.Second, streams...) {
		if failsOver(w, collapsedAtWorst) {
			return true
		}
	}
	return failsOver(record.NewWindow(intervals, streams...), collapsedOverall)
}
