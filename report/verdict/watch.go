package verdict

import (
	"fmt"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/figure"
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

// A Watch applies abort rules to the intervals of one run, as they close.
type Watch struct{ rules []watched }

type watched struct {
	Abort
	streams []int
	// Intervals are judged a second at a time, so that one lucky 50 ms does not
	// start the count again.
	pending []record.Interval
	lasted  time.Duration
}

// NewWatch takes the rules and the names of the run's streams, in order.
func NewWatch(abort []Abort, streams []string) *Watch {
	w, h := &Watch{}, record.Header{Streams: streams}
	for _, a := range abort {
		indexes, _ := h.StreamIndexes(a.Traffic) // an unknown name selects nothing
		w.rules = append(w.rules, watched{Abort: a, streams: indexes})
	}
	return w
}

// Add takes the next interval, and says whether and why to stop.
func (w *Watch) Add(in record.Interval) (reason string, stop bool) {
	for i := range w.rules {
		rule := &w.rules[i]
		rule.pending = append(rule.pending, in)
		window := record.NewWindow(rule.pending, rule.streams...)
		if window.Length < min(time.Second, rule.For-rule.lasted) {
			continue
		}
		rule.pending = nil
		r, found := read(window, rule.Bound, false), "every request failed"
		switch {
		case r.measured && r.margin <= 0:
			rule.lasted = 0
			continue
		case r.measured:
			found = "last " + r.text(rule.Metric, false)
		case !rule.Metric.IsLatency() || rule.Above == nil || window.Count(record.Failed) == 0:
			continue // no data neither counts nor clears
		}
		if rule.lasted += window.Length; rule.lasted >= rule.For {
			return fmt.Sprintf("aborted at %s: %s for %s (%s)",
				figure.Instant(in.Until()), describe(rule.Bound, false), figure.Duration(rule.lasted), found), true
		}
	}
	return "", false
}
